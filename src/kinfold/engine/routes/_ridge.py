"""Ridge and least squares: one eigendecomposition for each split serves every penalty."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier

from kinfold._types import Floats
from kinfold.engine._route import Candidate, Refusal
from kinfold.engine.routes.linear import LinearRoute, Solution, TrainingSets, is_number

_EPS = np.finfo(np.float64).eps
_TOLERANCE = 1e-10  # of a prediction, in standard deviations of the target
_LEAST_CUTOFF = 1e-7  # below this fraction of the largest, a singular value is lost in the sums
_DROPPED = 2e-15  # scikit-learn's SVD solver ignores singular values below half of this


class _RidgePenalty(NamedTuple):
    alpha: float
    cutoff: float  # least squares ignores singular values below this fraction of the largest


class RidgeRoute(LinearRoute):
    name = "shared sums"
    reason = "one decomposition of each split's sums serves every penalty"
    is_exact = True
    varies = frozenset({"alpha"})
    known_parameters = frozenset(
        {"alpha", "copy_X", "fit_intercept", "max_iter", "n_jobs", "random_state", "solver", "tol"}
    )

    def models(self) -> tuple[type, ...]:
        return Ridge, RidgeClassifier, LinearRegression

    def is_isotropic(self, settings: list[_RidgePenalty]) -> bool:
        return True

    def read(self, candidate: Candidate) -> _RidgePenalty | Refusal:
        if candidate.setting("solver", "auto") not in ("auto", "cholesky", "svd"):
            return Refusal("this solver iterates, and stops short of the exact answer")
        is_ridge = type(candidate.template.model) is not LinearRegression
        alpha, cutoff = (
            (candidate.setting("alpha"), 0) if is_ridge else (0, candidate.setting("tol"))
        )
        if not (is_number(alpha) and is_number(cutoff) and alpha >= 0):
            return Refusal("the penalty is not one number")
        return _RidgePenalty(float(alpha), float(cutoff))

    @staticmethod
    def solve(training: TrainingSets, tests: Floats, settings: list[_RidgePenalty]) -> Solution:
        """Arrays have the axes (splits, features or directions, targets, candidates)."""
        sums, (alphas, cutoffs) = training.sums, np.transpose(settings)
        eigenvalues, directions = np.linalg.eigh(np.nan_to_num(sums.gram, posinf=0, neginf=0))
        stiffness = eigenvalues[:, :, None, None] + alphas

        # Later rounds solve for what rounding left over, which badly scaled columns need.
        cross = sums.cross[..., None]
        coefficients, left_over = np.zeros((*sums.cross.shape, len(alphas))), cross
        for _ in range(3):
            step = _times(directions.swapaxes(1, 2), left_over) / stiffness
            coefficients += _times(directions, step)
            left_over = cross - _times(sums.gram, coefficients) - alphas * coefficients
        intercepts = sums.target_means[..., None] - _dot(sums.means, coefficients)

        # To first order, how far the sums' rounding can move a test row's prediction.
        reach = np.abs((tests - sums.means[:, None]) @ directions).max(axis=1)
        exposure = np.sqrt(_dot(sums.sizes**2, directions**2))
        noise = _dot(sums.sizes, np.abs(coefficients)) + sums.target_sizes[..., None]
        errors = 4 * _EPS * noise * _dot(reach * exposure, 1 / np.abs(stiffness))
        errors += _dot(reach, np.abs(step))
        faint = eigenvalues < _DROPPED**2
        if faint.any():
            errors += _dot(reach * faint, np.abs(_times(directions.swapaxes(1, 2), coefficients)))
        # The real model rounds too, if its features or targets lie far from 0.
        errors += _EPS * (_dot(np.abs(sums.origins), np.abs(coefficients)) + np.abs(intercepts))

        accurate = (errors <= _TOLERANCE * sums.target_spreads[..., None]).all(axis=1)
        floors = np.maximum(2 * cutoffs, _LEAST_CUTOFF) ** 2 * eigenvalues[:, -1:]
        accurate &= stiffness[:, 0, 0] > floors
        return Solution(coefficients, intercepts, np.where(accurate, errors.max(axis=1), np.inf))


def _times(matrices: Floats, values: Floats) -> Floats:
    """Each split's matrix, applied along the second axis."""
    return (matrices @ values.reshape(*values.shape[:2], -1)).reshape(values.shape)


def _dot(vectors: Floats, values: Floats) -> Floats:
    """Each split's vector, applied along the second axis."""
    products = vectors[:, None] @ values.reshape(*values.shape[:2], -1)
    return products.reshape(len(values), *values.shape[2:])
