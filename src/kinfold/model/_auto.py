"""The Auto estimators: the whole procedure of `train` as one scikit-learn estimator."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from kinfold._checks import check_count, check_level
from kinfold._errors import InputError
from kinfold._types import Array, Data, Floats, Ints, Params
from kinfold.blend import (
    MOST_HASTE,
    Prediction,
    Recipe,
    check_keep_rows,
    check_threshold,
    fit_blend,
    fit_splits,
)
from kinfold.columns import ParsedTable, Targets
from kinfold.estimators import as_table, check_row_weights, column_positions
from kinfold.inference import FitsItsSplits, FittedSplits, Setup, number_groups
from kinfold.model._model import Model, index_of
from kinfold.runtime import Progress, current_executor, running
from kinfold.scoring import Splits, default_positive
from kinfold.tables import ColumnOptions, SeriesOptions, read_features


class AutoEstimator(FitsItsSplits, BaseEstimator):
    """What the Auto estimators share: scikit-learn's side of fitting and asking."""

    _learns_from_groups_and_time = True
    # As scikit-learn's group splitters do: leaving these out would silently leak.
    __metadata_request__fit: ClassVar[Params] = {"groups": True, "time": True}

    model: str | Sequence[str]
    haste: int
    cv: int | None
    split: str
    keep_rows: bool | str
    categorical_features: Any
    random_state: Any
    n_jobs: int | None

    def fit(
        self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None, time: Data = None
    ) -> Self:
        """Tune each family, weigh them by their held-out predictions, and refit them.

        Parameters
        ----------
        X : array-like, or pandas or Polars frame, of shape (n_samples, n_features)
            Its columns are typed, and some left out, as `train` does it.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            How much a row counts. At 0 it is left out.
        groups : array-like of shape (n_samples,), optional
            A group's rows stay together in the splits that tune and weigh the families.
        time : array-like of numbers or dates, of shape (n_samples,), optional
            Those splits train on the past and test on what follows. Given both, they go by the
            more cautious.

        Returns
        -------
        self
        """
        target = getattr(y, "name", None)
        X, y = as_table(X), validate_data(self, y=y)
        validate_data(self, X, y, skip_check_array=True)
        check_consistent_length(X, y, groups, time)
        weights = check_row_weights(sample_weight, len(y))
        kept = np.flatnonzero(weights)
        if len(kept) < 2:
            raise InputError(f"n_samples={len(kept)} is too few to hold any out. It takes 2.")
        y, classes = self._read_target(y, kept)
        targets = _numbered(Targets(y, len(classes), groups=groups, time=time)).take(kept)
        if np.ptp(weights[kept]):
            targets = replace(targets, weights=weights[kept] / weights[kept].mean())
        recipe = self._recipe(targets, classes)
        types = dict.fromkeys(column_positions(self.categorical_features, X.shape[1]), "category")
        schema, table, caveats, structure, split_targets = read_features(
            X, targets, target=str(target or "y"), options=self._options(), types=types, keep=kept
        )
        chosen, targets = structure.chosen, _numbered(split_targets or targets)
        with running("Fitting") as progress:
            blend = fit_blend(table, targets, recipe, current_executor(self.n_jobs), progress)

        task = "classification" if classes else "regression"
        schema = replace(schema, task=task, classes=classes)
        self.model_ = Model(schema, blend, kept, groups=targets.groups)
        self.split_ = (chosen.sort, chosen.column) if chosen else None
        self.shares_, self.best_params_ = blend.shares, blend.params
        self.losses_, self.failures_ = blend.losses, blend.failures
        for caveat in (*caveats, *blend.caveats()):
            warnings.warn(str(caveat), stacklevel=2)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `model_` as a model file, for `kinfold.load` and `kinfold predict`.

        Parameters
        ----------
        path : path
        """
        check_is_fitted(self)
        self.model_.save(path)

    def _fit_splits(
        self, setup: Setup, splits: Splits, progress: Progress, in_full: bool
    ) -> FittedSplits | None:
        """Any other table is read afresh in each split, as `fit` reads it."""
        if not isinstance(setup.X, ParsedTable):
            return None
        classes = list(setup.class_names)
        targets = _numbered(Targets(setup.y, len(classes), setup.weights, setup.groups, setup.time))
        records, final = fit_splits(
            setup.X,
            targets,
            list(splits),
            self._recipe(targets, classes),
            in_full=in_full,
            executor=current_executor(setup.n_jobs),
            progress=progress,
        )
        return FittedSplits(
            predictions=np.concatenate([record.values for record in records]),
            probabilities=np.vstack([record.outputs for record in records]) if classes else None,
            chosen=[record.params for record in records],
            records=records,
            final=final,
        )

    def _options(self) -> ColumnOptions:
        return ColumnOptions(split=self.split)

    def _recipe(self, targets: Targets, classes: list[Any]) -> Recipe:
        seed = self.random_state
        if not isinstance(seed, int) or seed < 0:
            seed = int(check_random_state(seed).randint(2**31))
        return Recipe(
            model=self.model,
            haste=check_count("haste", self.haste, 1, MOST_HASTE),
            n_folds=None if self.cv is None else check_count("cv", self.cv, 2),
            seed=seed,
            keep_rows=check_keep_rows(self.keep_rows),
        )

    def _read_target(self, y: Array, kept: Ints) -> tuple[Array, list[Any]]:
        """Numbers and no classes, or each row's place among the classes."""
        raise NotImplementedError

    def _predict(self, X: Data) -> Prediction:
        check_is_fitted(self)
        X = validate_data(self, as_table(X), reset=False, skip_check_array=True)
        return self.model_._blend.predict(self.model_._read(X, {}, watch_drift=False))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _numbered(targets: Targets) -> Targets:
    """With groups and times of any type as their places among the distinct ones."""
    groups, time = targets.groups, targets.time
    return replace(
        targets,
        groups=None if groups is None else number_groups(groups),
        time=None if time is None else number_groups(time, "time"),
    )


