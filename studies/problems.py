"""Simulated problems whose true scores can be computed.

The default interval was chosen on `DESIGN`. `CONFIRMATION` played no part in that choice.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import kinfold

FRESH_ROWS = 8000
KS = [1, 3, 5, 9, 15, 25]
MSE = "neg_mean_squared_error"


@dataclass(frozen=True)
class Problem:
    # From six standard normal features and a group effect: the mean, or class probabilities.
    signal: Callable
    scoring: str
    noise: str = "normal"  # of variance 1
    group_sizes: tuple[int, ...] = ()

    @property
    def classifies(self):
        return self.scoring not in (MSE, "r2", "neg_mean_absolute_error")

    def draw(self, rng, n):
        """Features, targets, groups and the signal."""
        X, effect, groups = rng.normal(size=(n, 6)), np.zeros(n), None
        if self.group_sizes:
            groups = np.repeat(np.arange(n), rng.choice(self.group_sizes, n))[:n]
            X, effect = X[groups] + 0.3 * rng.normal(size=(n, 6)), rng.normal(size=n)[groups]
        signal = self.signal(X, effect)
        if self.classifies:
            return (
                X,
                (rng.random((n, 1)) > signal.cumsum(axis=1)[:, :-1]).sum(axis=1),
                groups,
                signal,
            )
        noise = rng.normal(size=n)
        if self.noise == "log-normal":
            noise = (np.exp(noise) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1))
        return X, signal + noise, groups, signal

    def true_score(self, model, rng, columns):
        """On fresh rows, with the noise integrated out where the metric allows."""
        X, y, _, signal = self.draw(rng, FRESH_ROWS)
        X = X[:, columns]
        if self.scoring == "accuracy":
            return signal[np.arange(len(y)), model.predict(X)].mean()
        if self.scoring in (MSE, "r2"):
            error = np.mean((model.predict(X) - signal) ** 2) + 1
            return -error if self.scoring == MSE else 1 - error / (signal.var() + 1)
        return get_scorer(self.scoring)(model, X, y)

    def learner(self, name, seed):
        if name == "tree":
            tree = DecisionTreeClassifier if self.classifies else DecisionTreeRegressor
            return tree(min_samples_leaf=5, random_state=seed)
        if name == "linear":
            return LogisticRegression() if self.classifies else Ridge()
        knn = kinfold.KNeighborsClassifier if self.classifies else kinfold.KNeighborsRegressor
        return kinfold.GridSearchCV(knn(), {"n_neighbors": KS}, scoring=self.scoring, cv=5)


def _binary(log_odds):
    return np.column_stack([expit(-log_odds), expit(log_odds)])


def _sines(X, effect):
    return np.sin(X).sum(axis=1) + effect


def _logistic(X, effect):
    return _binary(X.sum(axis=1) + effect)


def _interactions(X, effect):
    return X[:, 0] * X[:, 1] + np.abs(X[:, 2]) + 1.5 * np.tanh(X[:, 3]) + 0.5 * X[:, 4]


def _ring(X, effect):
    return _binary(2 * ((X[:, :3] ** 2).sum(axis=1) - 2.4))


DESIGN = {
    "regression": Problem(_sines, MSE),
    "binary": Problem(_logistic, "accuracy"),
    "multi-class": Problem(lambda X, _: softmax(2 * X[:, :4], axis=1), "accuracy"),
    "imbalanced": Problem(lambda X, _: _binary(1.5 * X[:, :3].sum(axis=1) - 4), "accuracy"),
    "pure noise": Problem(lambda X, _: _binary(np.zeros(len(X))), "accuracy"),
    "grouped": Problem(_sines, MSE, group_sizes=(5,)),
}
CONFIRMATION = {
    "regression": Problem(_interactions, MSE),
    "binary": Problem(_ring, "accuracy"),
    "multi-class": Problem(
        lambda X, _: softmax(3 * np.column_stack([X[:, :3], -X[:, :3]]), axis=1), "accuracy"
    ),
    "imbalanced": Problem(lambda X, _: _binary(3 * X[:, 0] + X[:, 1] ** 2 - 5), "accuracy"),
    "pure noise": Problem(lambda X, _: np.zeros(len(X)), MSE),
    "grouped": Problem(_logistic, "accuracy", group_sizes=(2, 4, 8)),
}
OTHER_METRICS = {
    "heavy tails, MSE": Problem(_sines, MSE, noise="log-normal"),
    "heavy tails, MAE": Problem(_sines, "neg_mean_absolute_error", noise="log-normal"),
    "binary, AUC": Problem(_logistic, "roc_auc"),
}
