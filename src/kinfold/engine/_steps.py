"""An estimator as a chain of steps, so that candidates can share the steps they agree on."""

from collections.abc import Hashable
from copy import copy
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import process_routing

from kinfold._types import Data, Estimator, Params
from kinfold.engine._callbacks import has_callbacks


class Step(NamedTuple):
    estimator: Estimator
    fit_params: Params
    key: Hashable  # steps of two candidates with one key are the same step
    name: str = ""


def fingerprint(value: Any) -> Hashable:
    """Equal for parameter values that are surely the same. Others go by identity."""
    if type(value) is int or type(value) is str:  # nearly all of a large grid
        return value
    if isinstance(value, dict):
        return frozenset(zip(value, map(fingerprint, value.values()), strict=True))
    if isinstance(value, list | tuple):
        return type(value), tuple(fingerprint(item) for item in value)
    try:
        hash(value)
    except TypeError:
        return "id", id(value)
    return type(value).__name__, value


def configure(estimator: Estimator, params: Params) -> Estimator:
    model = clone(estimator)  # a frozen estimator's set_params returns nothing
    return model.set_params(**clone(params, safe=False)) if params else model


def steps_of(estimator: Estimator, params: Params, fit_params: Params) -> list[Step]:
    """Take apart an estimator that has `params` set. What cannot safely be is a single step."""
    whole = [Step(estimator, fit_params, fingerprint(params))]
    if type(estimator) is not Pipeline:
        return whole
    if _transforms_fit_params(estimator, fit_params):
        return whole
    if estimator.verbose or has_callbacks(estimator):  # these report on the pipeline's own fit
        return whole
    names = [name for name, _ in estimator.steps]
    active = [(name, step) for name, step in estimator.steps if not _skipped(step)]
    well_formed = (
        not _skipped(estimator.steps[-1][1])
        and len(set(names)) == len(names)
        and all(hasattr(step, "transform") for _, step in active[:-1])
        and all(key.partition("__")[0] in names for key in params)
    )
    routed = _route(estimator, fit_params) if well_formed else None
    if routed is None:
        return whole

    def own(name: str) -> Params:
        return {key: value for key, value in params.items() if key.partition("__")[0] == name}

    return [Step(step, routed[name], (name, fingerprint(own(name))), name) for name, step in active]


def fit_transform(step: Estimator, X: Data, y: Data, params: Params) -> Data:
    if hasattr(step, "fit_transform"):
        return step.fit_transform(X, y, **params)
    return step.fit(X, y, **params).transform(X)


def reassemble(estimator: Estimator, fitted: dict[str, Estimator]) -> Estimator:
    """The estimator that `steps_of` took apart, with fitted steps by name."""
    if "" in fitted:
        return fitted[""]
    pipeline = copy(estimator)
    pipeline.steps = [(name, fitted.get(name, step)) for name, step in estimator.steps]
    return pipeline


def _transforms_fit_params(pipeline: Pipeline, fit_params: Params) -> bool:
    """Or is set up to, which it may refuse. The default setting differs between versions."""
    names = pipeline.transform_input or ()
    if names and names != Pipeline([]).transform_input:
        return True
    return any(key.rpartition("__")[2] in names for key in fit_params)


def _skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def _route(pipeline: Pipeline, fit_params: Params) -> dict[str, Params] | None:
    """Each step's fit parameters, or None if they are best left to the pipeline."""
    routed: dict[str, Params] = {name: {} for name, _ in pipeline.steps}
    if fit_params and get_config()["enable_metadata_routing"]:
        requests = process_routing(pipeline, "fit", **fit_params)
        for name, methods in requests.items():
            if methods.get("transform"):
                return None
            routed[name] = dict(methods.get("fit_transform") or methods.get("fit") or {})
        return routed
    for key, value in fit_params.items():
        name, _, param = key.partition("__")
        if name not in routed or not param:
            return None
        routed[name][param] = value
    return routed
