"""Columns cut into pieces. Given a weight for each piece, they define the distance.

A number is cut at its quantiles into ramps that each rise from 0 to 1, and its place on its axis
is the weighted sum of the ramps. A column with gaps has a second axis, of one ramp, that marks
them. A category has one piece for each level. An axis or a category is a *part*.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from kinfold._threads import blocks
from kinfold._types import Array, Bools, Floats, Ints

N_RAMPS = 8
MAX_LEVELS = 256
OVERRUN = 0.5  # of an end ramp's width; beyond that, values count as equal
_MAX_LEVEL_CELLS = 10_000_000  # rows × levels, since the search gives each level an axis
_LEVELS_ALWAYS_KEPT = 16
_CELLS_AT_ONCE = 20_000


class ColumnPart(NamedTuple):
    kind: str  # "number", "gaps" or "category"
    column: int
    marks: list[float]  # a number's knots, or the codes that have a level of their own
    fill: float  # what stands in for a missing number
    start: list[float]  # each piece's weight before learning


class Placed(NamedTuple):
    """Where rows lie, as (rows, parts): in which piece, and how far along it."""

    piece: Array  # uint32
    along: Floats

    def take(self, rows: Ints | slice) -> "Placed":
        return Placed(self.piece[rows], self.along[rows])


@dataclass(frozen=True)
class Pieces:
    parts: list[ColumnPart]  # the axes, and then the categories

    @classmethod
    def fit(cls, table: Floats, categorical: list[int], row_weights: Floats) -> Self:
        axes, categories = [], []
        affordable = _MAX_LEVEL_CELLS // (len(table) * max(1, len(categorical)))
        most_levels = min(MAX_LEVELS, max(_LEVELS_ALWAYS_KEPT, affordable))
        for column, cells in enumerate(table.T):
            if column in categorical:
                categories += _cut_category(column, cells, most_levels)
            else:
                axes += _cut_number(column, cells, row_weights)
        # Where no column varies, a part of no weight keeps every array from being empty.
        return cls(axes + categories or [ColumnPart("gaps", 0, [], 0.0, [0.0])])

    def only(self, kept: Bools) -> "Pieces":
        return Pieces([self.parts[i] for i in np.flatnonzero(kept)])

    @cached_property
    def n_axes(self) -> int:
        return sum(part.kind != "category" for part in self.parts)

    @cached_property
    def start(self) -> Floats:
        return np.concatenate([part.start for part in self.parts])

    @cached_property
    def bounds(self) -> Ints:
        """Part i has the pieces from `bounds[i]` up to `bounds[i + 1]`."""
        return np.cumsum([0, *(len(part.start) for part in self.parts)])

    @cached_property
    def part_of(self) -> Ints:
        return np.repeat(np.arange(len(self.parts)), np.diff(self.bounds))

    @cached_property
    def is_ramp(self) -> Bools:
        return self.part_of < self.n_axes

    def place(self, table: Floats) -> Placed:
        """Parts of a kind go together, so that a single row takes few calls."""
        piece, along = (
            np.zeros((len(table), len(self.parts)), np.uint32),
            np.ones((len(table), len(self.parts))),
        )
        marks = self._marks
        along[:, marks.gaps] = np.isnan(table[:, marks.columns[marks.gaps]])
        for block in blocks(len(table), _CELLS_AT_ONCE // len(self.parts)):
            cells = table[block][:, marks.columns]
            piece[block, marks.numbers], along[block, marks.numbers] = marks.ramps(
                cells[:, marks.numbers]
            )
            piece[block, self.n_axes :] = marks.levels(cells[:, self.n_axes :])
        return Placed(piece + self.bounds[:-1].astype(np.uint32), along)

    @cached_property
    def _marks(self) -> "_Marks":
        return _Marks(self.parts)

    def below(self, weights: Floats) -> Floats:
        """For each ramp, the summed weight of the earlier ramps of its axis. Pieces come last."""
        before = np.cumsum(weights, axis=-1) - weights
        return (before - before[..., self.bounds[self.part_of]]) * self.is_ramp

    def above(self, amounts: Floats) -> Floats:
        """For each ramp, the sum over the later ramps of its axis: the transpose of `below`."""
        through = np.cumsum(amounts, axis=-1)
        return (through[..., self.bounds[self.part_of + 1] - 1] - through) * self.is_ramp

    def values(self, placed: Placed, weights: Floats) -> Floats:
        """Each part's weighted sum of pieces, as (rows, parts)."""
        return self.below(weights)[placed.piece] + placed.along * weights[placed.piece]

    def coordinates(self, placed: Placed, weights: Floats) -> Floats:
        """Points whose Manhattan distance is the learned one: the axes, and then each level."""
        values, n_axes = self.values(placed, weights), self.n_axes
        n_ramps = self.bounds[n_axes]
        points = np.zeros((len(values), n_axes + len(weights) - n_ramps))
        points[:, :n_axes] = values[:, :n_axes]
        levels = placed.piece[:, n_axes:] - n_ramps + n_axes
        np.put_along_axis(points, levels, values[:, n_axes:], axis=1)
        return points

    def mean_distances(self, placed: Placed, weights: Floats, row_weights: Floats) -> Floats:
        """What each part adds, on average, to the distance between two of these rows."""
        shares, means = row_weights / row_weights.sum(), np.zeros(len(self.parts))
        for i, values in enumerate(self.values(placed, weights).T):
            if i < self.n_axes:
                order = np.argsort(values)
                lower = np.cumsum(shares[order])[:-1]
                means[i] = 2 * (lower * (1 - lower)) @ np.diff(values[order])
            else:
                level = placed.piece[:, i]
                means[i] = 2 * shares @ (values * (1 - np.bincount(level, shares)[level]))
        return means

    def variances(self, placed: Placed) -> Floats:
        """How much each piece varies among these rows."""
        piece, along, size = placed.piece.ravel(), placed.along.ravel(), len(self.start)
        whole = self.above(np.bincount(piece, minlength=size).astype(float))
        mean = (whole + np.bincount(piece, along, size)) / len(placed.piece)
        square = (whole + np.bincount(piece, along**2, size)) / len(placed.piece)
        return np.maximum(square - mean**2, 0)


