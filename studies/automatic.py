"""How often does each automatic interval cover, metric by metric, in its own setting?

    python studies/automatic.py [CASE ...] [--draws N] [--tables FOLDER] [--store FOLDER]

Each draw is evaluated once, for all its metrics. The truth is the score on thousands of fresh
rows of a model trained on as many rows as a split has, averaged over the draws: the *expected*
score that the interval is about. The refitted model's *own* score is shown beside it.

With --tables, each CSV file there whose last column is the target is a population too: a draw is
300 of its rows, and the truth comes from the rest. With --store, draws are kept and reused.
"""

import argparse
import pickle
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from problems import CONFIRMATION, DESIGN, KS, MSE
from scipy.signal import lfilter
from sklearn.model_selection import LeaveOneOut

import kinfold
from kinfold.inference import ShuffledFolds
from kinfold.inference.intervals import _scores
from kinfold.scoring import scoring_for

FRESH_ROWS = 4000
OF_VALUES = [MSE, "neg_mean_absolute_error", "r2"]
OF_CLASSES = ["accuracy", "balanced_accuracy", "f1", "sensitivity", "precision"]
OF_CLASSES += ["matthews_corrcoef", "roc_auc", "average_precision", "neg_brier_score"]
FEWER = ["accuracy", "f1", "roc_auc"]


@dataclass(frozen=True)
class Case:
    # From a generator and n: X and y of n rows followed by fresh ones, and keywords for those n.
    population: Callable
    n_rows: int
    metrics: list
    learner: str = "tuned k-NN"
    settings: dict = field(default_factory=dict)
    draws: int = 200

    def model(self, seed):
        classifies = self.metrics[0] != MSE
        kind = "Classifier" if classifies else "Regressor"
        if self.learner in ("LearnedKNeighbors", "Auto"):
            return getattr(kinfold, self.learner + kind)(random_state=seed)
        knn = getattr(kinfold, "KNeighbors" + kind)()
        if self.learner == "tuned k-NN":
            inner = ShuffledFolds(5, stratify=classifies, seed=seed)
            return kinfold.GridSearchCV(knn, {"n_neighbors": KS}, scoring=self.metrics[0], cv=inner)
        return knn.set_params(n_neighbors=int(self.learner.removesuffix("-NN")))


def simulated(problem, rng, n):
    (X, y, groups, _), (X_new, y_new, *_) = problem.draw(rng, n), problem.draw(rng, FRESH_ROWS)
    given = {} if groups is None else {"groups": groups}
    return np.vstack([X, X_new])[:, :5], np.concatenate([y, y_new]), given


def in_time(persistence, rng, n):
    """Features and noise that both drift, as first-order autoregressions of variance 1."""
    shocks = rng.normal(size=(200 + n + FRESH_ROWS, 6)) * np.sqrt(1 - persistence**2)
    series = lfilter([1], [1, -persistence], shocks, axis=0)[200:]
    return series[:, :5], np.sin(series[:, :5]).sum(axis=1) + series[:, 5], {"time": np.arange(n)}


def sampled(path, rng, n):
    X, y = read_population(path)
    order = rng.permutation(len(y))[: n + FRESH_ROWS]
    return X[order], y[order], {}


@cache
def read_population(path):
    """Scaled on the whole population, which is no leak from any one sample."""
    table = pd.read_csv(path)
    X, y = pd.get_dummies(table.iloc[:, :-1]).astype(float), table.iloc[:, -1]
    X = ((X - X.mean()) / X.std()).fillna(0)
    if y.nunique() == 2:
        y = (y == y.value_counts().idxmin()).astype(int)
    return X.to_numpy(), y.to_numpy()


