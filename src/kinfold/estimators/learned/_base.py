"""What the learned classifier and regressor share: scikit-learn's side of fitting and asking."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from kinfold._checks import check_count
from kinfold._errors import InputError
from kinfold._threads import thread_count
from kinfold._types import Array, Data, Floats, Ints, Params
from kinfold.estimators._base import TooFewRowsError
from kinfold.estimators._voters import check_row_weights
from kinfold.estimators.learned._coding import TableCoder, as_table
from kinfold.estimators.learned._examples import as_ranks
from kinfold.estimators.learned._fitting import CheckedInput, fit_model
from kinfold.estimators.learned._model import Explanation


class LearnedNeighbors(TransformerMixin, BaseEstimator):
    _learns_from_groups_and_time = True
    # As scikit-learn's group splitters do: leaving these out would silently leak.
    __metadata_request__fit: ClassVar[Params] = {"groups": True, "time": True}

    def __init__(
        self,
        n_neighbors: int = 128,
        *,
        n_steps: int | None = None,
        categorical_features: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_steps = n_steps
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None, time: Data = None
    ) -> Self:
        """Learn the distance, and choose how to weigh neighbours.

        Parameters
        ----------
        X : array-like, or pandas or Polars frame, of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            How much a row counts, as a neighbour and in the error. At 0 it is left out.
        groups : array-like of shape (n_samples,), optional
            While learning, a row is predicted only from other groups.
        time : array-like of numbers or dates, of shape (n_samples,), optional
            While learning, a row is predicted only from earlier rows.

        Returns
        -------
        self
        """
        k = check_count("n_neighbors", self.n_neighbors)
        n_steps = None if self.n_steps is None else check_count("n_steps", self.n_steps, least=0)
        threads, X = thread_count(self.n_jobs), as_table(X)
        y = validate_data(self, y=y)
        validate_data(self, X, y, skip_check_array=True)
        check_consistent_length(X, y)
        coder, n_rows = TableCoder.fit(X, self.categorical_features), len(y)
        y, n_classes = self._read_target(y)
        training = CheckedInput(
            table=coder.transform(X),
            categorical=coder.categorical,
            y=y,
            n_classes=n_classes,
            row_weights=check_row_weights(sample_weight, n_rows),
            groups=None if groups is None else as_ranks("groups", groups, n_rows),
            time=None if time is None else as_ranks("time", time, n_rows),
        )
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        self._model, self._coder = fit_model(training, k, n_steps, rng, threads), coder
        self.n_samples_fit_ = n_rows
        return self

    @property
    def feature_importances_(self) -> Floats:
        check_is_fitted(self)
        return self._model.importances()

    def transform(self, X: Data) -> Floats:
        """Rows as points whose Manhattan distance is the learned distance.

        Parameters
        ----------
        X : array-like or frame of shape (n_queries, n_features)

        Returns
        -------
        points : ndarray of shape (n_queries, n_axes)
            `get_feature_names_out` names the axes. A column that learning dropped has none.
        """
        table = self._table(X)
        return self._model.coordinates(table)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the axes of `transform`: `age`, `age is missing`, `port = Cork`, `port is other`."""
        names, axes = self._column_names(input_features), []
        for part in self._model.pieces.parts:
            name, levels = names[part.column], self._coder.levels[part.column] or []
            if part.kind == "category":
                axes += [f"{name} = {levels[int(code)]}" for code in part.marks]
                axes.append(f"{name} is other")
            else:
                axes.append(name if part.kind == "number" else f"{name} is missing")
        return np.array(axes, dtype=object)

    def kneighbors(
        self, X: Data = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Floats, Ints] | Ints:
        """Find each query's nearest training rows under the learned distance.

        Parameters
        ----------
        X : array-like or frame of shape (n_queries, n_features), optional
            Without it, each training row is a query and is not its own neighbour. Rows of weight
            0 are neither queries nor neighbours.
        n_neighbors : int, optional
            By default, as many as a prediction uses.
        return_distance : bool, default=True

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Only with `return_distance`.
        rows : ndarray of shape (n_queries, n_neighbors)
        """
        check_is_fitted(self)
        model, threads = self._model, thread_count(self.n_jobs)
        available = len(model.y) - 1 if X is None else len(model.y)
        k = max(1, min(model.k, available)) if n_neighbors is None else n_neighbors
        if check_count("n_neighbors", k) > available:
            raise TooFewRowsError(k, available)
        if X is None:
            order = np.argsort(model.row_numbers)
            distances, rows = model.nearest(model.table[order], k + 1, threads)
            is_self = rows == model.row_numbers[order, None]
            others = np.argsort(is_self, axis=1, kind="stable")[:, :k]
            distances = np.take_along_axis(distances, others, axis=1)
            rows = np.take_along_axis(rows, others, axis=1)
        else:
            distances, rows = model.nearest(self._table(X), k, threads)
        return (distances, rows) if return_distance else rows

    def explain(self, X: Data) -> Explanation:
        """Account for each prediction: the neighbours, their weights, and the trend by column.

        Parameters
        ----------
        X : array-like or frame of shape (n_queries, n_features)

        Returns
        -------
        explanation : Explanation
        """
        table = self._table(X)
        return self._present(self._model.explain(table, thread_count(self.n_jobs)))

    def _read_target(self, y: Array) -> tuple[Array, int]:
        """The target as `CheckedInput` holds it, and the number of classes."""
        raise NotImplementedError

    def _present(self, explanation: Explanation) -> Explanation:
        raise NotImplementedError

    def _outputs(self, X: Data) -> Floats:
        table = self._table(X)
        return self._model.predict(table, thread_count(self.n_jobs))

    def _table(self, X: Data) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, as_table(X), reset=False, skip_check_array=True)
        return self._coder.transform(X)

    def _column_names(self, given: Any = None) -> list[str]:
        check_is_fitted(self)
        fitted = getattr(self, "feature_names_in_", None)
        if given is None:
            return [f"x{i}" for i in range(self.n_features_in_)] if fitted is None else list(fitted)
        if fitted is not None and list(given) != list(fitted):
            raise InputError("input_features is not equal to feature_names_in_.")
        if len(given) != self.n_features_in_:
            raise InputError(
                f"input_features should have length equal to the {self.n_features_in_} columns."
            )
        return list(given)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
