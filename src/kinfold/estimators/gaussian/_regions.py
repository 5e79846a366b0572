"""A long table cut into regions, each of which is solved exactly on its own rows and those near.

A tree halves the rows along their widest direction until each region is small. No target is read.
"""

from math import sqrt
from typing import NamedTuple, Self

import numpy as np

from kinfold._types import Array, Floats, Ints
from kinfold.estimators.gaussian._similarity import Similarity
from kinfold.estimators.learned import Placed

EXACT_ROWS = 4000  # up to which there is one region, whose covariance takes 64 MB
_WORK = 4e10  # rows × the square of a region's rows, which the time follows
_FEWEST_ROWS, _MOST_ROWS = 512, 2048  # that a region is solved on
_OWN = 0.7  # the largest part of those that lie within it
_SAMPLED, _POWER_STEPS = 1000, 8  # to find a direction


def region_size(n_rows: int) -> int:
    """How many rows are solved together."""
    if n_rows <= EXACT_ROWS:
        return n_rows
    return int(np.clip(sqrt(_WORK / n_rows), _FEWEST_ROWS, _MOST_ROWS))


class Regions(NamedTuple):
    """A node's children are later nodes, or else −1 − a region's number."""

    directions: Floats  # as (nodes, coordinates)
    thresholds: Floats
    children: Ints  # as (nodes, 2): below the threshold, and above it
    rows: list[Ints]  # that each region is solved on, in rising order

    @classmethod
    def fit(cls, similarity: Similarity, placed: Placed) -> Self:
        n_rows = len(placed.piece)
        if n_rows <= EXACT_ROWS:
            return cls(np.empty((0, 0)), np.empty(0), np.empty((0, 2), int), [np.arange(n_rows)])
        tree = _GrowingTree(similarity.coordinates(placed), region_size(n_rows))
        tree.grow(np.random.default_rng(0).permutation(n_rows), np.zeros(n_rows))
        directions = np.reshape(tree.directions, (-1, tree.points.shape[1]))
        children = np.array(tree.children, int).reshape(-1, 2)
        return cls(directions, np.array(tree.thresholds), children, tree.rows)

    def locate(self, similarity: Similarity, placed: Placed) -> Ints:
        """The region that each row lies in."""
        nodes = np.zeros(len(placed.piece), int)
        if not len(self.children):
            return nodes
        points = similarity.coordinates(placed)
        while len(moving := np.flatnonzero(nodes >= 0)):
            at = nodes[moving]
            above = (points[moving] * self.directions[at]).sum(axis=1) > self.thresholds[at]
            nodes[moving] = self.children[at, above.astype(int)]
        return -1 - nodes


class _GrowingTree:
    def __init__(self, points: Floats, size: int) -> None:
        self.points, self._size = points, size
        self.directions: list[Floats] = []
        self.thresholds: list[float] = []
        self.children: list[list[int]] = []
        self.rows: list[Ints] = []

    def grow(self, rows: Ints, outside: Floats) -> int:
        """`rows` are shuffled. `outside` sums their squared distances beyond the cuts so far."""
        n_own = np.count_nonzero(outside == 0)
        nearest = np.argsort(outside, kind="stable")[: n_own + 2 * self._size]
        rows, outside = rows[nearest], outside[nearest]
        if n_own > _OWN * self._size:
            points = self.points[rows]
            direction = _widest_direction(points[: min(n_own, _SAMPLED)])
            along = points @ direction
            del points
            if (threshold := _middle_gap(along[:n_own])) is not None:
                node, along = len(self.children), along - threshold
                self.directions.append(direction)
                self.thresholds.append(threshold)
                self.children.append([])
                for beyond in (along.clip(min=0), along.clip(max=0)):
                    self.children[node].append(self.grow(rows, outside + beyond**2))
                return node
        self.rows.append(np.sort(rows[: self._size]))
        return -len(self.rows)


def _widest_direction(points: Floats) -> Floats:
    """The first principal axis, roughly."""
    points = points - points.mean(axis=0)
    direction = points[(points**2).sum(axis=1).argmax()]
    for _ in range(_POWER_STEPS):
        direction = points @ direction @ points
        direction /= np.linalg.norm(direction) or 1.0
    return direction


def _middle_gap(values: Array) -> float | None:
    """A threshold near the median and well clear of every value, unless all are alike."""
    values = np.sort(values)
    gaps = np.flatnonzero(np.diff(values) > 1e-9 * (1 + np.abs(values[1:])))
    if not len(gaps):
        return None
    at = gaps[np.abs(gaps + 1 - len(values) / 2).argmin()]
    return float(values[at : at + 2].mean())
