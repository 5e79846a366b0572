"""Small k-NN jobs, in milliseconds of processor time on one thread, each the best of several runs.

    python benchmarks/small_jobs.py

To compare with another release, run it again with that release's `src` as PYTHONPATH.
"""

import time

import numpy as np
from sklearn.model_selection import LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import kinfold


def search(model, n_ks, scaled=True, **settings):
    grid = {"n_neighbors": range(1, n_ks + 1), "weights": ["uniform", "distance"]}
    if scaled:
        model = make_pipeline(StandardScaler(), model)
        grid = {f"{model.steps[-1][0]}__{name}": values for name, values in grid.items()}
    return kinfold.GridSearchCV(model, grid, n_jobs=1, **settings)


def jobs():
    X = np.random.default_rng(0).normal(size=(1000, 10))
    y, labels = X[:, 0] + X[:, 1], (X[:, 0] > 0).astype(int) + (X[:, 1] > 1)
    regressor = kinfold.KNeighborsRegressor(n_jobs=1)
    classifier = kinfold.KNeighborsClassifier(n_jobs=1)
    loo = {"cv": LeaveOneOut(), "scoring": "neg_mean_squared_error"}
    return {
        "fit and predict, 150 rows": lambda: classifier.fit(X[:150], labels[:150]).predict(X[:150]),
        "fit and predict, 1,000 rows": lambda: regressor.fit(X, y).predict(X),
        "grid of 60, 150 rows": lambda: search(classifier, 30, False).fit(X[:150], labels[:150]),
        "scaled grid of 100, 1,000 rows": lambda: search(regressor, 50).fit(X, y),
        "leave-one-out, 500 rows": lambda: search(regressor, 30, **loo).fit(X[:500], y[:500]),
        "nested, 300 rows": lambda: kinfold.cross_val_score(
            search(classifier, 15), X[:300], labels[:300], cv=10
        ),
    }


def milliseconds(job):
    started = time.process_time()
    job()
    return 1000 * (time.process_time() - started)


if __name__ == "__main__":
    with threadpool_limits(1):
        for name, job in jobs().items():
            print(f"| {name} | {min(milliseconds(job) for _ in range(8)):.1f} |", flush=True)
