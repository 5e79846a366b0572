import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_array_equal

from kinfold.neighbors._sorting import scratch, sort
from kinfold.neighbors._tree_order import tree_order


@njit
def sort_in_place(keys, rows, spare):
    sort(keys, rows, len(keys), spare)


@pytest.mark.parametrize("count", [1, 2, 15, 16, 17, 100, 700, 4096, 4097, 20_000])
def test_keys_are_sorted_and_keep_their_rows(count):
    rng = np.random.default_rng(count)
    ascending = np.sort(rng.random(count))
    for given in (
        rng.random(count),
        ascending[::-1],
        ascending * rng.uniform(0.98, 1.02, count),
        rng.integers(0, 3, count) * 1.0,
        np.zeros(count),
        10.0 ** rng.uniform(-320, 300, count),
        np.where(rng.random(count) < 0.1, np.inf, ascending),
    ):
        keys, rows = given.copy(), np.arange(count, dtype=np.int32)
        sort_in_place(keys, rows, scratch(count))
        assert_array_equal(keys, np.sort(given))
        assert_array_equal(given[rows], keys)
        assert_array_equal(np.sort(rows), np.arange(count))


@pytest.mark.parametrize("n_rows", [1, 16, 17, 33, 100, 40_001])
def test_the_tree_order_halves_every_cell_along_one_feature(n_rows):
    points = np.random.default_rng(0).normal(size=(n_rows, 3)).round(2).astype(np.float32)
    order = tree_order(points)
    assert sorted(order) == list(range(n_rows))
    assert (order == tree_order(points, threads=2)).all()
    for half in 16 << np.arange(12):
        for middle in range(half, n_rows, 2 * half):
            lower, upper = points[order[middle - half : middle]], points[order[middle:][:half]]
            assert (lower.max(axis=0) <= upper.min(axis=0)).any()
