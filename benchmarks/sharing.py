"""Shared work for models other than plain k-NN, beside scikit-learn, in one run.

    python benchmarks/sharing.py [CSV] [--no-header] [--skip-columns N] [--jobs ridge lasso ...]

Both get every core. scikit-learn is timed in one process and in one for each core, and the faster
counts; for an ensemble, both run a process for each core. Kernels are compiled, and processes
started, before anything is timed.
"""

import argparse
import os
import warnings
from functools import partial

import numpy as np
from harness import add_data_arguments, load, timed
from lightgbm import LGBMRegressor
from sklearn import ensemble, linear_model
from sklearn import model_selection as ms
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import SelectKBest, mutual_info_regression
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

import kinfold

ROWS = 10_000
FOLDS = ms.KFold(10, shuffle=True, random_state=0)
KS = range(1, 31)


def scaled(model):
    return Pipeline([("scale", StandardScaler()), ("model", model)])


def race(job, model, grid, X, y, *, nested=False, repeats=3, cv=FOLDS, ours=None, peers=(1, -1)):
    """`ours` are further arguments for Kinfold's search."""

    def seconds_and_scores(module, repeats, **settings):
        search = module.GridSearchCV(model, grid, cv=cv, refit=nested, **settings)
        if nested:
            return timed(lambda: module.cross_val_score(search, X, y, cv=cv), repeats)
        return timed(lambda: search.fit(X, y).cv_results_["mean_test_score"], repeats)

    own_runs, runs = [], []
    for _ in range(repeats):  # in turns, so that both meet the same moods of the machine
        own_runs.append(seconds_and_scores(kinfold, repeats, **ours or {}))
        runs += [seconds_and_scores(ms, 1, n_jobs=n) for n in peers]
    (mine, found), (theirs, expected) = (min(r, key=lambda run: run[0]) for r in (own_runs, runs))
    gap = abs(found - expected).max()
    print(f"| {job} | {mine:.3g} | {theirs:.3g} | {theirs / mine:.3g}× | {gap:.0e} |", flush=True)


def ridge(X, y):
    model, grid = scaled(linear_model.Ridge()), {"model__alpha": np.logspace(-3, 4, 50)}
    race("Scaled ridge, 50 penalties", model, grid, X, y)
    race("The same, nested 10 × 10", model, grid, X, y, nested=True, peers=(-1,))


def paths(X, y):
    ours, penalties = {"to_optimum": True}, np.logspace(-4, 0, 20)
    net, logistic = scaled(linear_model.ElasticNet()), scaled(linear_model.LogisticRegression())
    race("Elastic net, 20 penalties", net, {"model__alpha": penalties}, X, y, ours=ours)
    grid, labels = {"model__C": 100 * penalties}, y > np.median(y)
    race("Logistic regression, 20 penalties", logistic, grid, X, labels, ours=ours)


def ensembles(X, y):
    for model, step in (
        (ensemble.RandomForestRegressor(), 2),
        (ensemble.ExtraTreesRegressor(), 4),
        (ensemble.GradientBoostingRegressor(), 5),
        (ensemble.AdaBoostRegressor(), 5),
        (ensemble.HistGradientBoostingRegressor(), 50),
        (LGBMRegressor(n_jobs=1, verbose=-1), 50),
        (XGBRegressor(n_jobs=1), 50),
    ):
        size = "n_estimators" if "n_estimators" in model.get_params() else "max_iter"
        job = f"{type(model).__name__}, {size} from {step} to {10 * step}"
        grid = {size: range(step, 11 * step, step)}
        settings = {"cv": 4, "repeats": 2, "ours": {"n_jobs": -1}, "peers": (-1,)}
        race(job, model.set_params(random_state=0), grid, X, y, **settings)


def wrappers(X, y):
    model = TransformedTargetRegressor(scaled(KNeighborsRegressor()), transformer=StandardScaler())
    grid = {"regressor__model__n_neighbors": KS}
    race("k-NN with a transformed target, 30 k", model, grid, X, y, repeats=1, peers=(-1,))
    try:
        from imblearn.over_sampling import SMOTE
        from imblearn.pipeline import make_pipeline
    except ImportError:
        return
    model = make_pipeline(StandardScaler(), SMOTE(random_state=0), KNeighborsClassifier())
    grid, labels = {"kneighborsclassifier__n_neighbors": KS}, y > np.quantile(y, 0.8)
    race("k-NN behind SMOTE, 30 k", model, grid, X, labels, repeats=1, peers=(-1,))


def selection(X, y):
    steps = [
        ("select", SelectKBest(partial(mutual_info_regression, random_state=0))),
        ("model", linear_model.Ridge()),
    ]
    settings = {"cv": 4, "repeats": 1, "ours": {"n_jobs": -1}, "peers": (-1,)}
    grid = {"select__k": range(1, X.shape[1] + 1)}
    race("SelectKBest by mutual information, every k", Pipeline(steps), grid, X, y, **settings)


JOBS = {job.__name__: job for job in (ridge, paths, ensembles, wrappers, selection)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_arguments(parser)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    arguments = parser.parse_args()
    X, y = (part[:ROWS] for part in load(arguments))
    warnings.simplefilter("ignore")
    os.environ["PYTHONWARNINGS"] = "ignore"
    for model in (KNeighborsRegressor(), KNeighborsClassifier(), LGBMRegressor(verbose=-1)):
        kinfold.cross_val_score(model, X, y > np.median(y), n_jobs=-1, cv=FOLDS)
    kinfold.cross_val_score(XGBRegressor(n_estimators=1), X, y, n_jobs=-1, cv=FOLDS)
    print("| Job | Kinfold, s | scikit-learn, s | Ratio | Scores within |\n|---|---|---|---|---|")
    for name in arguments.jobs:
        JOBS[name](X, y)


if __name__ == "__main__":
    main()
