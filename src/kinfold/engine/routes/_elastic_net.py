"""The lasso and the elastic net: each penalty starts from the solution of the next larger one."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import ElasticNet, Lasso

from kinfold._types import Floats
from kinfold.engine._route import Candidate, Refusal
from kinfold.engine.routes.linear import LinearRoute, Solution, TrainingSets, descend, is_number


class _NetPenalty(NamedTuple):
    absolute: float  # on the sum of the coefficients' sizes
    squared: float  # on half the sum of their squares


class ElasticNetRoute(LinearRoute):
    name = "warm path"
    reason = "each penalty is solved to its optimum, from the last one's and the split's sums"
    is_exact = False
    varies = frozenset({"alpha", "l1_ratio"})
    known_parameters = varies | {"copy_X", "fit_intercept", "max_iter", "precompute"}
    known_parameters |= {"random_state", "selection", "tol", "warm_start"}

    def models(self) -> tuple[type, ...]:
        return ElasticNet, Lasso

    def read(self, candidate: Candidate) -> _NetPenalty | Refusal:
        alpha, ratio = candidate.setting("alpha"), candidate.setting("l1_ratio")
        if not (is_number(alpha) and is_number(ratio) and alpha > 0 and 0 <= ratio <= 1):
            return Refusal("the penalty is not a number above 0")
        if not isinstance(candidate.setting("precompute"), bool):
            return Refusal("the model is given its own sums")
        return _NetPenalty(alpha * ratio, alpha * (1 - ratio))

    @staticmethod
    def solve(training: TrainingSets, tests: Floats, settings: list[_NetPenalty]) -> Solution:
        sums = training.sums
        n_splits, n_features, n_targets = sums.cross.shape
        coefficients = np.zeros((n_splits, n_features, n_targets, len(settings)))
        solved = np.repeat((sums.are_accurate & training.regular)[:, None], len(settings), axis=1)
        path = sorted(range(len(settings)), key=settings.__getitem__, reverse=True)
        identity, ones = np.eye(n_features), np.ones(n_features)
        for split in np.flatnonzero(solved[:, 0]):
            gram = sums.gram[split] / sums.weight[split]
            for target in range(n_targets):
                cross, weights = sums.cross[split, :, target] / sums.weight[split], 0 * ones
                for place in path:
                    absolute, squared = settings[place]
                    hessian = gram + squared * identity
                    solved[split, place] &= descend(hessian, cross, absolute * ones, weights)
                    coefficients[split, :, target, place] = weights
        intercepts = sums.target_means[..., None] - np.einsum(
            "sf,sftc->stc", sums.means, coefficients
        )
        return Solution(coefficients, intercepts, np.where(solved, 0.0, np.inf))
