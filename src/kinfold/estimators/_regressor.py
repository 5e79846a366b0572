"""k-nearest-neighbour regression."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from kinfold._errors import InputError
from kinfold._rows import target_rows
from kinfold._types import Data, Floats, Params
from kinfold.estimators._base import NO_PREDICTION, NeighborsEstimator
from kinfold.estimators._rules import RuleSet
from kinfold.estimators._voters import Voters


class KNeighborsRegressor(RegressorMixin, NeighborsEstimator):
    """Predict the weighted mean target of the nearest training rows.

    Parameters
    ----------
    n_neighbors : int, default=5
    weights : {"uniform", "distance", "gaussian"} or callable, default="uniform"
        "distance" is 1/d; rows at distance 0, if any, take all the weight. "gaussian" is
        exp(-d² / 2σ²). A callable maps an array of distances, one row per query, to weights.
    sigma : float, default=1.0
        The width σ of Gaussian weights.
    ties : {"share", "first"}, default="share"
        Rows tied at the k-th distance share the remaining places equally, or the earlier
        training row wins.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree"}, default="auto"
        Changes the speed, never the result.
    leaf_size, p, metric, metric_params
        As in scikit-learn.
    n_jobs : int, optional
        Threads; by default, every core.

    Attributes
    ----------
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> model = KNeighborsRegressor(n_neighbors=1).fit([[-1], [1]], [10, 20])
    >>> model.predict([[0], [0.5]])
    array([15., 20.])
    """

    _has_defined_results = True  # so its checkpoints outlast a release

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        sigma: float = 1.0,
        ties: str = "share",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: Params | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.sigma = sigma
        self.ties = ties
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Store the rows. A row's weight multiplies its say; at 0 it is nobody's neighbour."""
        y, weights = self._store_points(X, y, sample_weight)
        self._store_voters(Voters(target_rows(y), weights))
        self._outputs_2d = y.ndim == 2
        return self

    def predict(self, X: Data) -> Floats:
        """Predict for `X`, or with `None` for each training row from all the others."""
        check_is_fitted(self)
        rule = self._rule()
        rules = RuleSet([rule])
        [predictions] = self._gather(
            X, rule.k, lambda found, voters: [rules.average(found, voters)[..., 0]]
        )
        if not np.isfinite(predictions).all():
            raise InputError(NO_PREDICTION)
        return predictions if self._outputs_2d else predictions[:, 0]
