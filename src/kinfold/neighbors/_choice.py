"""`algorithm="auto"`: the cheaper of brute force and the KD-tree, measured on the data.

What a tree saves depends on the data's shape more than on its number of features, so the tree is
tried on a few rows. Its work is counted, not timed, and so the choice is the same on every run.
`benchmarks/algorithms.py` shows how close it comes to the best.
"""

from kinfold._types import Floats
from kinfold.neighbors._brute import BruteForce
from kinfold.neighbors._kd_tree import KDTree

_TRIED = 16
_CACHED_VALUES = 1 << 19


def cheapest_algorithm(points: Floats, power: float, n_queries: int, k: int) -> BruteForce | KDTree:
    n_rows, n_features = points.shape
    # Rough nanoseconds. With many features the tree seldom wins, so the trial must cost less.
    per_value = 0.03 if power in (1, 2, float("inf")) else 0.1 if power % 0.5 == 0 else 5.0
    brute = n_queries * (n_rows * (0.1 + per_value * n_features) + 2000)
    building = 200_000 + n_rows * (250 + 30 * n_features)
    if brute > building * (2 if n_features <= 8 else 10):
        tree = KDTree(points, power)
        visited = tree.share_visited(points[:: max(1, n_rows // _TRIED)], min(k + 3, n_rows))
        # Brute force shares each tile among queries, and reads memory in order.
        if visited < (0.4 if points.size <= _CACHED_VALUES else 0.12):
            return tree
    return BruteForce(points, power)
