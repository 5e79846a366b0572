"""Tables with text: the blend beside skrub, AutoGluon and an earlier release. And long texts.

    python benchmarks/text.py FOLDER --cache CACHE --run blend skrub autogluon
    EARLIER/bin/python benchmarks/text.py FOLDER --cache CACHE --run earlier
    python benchmarks/text.py --rows 25000 100000

Each table's last column is its target. The folds and errors are those of blend.py. Results are kept
in CACHE, so that each peer can run in an environment of its own, and all that are there are shown.
"""

import argparse
import json
import resource
import time
import warnings
from pathlib import Path
from unittest import mock

import blend
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import kinfold


def timed(fit, X, y):
    """`fit` takes training rows, and gives a function from rows to outputs."""

    def fit_and_predict(_, train, test):
        started = time.process_time()
        predict = fit(X.iloc[train], y.iloc[train])
        took = time.process_time() - started
        return pd.DataFrame(
            np.asarray(predict(X.iloc[test])), columns=blend.ideal_of(y).columns
        ), took

    return blend.cross_predict(fit_and_predict, y)


def outputs_of(model, y):
    return model.predict_proba if blend.is_classes(y) else model.predict


def fit_constant(X, y):
    return lambda rows: np.tile(blend.ideal_of(y).mean(), (len(rows), 1))


def fit_blend(X, y):
    kind = kinfold.AutoClassifier if blend.is_classes(y) else kinfold.AutoRegressor
    return outputs_of(kind(n_jobs=1).fit(X, y), y)


def fit_earlier(X, y):
    """By `train`, since its Auto estimators read a table otherwise. If it refuses, a constant."""
    task = "classification" if blend.is_classes(y) else "regression"
    try:
        return outputs_of(kinfold.train(X.join(y), y.name, task=task, n_jobs=1).model, y)
    except ValueError as error:
        print(error)
        return fit_constant(X, y)


def fit_skrub(X, y):
    from skrub import tabular_pipeline

    pipeline = tabular_pipeline("classifier" if blend.is_classes(y) else "regressor")
    return outputs_of(pipeline.fit(X, y), y)


FITS = {"constant": fit_constant, "earlier": fit_earlier, "blend": fit_blend, "skrub": fit_skrub}


def score(name, path, n_folds):
    X = pd.read_csv(path)
    y = X.pop(X.columns[-1])
    folds = blend.folds_of(len(y))[:n_folds]
    with mock.patch("blend.folds_of", return_value=folds):
        found = timed(FITS[name], X, y) if name in FITS else blend.run_autogluon(X, y, None)
    tested = np.concatenate([test for _, test in folds])
    squares = ((found["outputs"] - blend.ideal_of(y).to_numpy())[tested] ** 2).sum(axis=1)
    return {"error": np.sqrt(squares.mean()), "seconds": np.mean(found["seconds"])}


def compare(arguments):
    arguments.cache.mkdir(exist_ok=True)
    errors, seconds = {}, {}
    for path in sorted(arguments.folder.glob("*.csv")):
        for name in (*FITS, "autogluon"):
            stored = arguments.cache / f"{path.stem}-{name}-{arguments.folds}.json"
            if name in (*arguments.run, "constant") and not stored.exists():
                stored.write_text(json.dumps(score(name, path, arguments.folds)))
            if stored.exists():
                found = json.loads(stored.read_text())
                errors.setdefault(name, {})[path.stem] = found["error"]
                seconds.setdefault(name, {})[path.stem] = found["seconds"]
    ratios = pd.DataFrame(errors).div(pd.Series(errors["constant"]), axis=0)
    ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean(skipna=False))
    print(f"Error over a constant's\n{ratios.round(3)}\n")
    print(f"Processor seconds for one fit\n{pd.DataFrame(seconds).round(1)}")


def long_texts(n_rows, model):
    """Each has 50 of 50,000 words, as common as Zipf's law has them."""
    rng = np.random.default_rng(0)
    letters = list("abcdefghijklmnopqrstuvwxyz")
    words = np.array(["".join(rng.choice(letters, n)) for n in rng.integers(3, 9, 50_000)], object)
    shares = 1 / np.arange(1, len(words) + 1)
    drawn = rng.choice(len(words), (n_rows, 50), p=shares / shares.sum())
    y = rng.normal(size=len(words))[drawn].sum(axis=1) + rng.normal(0, 3, n_rows)
    frame = pd.DataFrame({"text": [" ".join(words[row]) for row in drawn], "y": y})
    started = time.process_time()
    result = kinfold.train(frame, "y", model=model, n_jobs=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # as Linux counts it
    print(
        f"{n_rows:,} rows: {time.process_time() - started:.0f} s, {peak:.2f} GB at most so far, "
        f"RMSE {result.estimate:.2f} against a constant's {result.baseline:.2f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--cache", type=Path, default=Path("text-results"))
    parser.add_argument("--run", nargs="*", default=["blend"], choices=[*FITS, "autogluon"])
    parser.add_argument("--folds", type=int, default=5, help="how many of the five to run")
    parser.add_argument("--rows", type=int, nargs="*", default=[], help="of long texts")
    parser.add_argument("--model", default="auto", help="for the long texts")
    arguments = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        if arguments.folder:
            compare(arguments)
        for n_rows in arguments.rows:
            long_texts(n_rows, arguments.model)


if __name__ == "__main__":
    main()
