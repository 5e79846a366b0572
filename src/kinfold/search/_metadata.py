"""Who gets which keyword argument: the estimator, a scorer or the splitter."""

import warnings
from dataclasses import replace
from inspect import signature
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from kinfold._types import Data, Estimator, Params
from kinfold.scoring import Criterion
from kinfold.search._parts import learners_in, routing_is_on, searches_in, uses_groups


class Metadata(NamedTuple):
    estimator: Estimator  # the one given, or a clone that asks for the groups or the time
    fit: Params
    split: Params
    criteria: tuple[Criterion, ...]  # each with its parameters


def distribute(
    params: Params,
    *,
    owner: Any,
    estimator: Estimator,
    cv: Any,
    criteria: tuple[Criterion, ...],
    weigh_scores: bool = False,
    time: Data = None,
    callbacks: MetadataRouter | None = None,
) -> Metadata:
    """Deal out `params`. `groups` goes to every splitter, and to models that learn from groups.

    With `time`, those models get it instead, and `groups` only orders the splits. With metadata
    routing off, `weigh_scores` says whether `sample_weight` also goes to the scorers.
    """
    groups = params.get("groups")
    if not routing_is_on():
        fit = {name: value for name, value in params.items() if name != "groups"}
        if weigh_scores and params.get("sample_weight") is not None:
            criteria = tuple(_weighed(c, estimator, params["sample_weight"]) for c in criteria)
        fit = _for_searches(estimator, groups) | _for_learners(estimator, fit, groups, time) | fit
        return Metadata(estimator, fit, {"groups": groups}, criteria)

    if for_learners := _for_learners(estimator, params, groups, time):
        params, estimator = for_learners | params, clone(estimator)
        for learner, _ in learners_in(estimator):
            learner.set_fit_request(groups="time" not in params, time=True)
    router = make_router(owner, estimator, cv, criteria, callbacks)
    if time is not None and not router.consumes("fit", ["groups"]):
        params = {name: value for name, value in params.items() if name != "groups"}
    dealt = process_routing(router, "fit", **params)
    return Metadata(
        estimator,
        fit=dict(dealt["estimator"]["fit"]),
        split=dict(dealt["splitter"]["split"]),
        criteria=tuple(replace(c, params=dict(dealt[scorer_key(c)]["score"])) for c in criteria),
    )


def make_router(
    owner: Any,
    estimator: Estimator,
    cv: Any,
    criteria: tuple[Criterion, ...],
    callbacks: MetadataRouter | None = None,
) -> MetadataRouter:
    router = MetadataRouter(owner=owner)
    fitting = MethodMapping().add(caller="fit", callee="fit")
    router.add(estimator=estimator, method_mapping=fitting)
    if callbacks is not None:
        router.add(callbacks=callbacks, method_mapping=fitting)
    for criterion in criteria:
        mapping = MethodMapping().add(caller="fit", callee="score")
        mapping.add(caller="score", callee="score")
        router.add(**{scorer_key(criterion): criterion.scorer}, method_mapping=mapping)
    return router.add(splitter=cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))


def scorer_key(criterion: Criterion) -> str:
    return "scorer" if criterion.name == "score" else f"scorer_{criterion.name}"


def warn_of_swapped_in_learners(search: Estimator) -> None:
    """Fit parameters are dealt out once for all candidates, by the estimator as it is given."""
    space = getattr(search, "param_grid", getattr(search, "param_distributions", []))
    grids = [
        grid for grid in (space if isinstance(space, list) else [space]) if isinstance(grid, dict)
    ]
    listed = [
        values for grid in grids for values in grid.values() if isinstance(values, list | tuple)
    ]
    models = [value for values in listed for value in values if hasattr(value, "fit")]
    if any(map(learners_in, models)) and not learners_in(search.estimator):
        warnings.warn(
            "A model that learns from groups or time is not handed them as a value in a grid, so "
            "it tunes itself as if rows were independent. Make it the search's estimator, and set "
            "it beside other models with kinfold.compare.",
            stacklevel=5,
        )


def _for_searches(estimator: Estimator, groups: Data) -> Params:
    if groups is None:
        return {}
    wanting = [part for part in searches_in(estimator) if uses_groups(part.estimator.cv)]
    return {keyword: groups for part in wanting if (keyword := part.keyword("groups"))}


def _for_learners(estimator: Estimator, given: Params, groups: Data, time: Data) -> Params:
    if groups is None and time is None:
        return {}
    fit: Params = {}
    for part in learners_in(estimator):
        if time is None and part.keyword("time") in given:
            argument, value = "time", given[str(part.keyword("time"))]
        else:
            argument, value = ("groups", groups) if time is None else ("time", time)
        if keyword := part.keyword(argument):
            fit[keyword] = value
        else:
            warnings.warn(
                f"{type(part.estimator).__name__} is inside an estimator that cannot hand it the "
                f"{argument}, so it tunes itself as if rows were independent. Use it alone, in a "
                "Pipeline or in one of Kinfold's searches.",
                stacklevel=5,
            )
    return fit


def _weighed(criterion: Criterion, estimator: Estimator, weights: Any) -> Criterion:
    if _takes_weights(criterion, estimator, weights):
        return replace(criterion, params={"sample_weight": weights})
    warnings.warn(
        f"The scorer {criterion.scorer} does not support sample_weight, so the fits are weighted "
        "and the scores are not.",
        stacklevel=6,
    )
    return criterion


def _takes_weights(criterion: Criterion, estimator: Estimator, weights: Any) -> bool:
    if not criterion.reads_only_predictions:
        function = estimator.score if criterion.is_default else criterion.scorer
        return "sample_weight" in signature(function).parameters
    # A scorer's metric is private. Routing raises one error if it takes weights, another if not.
    try:
        router = make_router("scoring", None, None, (criterion,))
        process_routing(router, "score", sample_weight=weights)
    except UnsetMetadataPassedError:
        return True
    except TypeError:
        return False
    return True
