"""The Gaussian process beside the learned k-NN as rows grow, on 20 generated columns.

Times are the processor's, on one thread. The process's fit includes five folds' held-out
predictions, which would take the learned k-NN five more fits.
"""

import argparse
import time
import tracemalloc

import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from kinfold.columns import Targets
from kinfold.families import FAMILIES, FitSettings, Rows
from kinfold.scoring import Fold

N_QUERIES = 4000


def generated(n_rows, seed):
    X, y = make_friedman1(n_rows, 20, noise=1, random_state=seed)
    return Rows(X, np.zeros(20, bool), Targets(y, 0))


def fit(name, rows):
    model = FAMILIES[name].fit(rows, {}, FitSettings())
    if model.holds_out:
        model.held_out([Fold(*sides) for sides in KFold(5).split(rows.X)])
    return model


def peak_megabytes(name, rows):
    """Of a fit of its own, since tracing is slow."""
    tracemalloc.start()
    fit(name, rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[3000, 20_000, 200_000])
    queries, names = generated(N_QUERIES, seed=1), ("gaussian-process", "learned-knn")
    for name in names:
        fit(name, generated(1500, seed=0)).outputs(queries.X)  # loads the compiled kernels
    print("   rows  family            fit s  µs a row   RMSE  peak MB")
    for n_rows in parser.parse_args().rows:
        rows = generated(n_rows, seed=0)
        for name in names:
            started = time.process_time()
            model = fit(name, rows)
            fitted = time.process_time()
            error = queries.targets.loss(model.outputs(queries.X)) ** 0.5
            per_row = (time.process_time() - fitted) / N_QUERIES * 1e6
            print(
                f"{n_rows:7}  {name:16} {fitted - started:6.2f} {per_row:9.0f} {error:6.3f} "
                f"{peak_megabytes(name, rows):8.0f}"
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
