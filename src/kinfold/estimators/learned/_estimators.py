"""The learned k-NN regressor and classifier."""

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from kinfold._types import Array, Data, Floats
from kinfold.estimators.learned._base import LearnedNeighbors
from kinfold.estimators.learned._model import Explanation


class LearnedKNeighborsRegressor(RegressorMixin, LearnedNeighbors):
    """k-NN regression that learns how much each column, and each part of its range, counts.

    Numbers, text, categories and missing cells go straight in, and nothing needs tuning.

    Parameters
    ----------
    n_neighbors : int, default=128
        The most rows that a prediction draws on. How fast their weights fade is learned.
    n_steps : int, optional
        Steps of learning; by default 100 to 200, by the number of rows. With 0, the distance is
        left as it starts.
    categorical_features : list of int, optional
        The positions of columns whose numbers are category codes; a negative code is a missing
        cell. Text and categorical columns need no mention.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        Threads; by default, every core. The model is the same for any number.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the mean distance between two training rows.
    n_samples_fit_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 5))
    >>> y = np.sin(2 * X[:, 3])
    >>> model = LearnedKNeighborsRegressor().fit(X[:300], y[:300])
    >>> model.score(X[300:], y[300:]) > 0.95, int(model.feature_importances_.argmax())
    (True, 3)
    """

    def predict(self, X: Data) -> Floats:
        """Predict a number for each row of `X`."""
        return self._outputs(X)[:, 0]

    def _read_target(self, y: Array) -> tuple[Array, int]:
        return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"), 0

    def _present(self, explanation: Explanation) -> Explanation:
        terms = ("neighbours", "baseline", "trend", "adjustment")
        return explanation._replace(**{term: getattr(explanation, term)[..., 0] for term in terms})


class LearnedKNeighborsClassifier(ClassifierMixin, LearnedNeighbors):
    """k-NN classification that learns how much each column, and each part of its range, counts.

    Numbers, text, categories and missing cells go straight in, and nothing needs tuning.

    Parameters
    ----------
    n_neighbors : int, default=128
        The most rows that a prediction draws on. How fast their weights fade is learned.
    n_steps : int, optional
        Steps of learning; by default 100 to 200, by the number of rows. With 0, the distance is
        left as it starts.
    categorical_features : list of int, optional
        The positions of columns whose numbers are category codes; a negative code is a missing
        cell. Text and categorical columns need no mention.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        Threads; by default, every core. The model is the same for any number.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the mean distance between two training rows.
    n_samples_fit_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> X = [["red", 1.0], ["red", None], ["blue", 1.2], ["blue", 0.9]]
    >>> model = LearnedKNeighborsClassifier().fit(X, ["stop", "stop", "go", "go"])
    >>> model.predict([["blue", None]]).tolist()
    ['go']
    """

    def predict_proba(self, X: Data) -> Floats:
        """The probability of each of `classes_`, for each row of `X`."""
        return self._outputs(X)

    def predict(self, X: Data) -> Array:
        """The most probable class for each row of `X`."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _read_target(self, y: Array) -> tuple[Array, int]:
        check_classification_targets(y)
        self.classes_, positions = np.unique(y, return_inverse=True)
        return positions, len(self.classes_)

    def _present(self, explanation: Explanation) -> Explanation:
        return explanation._replace(targets=self.classes_[explanation.targets])
