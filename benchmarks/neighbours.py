"""Kinfold's neighbour search beside the exact searches that a Python user can install.

    pip install -e ".[benchmark]"
    python benchmarks/neighbours.py [CSV] [--no-header] [--skip-columns N] [--only TEXT]

Every library gets every core, and its time includes building its index. A trial on a few queries
picks the peers worth timing in full, so that a tree with 800 features does not take an hour.
faiss computes in float32; the others get float64, and Kinfold's distances are checked against
SciPy's. A cell is the fastest peer's time over Kinfold's for all rows, the same for 2,000 separate
queries in brackets, and the fastest peer for all rows.
"""

import argparse
import itertools
import os
import warnings
from functools import partial
from statistics import geometric_mean

import faiss
import numpy as np
from harness import add_data_arguments, load, timed
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale
from sklearnex.neighbors import NearestNeighbors as IntelNeighbors

import kinfold

CORES = os.cpu_count()
TRIAL_QUERIES, SEPARATE_QUERIES = 256, 2000
KS = (5, 50, 500)


def ours(points, k, p):
    model = kinfold.KNeighborsRegressor(k, p=p).fit(points, np.zeros(len(points)))
    return model.kneighbors


def flat(points, k, p):
    index = faiss.IndexFlat(points.shape[1], faiss.METRIC_L1 if p == 1 else faiss.METRIC_L2)
    index.add(points.astype(np.float32))
    return lambda queries: index.search(queries.astype(np.float32), k)


def like_scikit_learn(kind, algorithm, points, k, p):
    return kind(n_neighbors=k, algorithm=algorithm, p=p, n_jobs=CORES).fit(points).kneighbors


def scipy_tree(points, k, p):
    return partial(cKDTree(points, balanced_tree=False).query, k=k, p=p, workers=CORES)


def pykdtree(points, k, p):
    return partial(KDTree(points).query, k=k)


def peers(n_features, p):
    found = {
        "faiss": flat,
        "scikit-learn brute": partial(like_scikit_learn, NearestNeighbors, "brute"),
        "intelex brute": partial(like_scikit_learn, IntelNeighbors, "brute"),
    }
    if n_features <= 64:
        found["scikit-learn tree"] = partial(like_scikit_learn, NearestNeighbors, "kd_tree")
        found["cKDTree"] = scipy_tree
        if p == 2:  # all that these two offer
            found["intelex tree"] = partial(like_scikit_learn, IntelNeighbors, "kd_tree")
            found["pykdtree"] = pykdtree
    return found


def tables(arguments):
    rng = np.random.default_rng(0)
    for n_rows, n_features in (
        (100_000, 2),
        (50_000, 4),
        (20_000, 8),
        (20_000, 32),
        (10_000, 128),
        (10_000, 800),
    ):
        yield "Gaussian", rng.normal(size=(n_rows, n_features))
    for n_rows, n_features in ((50_000, 3), (20_000, 16), (10_000, 200)):
        centres = 5 * rng.normal(size=(50, n_features))
        yield "Clustered", rng.choice(centres, n_rows) + rng.normal(size=(n_rows, n_features))
    yield "Digits", load_digits().data
    if arguments.csv:
        yield "CSV", scale(load(arguments)[0])


def race(points, queries, k, p):
    """The fastest peer's name, and its time over Kinfold's."""
    trials = {}
    for name, build in peers(points.shape[1], p).items():
        building, ask = timed(partial(build, points, k, p))
        asking, _ = timed(partial(ask, queries[:TRIAL_QUERIES]))
        trials[name] = building + asking * len(queries) / TRIAL_QUERIES, build
    best = min(estimate for estimate, _ in trials.values())
    runners = {name: build for name, (estimate, build) in trials.items() if estimate < 2.5 * best}
    runners["Kinfold"] = ours
    seconds = dict.fromkeys(runners, np.inf)
    for turn in range(5):
        if turn and min(seconds.values()) * turn > 1:
            break
        for name, build in runners.items():
            if not turn or name == "Kinfold" or seconds[name] < 1.5 * sorted(seconds.values())[1]:
                taken, _ = timed(lambda build=build: build(points, k, p)(queries))
                seconds[name] = min(seconds[name], taken)
    mine, fastest = seconds.pop("Kinfold"), min(seconds, key=seconds.get)
    return fastest, seconds[fastest] / mine


def check(points, k, p):
    expected = np.sort(cdist(points[:20], points, "minkowski", p=p))[:, :k]
    np.testing.assert_allclose(ours(points, k, p)(points[:20])[0], expected, rtol=1e-9)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_arguments(parser)
    parser.add_argument("--only", default="", help="the tables whose label holds this text")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    ratios = {"all rows": [], "separate queries": []}
    print("| Table | Distance | " + " | ".join(f"k = {k}" for k in KS) + " |\n" + "|---" * 5 + "|")
    for (kind, table), p in itertools.product(tables(arguments), (2, 1)):
        label = f"{kind} {len(table):,} × {table.shape[1]}"
        if arguments.only not in label:
            continue
        cut, cells = min(SEPARATE_QUERIES, len(table) // 5), []
        for k in KS:
            check(table, k, p)
            peer, whole = race(table, table, k, p)
            _, apart = race(table[cut:], table[:cut], k, p)
            ratios["all rows"].append(whole)
            ratios["separate queries"].append(apart)
            cells.append(f"{whole:.2f} ({apart:.2f}) {peer}")
        distance = "Euclidean" if p == 2 else "Manhattan"
        print(f"| {label} | {distance} | {' | '.join(cells)} |", flush=True)
    for name, values in ratios.items():
        print(f"\n{name}: geometric mean {geometric_mean(values):.2f}×, least {min(values):.2f}×")


if __name__ == "__main__":
    main()
