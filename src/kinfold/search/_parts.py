"""Find the searches in an estimator, and the models that learn from groups or time.

Either may be the estimator itself, or lie inside pipelines, searches and other wrappers.
"""

from collections.abc import Callable
from copy import copy
from inspect import Parameter, signature
from numbers import Integral
from typing import Any, NamedTuple

from sklearn import get_config, model_selection
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from kinfold._errors import InputError
from kinfold._types import Estimator, Folder, Params

# What scikit-learn's four searches, and others' built on them, derive from.
_SKLEARN_SEARCH = model_selection.GridSearchCV.__base__
# Wrappers that hand their fit parameters, as they are, to the estimator in this argument.
_FORWARDS_TO = {
    TransformedTargetRegressor: "regressor",
    CalibratedClassifierCV: "estimator",
    MultiOutputClassifier: "estimator",
    MultiOutputRegressor: "estimator",
}


class SearchMarker:
    """Marks Kinfold's searches, for the code that they themselves are built on."""

    checkpoint: Folder | None


def is_search(estimator: Estimator) -> bool:
    return isinstance(estimator, (SearchMarker, _SKLEARN_SEARCH))


def routing_is_on() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def uses_groups(cv: Any) -> bool:
    """scikit-learn's splitters declare it. Any other splitter is assumed to."""
    if not hasattr(cv, "split"):
        return False
    declared = get_routing_for_object(cv).consumes("split", ["groups"])
    return bool(declared) or not type(cv).__module__.startswith("sklearn.")


class Part(NamedTuple):
    """An estimator inside another, or the whole."""

    estimator: Estimator
    # From the outside in: each wrapper, and its name for the next.
    wrappers: tuple[tuple[Estimator, str], ...] = ()

    @property
    def path(self) -> str:
        """Its name in the whole's `set_params`."""
        return "__".join(name for _, name in self.wrappers)

    @property
    def is_final(self) -> bool:
        """Whether its predictions are the whole's."""
        return all(
            isinstance(wrapper, Pipeline) and wrapper.steps[-1][0] == name
            for wrapper, name in self.wrappers
        )

    def keyword(self, argument: str) -> str | None:
        """The keyword of the whole's `fit` that reaches this part as `argument`, if one does."""
        if not _accepts(self.estimator, argument):
            return None
        keyword = argument
        for wrapper, name in reversed(self.wrappers):
            if not _passes_on(wrapper, name, keyword):
                return None
            if isinstance(wrapper, Pipeline) and not routing_is_on():
                keyword = f"{name}__{keyword}"
        return keyword

    def fitted_in(self, model: Estimator) -> Estimator | None:
        """This part of a fitted whole. None where a wrapper holds several copies, or hides it."""
        for wrapper, name in self.wrappers:
            if isinstance(wrapper, Pipeline) and model is not None:
                model = model.named_steps[name]
            else:
                copy_of_it = getattr(model, f"{name}_", None)
                model = getattr(model, name, None) if copy_of_it is None else copy_of_it
        return model


def parts_of(estimator: Estimator) -> list[Part]:
    """The whole, then all that is fitted with it. Wrappers come before what they hold."""
    named = {"": estimator}
    if hasattr(estimator, "get_params"):
        named |= estimator.get_params()
    parts = []
    for path in sorted(named, key=len):
        if not hasattr(named[path], "fit") or isinstance(named[path], type):
            continue
        names = path.split("__") if path else []
        wrappers = tuple((named.get("__".join(names[:i])), name) for i, name in enumerate(names))
        if not any(isinstance(wrapper, FrozenEstimator) for wrapper, _ in wrappers):
            parts.append(Part(named[path], wrappers))
    return parts


def searches_in(estimator: Estimator) -> list[Part]:
    return [part for part in parts_of(estimator) if is_search(part.estimator)]


def learners_in(estimator: Estimator) -> list[Part]:
    """The parts whose `fit` takes `groups` and `time`, to validate on rows as new as the test's."""
    return [
        part
        for part in parts_of(estimator)
        if getattr(type(part.estimator), "_learns_from_groups_and_time", False)
    ]


def with_inner_splits(
    estimator: Estimator, splitter: Callable[[int], Any], needs_groups: bool
) -> Estimator:
    """Each search that gives only a number of folds gets `splitter(n_folds)`, if it can use it."""
    settings: Params = {}
    for part in searches_in(estimator):
        search = part.estimator
        open_to_it = isinstance(search.cv, Integral | None) and "cv" in search.get_params(False)
        if open_to_it and (part.keyword("groups") or not needs_groups):
            name = f"{part.path}__cv" if part.path else "cv"
            settings[name] = splitter(5 if search.cv is None else int(search.cv))
    if not settings:
        return estimator
    duplicate = copy if list(settings) == ["cv"] else clone
    return duplicate(estimator).set_params(**settings)


def refuse_inner_checkpoints(estimator: Estimator) -> None:
    """A folder serves one job, and a search that is cross-validated is one job for each split."""
    for search, _ in searches_in(estimator):
        if isinstance(search, SearchMarker) and search.checkpoint is not None:
            raise InputError(
                f"This {type(search).__name__} would be fitted many times, so it cannot have its "
                f"own checkpoint={search.checkpoint!r}. Set that to None, and give the folder to "
                "the outer call."
            )


def _accepts(estimator: Estimator, keyword: str) -> bool:
    parameters = signature(estimator.fit).parameters.values()
    return any(p.name == keyword or p.kind is Parameter.VAR_KEYWORD for p in parameters)


def _passes_on(wrapper: Estimator, name: str, keyword: str) -> bool:
    """Whether a wrapper is known to give this fit parameter, row for row, to its part `name`."""
    if wrapper is None or not _accepts(wrapper, keyword):
        return False
    if isinstance(wrapper, Pipeline):  # a resampling step changes the rows
        return not any(hasattr(step, "fit_resample") for _, step in wrapper.steps)
    if routing_is_on():
        return isinstance(get_routing_for_object(wrapper), MetadataRouter)
    if is_search(wrapper):  # scikit-learn's keep `groups` for their splitter
        return keyword != "groups" or isinstance(wrapper, SearchMarker)
    return any(isinstance(wrapper, kind) and name == held for kind, held in _FORWARDS_TO.items())
