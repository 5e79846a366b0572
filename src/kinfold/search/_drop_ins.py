"""Swap scikit-learn's own searches for Kinfold's."""

from sklearn import model_selection
from sklearn.base import clone

from kinfold._types import Estimator
from kinfold.engine import has_callbacks
from kinfold.search._grid import GridSearchCV
from kinfold.search._halving import HalvingGridSearchCV, HalvingRandomSearchCV
from kinfold.search._parts import searches_in
from kinfold.search._random import RandomizedSearchCV

_DROP_INS = {
    search.__name__: search
    for search in (GridSearchCV, RandomizedSearchCV, HalvingGridSearchCV, HalvingRandomSearchCV)
}


def as_kinfold(estimator: Estimator) -> Estimator:
    """The drop-in, so that it nests as well. A subclass, or a search with callbacks, stays."""
    kind = type(estimator)
    theirs = kind.__name__ in _DROP_INS and kind.__module__.startswith(model_selection.__name__)
    if theirs and not has_callbacks(estimator):
        return _DROP_INS[kind.__name__](**estimator.get_params(deep=False))
    return estimator


def as_kinfold_throughout(estimator: Estimator) -> Estimator:
    """`as_kinfold` for the searches inside pipelines and wrappers too."""
    estimator = clone(estimator)
    for part in reversed(searches_in(estimator)):
        if part.path:
            estimator.set_params(**{part.path: as_kinfold(part.estimator)})
    return as_kinfold(estimator)