class AutoRegressor(RegressorMixin, AutoEstimator):
    """Tune a Gaussian process, a linear model and gradient boosting, and blend them.

    It is the model that `kinfold.train` gives for the same frame. `kinfold.evaluate` of this
    estimator is nested, since every choice is made inside `fit`.

    Parameters
    ----------
    model : {"auto", "gaussian-process", "learned-knn", "knn", "linear", "boosting"}, default="auto"
        The usual families, or just one. A list blends those that it names.
    cv : int, optional
        The folds on which families are tuned and weighed: 6 up to 1,000 rows, then 5, and 4 from
        50,000.
    split : {"auto", "shuffled"}, default="auto"
        Unless `fit` is given `groups` or `time`, it looks for copies, subjects and time order, and
        lays the folds out by them. "shuffled" takes the rows as independent.
    series : str or list of str, optional
    horizon : int, optional
        As in `train`: for rows on a regular step, the columns that tell series apart, and how many
        steps ahead are wanted. `model_.forecast` then gives those steps.
    keep_rows : "auto" or bool, default="auto"
        By default a saved model holds the training rows only if it predicts from them. True always
        stores them, and False uses only the families that need none.
    haste : int, default=1
        Boosting takes steps this many times as large, and as many times fewer.
    categorical_features : list of int, optional
        The positions of columns whose numbers are category codes. Text and categorical columns
        need no mention.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        Threads; by default, every core.

    Attributes
    ----------
    model_ : Model
        The fitted model, which also reads files. `save` writes it.
    split_ : tuple or None
        What Kinfold chose to split by ("copies", "subjects" or "time"), and its column.
    shares_ : dict
        Each family's weight in the blend, largest first. One that earned under 5% is left out.
    best_params_ : dict
        For each of those families, its share and its chosen settings.
    losses_ : dict
        Each family's mean squared error on the inner folds. It chose the settings, so it is not a
        score to report.
    failures_ : dict
        Why any family could not be fitted. Each also raises a `UserWarning`.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = AutoRegressor().fit(X[:350], y[:350])
    >>> model.score(X[350:], y[350:]) > 0.5, list(model.predict_interval(X[350:]))
    (True, ['low', 'high'])
    """

    def __init__(
        self,
        model: str | Sequence[str] = "auto",
        *,
        cv: int | None = None,
        split: str = "auto",
        series: str | Sequence[str] | None = None,
        horizon: int | None = None,
        keep_rows: bool | str = "auto",
        haste: int = 1,
        categorical_features: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.cv = cv
        self.split = split
        self.series = series
        self.horizon = horizon
        self.keep_rows = keep_rows
        self.haste = haste
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def predict(self, X: Data) -> Floats:
        """Predict a number for each row of `X`."""
        return self._predict(X).values

    def predict_interval(self, X: Data, level: float = 0.9) -> pd.DataFrame:
        """Give each row a range that its true value should lie in.

        Parameters
        ----------
        X : array-like or frame of shape (n_queries, n_features)
        level : float, default=0.9
            The fraction of rows to cover, among rows drawn as the training rows were.

        Returns
        -------
        DataFrame
            With the columns `low` and `high`.
        """
        prediction = self._predict(X)
        ranges = self.model_._ranges(prediction, check_level(level))
        return pd.DataFrame(ranges, index_of(X), ["low", "high"])

    def _options(self) -> ColumnOptions:
        series = () if self.series is None else self.series
        return SeriesOptions(split=self.split, series=series, horizon=self.horizon)

    def _read_target(self, y: Array, kept: Ints) -> tuple[Array, list[Any]]:
        return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"), []


class AutoClassifier(ClassifierMixin, AutoEstimator):
    """Tune a Gaussian process, a linear model and gradient boosting, and blend them.

    The probabilities are calibrated. Of two classes, the positive one is predicted where its
    probability reaches a threshold, so with a rare class that need not be the likelier one.

    Parameters
    ----------
    model : {"auto", "gaussian-process", "learned-knn", "knn", "linear", "boosting"}, default="auto"
        The usual families, or just one. A list blends those that it names.
    positive : label, optional
        Of two classes, the one to be found. By default 1, true or yes, or else the rarer.
    threshold : "auto", "balanced" or float, default="auto"
        "balanced" is the positive class's frequency, which serves balanced accuracy. "auto" is
        that if either class has under 20% of the rows, and otherwise 0.5.
    miss_cost : float, optional
        How many false alarms one missed case is worth. The threshold is then 1 / (1 + miss_cost).
    cv, split, keep_rows, haste, categorical_features, random_state, n_jobs
        As in `AutoRegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    positive_ : label or None
    threshold_ : float or None
        Both are None with more than two classes.
    model_, split_, shares_, best_params_, losses_, failures_, n_features_in_, feature_names_in_
        As in `AutoRegressor`. A loss is the Brier score, summed over the classes.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = AutoClassifier("linear", miss_cost=9).fit(X, y)
    >>> model.positive_, model.threshold_
    (1, 0.1)
    """

    def __init__(
        self,
        model: str | Sequence[str] = "auto",
        *,
        positive: Any = None,
        threshold: float | str = "auto",
        miss_cost: float | None = None,
        cv: int | None = None,
        split: str = "auto",
        keep_rows: bool | str = "auto",
        haste: int = 1,
        categorical_features: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.positive = positive
        self.threshold = threshold
        self.miss_cost = miss_cost
        self.cv = cv
        self.split = split
        self.keep_rows = keep_rows
        self.haste = haste
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def positive_(self) -> Any:
        check_is_fitted(self)
        return self.model_.positive

    @property
    def threshold_(self) -> float | None:
        check_is_fitted(self)
        return self.model_.threshold

    def predict_proba(self, X: Data) -> Floats:
        """The probability of each of `classes_`, for each row of `X`."""
        return self._predict(X).outputs

    def predict(self, X: Data) -> Array:
        """Of two classes, the one that the threshold gives. Of more, the likeliest."""
        places = self._predict(X).values
        return self.classes_[places]

    def _read_target(self, y: Array, kept: Ints) -> tuple[Array, list[Any]]:
        check_classification_targets(y)
        self.classes_, places = np.unique(y, return_inverse=True)
        if np.ptp(places[kept]) == 0:
            raise InputError("The rows have only one class, so there is nothing to tell apart.")
        return places, self.classes_.tolist()

    def _recipe(self, targets: Targets, classes: list[Any]) -> Recipe:
        check_threshold(self.threshold, self.miss_cost)
        recipe = super()._recipe(targets, classes)
        if len(classes) > 2:
            if (self.positive, self.threshold, self.miss_cost) != (None, "auto", None):
                raise InputError(
                    "positive, threshold and miss_cost are for two classes, and y has "
                    f"{len(classes)}."
                )
            return recipe
        if self.positive is None:
            positive = default_positive(classes, targets.mean_output.tolist())
        elif self.positive in classes:
            positive = classes.index(self.positive)
        else:
            raise InputError(f"positive={self.positive!r} is not one of the classes {classes}.")
        return replace(
            recipe, positive=positive, threshold=self.threshold, miss_cost=self.miss_cost
        )
