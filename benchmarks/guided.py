"""The guided search beside random search and plain Optuna, in equal processor time.

    python benchmarks/guided.py CSV [CSV ...] [--seeds 5] [--only MODEL]

A table's last column is its target: text makes it a classification, scored by log loss, and numbers
a regression, scored by MSE. Each seed draws the rows to search on, and the rest are the fresh rows.
The guided search runs first. The peers score candidates by scikit-learn's `cross_val_score`, on the
same folds and one thread, and may finish the candidate during which its time runs out.
"""

import argparse
import itertools
import time
import warnings

import numpy as np
import optuna
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.stats import loguniform, randint, uniform
from sklearn import neighbors
from sklearn.base import clone
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, ParameterSampler, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from threadpoolctl import threadpool_limits

import kinfold

ROWS, FOLDS, PROPOSALS = 600, 3, 25
SCALERS = [StandardScaler(), MinMaxScaler(), RobustScaler()]


def boosting(classify):
    model = (LGBMClassifier if classify else LGBMRegressor)(verbose=-1, n_jobs=1, random_state=0)
    return model, {
        "n_estimators": randint(10, 201),
        "learning_rate": loguniform(0.01, 0.5),
        "num_leaves": randint(2, 33),
        "min_child_samples": randint(2, 51),
        "colsample_bytree": uniform(0.3, 0.7),
        "reg_lambda": loguniform(0.001, 30),
    }


def knn(classify):
    model = neighbors.KNeighborsClassifier() if classify else neighbors.KNeighborsRegressor()
    return Pipeline([("scale", StandardScaler()), ("model", model)]), {
        "scale": SCALERS,
        "model__n_neighbors": randint(1, 101),
        "model__weights": ["uniform", "distance"],
        "model__p": [1, 1.5, 2, 3],
    }


def linear(classify):
    """On 100 features that stand for a Gaussian kernel."""
    model = LogisticRegression(max_iter=1000) if classify else Ridge()
    steps = [("scale", StandardScaler()), ("kernel", Nystroem(random_state=0)), ("model", model)]
    penalty = {"model__C": loguniform(0.01, 1e4)}
    if not classify:
        penalty = {"model__alpha": loguniform(1e-5, 100)}
    return Pipeline(steps), {"scale": SCALERS, "kernel__gamma": loguniform(1e-3, 10)} | penalty


MODELS = {"boosting": boosting, "knn": knn, "linear": linear}


def random_search(space, score, seed, running):
    found = []
    for params in ParameterSampler(space, 10**6, random_state=seed):
        found.append((score(params), params))
        if not running():
            break
    return max(found, key=lambda pair: pair[0])


def plain_optuna(space, score, seed, running):
    def suggest(trial, name, values):
        if isinstance(values, list):
            return values[trial.suggest_categorical(name, range(len(values)))]
        if values.dist.name == "randint":
            return trial.suggest_int(name, *map(int, values.support()))
        return trial.suggest_float(name, *values.support(), log=values.dist.name == "loguniform")

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    found = []
    while not found or running():
        trial = study.ask()
        params = {name: suggest(trial, name, values) for name, values in space.items()}
        found.append((score(params), params))
        study.tell(trial, found[-1][0])
    return max(found, key=lambda pair: pair[0])


def race(model, space, X, y, scoring, seed):
    """Each search's cross-validated loss, its winner's loss on fresh rows, and the seconds."""
    seen, fresh = np.split(np.random.default_rng(seed).permutation(len(y)), [ROWS])
    settings = {"cv": KFold(FOLDS, shuffle=True, random_state=seed), "scoring": scoring}
    guided = kinfold.GuidedSearchCV(
        model, space, n_iter=PROPOSALS, refit=False, random_state=seed, n_jobs=1, **settings
    )
    started = time.process_time()
    guided.set_params(to_optimum=True).fit(X[seen], y[seen])
    seconds = time.process_time() - started

    def configured(params):
        return clone(model).set_params(**clone(params, safe=False))

    def score(params):
        return cross_val_score(configured(params), X[seen], y[seen], **settings).mean()

    # Scored again as the peers' are, since scikit-learn's solver and ties can differ.
    winners = {"guided": (score(guided.best_params_), guided.best_params_)}
    for name, search in (("random", random_search), ("optuna", plain_optuna)):
        end = time.process_time() + seconds
        winners[name] = search(space, score, seed, lambda end=end: time.process_time() < end)
    result = {"seconds": seconds}
    for name, (best, params) in winners.items():
        refitted = configured(params).fit(X[seen], y[seen])
        result[name] = -best
        result[f"{name} fresh"] = -get_scorer(scoring)(refitted, X[fresh], y[fresh])
    return result


def read(path):
    table = pd.read_csv(path)
    X = pd.get_dummies(table.iloc[:, :-1], dtype=float)
    return X.fillna(X.median()).to_numpy(float), table.iloc[:, -1].to_numpy()


def summarise(runs):
    """Wins, ties and losses, and the geometric mean of the guided search's loss over a peer's."""
    cells = []
    for rows, peer in itertools.product(("", " fresh"), ("random", "optuna")):
        ratios = np.log(runs["guided" + rows] / runs[peer + rows])
        counts = (ratios < -1e-9).sum(), (ratios.abs() <= 1e-9).sum(), (ratios > 1e-9).sum()
        cells.append("{}, {}, {}".format(*counts) + f" ({np.exp(ratios.mean()):.3f})")
    return f"{runs['seconds'].median():.1f} | " + " | ".join(cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", choices=MODELS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    print(
        "| Model | Seconds | Random | Optuna | Random, fresh | Optuna, fresh |\n" + "|---" * 6 + "|"
    )
    everything = []
    for name in [arguments.only] if arguments.only else MODELS:
        runs = []
        for X, y in map(read, arguments.tables):
            classify = y.dtype.kind not in "if"
            job = *MODELS[name](classify), X, y
            scoring = "neg_log_loss" if classify else "neg_mean_squared_error"
            runs += [race(*job, scoring, seed) for seed in range(arguments.seeds)]
        print(f"| {name} | {summarise(pd.DataFrame(runs))} |", flush=True)
        everything += runs
    print(f"| all | {summarise(pd.DataFrame(everything))} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
