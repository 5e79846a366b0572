"""Reading and typing a clean CSV, beside `pandas.read_csv`; and refusing input past each limit.

python benchmarks/reading.py [--scale 0.1] [--limits]

Each measurement is a fresh process. Time is CPU time. Memory is the peak resident size, both in
all and above what the imports took. It needs Linux or macOS.
"""

import argparse
import gzip
import json
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

MEMORY_CAP = 1 << 30


def floats(rng, n_rows, n_columns):
    return pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")


def mixed(rng, n_rows):
    return (
        (floats(rng, n_rows, 6) * 100)
        .round(2)
        .assign(
            count=rng.integers(0, 100, n_rows),
            income=rng.integers(10_000, 900_000, n_rows),
            town=rng.choice(["Oslo", "Lima", "São Paulo", "Leeds, UK"], n_rows),
            plan=rng.choice(["basic", "plus", "pro"], n_rows),
            member=rng.choice(["yes", "no"], n_rows),
            joined=np.datetime64("2015-01-01") + rng.integers(0, 3000, n_rows),
        )
    )


def tables(scale):
    rng, long, wide = np.random.default_rng(0), int(1_000_000 * scale), int(3000 * scale)
    yield "long, 17 digits", floats(rng, long, 12)
    yield "long, 4 decimals", floats(rng, long, 12).round(4)
    yield "long, mixed types", mixed(rng, long)
    numbers = floats(rng, long, 11).round(4)
    moments = pd.Series(np.datetime64("2015-01-01T00:00:00") + rng.integers(0, 3 * 10**8, long))
    yield "long, with text ids", numbers.assign(id=[f"C{i:07}" for i in rng.permutation(long)])
    yield "long, with ISO times", numbers.assign(time=moments)
    yield "long, with US times", numbers.assign(time=moments.dt.strftime("%m/%d/%Y %H:%M"))
    yield "wide, 17 digits", floats(rng, 2000, wide)
    yield "wide, 4 decimals", floats(rng, 2000, wide).round(4)
    yield "wide, whole numbers", pd.DataFrame(rng.integers(0, 256, (2000, wide))).add_prefix("x")


def too_large(folder):
    """Each file is removed once it has been tried."""
    names = ",".join(f"x{i}" for i in range(51))

    def repeated(name, head, body, times, opener=open):
        with opener(folder / name, "wt") as file:
            file.write(head)
            for _ in range(times):
                file.write(body)
        return folder / name

    def packed(path, mode):
        return gzip.open(path, mode, compresslevel=1)

    yield "51 million cells", repeated("t.csv", names + "\n", ("1," * 50 + "1\n") * 1000, 1000)
    row = '"a",' * 50 + '"1"\n'
    yield "51 million quoted cells", repeated("t.csv", names + "\n", row * 1000, 1000)
    head = names.replace(",", " ") + "\n"
    yield "51 million spaced cells", repeated("t.csv", head, ("1  " * 50 + "1\n") * 1000, 1000)
    yield "180 MB on one line", repeated("t.csv", "", "1.5," * 250_000, 180)
    yield "a million columns", repeated("t.csv", "", "1," * 999_999 + "1\n", 40)
    yield "600 MB", repeated("t.csv", "x0,x1\n", ("1" * 998 + ",1\n") * 1000, 600)
    yield "600 MB in gzip", repeated("t.gz", "x0,x1\n", "1,2\n" * 250_000, 600, packed)
    plain = repeated("t.csv", "x0,x1\n", "1,2\n" * 250_000, 600)
    with zipfile.ZipFile(folder / "t.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(plain, "t.csv")
    plain.unlink()
    yield "600 MB in zip", folder / "t.zip"
    head = "".join(f"@attribute x{i} numeric\n" for i in range(51))
    head = f"@relation r\n{head}@data\n"
    yield "51 million cells in ARFF", repeated("t.arff", head, ("1," * 50 + "1\n") * 1000, 1000)
    ones = pd.DataFrame(np.ones((1_000_000, 51), np.int8)).add_prefix("x")
    ones.to_stata(folder / "t.dta", write_index=False)
    yield "51 million cells in Stata", folder / "t.dta"


def peak_megabytes():
    # On Linux, getrusage would count the parent's size at the time of the fork.
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure_here(reader, path):
    if reader == "capped":
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    if reader != "pandas":
        from kinfold.tables import ColumnOptions, make_dataset, read_table
    before, started, refusal = peak_megabytes(), time.process_time(), None
    try:
        if reader == "pandas":
            pd.read_csv(path)
        else:
            options = ColumnOptions(split="shuffled")  # choosing a split would fit a model
            make_dataset(read_table(path, options, "x0"), "x0", options)
    except ValueError as error:
        refusal = str(error)
    seconds, peak = time.process_time() - started, peak_megabytes()
    print(json.dumps({"seconds": seconds, "peak": peak, "added": peak - before, "error": refusal}))


def measure(reader, path, repeats=1):
    command = [sys.executable, __file__, "--measure", reader, str(path)]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(repeats)]
    return min(runs, key=lambda run: run["seconds"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the tables' long side")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--limits", action="store_true", help="time the refusals instead")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        measure_here(*arguments.measure)
        return
    with tempfile.TemporaryDirectory() as folder:
        if arguments.limits:
            for name, path in too_large(Path(folder)):
                run = measure("capped", path)
                print(f"{name}: {run['seconds']:.1f} s, {run['peak']:.0f} MB. {run['error']}")
                path.unlink()
            return
        for name, table in tables(arguments.scale):
            table.to_csv(path := Path(folder) / "t.csv", index=False)
            ours, theirs = (measure(r, path, arguments.repeats) for r in ("kinfold", "pandas"))
            assert ours["error"] is None, ours["error"]
            ratios = {key: ours[key] / theirs[key] for key in ("seconds", "peak", "added")}
            print(
                f"{name}: {ours['seconds']:.2f} s, {ratios['seconds']:.1f}× pandas; "
                f"{ours['peak']:.0f} MB, {ratios['peak']:.1f}× "
                f"({ratios['added']:.1f}× above imports)"
            )


if __name__ == "__main__":
    main()
