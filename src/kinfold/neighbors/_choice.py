"""`algorithm="auto"`: the cheaper of brute force and the KD-tree, measured on the data.

What a tree saves depends on the data's shape more than on its number of features, so the tree is
tried on a few rows. Its work is counted, not timed, and so the choice is the same on every run.
`benchmarks/algorithms.py` shows how close it comes to the best.
"""

from kinfold._types import Floats
from kinfold.neighbors._brute import BruteForce
from kinfold.neighbors._kd_tree import KDTree
from kinfold.neighbors._tiles import WIDTH

_TRIED = 16
_CACHED_VALUES = 1 << 21
_PER_VALUE = {2.0: 0.02, 1.0: 0.035, float("inf"): 0.05}


def cheapest_algorithm(
    points: Floats, power: float, n_queries: int, k: int, threads: int
) -> BruteForce | KDTree:
    """Costs are rough nanoseconds. What each neighbour adds is about the same for both."""
    n_rows, n_features = points.shape
    per_value = _PER_VALUE.get(power, 0.1 if power % 0.5 == 0 else 5.0)
    brute = n_rows * (0.2 + per_value * n_features) + 500
    building = 200_000 + n_rows * (120 + 11 * n_features)
    # With many features the tree seldom wins, so the trial must cost less.
    if n_queries * brute > building * (2 if n_features <= 8 else 10):
        tree = KDTree(points, power, threads)
        # Unlike brute force, the tree loads a tile for one query, and from anywhere in memory.
        loading = 1 if points.size <= _CACHED_VALUES else 2
        affordable = brute / (20 + n_features * (loading + WIDTH * per_value))
        tried, depth = points[:: max(1, n_rows // _TRIED)], min(k + 3, n_rows)
        hopeful = tree.tiles_read(tried[:: _TRIED // 2], depth) < 3 * affordable
        if hopeful and tree.tiles_read(tried, depth) < affordable:
            return tree
        del tree  # so that its memory is used again
    return BruteForce(points, power, threads)
