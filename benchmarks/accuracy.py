"""Error and fit time of several models on every table in a folder.

    python benchmarks/accuracy.py FOLDER --cache CACHE

A table is a CSV file whose last column is the target: text makes it a classification, and
numbers a regression. The error is that of the pooled predictions of five shuffled folds: RMSE, or
the root of the Brier score summed over classes. Time is the processor time of one fit, so a busy
machine hardly changes it. To add a model, add a function to `MODELS`.
"""

import argparse
import hashlib
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

import kinfold

KS = [1, 2, 3, 4, 5, 7, 9, 12, 15, 20, 25, 30, 40, 50, 70, 100]


def encoded(model, scale=False):
    """The model behind median imputation and one-hot encoding."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler() if scale else None)
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (levels, make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(columns, model)


def learned(classify, threads):
    if classify:
        return kinfold.LearnedKNeighborsClassifier(n_jobs=threads)
    return kinfold.LearnedKNeighborsRegressor(n_jobs=threads)


def auto(classify, threads):
    return (kinfold.AutoClassifier if classify else kinfold.AutoRegressor)(n_jobs=threads)


def knn(classify, threads):
    model = kinfold.KNeighborsClassifier() if classify else kinfold.KNeighborsRegressor()
    search = kinfold.GridSearchCV(
        model,
        {"n_neighbors": KS, "weights": ["uniform", "distance"], "p": [1, 2]},
        scoring="neg_brier_score" if classify else "neg_mean_squared_error",
        cv=KFold(5, shuffle=True, random_state=0),
        n_jobs=threads,
    )
    return encoded(search, scale=True)


def linear(classify, threads):
    if classify:
        return encoded(linear_model.LogisticRegression(max_iter=1000), scale=True)
    return encoded(linear_model.RidgeCV(np.logspace(-3, 4, 15)), scale=True)


def forest(classify, threads):
    model = ensemble.RandomForestClassifier if classify else ensemble.RandomForestRegressor
    return encoded(model(random_state=0, n_jobs=threads))


def boosting(classify, threads):
    if classify:
        return encoded(ensemble.HistGradientBoostingClassifier(early_stopping=False))
    return encoded(ensemble.HistGradientBoostingRegressor(early_stopping=False))


def catboost(classify, threads):
    from catboost import CatBoostClassifier, CatBoostRegressor

    model = CatBoostClassifier if classify else CatBoostRegressor
    return encoded(model(thread_count=threads, verbose=False, allow_writing_files=False))


MODELS = {
    model.__name__: model for model in (auto, learned, knn, linear, forest, boosting, catboost)
}
# The others are what is being worked on, so a stored result would be stale.
PEERS = {"knn", "linear", "forest", "boosting", "catboost"}


def read(path, n_noise):
    table = pd.read_csv(path)
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    noise = np.random.default_rng(0).normal(size=(len(X), n_noise))
    return X.join(pd.DataFrame(noise).add_prefix("noise ")), y


def fit(model, X, y, groups):
    """A model that tunes itself is told the groups."""
    if groups is None:
        model.fit(X, y)
    elif has_fit_parameter(model, "groups"):
        model.fit(X, y, groups=groups)
    elif "gridsearchcv" in model.named_steps:
        model.set_params(gridsearchcv__cv=GroupKFold(5)).fit(X, y, gridsearchcv__groups=groups)
    else:
        model.fit(X, y)


def measure(make_model, X, y, threads=1, n_folds=5, groups=None):
    """The error and the mean seconds of a fit, over the first `n_folds` of the five folds."""
    splitter = (KFold if groups is None else GroupKFold)(5, shuffle=True, random_state=0)
    classify = y.dtype.kind not in "iuf"
    y = pd.factorize(y, sort=True)[0] if classify else y.to_numpy(float)
    truth = np.eye(y.max() + 1)[y] if classify else y[:, None]
    squares, seconds = [], []
    for train, test in list(splitter.split(X, groups=groups))[:n_folds]:
        model, started = make_model(classify, threads), time.process_time()
        fit(model, X.iloc[train], y[train], None if groups is None else groups[train])
        seconds.append(time.process_time() - started)
        predicted = np.zeros_like(truth[test])
        if classify:
            predicted[:, np.unique(y[train])] = model.predict_proba(X.iloc[test])
        else:
            predicted[:, 0] = model.predict(X.iloc[test])
        squares.extend(((predicted - truth[test]) ** 2).sum(axis=1))
    return {"error": np.sqrt(np.mean(squares)), "seconds": np.mean(seconds)}


def result(name, path, arguments):
    """`measure` for one model and table, from the cache if it is there."""
    noise, threads, folds = arguments.noise, arguments.threads, arguments.folds
    stored = None
    if arguments.cache and name in PEERS:
        settings = f"{noise} {threads} {folds} {arguments.group or ''}".strip()
        digest = hashlib.sha256(path.read_bytes() + settings.encode())
        stored = arguments.cache / f"{path.stem}-{name}-{digest.hexdigest()[:12]}.json"
        if stored.exists():
            return json.loads(stored.read_text())
    X, y = read(path, noise)
    groups = X.pop(arguments.group).to_numpy() if arguments.group else None
    with threadpool_limits(threads):
        if name not in PEERS:
            measure(MODELS[name], X[:1500], y[:1500], threads, 1)  # loads the compiled kernels
        found = measure(MODELS[name], X, y, threads, folds, groups)
    if stored:
        stored.parent.mkdir(parents=True, exist_ok=True)
        stored.write_text(json.dumps(found))
    return found


def show(title, figures):
    figures.loc["geometric mean"] = np.exp(np.log(figures).mean())
    print(f"\n{title}\n{figures.to_string(float_format='{:.3f}'.format)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+", help="names without .csv; by default, all")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' results")
    parser.add_argument("--noise", type=int, default=0, help="columns of noise to add")
    parser.add_argument("--group", help="a column whose groups the folds keep whole")
    parser.add_argument("--folds", type=int, default=5, help="run only the first so many of 5")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    tables = arguments.tables or sorted(path.stem for path in arguments.folder.glob("*.csv"))
    if not tables:
        parser.error(f"{arguments.folder} holds no .csv file")
    results = {
        (table, name): result(name, arguments.folder / f"{table}.csv", arguments)
        for name in arguments.models
        for table in tables
    }
    figures = pd.DataFrame(results.values(), pd.MultiIndex.from_tuples(results))
    errors, seconds = (figures[key].unstack()[arguments.models] for key in ("error", "seconds"))
    if "boosting" in errors:
        show("Error over boosting's", errors.div(errors["boosting"], axis=0))
    show("Error", errors)
    show("Processor seconds for one fit", seconds)


if __name__ == "__main__":
    main()
