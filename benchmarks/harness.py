"""Data and timing for the benchmarks."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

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


class Run(NamedTuple):
    seconds: float
    processor_seconds: float
    gigabytes: float  # resident, at the peak
    output: str


def run_python(*arguments, **environment):
    started = time.perf_counter()
    command, environment = [sys.executable, *arguments], os.environ | environment
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as child:
        output = child.stdout.read()
        _, status, used = os.wait4(child.pid, 0)
    assert status == 0
    seconds = time.perf_counter() - started
    return Run(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 2**20, output)
