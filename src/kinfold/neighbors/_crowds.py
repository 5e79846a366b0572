"""Find the points that a table repeats many times. Under cosine, a point is a direction."""

import numpy as np
import pandas as pd

from kinfold._types import Array, Data, Floats, Ints
from kinfold.neighbors._metric import Distance, to_unit_sphere

_SAMPLED_EVERY = 8
_ROUNDING = 1e-15  # a tenth of the gap at which cosine distances tie


def find_crowds(points: Data, metric: Distance, k: int, rows: Ints | None = None) -> Ints | None:
    """For each of `rows`, a number shared with its copies if they far outnumber k, or else -1.

    None if there is no such crowd. Missing one costs time and changes no result, so a sample
    decides whether to look.
    """
    least = 2 * k + 64
    if not isinstance(points, np.ndarray) or len(points) < least or metric.name == "precomputed":
        return None
    if metric.name == "cosine" and metric.power is not None:
        points = _directions(points)
    rows = np.arange(len(points)) if rows is None else rows
    starts = np.arange(0, len(rows) - _SAMPLED_EVERY + 1, _SAMPLED_EVERY)
    sample = rows[starts + np.random.default_rng(0).integers(_SAMPLED_EVERY, size=len(starts))]
    hashes, step = np.sort(_hashes(points.take(sample, axis=0))), least // (2 * _SAMPLED_EVERY)
    if not (hashes[step:] == hashes[:-step]).any():
        return None
    bits = _bits(points[rows])
    examples = _examples(bits.view(np.float64))
    crowded = (np.bincount(examples) >= least)[examples] & (bits == bits[examples]).all(axis=1)
    return np.where(crowded, examples, -1) if crowded.any() else None


def _directions(points: Array) -> Floats:
    """Unit vectors, made identical where they differ by no more than their own rounding."""
    unit = to_unit_sphere(points.astype(np.float64), spare_axis=0)
    examples = unit[_examples(np.round(unit, 9) + 0.0)]
    is_same = np.linalg.norm(unit - examples, axis=1) <= _ROUNDING
    return np.where(is_same[:, None], examples, unit)


def _examples(points: Array) -> Ints:
    """For each row, the first with the same hash."""
    kinds, distinct = pd.factorize(_hashes(points))
    first = np.empty(len(distinct), np.int64)
    first[kinds[::-1]] = np.arange(len(points))[::-1]
    return first[kinds]


def _bits(points: Array) -> Array:
    return np.ascontiguousarray(points, np.float64).view(np.uint64)


def _hashes(points: Array) -> Array:
    bits = _bits(points)
    odd = np.random.default_rng(0).integers(1 << 63, size=bits.shape[1], dtype=np.uint64) * 2 + 1
    return (bits ^ (bits >> 31)) @ odd
