"""Kinfold beside scikit-learn and a hand-written baseline, in one run.

    python benchmarks/tuning.py [CSV] [--no-header] [--skip-columns N] [--jobs grid nested ...]

scikit-learn gets every core. Where it would take many minutes, it is timed on a sample of the
candidates, or on one outer split, and scaled up; the table says so. Kinfold's kernels are
compiled before they are timed, and its scores are checked against the peer's.
"""

import argparse
import tracemalloc

import numpy as np
from harness import add_data_arguments, load, timed
from scipy.stats import randint
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.neighbors import KNeighborsRegressor, NearestNeighbors
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import kinfold

ROWS, SAMPLED, LARGEST_K = 10_000, 12, 50
FOLDS = ms.KFold(10, shuffle=True, random_state=0)
SETTINGS = {"cv": FOLDS, "scoring": "neg_mean_squared_error", "refit": False}
GRID = {
    "model__n_neighbors": range(1, LARGEST_K + 1),
    "model__p": [1, 2],
    "model__weights": ["uniform", "distance"],
}


def knn(prepare=None, algorithm="auto"):
    model = KNeighborsRegressor(algorithm=algorithm)
    return Pipeline([("prepare", prepare or StandardScaler()), ("model", model)])


def report(job, ours, peer, theirs):
    seconds, ratio = (f"{x:,.0f}" if x >= 100 else f"{x:.3g}" for x in (theirs, theirs / ours))
    print(f"| {job} | {ours:.2f} | {peer} | {seconds} | {ratio}× |", flush=True)


