"""Find the points that a table repeats many times."""

import numpy as np
import pandas as pd

from kinfold._types import Array, Data, Ints

_SAMPLED_EVERY = 8


def find_crowds(points: Data, k: int, rows: Ints | None = None) -> Ints | None:
    """For each of `rows`, a number shared with its copies if they far outnumber k, or else -1.

    None if there is no such crowd. Missing one costs time and changes no result, so a sample
    decides whether to look.
    """
    least = 2 * k + 64
    if not isinstance(points, np.ndarray) or len(points) < least:
        return None
    rows = np.arange(len(points)) if rows is None else rows
    sample = rows[np.random.default_rng(0).random(len(rows)) < 1 / _SAMPLED_EVERY]
    hashes, step = np.sort(_hashes(points[sample])), least // (2 * _SAMPLED_EVERY)
    if not (hashes[step:] == hashes[:-step]).any():
        return None
    bits = _bits(points[rows])
    crowds, distinct = pd.factorize(_hashes(bits.view(np.float64)))
    example = np.empty(len(distinct), int)
    example[crowds] = np.arange(len(rows))
    crowded = (np.bincount(crowds) >= least)[crowds] & (bits == bits[example[crowds]]).all(axis=1)
    return np.where(crowded, crowds, -1) if crowded.any() else None


def _bits(points: Array) -> Array:
    return np.ascontiguousarray(points, np.float64).view(np.uint64)


def _hashes(points: Array) -> Array:
    bits = _bits(points)
    odd = np.random.default_rng(0).integers(1 << 63, size=bits.shape[1], dtype=np.uint64) * 2 + 1
    return (bits ^ (bits >> 31)) @ odd
