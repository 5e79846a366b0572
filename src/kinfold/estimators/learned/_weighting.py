"""How much each neighbour counts: a mix of weights that fade with distance and kriging weights."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from kinfold._types import Array, Floats, Ints
from kinfold.estimators.learned._kriging import distances_among, kriging_weights

N_KRIGED = 32


class Weighting(NamedTuple):
    """The shares sum to at most 1. What they leave goes to the mean of all rows."""

    width: float  # fading weights are in proportion to exp(−distance / width)
    fading_share: float
    reach: float  # for kriging, rows are alike by exp(−distance / reach)
    noise: float
    kriging_share: float


class Known(NamedTuple):
    """What weighing needs of the training rows."""

    values: Floats  # (rows, parts)
    piece: Array
    n_axes: int
    row_weights: Floats


class Neighbourhoods:
    """Some queries' nearest rows, nearest first. A row at infinity gets no weight."""

    def __init__(self, known: Known, rows: Ints, distances: Floats) -> None:
        self.rows, self.distances = rows, distances
        self._row_weights = known.row_weights[rows]
        self._among = distances_among(known.values, known.piece, known.n_axes, rows[:, :N_KRIGED])

    def fading(self, width: float) -> Floats:
        weights = np.exp((self.distances[:, :1] - self.distances) / width) * self._row_weights
        return weights / weights.sum(axis=1, keepdims=True)

    def kriged(self, reach: float, noises: list[float]) -> list[Floats]:
        """For each noise, the weights of the first N_KRIGED rows."""
        distances = self.distances[:, :N_KRIGED]
        among, to_query = np.exp(self._among * (-1 / reach)), np.exp(distances * (-1 / reach))
        relative = np.where(np.isfinite(distances), 1 / self._row_weights[:, :N_KRIGED], np.inf)
        return [kriging_weights(among, to_query, noise * relative) for noise in noises]

    def weights(self, weighting: Weighting) -> Floats:
        weights = weighting.fading_share * self.fading(weighting.width)
        if weighting.kriging_share:
            [kriged] = self.kriged(weighting.reach, [weighting.noise])
            weights[:, :N_KRIGED] += weighting.kriging_share * kriged
        return weights


def weighted_sums(weights: Floats, rows: Ints, values: Floats) -> Floats:
    """For each query, the sum of its rows' `values` under `weights`, which may cover fewer rows."""
    n_queries, k = weights.shape
    starts = np.arange(0, weights.size + 1, k)
    entries = weights.ravel(), rows[:, :k].ravel(), starts
    return sparse.csr_array(entries, shape=(n_queries, len(values))) @ values