def cases(tables):
    values, classes, rare, grouped_values = (
        partial(simulated, DESIGN[name])
        for name in ("regression", "binary", "imbalanced", "grouped")
    )
    noise, grouped = (
        partial(simulated, DESIGN["pure noise"]),
        partial(simulated, CONFIRMATION["grouped"]),
    )
    singly = {"cv": LeaveOneOut()}
    found = {
        "values-100": Case(values, 100, OF_VALUES),
        "values-400": Case(values, 400, OF_VALUES),
        "classes-100": Case(classes, 100, OF_CLASSES),
        "classes-400": Case(classes, 400, FEWER, "9-NN"),
        "rare-400": Case(rare, 400, OF_CLASSES, "5-NN"),
        "loo-values": Case(values, 100, OF_VALUES, "9-NN", singly),
        "loo-values-1nn": Case(values, 100, OF_VALUES, "1-NN", singly),
        "loo-classes": Case(classes, 100, FEWER, "9-NN", singly),
        "loo-noise-1nn": Case(noise, 100, FEWER, "1-NN", singly),
        "grouped-values": Case(grouped_values, 150, OF_VALUES, "9-NN", {"cv": 10}),
        "grouped-classes": Case(grouped, 150, ["balanced_accuracy", *FEWER], "9-NN", {"cv": 10}),
        "time-mild": Case(partial(in_time, 0.5), 400, OF_VALUES, "9-NN"),
        "time-strong": Case(partial(in_time, 0.95), 400, OF_VALUES, "9-NN"),
        "learned": Case(values, 150, OF_VALUES, "LearnedKNeighbors", {"cv": 5}, draws=60),
        "auto": Case(values, 150, OF_VALUES, "Auto", {"cv": 5}, draws=40),
    }
    for path in sorted(Path(tables).glob("*.csv")) if tables else ():
        target = pd.read_csv(path).iloc[:, -1]
        if len(target) >= 2000 and (target.nunique() == 2 or target.dtype.kind in "if"):
            metrics = FEWER if target.nunique() == 2 else OF_VALUES
            found[path.stem] = Case(partial(sampled, path), 300, metrics, "9-NN")
    return found


def one_draw(case, seed):
    n, model = case.n_rows, case.model(seed[-1])
    X, y, given = case.population(np.random.default_rng(seed), n)
    results = kinfold.evaluate(
        model, X[:n], y[:n], scoring=case.metrics, random_state=seed[-1], **given, **case.settings
    )
    fresh = np.arange(n, len(y))
    truths = kinfold.cross_validate(
        model,
        X,
        y,
        cv=[(np.arange(size), fresh) for size in (results.first.n_train, n)],
        scoring={name: scoring_for(name) for name in case.metrics},
        pool=False,
    )
    return {name: (result, *truths[f"test_{name}"]) for name, result in results.items()}


def run(name, case, n_draws, store):
    path = store and Path(store, f"{name}.pickle")
    draws = pickle.loads(path.read_bytes()) if path and path.exists() else []
    if len(draws) < n_draws:
        cell = zlib.crc32(name.encode())
        draws += [one_draw(case, (cell, number)) for number in range(len(draws), n_draws)]
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(pickle.dumps(draws))
    return draws[:n_draws]


def summarise(draws, metric):
    results, at_split_size, own = zip(*(draw[metric] for draw in draws), strict=True)
    estimate, low, high = np.array([(r.estimate, r.low, r.high) for r in results]).T
    expected = np.mean(at_split_size)
    methods = " or ".join(sorted({result.method for result in results}))
    labelled = [result.approximate for result in results]
    return [
        results[0].title,
        methods,
        str(len(draws)),
        *(f"{100 * np.mean((low <= truth) & (truth <= high)):.1f}" for truth in (expected, own)),
        f"{np.mean(estimate) - expected:+.3f}",
        f"{100 * np.mean(labelled):.0f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--draws", type=int)
    parser.add_argument("--tables")
    parser.add_argument("--store")
    arguments = parser.parse_args()
    # The automatic intervals use only the draws' spread, for which this many are enough.
    _scores.DRAWS = 200
    known = cases(arguments.tables)
    warnings.simplefilter("ignore")
    print(
        "| Case | Metric | Interval | Draws | Expected % | Own % | Bias | Labelled approximate % |"
    )
    print("|---" * 8 + "|")
    for name in arguments.cases or known:
        draws = run(name, known[name], arguments.draws or known[name].draws, arguments.store)
        for metric in known[name].metrics:
            print("| " + " | ".join([name, *summarise(draws, metric)]) + " |", flush=True)


if __name__ == "__main__":
    main()
