"""How close `algorithm="auto"` comes to the faster of brute force and the KD-tree.

python benchmarks/algorithms.py
"""

import numpy as np
from harness import timed

import kinfold

QUERIES = 4000


def microseconds_per_query(points, k, algorithm):
    model = kinfold.KNeighborsRegressor(k, algorithm=algorithm)
    building, _ = timed(lambda: model.fit(points, points[:, 0]))
    asking, _ = timed(lambda: model.kneighbors(points[:QUERIES]), 3)
    return 1e6 * (building / len(points) + asking / QUERIES)


def main():
    print("| Rows | Features | k | brute, µs | kd_tree, µs | auto over the faster |")
    print("|---" * 6 + "|")
    for n_rows in (10_000, 200_000):
        for n_features in (2, 4, 6, 9):
            points = np.random.default_rng(0).normal(size=(n_rows, n_features))
            for k in (5, 100):
                brute, tree, auto = (
                    microseconds_per_query(points, k, name) for name in ("brute", "kd_tree", "auto")
                )
                times = f"{brute:.1f} | {tree:.1f} | {auto / min(brute, tree):.2f}×"
                print(f"| {n_rows:,} | {n_features} | {k} | {times} |", flush=True)


if __name__ == "__main__":
    main()
