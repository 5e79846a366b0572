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

from kinfold.estimators import TableCoder
from kinfold.families import FAMILIES, Recipe, TrainingRows, fit_blend
from kinfold.runtime import Progress

LEVEL = 0.9


def folds_of(n_rows):
    return list(KFold(5, shuffle=True, random_state=0).split(np.arange(n_rows)))


def as_rows(X, y):
    """As the Auto estimators read a frame."""
    coder, classify = TableCoder.fit(X), y.dtype.kind not in "iuf"
    target = pd.factorize(y, sort=True)[0] if classify else y.to_numpy(float)
    categorical = np.isin(np.arange(X.shape[1]), coder.categorical)
    n_classes = int(target.max()) + 1 if classify else 0
    return TrainingRows(coder.transform(X), categorical, target, n_classes)


def run_blend(rows):
    outputs = {name: np.zeros_like(rows.ideal) for name in ("auto", *FAMILIES)}
    ranges, seconds = np.zeros((len(rows), 2)), []
    for train, test in folds_of(len(rows)):
        started = time.process_time()
        blend = fit_blend(rows.take(train), Recipe(fit_unshared=True), Progress())
        seconds.append(time.process_time() - started)
        assert not blend.failures, blend.failures
        for name, model in {"auto": blend, **blend.members}.items():
            outputs[name][test] = model.outputs(rows.X[test])
        if blend.ranges:
            ranges[test] = np.column_stack(blend.predict_range(rows.X[test], LEVEL))
    return {"outputs": outputs, "ranges": ranges, "seconds": seconds}


def run_flaml(X, rows, seconds):
    from flaml import AutoML

    task = "classification" if rows.n_classes else "regression"
    outputs = np.zeros_like(rows.ideal)
    AutoML(n_jobs=1, verbose=0).fit(X, rows.y, task=task, max_iter=2)  # its imports are not timed
    for (train, test), budget in zip(folds_of(len(rows)), seconds, strict=True):
        model = AutoML(metric="log_loss" if rows.n_classes else "rmse", n_jobs=1, verbose=0, seed=0)
        # FLAML reads the wall clock, on which a busy machine would cheat it.
        with mock.patch("time.time", time.process_time):
            model.fit(X.iloc[train], rows.y[train], task=task, time_budget=budget)
        if rows.n_classes:
            outputs[np.ix_(test, np.unique(rows.y[train]))] = model.predict_proba(X.iloc[test])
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
        rows = as_rows(X, y)
        ours, theirs = (
            arguments.resume and arguments.resume / f"{table}-{name}" for name in ("auto", "flaml")
        )
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            fit_blend(rows.take(np.arange(0, len(rows), len(rows) // 60)), Recipe(), Progress())
            found = kept(ours, run_blend, rows)  # with the kernels loaded by the line above
            outputs = dict(found["outputs"])
            if not arguments.no_flaml:
                outputs["flaml"] = kept(theirs, run_flaml, X, rows, found["seconds"])
        own = {name: np.sqrt(rows.loss(predicted)) for name, predicted in outputs.items()}
        own["catboost"] = accuracy.result("catboost", path, peers)["error"]
        unit = accuracy.result("boosting", path, peers)["error"]
        errors[table] = {name: error / unit for name, error in own.items()} | {
            "over best family": own["auto"] / min(own[name] for name in FAMILIES),
            "seconds": np.mean(found["seconds"]),
        }
        if not rows.n_classes:
            ranges[table] = range_figures(found, rows.y)
    accuracy.show("Error over histogram boosting's", pd.DataFrame(errors).T)
    if ranges:
        frame = pd.DataFrame(ranges).T
        pooled = np.average(frame["covered"], weights=frame.pop("rows"))
        accuracy.show(f"{LEVEL:.0%} ranges beside MAPIE's. Pooled, they cover {pooled:.1%}", frame)


if __name__ == "__main__":
    main()
