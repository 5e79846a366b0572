"""The Auto estimators beside their families, CatBoost and FLAML; their ranges beside MAPIE's.

    python benchmarks/blend.py FOLDER --cache CACHE

The tables, folds and errors are those of accuracy.py. One pass gives the blend's predictions, each
family's and the ranges. FLAML then gets, in each fold, the processor time that the blend took.

MAPIE wraps the very same fitted blends. It calibrates each fold on the other folds' held-out
errors, so unlike Kinfold's ranges it pays nothing for its calibration rows.
"""

import argparse
import pickle
import time
import warnings
from pathlib import Path
from unittest import mock

import accuracy
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from kinfold.blend import Recipe, fit_blend
from kinfold.columns import Targets
from kinfold.families import FAMILIES
from kinfold.runtime import Progress
from kinfold.tables import read_features

LEVEL = 0.9


def folds_of(n_rows):
    return list(KFold(5, shuffle=True, random_state=0).split(np.arange(n_rows)))


def as_targets(y):
    if y.dtype.kind in "iuf":
        return Targets(y.to_numpy(float), 0)
    places, classes = pd.factorize(y, sort=True)
    return Targets(places, len(classes))


def fit(X, targets, rows):
    """As the Auto estimators do, but with the families that earn no share fitted too."""
    table = read_features(X)[1]
    recipe = Recipe(fit_unshared=True)
    return table, fit_blend(table.take(rows), targets.take(rows), recipe, Progress())


def run_blend(X, targets):
    outputs = {name: np.zeros_like(targets.ideal) for name in ("auto", *FAMILIES)}
    ranges, seconds = np.zeros((len(X), 2)), []
    for train, test in folds_of(len(X)):
        started = time.process_time()
        table, blend = fit(X, targets, train)
        seconds.append(time.process_time() - started)
        assert not blend.failures, blend.failures
        features = blend.encoders.encode(table.take(test))
        prediction = blend.predict(features)
        outputs["auto"][test] = prediction.outputs
        for name, family in blend.members.items():
            outputs[name][test] = family.outputs(features)
        if blend.ranges:
            ranges[test] = blend.range_of(prediction, LEVEL)
    return {"outputs": outputs, "ranges": ranges, "seconds": seconds}


def run_flaml(X, targets, seconds):
    from flaml import AutoML

    task = "classification" if targets.n_classes else "regression"
    outputs = np.zeros_like(targets.ideal)
    AutoML(n_jobs=1, verbose=0).fit(X, targets.y, task=task, max_iter=2)  # imports are not timed
    for (train, test), budget in zip(folds_of(len(X)), seconds, strict=True):
        model = AutoML(
            metric="log_loss" if targets.n_classes else "rmse", n_jobs=1, verbose=0, seed=0
        )
        # FLAML reads the wall clock, on which a busy machine would cheat it.
        with mock.patch("time.time", time.process_time):
            model.fit(X.iloc[train], targets.y[train], task=task, time_budget=budget)
        if targets.n_classes:
            outputs[np.ix_(test, np.unique(targets.y[train]))] = model.predict_proba(X.iloc[test])
        else:
            outputs[test, 0] = model.predict(X.iloc[test])
    assert np.isfinite(outputs).all(), "FLAML fitted nothing in its time"
    return outputs


class Predicted(RegressorMixin, BaseEstimator):
    """Its one feature is the blend's prediction."""

    def fit(self, X, y):
        self.n_features_in_ = 1
        return self

    def predict(self, X):
        return X[:, 0]


def mapie_ranges(predicted, y, score):
    from mapie.regression import SplitConformalRegressor

    ranges = np.zeros((len(y), 2))
    for others, test in folds_of(len(y)):
        mapie = SplitConformalRegressor(Predicted().fit(predicted, y), LEVEL, score, prefit=True)
        mapie.conformalize(predicted[others], y[others])
        ranges[test] = mapie.predict_interval(predicted[test])[1][:, :, 0]
    return ranges


def range_figures(found, y):
    predicted = found["outputs"]["auto"]

    def inside(ranges):
        return (ranges[:, 0] <= y) & (y <= ranges[:, 1])

    def by_quarter(ranges):
        return [
            part.mean() for part in np.array_split(inside(ranges)[predicted[:, 0].argsort()], 4)
        ]

    ours = found["ranges"]
    figures = {
        "rows": len(y),
        "covered": inside(ours).mean(),
        "worst quarter": min(by_quarter(ours)),
    }
    positive = y.min() > 0 and predicted.min() > 0  # which the gamma score needs
    for score in ("absolute", "gamma") if positive else ("absolute",):
        theirs = mapie_ranges(predicted, y, score)
        figures[f"width over {score}"] = np.diff(ours).mean() / np.diff(theirs).mean()
        figures[f"{score}'s worst quarter"] = min(by_quarter(theirs))
    return figures


def kept(path, compute, *arguments):
    if path is not None and path.exists():
        return pickle.loads(path.read_bytes())
    found = compute(*arguments)
    if path is not None:
        path.write_bytes(pickle.dumps(found))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+", help="names without .csv; by default, all")
    parser.add_argument("--cache", type=Path, help="accuracy.py's folder of the peers' results")
    parser.add_argument("--resume", type=Path, help="a folder that keeps this run's predictions")
    parser.add_argument("--no-flaml", action="store_true")
    arguments = parser.parse_args()
    peers = argparse.Namespace(cache=arguments.cache, noise=0, threads=1, folds=5, group=None)
    if arguments.resume:
        arguments.resume.mkdir(parents=True, exist_ok=True)
    errors, ranges = {}, {}
    for table in arguments.tables or sorted(path.stem for path in arguments.folder.glob("*.csv")):
        path = arguments.folder / f"{table}.csv"
        X, y = accuracy.read(path, 0)
        targets = as_targets(y)
        ours, theirs = (
            arguments.resume and arguments.resume / f"{table}-{name}" for name in ("auto", "flaml")
        )
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            fit(X, targets, np.arange(0, len(X), len(X) // 60))
            found = kept(ours, run_blend, X, targets)  # with the kernels loaded by the line above
            outputs = dict(found["outputs"])
            if not arguments.no_flaml:
                outputs["flaml"] = kept(theirs, run_flaml, X, targets, found["seconds"])
        own = {name: np.sqrt(targets.loss(predicted)) for name, predicted in outputs.items()}
        own["catboost"] = accuracy.result("catboost", path, peers)["error"]
        unit = accuracy.result("boosting", path, peers)["error"]
        errors[table] = {name: error / unit for name, error in own.items()} | {
            "over best family": own["auto"] / min(own[name] for name in FAMILIES),
            "seconds": np.mean(found["seconds"]),
        }
        if not targets.n_classes:
            ranges[table] = range_figures(found, targets.y)
    accuracy.show("Error over histogram boosting's", pd.DataFrame(errors).T)
    if ranges:
        frame = pd.DataFrame(ranges).T
        pooled = np.average(frame["covered"], weights=frame.pop("rows"))
        accuracy.show(f"{LEVEL:.0%} ranges beside MAPIE's. Pooled, they cover {pooled:.1%}", frame)


if __name__ == "__main__":
    main()
