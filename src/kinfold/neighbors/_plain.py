"""The search in NumPy and SciPy, for small jobs. It is also the short way to read `_settle.py`."""

import numpy as np
from scipy.spatial.distance import cdist

from kinfold._compiled import is_small
from kinfold._threads import blocks
from kinfold._types import Floats, Ints
from kinfold.neighbors._pairwise import nearest_first
from kinfold.neighbors._settle import TIE_TOLERANCE, Neighbours, Queries, Space
from kinfold.neighbors._shortlists import Shortlists

_TIED = 1 + TIE_TOLERANCE
_FLOAT64 = np.finfo(np.float64)
_CACHED_VALUES = 1 << 16


def is_small_search(shape: tuple[int, ...], n_queries: int, k: int) -> bool:
    n_rows, n_features = shape
    per_query = n_rows * (n_features / 4 + 2) + k * (n_features + 8)
    return is_small(n_rows, n_queries * per_query)


class PlainBruteForce:
    def __init__(self, points: Floats, power: float) -> None:
        self._points, self._power = points, power

    def shortlist(self, queries: Floats, depth: int) -> Shortlists:
        distances = cdist(queries, self._points, "minkowski", p=self._power)
        rows, nearest = nearest_first(distances, depth)
        # Floors allow for rounding, and for powers that overflow or underflow.
        root, n_features = 1 / self._power or 1.0, self._points.shape[1]
        nearest = np.minimum(nearest, _FLOAT64.max**root) - (n_features * _FLOAT64.tiny) ** root
        return Shortlists(rows, nearest * (1 - (n_features + 1000) * _FLOAT64.eps))


def prove_plainly(
    space: Space, queries: Queries, lists: Shortlists, slots: Ints, k: int, complete: bool
) -> tuple[Neighbours, Ints]:
    """As `prove_neighbours`."""
    rows, floors, masks = lists.rows[slots], lists.floors[slots], queries.mask[:, None]
    visible = (space.masks.members[masks >> 3, rows] >> (masks & 7) & 1).astype(bool)
    visible &= rows != queries.hidden[:, None]
    distances = _measure(space, queries, rows) if space.points.shape[1] else floors
    distances = np.where(visible, distances, np.nan)  # which sorts last
    order = np.argsort(distances, axis=1)
    rows, distances = np.take_along_axis(rows, order, 1), np.take_along_axis(distances, order, 1)

    kth = distances[:, k - 1] if k <= rows.shape[1] else np.full(len(rows), np.nan)
    with np.errstate(over="ignore"):
        horizon = (kth * _TIED + space.grain) / queries.shrink + queries.slack
    horizon[np.isnan(horizon)] = np.inf
    proved = complete | (floors[:, -1] > horizon)
    depths = proved * ((floors <= horizon[:, None]).sum(axis=1) + 1)

    rows, distances = rows[proved], distances[proved]
    if _level_ties(distances, space.grain):
        ranks = space.masks.ranks[space.masks.orders[masks[proved]], rows]
        rows = np.take_along_axis(rows, np.lexsort((ranks, distances)), axis=1)
    last = np.fmax.reduce(distances[:, :k], axis=1, keepdims=True)
    counts = (distances <= last).sum(axis=1)
    used = slice(counts.max(initial=1))
    return Neighbours(rows[:, used].copy(), distances[:, used].copy(), counts), depths


def _measure(space: Space, queries: Queries, rows: Ints) -> Floats:
    """From each query to its `rows`, under its own fills and stretches."""
    distances, has_gaps = np.empty(rows.shape), np.isnan(space.points).any()
    for some in blocks(len(rows), _CACHED_VALUES // (rows.shape[1] * space.points.shape[1])):
        scaling, own = queries.scaling[some, None], queries.points[queries.source[some, None]]
        gaps = space.points.take(rows[some], axis=0)
        if has_gaps:
            gaps, own = (np.where(np.isnan(x), space.fills[scaling], x) for x in (gaps, own))
        with np.errstate(all="ignore"):
            gaps -= own
            gaps *= space.stretches[scaling]
            distances[some] = _norms(gaps, space.power)
    return distances


def _norms(gaps: Floats, power: float) -> Floats:
    norms = np.zeros(gaps.shape[:2])
    if power == 2:
        norms = np.sqrt(np.einsum("ijk,ijk->ij", gaps, gaps))
    elif power == 1:
        norms = np.einsum("ijk->ij", np.abs(gaps))
    # Other powers, underflow and overflow are done in units of the widest gap.
    redo = ~((norms > 1e-140) & (norms < 1e140))
    sizes = np.abs(gaps[redo])
    widest = sizes.max(axis=1)
    scaled = ((sizes / widest[:, None]) ** power).sum(axis=1) ** (1 / power) * widest
    norms[redo] = np.where((widest > 0) & (widest < np.inf), scaled, widest)
    return norms


def _level_ties(distances: Floats, grain: float) -> bool:
    """Give tied rows the distance of the first of them. Returns whether any tie."""
    distances[np.abs(distances) <= grain] = 0
    with np.errstate(over="ignore"):
        close = distances[:, 1:] <= distances[:, :-1] * _TIED + grain
        for i in np.flatnonzero(close.any(axis=0)):
            tied = distances[:, i + 1] <= distances[:, i] * _TIED + grain
            distances[tied, i + 1] = distances[tied, i]
    return bool(close.any())
