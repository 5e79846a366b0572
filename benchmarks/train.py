"""The time and memory of `kinfold train` or `tune`, from the command to its last file.

    python benchmarks/train.py 3000 50000 [--command tune] [--limits 20 60]

Each table has 16 numbers and 4 categories, and a target with curves, an interaction and noise. Run
`kinfold compile` first.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import run_python


def make_table(n_rows, classify):
    rng = np.random.default_rng(0)
    x, levels = rng.normal(size=(16, n_rows)), rng.integers(0, 5, (4, n_rows))
    y = 2 * np.sin(x[0]) + x[1] * x[2] + np.abs(x[3]) + 0.5 * x[4:8].sum(axis=0) + (levels[0] == 1)
    y += rng.normal(size=n_rows)
    table = pd.DataFrame(x.T.round(4)).add_prefix("number ")
    table = table.join(pd.DataFrame(np.array(list("abcde"))[levels.T]).add_prefix("category "))
    return table.assign(y=np.where(y > 1, "yes", "no") if classify else y.round(4))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", type=int, nargs="+")
    parser.add_argument("--command", choices=["train", "tune"], default="train")
    parser.add_argument("--classify", action="store_true")
    parser.add_argument("--limits", nargs="+", default=[None], help="values of --time-limit")
    arguments = parser.parse_args()
    for n_rows in arguments.rows:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            make_table(n_rows, arguments.classify).to_csv(path, index=False)
            for limit in arguments.limits:
                flags = ["--target", "y", "--out", folder, "--json"]
                flags += ["--time-limit", limit] if limit else []
                run = run_python("-m", "kinfold", arguments.command, path, *flags)
                result = json.loads(run.output)
                print(
                    f"{n_rows:,} × 20: {run.seconds:.0f} s, {run.processor_seconds:.0f} s of "
                    f"processor time, {run.gigabytes:.2f} GB at the peak, a score of "
                    f"{result['estimate']:.4g}",
                    *([f"within {limit} s:", result["plan"]["given_up"]] if limit else []),
                    flush=True,
                )


if __name__ == "__main__":
    main()
