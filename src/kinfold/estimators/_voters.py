"""The training rows' targets and weights, with crowds of identical rows merged.

A query beside a point that is repeated m times has m tied neighbours, so a table of few distinct
points would take time in proportion to rows². But a crowd of more than k rows only ever *shares*
the last places. Its first k + 1 rows are kept, for the rule that the earlier row wins, and the
rest give their summed weight to one stand-in for each class.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight

from kinfold._checks import check_option
from kinfold._compiled import compiled
from kinfold._types import Array, Data, Floats, Ints
from kinfold.neighbors import Distance, IndexSettings, NeighbourIndex, Neighbours, find_crowds


@dataclass(frozen=True)
class Voters:
    """When merged, entry n + i of an array is row i's stand-in as it would be without row i."""

    answers: Array  # (outputs, rows): targets as floats, or class numbers
    weights: Floats
    copies: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # empty: one each
    stand_ins: Ints | None = None  # each row's, or -1
    small: bool = False  # if so, NumPy does the kernels' work, and nothing is merged

    def merged(
        self, points: Data, metric: Distance, k: int, rows: Ints | None = None
    ) -> tuple["Voters", Ints]:
        """Voters for up to k neighbours among `rows`, and the rows that are left to search."""
        rows = np.flatnonzero(self.weights > 0) if rows is None else rows[self.weights[rows] > 0]
        crowds = None if self.small else find_crowds(points, metric, k, rows)
        if crowds is None:
            return self, np.sort(rows, kind="stable")  # which is quick on rows in order
        order = np.argsort(crowds, kind="stable")
        crowds, ordered = crowds[order], rows[order]
        beyond = (crowds >= 0) & (np.arange(len(rows)) - np.searchsorted(crowds, crowds) > k)
        classifies = self.answers.dtype.kind == "i"
        surplus, keys = ordered[beyond], crowds[beyond][None]
        if classifies:
            keys = np.vstack([keys, self.answers[:, surplus]])
            order = np.lexsort(keys)
            surplus, keys = surplus[order], keys[:, order]
        starts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
        sizes, leaders = np.diff(starts, append=len(surplus)), surplus[starts]

        n_rows, masses = len(self.weights), self.weights[surplus]
        answers, weights = np.tile(self.answers, 2), np.tile(self.weights, 2)
        copies, stand_ins = np.ones(2 * n_rows, np.int64), np.full(n_rows, -1)
        entries = np.concatenate([leaders, n_rows + surplus])
        copies[entries] = np.concatenate([sizes, np.repeat(sizes - 1, sizes)])
        weights[entries] = totals = _group_sums(masses, sizes)
        for output in () if classifies else answers:
            sums = _group_sums(masses * output[surplus], sizes)
            output[entries] = sums / np.where(totals > 0, totals, 1)
        stand_ins[surplus] = np.repeat(leaders, sizes)
        left = np.sort(np.concatenate([ordered[~beyond], leaders]))
        return Voters(answers, weights, copies, stand_ins), left

    def to_hide(self, own: Ints) -> Ints:
        """For training rows as queries: the row to hide, or -1 if `without` must remove it."""
        own = own.astype(np.int64)
        return own if self.stand_ins is None else np.where(self.stand_ins[own] < 0, own, -1)

    def without(self, own: Ints, found: Neighbours) -> Neighbours:
        """Take each asking row out of its stand-in."""
        if self.stand_ins is None:
            return found
        holds = found.rows == self.stand_ins[own, None]
        rest = (len(self.stand_ins) + own[:, None]).astype(np.int32)
        return found._replace(rows=np.where(holds, rest, found.rows))


def index_voters(
    points: Data, voters: Voters, search: IndexSettings, k: int, n_queries: int, threads: int = 1
) -> tuple[NeighbourIndex, Voters]:
    """An index for up to k neighbours, and the voters that its results refer to."""
    voters, rows = voters.merged(points, search.metric, k)
    index = NeighbourIndex(
        points, search, k=k, n_queries=n_queries, rows=rows, small=voters.small, threads=threads
    )
    return index, voters


@compiled
def _group_sums(values: Floats, sizes: Ints) -> Floats:
    """Each group's sum, then for each value the sum of the others in its group.

    The others are added up afresh, since subtracting a value would leave a trace in the rounding.
    """
    sums, start = np.empty(len(sizes) + len(values)), 0
    others = sums[len(sizes) :]
    for group, size in enumerate(sizes):
        before = after = 0.0
        for i in range(start, start + size):
            others[i] = before
            before += values[i]
        for i in range(start + size - 1, start - 1, -1):
            others[i] += after
            after += values[i]
        sums[group] = before
        start += size
    return sums


def check_row_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but there are {n_rows} rows. "
            "Give one weight for each row."
        )
    if weights.min() < 0:
        raise ValueError(f"sample_weight holds {weights.min():g}. Use weights of 0 or more.")
    if not weights.any():
        raise ValueError("Every sample weight is zero. Give at least one row a weight above zero.")
    return weights


def class_factors(class_weight: Any, classes: Array, totals: Array) -> Floats:
    """What each class's votes are multiplied by.

    `totals` holds each class's summed row weights, in one row per training set. The result has
    as many rows if it depends on them, and one otherwise.
    """
    if not isinstance(class_weight, dict):
        check_option("class_weight", class_weight, (None, "balanced"), besides="a dict")
        if class_weight is None:
            return np.ones((1, len(classes)))
        return 1 / np.where(totals > 0, totals, 1)
    factors = compute_class_weight(class_weight, classes=classes, y=classes)
    if not (np.isfinite(factors) & (factors > 0)).all():
        raise ValueError(
            f"class_weight={class_weight!r} is not valid. Use finite weights above 0; to leave "
            "a class out, drop its rows."
        )
    return factors[None]
