"""How alike two rows' targets are expected to be: the covariance of the process.

It is a sum of three terms in two distances, which each have a weight for every piece of a column:

    rough    exp(−d), of the Manhattan distance d. It allows steps and sums of columns' effects.
    smooth   (1 + r) exp(−r), of the Euclidean distance r, on axes that may mix. This is Matérn 3/2.
    close    exp(−16 d). Rows that are nearly the same may share more than the other terms allow.

A training row also has noise of its own, and noise that it shares with its group.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinfold._threads import blocks
from kinfold._types import Array, Floats, Ints
from kinfold.estimators.gaussian import _kernels as kernels
from kinfold.estimators.gaussian._lapack import factorise
from kinfold.estimators.learned import Examples, Pieces, Placed

# Noise that every row has, as a part of its whole variance, so that float32 can factorise.
# Each is tried only if the one before was too little.
NOISE_FLOORS = 1e-4, 1e-3, 1e-2, 1e-1
_STRIP = 4 * kernels.TILE  # rows of a covariance that are filled at a time
_LOWER = np.tri(_STRIP, dtype=np.float32)


class Sizes(NamedTuple):
    """Variances. Only their ratios matter."""

    rough: float
    smooth: float
    close: float
    group_noise: float
    noise: float  # of a row whose weight is 1


@dataclass(frozen=True, eq=False)
class Similarity:
    pieces: Pieces
    weights: Floats  # as (2, pieces), for the rough and the smooth distance
    mixing: Floats  # a square matrix that maps the smooth axes, or as many as it has rows
    sizes: Sizes

    def values(self, placed: Placed) -> tuple[Floats, Floats]:
        """The rough and the smooth values, before mixing. Smooth levels' are already squared."""
        rough, smooth = self.weights
        smooth = np.where(self.pieces.is_ramp, smooth, smooth**2)
        return self.pieces.values(placed, rough), self.pieces.values(placed, smooth)

    def points(self, placed: Placed) -> Array:
        """The rows as the kernels take them."""
        (rough, smooth), n_mixed = self.values(placed), len(self.mixing)
        smooth[:, :n_mixed] = smooth[:, :n_mixed] @ self.mixing
        codes = placed.piece[:, self.pieces.n_axes :]
        return np.hstack([rough, smooth, codes], dtype=np.float32)

    def between(self, points: Array, tiles: Array, out: Array | None = None) -> Array:
        """As (points, rows in the tiles, with their padding)."""
        if out is None:
            out = np.empty((len(points), len(tiles) * kernels.TILE), np.float32)
        n_axes, n_parts = self.pieces.n_axes, len(self.pieces.parts)
        kernels.compare(points, tiles, n_axes, n_parts, self.sizes[:3], out)
        return out

    def factor(self, examples: Examples, points: Array, tiles: Array) -> Array:
        """The Cholesky factor of these training rows' covariance, with 0 above the diagonal."""
        diagonal = np.arange(len(points))
        for floor in NOISE_FLOORS:
            matrix = self._lower_triangle(points, tiles, examples.groups)
            noise = self.sizes.noise / examples.weights + floor * sum(self.sizes[:-1])
            matrix[diagonal, diagonal] += noise.clip(max=1e20)
            if factorise(matrix):
                return matrix
        raise ArithmeticError("the rows' covariance cannot be factorised")

    def _lower_triangle(self, points: Array, tiles: Array, groups: Ints) -> Array:
        matrix = np.zeros((len(points), len(tiles) * kernels.TILE), np.float32)
        for strip in blocks(len(points), _STRIP):
            self.between(points[strip], tiles[: -(-strip.stop // kernels.TILE)], matrix[strip])
            if self.sizes.group_noise:
                shared = groups[strip, None] == groups[: strip.stop]
                matrix[strip, : strip.stop] += shared * np.float32(self.sizes.group_noise)
            corner = matrix[strip, strip]
            corner *= _LOWER[: len(corner), : len(corner)]
        return matrix[:, : len(points)]

    def coordinates(self, placed: Placed) -> Floats:
        """Points whose Manhattan distance sums up both distances, leaving the mixing aside."""
        rough, smooth = self.sizes[:2]
        return self.pieces.coordinates(placed, (rough, smooth) @ self.weights / (rough + smooth))
