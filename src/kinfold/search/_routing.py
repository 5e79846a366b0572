"""Who gets which keyword argument: the estimator, a scorer or the splitter."""

import warnings
from dataclasses import replace
from inspect import signature
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from kinfold._types import Estimator, Params
from kinfold.scoring import Criterion


class Routed(NamedTuple):
    fit: Params
    split: Params
    criteria: tuple[Criterion, ...]  # each with its parameters


def routing_is_on() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def make_router(
    owner: Any, estimator: Estimator, cv: Any, criteria: tuple[Criterion, ...]
) -> MetadataRouter:
    router = MetadataRouter(owner=owner)
    router.add(estimator=estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit"))
    for criterion in criteria:
        mapping = MethodMapping().add(caller="fit", callee="score")
        mapping.add(caller="score", callee="score")
        router.add(**{scorer_key(criterion): criterion.scorer}, method_mapping=mapping)
    return router.add(splitter=cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))


def scorer_key(criterion: Criterion) -> str:
    return "scorer" if criterion.name == "score" else f"scorer_{criterion.name}"


def route(
    owner: Any,
    estimator: Estimator,
    cv: Any,
    criteria: tuple[Criterion, ...],
    params: Params,
    weigh_scores: bool,
) -> Routed:
    """With routing off, `weigh_scores` says whether `sample_weight` also goes to the scorers."""
    if routing_is_on():
        routed = process_routing(make_router(owner, estimator, cv, criteria), "fit", **params)
        given = tuple(replace(c, params=dict(routed[scorer_key(c)]["score"])) for c in criteria)
        return Routed(dict(routed["estimator"]["fit"]), dict(routed["splitter"]["split"]), given)
    fit = {name: value for name, value in params.items() if name != "groups"}
    if weigh_scores and params.get("sample_weight") is not None:
        criteria = tuple(_weighed(c, estimator, params["sample_weight"]) for c in criteria)
    return Routed(fit, {"groups": params.get("groups")}, criteria)


def uses_groups(cv: Any) -> bool:
    """scikit-learn's splitters declare it. Anyone else's is given the benefit of the doubt."""
    if not hasattr(cv, "split"):
        return False
    declared = get_routing_for_object(cv).consumes("split", ["groups"])
    return bool(declared) or not type(cv).__module__.startswith("sklearn.")


def _weighed(criterion: Criterion, estimator: Estimator, weights: Any) -> Criterion:
    if criterion.reads_only_predictions:
        accepted = get_routing_for_object(criterion.scorer).score.requests
    else:
        accepted = signature(
            estimator.score if criterion.is_default else criterion.scorer
        ).parameters
    if "sample_weight" in accepted:
        return replace(criterion, params={"sample_weight": weights})
    warnings.warn(
        f"The scorer {criterion.scorer} takes no sample_weight, so the fits are weighted and the "
        "scores are not.",
        stacklevel=5,
    )
    return criterion
