"""The Auto estimators: the whole procedure of `train` as one scikit-learn estimator."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from kinfold._checks import check_level
from kinfold._errors import InputError
from kinfold._types import Array, Data, Floats, Ints, Params
from kinfold.families._auto_base import AutoEstimator
from kinfold.families._decision import check_threshold


class AutoRegressor(RegressorMixin, AutoEstimator):
    """Tune learned k-NN, plain k-NN, a linear model and gradient boosting, and blend them.

    Numbers, text, categories and missing cells go straight in. `kinfold.evaluate` of this estimator
    is nested, since every choice is made inside `fit`.

    Parameters
    ----------
    model : {"auto", "learned-knn", "knn", "linear", "boosting"}, default="auto"
        All the families, or just one.
    cv : int, optional
        The folds on which families are tuned and weighed: 5, or 3 from 10,000 rows.
    categorical_features : list of int, optional
        The positions of columns whose numbers are category codes. Text and categorical columns
        need no mention.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        Threads; by default, every core.

    Attributes
    ----------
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
        model: str = "auto",
        *,
        cv: int | None = None,
        categorical_features: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.cv = cv
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def predict(self, X: Data) -> Floats:
        """Predict a number for each row of `X`."""
        coded = self._coded(X)
        return self._blend.predict(coded)

    def predict_interval(self, X: Data, level: float = 0.9) -> pd.DataFrame:
        """Give each row a range that its true value should lie in.

        Parameters
        ----------
        X : array-like or frame of shape (n_queries, n_features)
        level : float, default=0.9
            The fraction of rows to cover, among rows drawn as the training rows were. Each
            training row counts equally here, whatever its weight.

        Returns
        -------
        DataFrame
            With the columns `low` and `high`.
        """
        coded = self._coded(X)
        low, high = self._blend.predict_range(coded, check_level(level))
        return pd.DataFrame({"low": low, "high": high})

    def _read_target(self, y: Array, kept: Ints) -> tuple[Array, int]:
        return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")[kept], 0


class AutoClassifier(ClassifierMixin, AutoEstimator):
    """Tune learned k-NN, plain k-NN, a linear model and gradient boosting, and blend them.

    The probabilities are calibrated. Of two classes, the positive one is predicted where its
    probability reaches a threshold, so with a rare class that need not be the likelier one.

    Parameters
    ----------
    model : {"auto", "learned-knn", "knn", "linear", "boosting"}, default="auto"
        All the families, or just one.
    positive : label, optional
        Of two classes, the one to be found. By default, the rarer.
    threshold : "auto", "balanced" or float, default="auto"
        "balanced" is the positive class's frequency, which serves balanced accuracy. "auto" is
        that if either class has under 20% of the rows, and otherwise 0.5.
    miss_cost : float, optional
        How many false alarms one missed case is worth. The threshold is then 1 / (1 + miss_cost).
    cv, categorical_features, random_state, n_jobs
        As in `AutoRegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    positive_ : label or None
    threshold_ : float or None
        Both are None with more than two classes.
    shares_, best_params_, losses_, failures_, n_features_in_, feature_names_in_
        As in `AutoRegressor`. A loss is the Brier score, summed over the classes.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = AutoClassifier("linear", miss_cost=9).fit(X, y)
    >>> model.positive_, model.threshold_
    (0, 0.1)
    """

    def __init__(
        self,
        model: str = "auto",
        *,
        positive: Any = None,
        threshold: float | str = "auto",
        miss_cost: float | None = None,
        cv: int | None = None,
        categorical_features: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.positive = positive
        self.threshold = threshold
        self.miss_cost = miss_cost
        self.cv = cv
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def positive_(self) -> Any:
        check_is_fitted(self)
        decision = self._blend.decision
        return decision and self.classes_.tolist()[decision.positive]

    @property
    def threshold_(self) -> float | None:
        check_is_fitted(self)
        return self._blend.decision.threshold if self._blend.decision else None

    def predict_proba(self, X: Data) -> Floats:
        """The probability of each of `classes_`, for each row of `X`."""
        coded = self._coded(X)
        return self._blend.outputs(coded)

    def predict(self, X: Data) -> Array:
        """Of two classes, the one that the threshold gives. Of more, the likeliest."""
        coded = self._coded(X)
        return self.classes_[self._blend.predict(coded)]

    def _read_target(self, y: Array, kept: Ints) -> tuple[Array, int]:
        check_classification_targets(y)
        self.classes_, places = np.unique(y, return_inverse=True)
        if np.ptp(places[kept]) == 0:
            raise InputError("The rows have only one class, so there is nothing to tell apart.")
        return places[kept], len(self.classes_)

    def _decision_settings(self) -> Params:
        check_threshold(self.threshold, self.miss_cost)
        classes, given = self.classes_.tolist(), (self.positive, self.threshold, self.miss_cost)
        if len(classes) > 2 and given != (None, "auto", None):
            raise InputError(
                f"positive, threshold and miss_cost are for two classes, and y has {len(classes)}."
            )
        if self.positive is not None and self.positive not in classes:
            raise InputError(f"positive={self.positive!r} is not one of the classes {classes}.")
        positive = None if self.positive is None else classes.index(self.positive)
        return {"positive": positive, "threshold": self.threshold, "miss_cost": self.miss_cost}
