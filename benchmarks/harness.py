"""Data and timing for the benchmarks."""

import time

import numpy as np
import pandas as pd


def add_data_arguments(parser):
    parser.add_argument("csv", nargs="?", help="all numbers; without one, data is generated")
    parser.add_argument("--no-header", action="store_true")
    parser.add_argument("--skip-columns", type=int, default=0, help="leading columns to ignore")


def load(arguments):
    """Features, and the last column as the target."""
    if arguments.csv is None:
        rng = np.random.default_rng(0)
        X = rng.normal(size=(43_303, 9)) + rng.normal(size=(43_303, 1))
        return X, np.sin(X).sum(axis=1) + rng.normal(size=len(X))
    table = pd.read_csv(arguments.csv, header=None if arguments.no_header else 0).to_numpy(float)
    return table[:, arguments.skip_columns : -1], table[:, -1]


def timed(work, repeats=1):
    """The shortest of some runs, in seconds, and the result."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return min(seconds), result