class _Marks:
    """All the parts' knots and codes, as arrays."""

    def __init__(self, parts: list[ColumnPart]) -> None:
        self.columns = np.array([part.column for part in parts])
        self.gaps, self.numbers, categories = (
            np.flatnonzero([part.kind == kind for part in parts])
            for kind in ("gaps", "number", "category")
        )
        self._fills = np.array([parts[i].fill for i in self.numbers])
        self._knots = np.zeros((len(self.numbers), N_RAMPS + 1))
        self._inner = np.full((N_RAMPS - 1, len(self.numbers)), np.inf)
        for i, knots in enumerate(parts[number].marks for number in self.numbers):
            self._knots[i, : len(knots)], self._inner[: len(knots) - 2, i] = knots, knots[1:-1]
        # Each category's codes get a stretch of their own in one rising list.
        codes = [np.array(parts[i].marks) for i in categories]
        self._beyond = max((own[-1] for own in codes), default=0) + 1
        self._offsets = (self._beyond + 2) * np.arange(len(codes))
        self._keys = np.concatenate([*map(np.add, codes, self._offsets), [np.inf]])
        self._counts = np.array([len(own) for own in codes], int)

    def ramps(self, cells: Floats) -> tuple[Ints, Floats]:
        """Which ramp each number is on, and how far along it."""
        cells = np.where(np.isnan(cells), self._fills, cells)
        ramp = (cells > self._inner[:, None]).sum(axis=0)
        at = ramp + self._knots.shape[1] * np.arange(len(self._knots))
        low, high = self._knots.take(at), self._knots.take(at + 1)
        with np.errstate(over="ignore"):
            return ramp, ((cells - low) / (high - low)).clip(-OVERRUN, 1 + OVERRUN)

    def levels(self, cells: Floats) -> Ints:
        keys = np.fmin(cells, self._beyond).clip(min=-1) + self._offsets
        found, first = np.searchsorted(self._keys, keys), np.cumsum(self._counts) - self._counts
        return np.where(self._keys[found] == keys, found - first, self._counts)


def _cut_number(column: int, cells: Floats, row_weights: Floats) -> list[ColumnPart]:
    present = ~np.isnan(cells)
    if not present.any():
        return []
    parts = [] if present.all() else [ColumnPart("gaps", column, [], 0.0, [0.5])]
    values, which = np.unique(cells[present], return_inverse=True)
    if len(values) == 1:
        return parts
    shares = np.bincount(which, row_weights[present]) / row_weights[present].sum()
    reached = np.cumsum(shares)

    def quantiles(levels: Floats) -> Ints:
        # The margin keeps rounding from deciding when a level is reached exactly.
        return np.searchsorted(reached, levels - 1e-9)

    knots = np.arange(len(values))
    if len(values) > N_RAMPS + 1:
        knots = np.unique([0, *quantiles(np.arange(1, N_RAMPS) / N_RAMPS), len(values) - 1])
    scaled = values / np.abs(values).max()  # so that squares neither overflow nor vanish
    deviation = np.sqrt(shares @ (scaled - shares @ scaled) ** 2)
    by_size, by_rank = np.diff(scaled[knots]) / deviation, np.diff((reached - shares / 2)[knots])
    start, median = (by_size + 3 * by_rank) / 2, values[quantiles(np.array(0.5))]
    return [
        ColumnPart("number", column, values[knots].tolist(), float(median), start.tolist()),
        *parts,
    ]


def _cut_category(column: int, cells: Floats, most_levels: int) -> list[ColumnPart]:
    """The last piece is shared by missing, unseen and rare levels."""
    codes, counts = np.unique(cells[cells >= 0], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:most_levels]
    kept = np.sort(commonest[counts[commonest] > 1])
    others = counts[kept].sum() < len(cells)
    if len(kept) + others < 2:
        return []
    return [
        ColumnPart(
            "category", column, codes[kept].tolist(), 0.0, [1.0] * len(kept) + [float(others)]
        )
    ]
