"""What the Auto estimators share: scikit-learn's side of fitting and asking."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from kinfold._checks import check_count, check_option
from kinfold._errors import InputError
from kinfold._flags import MODELS
from kinfold._threads import thread_count
from kinfold._types import Array, Data, Floats, Ints, Params
from kinfold.estimators import TableCoder, as_table, check_row_weights
from kinfold.families._blending import Recipe, fit_blend
from kinfold.families._rows import TrainingRows
from kinfold.inference import number_groups
from kinfold.runtime import running


class AutoEstimator(BaseEstimator):
    _learns_from_groups_and_time = True
    # As scikit-learn's group splitters do: leaving these out would silently leak.
    __metadata_request__fit: ClassVar[Params] = {"groups": True, "time": True}

    def fit(
        self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None, time: Data = None
    ) -> Self:
        """Tune each family, weigh them by their held-out predictions, and refit them.

        Parameters
        ----------
        X : array-like, or pandas or Polars frame, of shape (n_samples, n_features)
            It may have text, categorical and missing cells.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            How much a row counts. At 0 it is left out.
        groups : array-like of shape (n_samples,), optional
            A group's rows stay together in the splits that tune and weigh the families.
        time : array-like of numbers or dates, of shape (n_samples,), optional
            Those splits train on the past and test on what follows.

        Returns
        -------
        self
        """
        check_option("model", self.model, MODELS)
        n_folds = None if self.cv is None else check_count("cv", self.cv, 2)
        X, y = as_table(X), validate_data(self, y=y)
        validate_data(self, X, y, skip_check_array=True)
        check_consistent_length(X, y, groups, time)
        self._coder = TableCoder.fit(X, self.categorical_features)
        rows = self._rows(self._coder.transform(X), y, sample_weight, groups, time)
        seed = self.random_state
        if not isinstance(seed, int) or seed < 0:
            seed = int(check_random_state(seed).randint(2**31))
        recipe = Recipe(
            model=self.model,
            n_folds=n_folds,
            seed=seed,
            threads=thread_count(self.n_jobs),
            **self._decision_settings(),
        )
        with running("Fitting") as progress:
            self._blend = fit_blend(rows, recipe, progress)
        self.shares_, self.best_params_ = self._blend.shares, self._blend.params
        self.losses_, self.failures_ = self._blend.losses, self._blend.failures
        for caveat in self._blend.caveats():
            warnings.warn(str(caveat), stacklevel=2)
        return self

    def _rows(self, X: Floats, y: Array, weights: Data, groups: Data, time: Data) -> TrainingRows:
        if groups is not None and time is not None:
            raise InputError("Splits can keep groups whole or run forward in time. Give only one.")
        weights = check_row_weights(weights, len(y))
        kept = np.flatnonzero(weights)
        if len(kept) < 2:
            raise InputError(f"n_samples={len(kept)} is too few to hold any out. It takes 2.")
        y, n_classes = self._read_target(y, kept)
        weights = weights[kept] / weights[kept].mean()
        return TrainingRows(
            X=X[kept],
            categorical=np.isin(np.arange(X.shape[1]), self._coder.categorical),
            y=y,
            n_classes=n_classes,
            weights=weights if np.ptp(weights) else None,
            groups=None if groups is None else number_groups(groups)[kept],
            time=None if time is None else number_groups(time, "time")[kept],
        )

    def _read_target(self, y: Array, kept: Ints) -> tuple[Array, int]:
        """The kept rows' targets as `TrainingRows` holds them, and the number of classes."""
        raise NotImplementedError

    def _decision_settings(self) -> Params:
        return {}

    def _coded(self, X: Data) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, as_table(X), reset=False, skip_check_array=True)
        return self._coder.transform(X)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_blend")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
