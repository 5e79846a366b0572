"""Tune a model and tell the truth about how good it is.

The names in `__all__` are the whole public interface. Each loads on first use, so that
`kinfold --help` does not wait for scikit-learn and Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kinfold.estimators._classifier import KNeighborsClassifier as KNeighborsClassifier
    from kinfold.estimators._regressor import KNeighborsRegressor as KNeighborsRegressor
    from kinfold.inference._compare import Comparison as Comparison
    from kinfold.inference._compare import Difference as Difference
    from kinfold.inference._compare import compare as compare
    from kinfold.inference._compare import compare_models as compare_models
    from kinfold.inference._evaluate import evaluate as evaluate
    from kinfold.inference._holdout import evaluate_model as evaluate_model
    from kinfold.inference._holdout import train_validate_test as train_validate_test
    from kinfold.inference._result import Evaluation as Evaluation
    from kinfold.inference._warnings import Caveat as Caveat
    from kinfold.search._curves import learning_curve as learning_curve
    from kinfold.search._curves import validation_curve as validation_curve
    from kinfold.search._grid import GridSearchCV as GridSearchCV
    from kinfold.search._halving import HalvingGridSearchCV as HalvingGridSearchCV
    from kinfold.search._halving import HalvingRandomSearchCV as HalvingRandomSearchCV
    from kinfold.search._one_standard_error import OneStandardError as OneStandardError
    from kinfold.search._random import RandomizedSearchCV as RandomizedSearchCV
    from kinfold.search._random import k_prior as k_prior
    from kinfold.search._refined import RefinedSearchCV as RefinedSearchCV
    from kinfold.search._validation import cross_val_predict as cross_val_predict
    from kinfold.search._validation import cross_val_score as cross_val_score
    from kinfold.search._validation import cross_validate as cross_validate

__version__ = "0.1.0"

_HOMES = {
    "Caveat": "inference._warnings",
    "Comparison": "inference._compare",
    "Difference": "inference._compare",
    "Evaluation": "inference._result",
    "GridSearchCV": "search._grid",
    "HalvingGridSearchCV": "search._halving",
    "HalvingRandomSearchCV": "search._halving",
    "KNeighborsClassifier": "estimators._classifier",
    "KNeighborsRegressor": "estimators._regressor",
    "OneStandardError": "search._one_standard_error",
    "RandomizedSearchCV": "search._random",
    "RefinedSearchCV": "search._refined",
    "compare": "inference._compare",
    "compare_models": "inference._compare",
    "cross_val_predict": "search._validation",
    "cross_val_score": "search._validation",
    "cross_validate": "search._validation",
    "evaluate": "inference._evaluate",
    "evaluate_model": "inference._holdout",
    "k_prior": "search._random",
    "learning_curve": "search._curves",
    "train_validate_test": "inference._holdout",
    "validation_curve": "search._curves",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kinfold' has no attribute {name!r}")
    return getattr(import_module(f"kinfold.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
