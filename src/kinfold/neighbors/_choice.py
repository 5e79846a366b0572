"""`algorithm="auto"`: the cheaper of brute force and the KD-tree, by a model of measured cost.

A model, unlike a timing trial, makes the same choice on every run. `benchmarks/algorithms.py`
measures how close it comes to the best choice.
"""

import numpy as np


def cheapest_algorithm(
    n_rows: int, n_features: int, n_queries: int, depth: int, power: float
) -> str:
    """Costs are in nanoseconds."""
    per_value = 0.02 if power in (1, 2, np.inf) else 0.1 if power % 0.5 == 0 else 5.0
    selection = 12 * depth * np.log2(2 + n_rows / depth)
    brute = n_queries * (n_rows * (0.04 + per_value * n_features) + selection)

    # The tree visits the leaves that touch the ball of neighbours: a cube, widened by one leaf.
    edge = depth ** (1 / n_features) + 1.5 * 30 ** (1 / n_features)
    visited = np.exp(min(np.log(n_rows), n_features * np.log(edge) - 0.3 * n_features))
    per_visit = (3 + 0.5 * n_features) * (1 if power in (1, 2, np.inf) else 10)
    building = 12 * n_rows * np.log2(2 + n_rows)
    tree = building + n_queries * (500 + visited * per_visit + 30 * depth * np.log2(2 + depth))
    return "kd_tree" if tree < brute else "brute"
