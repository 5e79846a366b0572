"""Slow, obvious k-NN and cross-validation. Imports nothing from Kinfold."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

TOLERANCE = 1e-10


def tie_groups(distances):
    """Row numbers, nearest first, in lists of rows that are equally far."""
    groups = []
    for row in np.argsort(distances, kind="stable").tolist():
        if groups and distances[row] <= distances[groups[-1][0]] * (1 + TOLERANCE):
            groups[-1].append(row)
        else:
            groups.append([row])
    return [(distances[group[0]], sorted(group)) for group in groups]


def neighbours(points, queries, k, metric="minkowski", **params):
    rows, distances = [], []
    for to_all in cdist(queries, points, metric, **params):
        ordered = [row for _, group in tie_groups(to_all) for row in group][:k]
        rows.append(ordered)
        distances.append(to_all[ordered])
    return np.array(distances), np.array(rows)


class _Naive(BaseEstimator):
    def __init__(
        self,
        n_neighbors=5,
        weights="uniform",
        sigma=1.0,
        ties="share",
        p=2,
        vote_ties="first",
        class_weight=None,
    ):
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.sigma = sigma
        self.ties = ties
        self.p = p
        self.vote_ties = vote_ties
        self.class_weight = class_weight

    def fit(self, X, y, sample_weight=None):
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
        kept = weights > 0
        self.X_, self.y_, self.w_ = np.asarray(X, float)[kept], np.asarray(y)[kept], weights[kept]
        self.classes_ = np.unique(y)
        return self

    def says(self, X):
        """For each query: its neighbours, their distances, and how much say each has."""
        if self.n_neighbors > len(self.X_):
            raise ValueError("k is too large")
        for to_all in cdist(np.asarray(X, float), self.X_, "minkowski", p=self.p):
            rows, distances, places, left = [], [], [], self.n_neighbors
            # Nothing further than this can matter, and grouping all the rest is slow.
            near = np.flatnonzero(to_all <= np.sort(to_all)[left - 1] * 1.001)
            for distance, group in tie_groups(to_all[near]):
                if left <= 0:
                    break
                taken = group if self.ties == "share" else group[:left]
                rows += near[taken].tolist()
                distances += [distance] * len(taken)
                places += [min(1, left / len(taken))] * len(taken)
                left -= len(taken)
            distances = np.array(distances)
            yield rows, distances, places * self.closeness(distances) * self.w_[rows]

    def closeness(self, distances):
        if self.weights == "uniform":
            return np.ones(len(distances))
        if self.weights == "distance":
            return 1 / distances if distances.all() else (distances == 0).astype(float)
        if self.weights == "gaussian":
            return np.exp(-(distances**2 - distances.min() ** 2) / (2 * self.sigma**2))
        return self.weights(distances)


class Regressor(RegressorMixin, _Naive):
    def predict(self, X):
        return np.array([np.average(self.y_[rows], 0, say) for rows, _, say in self.says(X)])


class Classifier(ClassifierMixin, _Naive):
    def factor(self, label):
        if self.class_weight == "balanced":
            return 1 / (self.w_[self.y_ == label].sum() or 1)
        return (self.class_weight or {}).get(label, 1)

    def votes(self, rows, say):
        return np.array([say[self.y_[rows] == c].sum() * self.factor(c) for c in self.classes_])

    def predict_proba(self, X):
        votes = np.array([self.votes(rows, say) for rows, _, say in self.says(X)])
        return votes / votes.sum(axis=1, keepdims=True)

    def predict(self, X):
        winners = []
        for rows, distances, say in self.says(X):
            votes = self.votes(rows, say)
            tied = list(self.classes_[votes >= votes.max() * (1 - TOLERANCE)])
            if self.vote_ties == "nearest":
                tied.sort(key=lambda label: distances[self.y_[rows] == label].min())
            winners.append(tied[0])
        return np.array(winners)
