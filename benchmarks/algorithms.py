"""How close `algorithm="auto"` comes to the faster of brute force and the KD-tree.

python benchmarks/algorithms.py
"""

import itertools

import numpy as np
from harness import timed

import kinfold

QUERIES = 4000
SHAPES = [("Gaussian", n) for n in (2, 4, 6, 9, 12, 32)] + [("Clustered", 16), ("Clustered", 64)]


def microseconds_per_query(points, k, p):
    """For brute force, the tree and auto, which take turns so that noise falls on all alike."""
    turns = []
    for name in ("brute", "kd_tree", "auto") * 3:
        model = kinfold.KNeighborsRegressor(k, p=p, algorithm=name)
        building, _ = timed(lambda model=model: model.fit(points, points[:, 0]))
        asking, _ = timed(lambda model=model: model.kneighbors(points[:QUERIES]))
        turns.append(building / len(points) + asking / QUERIES)
    return 1e6 * np.reshape(turns, (-1, 3)).min(axis=0)


def main():
    print("| Table | k | p | brute, µs | kd_tree, µs | auto over the faster |")
    print("|---" * 6 + "|")
    rng, ratios = np.random.default_rng(0), []
    for n_rows, (kind, n_features) in itertools.product((10_000, 100_000), SHAPES):
        points = rng.normal(size=(n_rows, n_features))
        if kind == "Clustered":
            points += rng.choice(5 * rng.normal(size=(50, n_features)), n_rows)
        for k, p in itertools.product((5, 100), (2, 1)):
            brute, tree, auto = microseconds_per_query(points, k, p)
            ratios.append(auto / min(brute, tree))
            times = f"{brute:.1f} | {tree:.1f} | {ratios[-1]:.2f}×"
            print(f"| {kind} {n_rows:,} × {n_features} | {k} | {p} | {times} |", flush=True)
    print(f"\n{len(ratios)} shapes: median {np.median(ratios):.2f}×, worst {max(ratios):.2f}×")


if __name__ == "__main__":
    main()
