"""The Auto estimators beside their families and AutoGluon; their ranges beside MAPIE's.

    python benchmarks/blend.py FOLDER --cache CACHE --peers default best_quality

The tables, folds and errors are those of accuracy.py. AutoGluon runs on one core and aims at the
same error. Its default preset gets 30 s. With `best_quality` it gets, in each fold, 20
times the processor time that the blend took.

MAPIE wraps the very same fitted blends. It calibrates each fold on the other folds' held-out
errors, so unlike Kinfold's ranges it pays nothing for its calibration rows.
"""

import argparse
import pickle
import tempfile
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

import kinfold

LEVEL, PEERS_TIME = 0.9, 20


def folds_of(n_rows):
    return list(KFold(5, shuffle=True, random_state=0).split(np.arange(n_rows)))


def is_classes(y):
    return y.dtype.kind not in "iuf"


def ideal_of(y):
    return pd.get_dummies(y, dtype=float) if is_classes(y) else y.to_frame().astype(float)


def cross_predict(fit_and_predict, y):
    """`fit_and_predict` takes a fold's number and rows, and gives a frame like `ideal_of(y)`."""
    outputs, seconds = 0 * ideal_of(y), []
    for number, (train, test) in enumerate(folds_of(len(y))):
        predicted, took = fit_and_predict(number, train, test)
        outputs.iloc[test] = predicted.reindex(columns=outputs.columns, fill_value=0).to_numpy()
        seconds.append(took)
    error = np.sqrt(((outputs - ideal_of(y)) ** 2).sum(axis=1).mean())
    return {"outputs": outputs.to_numpy(), "seconds": seconds, "error": error}


def run_kinfold(X, y, family):
    """A first small fit loads the kernels."""
    kind = kinfold.AutoClassifier if is_classes(y) else kinfold.AutoRegressor
    kind(family, cv=2, n_jobs=1).fit(X.sample(150, random_state=0), y.sample(150, random_state=0))
    ranges = np.zeros((len(y), 2))

    def fit_and_predict(_, train, test):
        started = time.process_time()
        model = kind(family, n_jobs=1).fit(X.iloc[train], y.iloc[train])
        took = time.process_time() - started
        assert not model.failures_, model.failures_
        if is_classes(y):
            return pd.DataFrame(model.predict_proba(X.iloc[test]), columns=model.classes_), took
        ranges[test] = model.predict_interval(X.iloc[test], LEVEL)
        return pd.DataFrame({y.name: model.predict(X.iloc[test])}), took

    return cross_predict(fit_and_predict, y) | {"ranges": ranges}


def run_autogluon(X, y, limits):
    from autogluon.core.metrics import make_scorer
    from autogluon.tabular import TabularPredictor

    task, metric = "regression", "rmse"
    if is_classes(y):
        task = "binary" if y.nunique() == 2 else "multiclass"
        metric = make_scorer("brier", brier, optimum=0, greater_is_better=False, needs_proba=True)

    def fit_and_predict(number, train, test):
        preset = {"time_limit": 30}
        if limits:
            preset = {"presets": "best_quality", "time_limit": limits[number]}
        # It reads the wall clock, on which a busy machine would cheat it.
        with tempfile.TemporaryDirectory() as folder, mock.patch("time.time", time.process_time):
            model, started = TabularPredictor(y.name, task, metric, folder, 0), time.process_time()
            model.fit(X.join(y).iloc[train], num_cpus=1, dynamic_stacking=False, **preset)
            took = time.process_time() - started
            predict = model.predict_proba if is_classes(y) else model.predict
            return pd.DataFrame(predict(X.iloc[test])), took

    return cross_predict(fit_and_predict, y)


def brier(y, probabilities):
    ideal = np.eye(probabilities.shape[1])[y] if probabilities.ndim == 2 else y
    return np.sum((probabilities - ideal) ** 2) / len(y)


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
    predicted = found["outputs"]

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
    parser.add_argument("--cache", type=Path, help="a folder that keeps every result")
    parser.add_argument("--families", nargs="*", default=[], help="to score alone as well")
    parser.add_argument("--peers", nargs="*", default=[], choices=["default", "best_quality"])
    arguments = parser.parse_args()
    peers = argparse.Namespace(cache=arguments.cache, noise=0, threads=1, folds=5, group=None)
    errors, seconds, ranges = {}, {}, {}
    for table in arguments.tables or sorted(path.stem for path in arguments.folder.glob("*.csv")):
        path, found = arguments.folder / f"{table}.csv", {}
        X, y = accuracy.read(path, 0)
        unit = accuracy.result("boosting", path, peers)["error"]
        for name in ("auto", *arguments.families, *arguments.peers):
            stored = arguments.cache and arguments.cache / f"{table}-{name}.pickle"
            run, setting = run_kinfold, name
            if name in arguments.peers:
                limits = [PEERS_TIME * took for took in found["auto"]["seconds"]]
                run, setting = run_autogluon, limits if name == "best_quality" else None
            with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
                found[name] = kept(stored, run, X, y, setting)
        errors[table] = {name: result["error"] / unit for name, result in found.items()}
        seconds[table] = {name: np.mean(result["seconds"]) for name, result in found.items()}
        if not is_classes(y):
            ranges[table] = range_figures(found["auto"], y.to_numpy(float))
    accuracy.show("Processor seconds for one fit", pd.DataFrame(seconds).T)
    accuracy.show("Error over histogram boosting's", pd.DataFrame(errors).T)
    if ranges:
        frame = pd.DataFrame(ranges).T
        pooled = np.average(frame["covered"], weights=frame.pop("rows"))
        accuracy.show(f"{LEVEL:.0%} ranges beside MAPIE's. Pooled, they cover {pooled:.1%}", frame)


if __name__ == "__main__":
    main()