def beside_scikit_learn(job, ours, search, X, y, prepare=None, outer_splits=1):
    """`search` is Kinfold's, fitted on these rows."""
    candidates = search.cv_results_["params"]
    # Spread over k, and through each distance and weighting in turn.
    order = np.argsort([params["model__n_neighbors"] for params in candidates], kind="stable")
    step = len(candidates) // SAMPLED
    sample = order[np.arange(SAMPLED) * step + np.arange(SAMPLED) % 4 + step // 4]
    grid = [{name: [value] for name, value in candidates[i].items()} for i in sample]
    for algorithm in ("auto", "brute"):
        peer = ms.GridSearchCV(knn(prepare, algorithm), grid, n_jobs=-1, **SETTINGS)
        seconds, _ = timed(lambda peer=peer: peer.fit(X, y))
        gaps = peer.cv_results_["mean_test_score"] - search.cv_results_["mean_test_score"][sample]
        scaled = f"{SAMPLED} of {len(candidates)} candidates"
        scaled += f", 1 of {outer_splits} outer splits" * (outer_splits > 1)
        name = f"scikit-learn, {algorithm} (from {scaled}; scores within {abs(gaps).max():.0e})"
        report(job, ours, name, seconds * len(candidates) / SAMPLED * outer_splits)


def by_hand(X, y, splits):
    """Mean squared errors as (splits, k, p, weighting): one search per split and distance."""
    errors = np.empty((len(splits), LARGEST_K, 2, 2))
    for split, (train, test) in enumerate(splits):
        scaler = StandardScaler().fit(X[train])
        known, asked = scaler.transform(X[train]), scaler.transform(X[test])
        for p in (1, 2):
            index = NearestNeighbors(n_neighbors=LARGEST_K, algorithm="brute", p=p, n_jobs=-1)
            distances, rows = index.fit(known).kneighbors(asked)
            for weighting, weights in enumerate([distances**0, 1 / np.maximum(distances, 1e-100)]):
                predictions = (weights * y[train][rows]).cumsum(1) / weights.cumsum(1)
                errors[split, :, p - 1, weighting] = ((predictions - y[test, None]) ** 2).mean(0)
    return errors.reshape(len(splits), -1)


def nested_by_hand(X, y):
    scores = []
    for train, test in FOLDS.split(X):
        best = by_hand(X[train], y[train], list(FOLDS.split(train))).mean(axis=0).argmin()
        scores.append(-by_hand(X, y, [(train, test)])[0, best])
    return scores


def grid(X, y):
    X, y = X[:ROWS], y[:ROWS]
    ours, search = timed(lambda: kinfold.GridSearchCV(knn(), GRID, **SETTINGS).fit(X, y), 5)
    beside_scikit_learn("Reference job", ours, search, X, y)
    seconds, errors = timed(lambda: by_hand(X, y, list(FOLDS.split(X))), 3)
    gap = abs(errors.mean(axis=0) + search.cv_results_["mean_test_score"]).max()
    report("Reference job", ours, f"hand-written (scores within {gap:.0e})", seconds)


def _nested(job, search, X, y):
    refitting = clone(search).set_params(refit=True)
    ours, result = timed(lambda: kinfold.evaluate(refitting, X, y, cv=FOLDS), 5)
    train, _ = next(FOLDS.split(X))
    search.fit(X[train], y[train])
    beside_scikit_learn(job, ours, search, X[train], y[train], outer_splits=10)
    return ours, result


def nested(X, y):
    X, y, job = X[:ROWS], y[:ROWS], "Reference job, nested 10 × 10"
    ours, result = _nested(job, kinfold.GridSearchCV(knn(), GRID, **SETTINGS), X, y)
    seconds, scores = timed(lambda: nested_by_hand(X, y))
    gap = abs(result.split_scores - scores).max()
    report(job, ours, f"hand-written (scores within {gap:.0e})", seconds)
    scaled = StandardScaler().fit_transform(X)
    models = [kinfold.KNeighborsRegressor(LARGEST_K, p=p) for p in (1, 2)]
    seconds, _ = timed(lambda: [model.fit(scaled, y).kneighbors() for model in models], 5)
    report(job, ours, "two Kinfold neighbour searches", seconds)


def random(X, y):
    space = GRID | {"model__n_neighbors": randint(1, 101)}
    search = kinfold.RandomizedSearchCV(knn(), space, n_iter=100, random_state=0, **SETTINGS)
    _nested("100 random candidates, nested 10 × 10", search, X[:ROWS], y[:ROWS])


def pca(X, y):
    X, y, prepare = X[:ROWS], y[:ROWS], PCA(min(5, X.shape[1]))
    ours, search = timed(lambda: kinfold.GridSearchCV(knn(prepare), GRID, **SETTINGS).fit(X, y), 5)
    beside_scikit_learn(f"PCA + k-NN, by {search.route_}", ours, search, X, y, prepare)


def forest(X, y):
    X, y, model = X[:ROWS], y[:ROWS], RandomForestRegressor(5, random_state=0)
    ours, theirs = (
        module.GridSearchCV(model, {"max_depth": [2, 4, 6]}, n_jobs=-1, **SETTINGS)
        for module in (kinfold, ms)
    )
    turns = [[timed(lambda s=s: s.fit(X, y))[0] for s in (ours, theirs)] for _ in range(4)]
    gap = abs(ours.cv_results_["mean_test_score"] - theirs.cv_results_["mean_test_score"]).max()
    fastest = np.min(turns, axis=0)
    report("A random forest's depth", fastest[0], f"scikit-learn (within {gap:.0e})", fastest[1])


def loo(X, y):
    settings = SETTINGS | {"cv": ms.LeaveOneOut()}
    search = kinfold.GridSearchCV(knn(), {"model__n_neighbors": range(1, 201)}, **settings)
    ours, _ = timed(lambda: search.fit(X, y), 3)
    scaled = StandardScaler().fit_transform(X)
    seconds, _ = timed(lambda: kinfold.KNeighborsRegressor(200).fit(scaled, y).kneighbors(), 3)
    tracemalloc.start()
    search.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    job = f"Leave-one-out, {len(X):,} rows, k ≤ 200 (allocates {peak:.0f} MB)"
    report(job, ours, "one Kinfold neighbour search", seconds)


JOBS = {job.__name__: job for job in (grid, nested, random, pca, forest, loo)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_arguments(parser)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    arguments = parser.parse_args()
    X, y = load(arguments)
    # Compile the kernels and start the peer's worker processes.
    kinfold.GridSearchCV(knn(), GRID, **SETTINGS).fit(X[:ROWS], y[:ROWS])
    ms.GridSearchCV(knn(), {"model__p": [1, 2]}, n_jobs=-1, **SETTINGS).fit(X[:500], y[:500])
    print("| Job | Kinfold, s | Peer | Peer, s | Ratio |\n|---|---|---|---|---|")
    for name in arguments.jobs:
        JOBS[name](X, y)


if __name__ == "__main__":
    main()
