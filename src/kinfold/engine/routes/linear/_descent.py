"""Coordinate descent, for penalties that have a corner at zero."""

import numpy as np

from kinfold._compiled import compiled
from kinfold._types import Floats

_TOLERANCE = 1e-11
_MOST_WORK = 2e8  # multiplications, after which the problem counts as too ill-conditioned


@compiled
def descend(hessian: Floats, linear: Floats, penalties: Floats, weights: Floats) -> bool:
    """Minimise ½ wᵀ·hessian·w − linear·w + penalties·|w| in place, from where `weights` are.

    Returns whether it converged.
    """
    size = len(weights)
    slopes, scale = linear.copy(), 0.0  # minus the gradient of the smooth part
    for j in range(size):
        for i in range(size):
            slopes[j] -= hessian[j, i] * weights[i]
        if hessian[j, j] > 0:
            scale = max(scale, abs(linear[j]) / np.sqrt(hessian[j, j]))
    work = 0
    while work < _MOST_WORK:
        largest = 0.0
        work += size
        for j in range(size):
            if hessian[j, j] <= 0:
                continue
            pull = slopes[j] + hessian[j, j] * weights[j]
            shrunk = max(pull - penalties[j], 0.0) + min(pull + penalties[j], 0.0)
            change = shrunk / hessian[j, j] - weights[j]
            if change != 0:
                weights[j] += change
                for i in range(size):
                    slopes[i] -= hessian[j, i] * change
                largest = max(largest, abs(change) * np.sqrt(hessian[j, j]))
                work += size
        if largest <= _TOLERANCE * scale:
            return True
    return False
