"""What a search algorithm returns: likely neighbours, with a proof of what it left out.

An algorithm may round as it likes, because it only shortlists. Final distances are computed in
one place (`_settle`), which is why every algorithm gives the same neighbours.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from kinfold._compiled import lean
from kinfold._threads import blocks, run_all
from kinfold._types import Array, Data, Floats, Ints

_BLOCK_VALUES = 1 << 20  # fewer are not worth a thread


class Shortlists(NamedTuple):
    rows: Ints  # int32, (queries, depth), roughly nearest first
    # floors[q, i] is at most the distance from q to entry i, to every later entry and to every
    # row that is not listed.
    floors: Floats


class Algorithm(Protocol):
    def shortlist(self, queries: Data, depth: int) -> Shortlists: ...


def in_blocks(n_items: int, values_in_each: int) -> list[slice]:
    """Shares of the work of building an index."""
    return blocks(n_items, _BLOCK_VALUES // values_in_each)


class Frame:
    """Rescaled coordinates in which sums of powers cannot overflow `dtype`.

    The unit is a power of two, so in float64 only centring rounds.
    """

    def __init__(
        self, points: Floats, power: float, dtype: type[np.floating[Any]], centred: bool = True
    ) -> None:
        n_rows, n_features = points.shape
        sample = points[:: max(1, n_rows // 64)]
        self._centre = np.sort(sample, axis=0)[len(sample) // 2].copy()
        typical = np.sort(np.abs(sample - self._centre).max(axis=1))[len(sample) * 3 // 4]
        self._unit = 2.0 ** np.ceil(np.log2(typical)) if 1e-300 < typical < 1e300 else 1.0
        if not centred:
            self._centre[:] = 0
        self._dtype = dtype
        self._power = power
        limits = np.finfo(dtype)
        root = 1.0 if np.isinf(power) else 1 / power
        self._limit = (float(limits.max) / (4 * n_features)) ** root / 4
        self._roundoff = float(limits.eps) if centred or dtype != np.float64 else 0.0
        self._underflow = (
            n_features * float(limits.tiny) + (n_features * float(limits.tiny)) ** root
        )
        self.relative_error = (n_features + 16) * float(limits.eps)

    def place(self, points: Floats, threads: int = 1) -> Array:
        placed = np.empty(points.shape, self._dtype)
        points = np.require(points, np.float64, ["C", "A", "W"])
        frame = self._centre, 1 / self._unit, self._limit
        run_all(
            lambda some: _place(points[some], *frame, placed[some]),
            in_blocks(*points.shape),
            threads,
        )
        return placed

    def floors(self, distances: Floats, placed_queries: Array, slack: float = 0.0) -> Floats:
        """Turn distances measured in this frame into floors on the true ones, in place.

        Placing moves a point by at most roundoff / 2 times its norm. A row at distance d has a
        norm of at most the query's plus d, so the error depends on the query alone and no far
        outlier can inflate it.
        """
        squared, factor = self._power >= 2, (1 - self.relative_error) * self._unit
        errors = 2 * self._roundoff, self._underflow + slack
        _lower(distances, placed_queries, squared, *errors, factor)
        return distances


@lean
def _place(points: Floats, centre: Floats, factor: float, limit: float, out: Array) -> None:
    for row in range(len(points)):
        for j in range(len(centre)):
            # Clipping only shortens distances, so floors stay floors.
            out[row, j] = min(max((points[row, j] - centre[j]) * factor, -limit), limit)


@lean
def _lower(
    distances: Floats, queries: Array, squared: bool, per_norm: float, error: float, factor: float
) -> None:
    for q in range(len(queries)):
        norm = 0.0
        for j in range(queries.shape[1]):
            size = abs(np.float64(queries[q, j]))
            norm += size * size if squared else size
        slack = per_norm * (np.sqrt(norm) if squared else norm) + error
        for i in range(distances.shape[1]):
            distances[q, i] = (distances[q, i] - slack) * factor
