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
    from kinfold.report._outputs import tune as tune
    from kinfold.report._plots import plot_choices as plot_choices
    from kinfold.report._plots import plot_comparison as plot_comparison
    from kinfold.report._plots import plot_predictions as plot_predictions
    from kinfold.report._plots import plot_sigma as plot_sigma
    from kinfold.report._plots import plot_splits as plot_splits
    from kinfold.report._plots import plot_validation_curve as plot_validation_curve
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
    from kinfold.tabular._model import Model as Model
    from kinfold.tabular._model import load as load
    from kinfold.tabular._tuned import Tuned as Tuned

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
    "Model": "tabular._model",
    "OneStandardError": "search._one_standard_error",
    "RandomizedSearchCV": "search._random",
    "RefinedSearchCV": "search._refined",
    "Tuned": "tabular._tuned",
    "compare": "inference._compare",
    "compare_models": "inference._compare",
    "cross_val_predict": "search._validation",
    "cross_val_score": "search._validation",
    "cross_validate": "search._validation",
    "evaluate": "inference._evaluate",
    "evaluate_model": "inference._holdout",
    "k_prior": "search._random",
    "learning_curve": "search._curves",
    "load": "tabular._model",
    "plot_choices": "report._plots",
    "plot_comparison": "report._plots",
    "plot_predictions": "report._plots",
    "plot_sigma": "report._plots",
    "plot_splits": "report._plots",
    "plot_validation_curve": "report._plots",
    "train_validate_test": "inference._holdout",
    "tune": "report._outputs",
    "validation_curve": "search._curves",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kinfold' has no attribute {name!r}")
    return getattr(import_module(f"kinfold.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
