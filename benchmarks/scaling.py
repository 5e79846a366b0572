"""How cost grows with the rows, and what awkward tables cost.

    python benchmarks/scaling.py [--rows N] [--jobs growth awkward]

`growth` nests the reference job 10 × 10 on N / 10 and N rows, each in a process of its own so that
its peak memory can be read (Linux). `awkward` times a search beside the same one forced to search
each split once, which an opaque step in the pipeline does.
"""

import argparse
import resource
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from harness import timed
from sklearn import model_selection as ms
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kinfold
from kinfold.engine import force_route

FOLDS = ms.KFold(10, shuffle=True, random_state=0)
GRID = {
    "kneighborsregressor__n_neighbors": range(1, 51),
    "kneighborsregressor__p": [1, 2],
    "kneighborsregressor__weights": ["uniform", "distance"],
}


def table(shape, n_rows):
    """Features, a target, groups and the splitter that suits them."""
    rng = np.random.default_rng(0)
    X, groups, cv = rng.normal(size=(n_rows, 4)), None, FOLDS
    if shape == "36 distinct points":
        X = X[rng.integers(36, size=n_rows)]
    elif shape == "Tight groups of 1,000 rows":
        groups, cv = np.arange(n_rows) // 1000, ms.GroupKFold(10)
        X = X[groups] + 0.01 * rng.normal(size=X.shape)
    elif shape == "A random walk, forward splits":
        X, cv = X.cumsum(axis=0), ms.TimeSeriesSplit(10)
    elif shape == "One value of 10¹²":
        X[0, 0] = 1e12
    return X, np.sin(X).sum(axis=1) + rng.normal(size=n_rows), groups, cv


def search(cv):
    model = make_pipeline(StandardScaler(), kinfold.KNeighborsRegressor())
    return kinfold.GridSearchCV(model, GRID, cv=cv, scoring="neg_mean_squared_error")


def nest(shape, n_rows):
    X, y, _, cv = table(shape, n_rows)
    kinfold.evaluate(search(cv), X[:10_000], y[:10_000], cv=cv)  # loads the kernels
    seconds, _ = timed(lambda: kinfold.evaluate(search(cv), X, y, cv=cv))
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def growth(n_rows):
    print(f"| Table | {n_rows // 10:,} rows, s | {n_rows:,} rows, s | Ratio | Peak memory, GB |")
    print("|---" * 5 + "|")
    for shape in ("Gaussian", "36 distinct points"):
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            (few, _), (many, peak) = pool.map(nest, [shape] * 2, [n_rows // 10, n_rows])
        print(f"| {shape} | {few:.1f} | {many:.1f} | {many / few:.1f}× | {peak:.2f} |", flush=True)


def awkward(n_rows):
    print(f"| {n_rows // 10:,} rows | Route | Seconds | A search per split, s |\n|---|---|---|---|")
    for shape in (
        "Gaussian",
        "36 distinct points",
        "Tight groups of 1,000 rows",
        "A random walk, forward splits",
        "One value of 10¹²",
    ):
        X, y, groups, cv = table(shape, n_rows // 10)
        ours, free = timed(partial(search(cv).fit, X, y, groups=groups), 3)
        with force_route("search per split"):
            theirs, forced = timed(partial(search(cv).fit, X, y, groups=groups), 3)
        scores = (fitted.cv_results_["mean_test_score"] for fitted in (free, forced))
        np.testing.assert_allclose(*scores, rtol=1e-9)
        print(f"| {shape} | {free.route_} | {ours:.2f} | {theirs:.2f} |", flush=True)


JOBS = {job.__name__: job for job in (growth, awkward)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    arguments = parser.parse_args()
    for name in arguments.jobs:
        JOBS[name](arguments.rows)
        print()


if __name__ == "__main__":
    main()
