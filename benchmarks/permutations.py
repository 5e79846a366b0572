"""A permutation test of a nested k-NN search, against one `evaluate` for each permutation.

    python benchmarks/permutations.py [--permutations 999] [--looped 40]

1,000 rows, 10 × 10 folds and 50 candidates, on one thread. The loop runs only the first
permutations, which must give the same scores, and its CPU time is scaled up to all of them.
"""

import argparse
import time

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import kinfold
from kinfold import _compiled

GRID = {"knn__n_neighbors": range(1, 51)}


def timed(function, *arguments, **settings):
    started = time.process_time()
    return function(*arguments, **settings), time.process_time() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--permutations", type=int, default=999)
    parser.add_argument("--looped", type=int, default=40)
    arguments = parser.parse_args()
    _compiled._SMALL_ROWS = 0  # the loop at its best: one small job would run in NumPy
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 10))
    values = X[:, :3].sum(axis=1) + rng.normal(size=1000)
    jobs = {
        "neg_mean_squared_error": (kinfold.KNeighborsRegressor(), values),
        "accuracy": (kinfold.KNeighborsClassifier(), (values > 0).astype(int)),
    }
    print("| Metric | `permutation_test` | Loop of `evaluate` | Ratio |\n|---|---|---|---|")
    for scoring, (knn, y) in jobs.items():
        model = Pipeline([("scale", StandardScaler()), ("knn", knn)])
        search = kinfold.GridSearchCV(model, GRID, scoring=scoring, cv=10, n_jobs=1)
        kinfold.permutation_test(search, X, y, n_permutations=9)  # compiles
        result, ours = timed(
            kinfold.permutation_test, search, X, y, n_permutations=arguments.permutations
        )
        seconds = []
        for rows, score in zip(
            result.permutations(), result.permutation_scores[: arguments.looped], strict=False
        ):
            looped, spent = timed(kinfold.evaluate, result.estimator, X, y[rows], cv=result.cv)
            np.testing.assert_allclose(score, looped.estimate, rtol=1e-9)
            seconds.append(spent)
        loop = np.mean(seconds) * arguments.permutations
        print(f"| {scoring} | {ours:.1f} s | {loop:.1f} s | {ours / loop:.2f} |", flush=True)


if __name__ == "__main__":
    main()
