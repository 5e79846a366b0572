"""k-nearest-neighbour classification."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from kinfold._errors import InputError
from kinfold._types import Array, Data, Floats, Params
from kinfold.estimators._base import NO_PREDICTION, NeighborsEstimator
from kinfold.estimators._rules import RuleSet
from kinfold.estimators._voters import Voters, class_factors
from kinfold.neighbors import Neighbours


class KNeighborsClassifier(ClassifierMixin, NeighborsEstimator):
    """Predict the class with the most weight among the nearest training rows.

    Parameters
    ----------
    n_neighbors, weights, sigma, ties, algorithm, leaf_size, p, metric, metric_params, n_jobs
        As in `KNeighborsRegressor`.
    vote_ties : {"first", "nearest"}, default="first"
        A tied vote goes to the first class in sorted order, or to the tied class with the
        nearest row.
    class_weight : dict, "balanced" or list of these, optional
        Multiplies each class's votes. "balanced" gives every class the same total weight in the
        training rows. A list has one entry per output.

    Attributes
    ----------
    classes_, outputs_2d_
        As in scikit-learn, like those of `KNeighborsRegressor`.

    Examples
    --------
    >>> model = KNeighborsClassifier(n_neighbors=2, vote_ties="nearest")
    >>> model.fit([[1], [3]], ["zebra", "bee"]).predict([[1.1]])
    array(['zebra'], dtype='<U5')
    """

    _has_defined_results = True  # so its checkpoints outlast a release

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        sigma: float = 1.0,
        ties: str = "share",
        vote_ties: str = "first",
        class_weight: Any = None,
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
        self.vote_ties = vote_ties
        self.class_weight = class_weight
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Store the rows. A row's weight multiplies its vote; at 0 it is nobody's neighbour."""
        y, weights = self._store_points(X, y, sample_weight)
        check_classification_targets(y)
        self.outputs_2d_ = y.ndim == 2 and y.shape[1] > 1
        outputs = y.T if self.outputs_2d_ else [column_or_1d(y, warn=True)]
        class_weights = self.class_weight
        if not isinstance(class_weights, list):
            class_weights = [class_weights] * len(outputs)
        if len(class_weights) != len(outputs):
            raise InputError(
                f"class_weight has {len(class_weights)} entries, but y has {len(outputs)} "
                "outputs. Give one for each."
            )
        self._outputs, answers = [], []
        for output, class_weight in zip(outputs, class_weights, strict=True):
            classes, labels = np.unique(output, return_inverse=True)
            totals = np.bincount(labels, weights)[None]
            self._outputs.append((classes, class_factors(class_weight, classes, totals)))
            answers.append(labels)
        self._store_voters(Voters(np.array(answers), weights))
        all_classes = [classes for classes, _ in self._outputs]
        self.classes_ = all_classes if self.outputs_2d_ else all_classes[0]
        return self

    def predict(self, X: Data) -> Array:
        """Predict for `X`, or with `None` for each training row from all the others."""
        winners = self._vote(X, proba=False)
        labels = [classes[winners[i]] for i, (classes, _) in enumerate(self._outputs)]
        return np.column_stack(labels) if self.outputs_2d_ else labels[0]

    def predict_proba(self, X: Data) -> Floats | list[Floats]:
        """Each class's fraction of the vote, in the order of `classes_`; a list if multi-output."""
        probabilities = self._vote(X, proba=True)
        return probabilities if self.outputs_2d_ else probabilities[0]

    def _vote(self, X: Data, proba: bool) -> list[Array]:
        """Each output's winners, or its probabilities."""
        check_is_fitted(self)
        rule = self._rule()
        rules = RuleSet([rule])

        def count(found: Neighbours, voters: Voters) -> list[Array]:
            results: list[Array] = []
            for output, (_, factors) in enumerate(self._outputs):
                winners, probabilities = rules.vote(found, voters, factors, proba, output)
                if winners.min() < 0:
                    raise InputError(NO_PREDICTION)
                results.append(probabilities[:, 0] if proba else winners[:, 0])
            return results

        return self._gather(X, rule.k, count)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
