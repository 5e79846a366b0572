"""Predictions made earlier, behind an estimator's methods so that any scorer can read them."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from kinfold._errors import InputError
from kinfold._types import Array, Data, Estimator

METHODS = ("predict", "predict_proba", "decision_function")

# A method's name and what it returned. Columns of probabilities cover all the table's classes.
Responses: TypeAlias = dict[str, Any]


class _Classifier(ClassifierMixin, BaseEstimator):
    pass


class _Regressor(RegressorMixin, BaseEstimator):
    pass


class Replay:
    """Answers from `responses` when asked about `X`, and knows nothing else."""

    def __init__(self, responses: Responses, X: Data, classes: Any) -> None:
        self._kind = _Regressor() if classes is None else _Classifier()
        if classes is not None:
            self.classes_ = classes
        for name, response in responses.items():
            setattr(self, name, self._method(name, response, X))

    def _method(self, name: str, response: Any, X: Data) -> Callable[..., Any]:
        def method(rows: Data) -> Any:
            return response.copy() if rows is X else getattr(self._model, name)(rows)

        method.__name__ = name  # scikit-learn's scorers go by it
        return method

    @cached_property
    def _model(self) -> Estimator:
        raise TypeError("Pooled predictions come from many models, so there is none to ask.")

    def __sklearn_tags__(self) -> Any:
        return self._kind.__sklearn_tags__()


class LazyModel(Replay):
    """For a scorer that is a plain function, which may treat its estimator in any way.

    Whatever else it asks (other rows, an attribute, a step, the class) is answered by the real
    model, which is fitted only then.
    """

    def __init__(
        self, responses: Responses, X: Data, classes: Any, fit: Callable[[], Estimator]
    ) -> None:
        self._fit = fit
        super().__init__(responses, X, classes)

    @cached_property
    def _model(self) -> Estimator:
        return self._fit()

    def __getattr__(self, name: str) -> Any:
        if name in METHODS or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._model, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._model)

    def __getitem__(self, step: Any) -> Estimator:
        return self._model[step]

    def __len__(self) -> int:
        return len(self._model)


def respond(model: Estimator, X: Data, method: str, classes: Array | list[Array] | None) -> Any:
    """Call a method. Classes that the model never saw get columns that rule them out.

    With several outputs, `classes` is a list.
    """
    response = getattr(model, method)(X)
    if method == "predict" or classes is None:
        return response
    if not isinstance(classes, list):
        return _widen(response, method, model.classes_, classes)
    if not isinstance(response, list):  # one column for each of several yes-or-no outputs
        return response
    outputs = zip(response, model.classes_, classes, strict=True)
    return [_widen(output, method, seen, every) for output, seen, every in outputs]


def _widen(response: Array, method: str, seen: Array, classes: Array) -> Array:
    if len(seen) == len(classes):
        return response
    if method == "decision_function" and np.shape(response)[1:] != (len(seen),):
        raise InputError(
            f"The training rows of a split hold {len(seen)} of {len(classes)} classes, "
            "so its decision_function cannot be lined up with the others. Use stratified splits."
        )
    absent = 0.0 if method == "predict_proba" else np.finfo(np.float64).min
    widened = np.full((len(response), len(classes)), absent)
    widened[:, np.searchsorted(classes, seen)] = response
    return widened
