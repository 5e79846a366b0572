"""What a trained model costs: reasons beside training, and one row beside another release.

    python benchmarks/using.py TABLE.csv [--target NAME] [--release PYTHON]

PYTHON is the interpreter of an environment with an earlier Kinfold. Each side trains its own model
on the first 2,000 rows, on one thread. Times are processor times.
"""

import argparse
import subprocess
import time
import warnings

import numpy as np
import pandas as pd

import kinfold


def seconds(work):
    started = time.process_time()
    result = work()
    return time.process_time() - started, result


def one_row(model, row):
    model.predict(row)
    return 1000 * np.median([seconds(lambda: model.predict(row))[0] for _ in range(200)])


def sampled_shapley(model, rows, output, rng):
    """From 8 random orders and their reverses, for each row of the model's background."""
    blend, found = model._blend, []
    starts = model._profile.background.repeat(16, axis=0)
    names = [column.name for column in blend.encoders.columns]
    owners = [names.index(feature.column) for feature in blend.encoders.features]
    for row in model._read(rows, {}):
        turns = rng.permuted(np.tile(np.arange(len(names)), (len(starts), 1)), axis=1)
        turns[1::2] = len(names) - 1 - turns[::2]
        steps = [np.where(turns[:, owners] < n, row, starts) for n in range(len(names) + 1)]
        path = blend.predict(np.vstack(steps)).outputs[:, output].reshape(len(steps), -1).T
        found.append(np.take_along_axis(np.diff(path), turns, axis=1).mean(axis=0))
    return np.array(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table")
    parser.add_argument("--target", default="target")
    parser.add_argument("--release", metavar="PYTHON")
    parser.add_argument("--only-frame", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    table, target = pd.read_csv(arguments.table), arguments.target
    new = table.drop(columns=target)[-1000:]
    folds = {"folds": 2} if arguments.only_frame else {}  # they change no model there
    training, result = seconds(lambda: kinfold.train(table[:2000], target, n_jobs=1, **folds))
    model = result.model
    print(f"{kinfold.__version__}: {result.description}")
    print(f"  one row from a frame: {one_row(model, new[:1]):.1f} ms", flush=True)
    if arguments.only_frame:
        return
    print(f"  one row from a dict: {one_row(model, new.iloc[0].to_dict()):.1f} ms")
    explaining, reasons = seconds(lambda: model.reasons(new))
    print(f"  train: {training:.1f} s; reasons for {len(new):,} rows: {explaining:.1f} s")
    output = model.classes.index(model.positive) if model.classes else 0
    reference = sampled_shapley(model, new[:20], output, np.random.default_rng(0))
    error = np.linalg.norm(reasons.iloc[:20, 1:] - reference) / np.linalg.norm(reference)
    print(f"  the reasons' error: {error:.0%} of their size", flush=True)
    if arguments.release:
        command = [arguments.release, __file__, arguments.table, "--target", target, "--only-frame"]
        subprocess.run(command, check=True)


if __name__ == "__main__":
    main()
