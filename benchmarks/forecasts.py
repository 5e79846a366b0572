"""`train`'s forecasts beside statsforecast's AutoETS and MSTL, on each table's last three horizons.

    pip install -e ".[benchmark]"
    python benchmarks/forecasts.py FILE:HORIZON:SEASON[,SEASON] ... [--drop COLUMN ...]
    python benchmarks/forecasts.py --many 1000 500 [--limits 60]

A file has the columns `date`, `target` and perhaps `series`. `--drop` names any not known in
advance. Kinfold is trained once, before the three, and gets each horizon's values after it has
forecast them. The peers are fitted afresh for each, with gaps filled, and are given the seasons:
AutoETS each in turn, of which the best counts. An error is the MAE over the best naive forecast's.
"""

import argparse
import json
import tempfile
import warnings
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from harness import run_python, timed

import kinfold

N_HORIZONS = 3
LONGEST_ETS_SEASON = 24


def by_peer(model, grid, horizon):
    """`grid` has a row for each step, and a column for each series."""
    ends = len(grid) - horizon * np.arange(N_HORIZONS, 0, -1)

    def forecast(values):
        known = values.interpolate(limit_direction="forward").dropna().to_numpy()
        return model(known, horizon) if len(known) else np.full(horizon, np.nan)

    return np.vstack([np.transpose([forecast(y[:end]) for _, y in grid.items()]) for end in ends])


def peers(seasons):
    from statsforecast.models import MSTL, AutoETS

    def naive(length):
        return lambda y, h: np.resize(y[-length:], h)

    def ets(length):
        return lambda y, h: AutoETS(length).forecast(y, h)["mean"]

    def mstl(y, h):
        seen = [length for length in seasons if 2 * length < len(y)]
        return (MSTL(seen) if seen else AutoETS()).forecast(y, h)["mean"]

    return {
        "naive": [naive(length) for length in (1, *seasons)],
        "AutoETS": [ets(n) for n in [n for n in seasons if n <= LONGEST_ETS_SEASON] or [1]],
        "MSTL": [mstl],
    }


def race(path, horizon, seasons, drop):
    table = pd.read_csv(path, parse_dates=["date"]).drop(columns=drop, errors="ignore")
    grid = table.assign(series=table.get("series", 0)).pivot_table("target", "date", "series")
    actual = grid[-N_HORIZONS * horizon :]
    earlier, later = (part for _, part in table.groupby(table["date"] >= actual.index[0]))

    seconds, result = timed(lambda: kinfold.train(earlier, "target", horizon=horizon))
    ranges = result.model.predict_interval(later)
    covered = later["target"].between(ranges["low"], ranges["high"])
    found = {"Kinfold": (np.abs(result.predict(later) - later["target"]).mean(), seconds)}
    for name, models in peers(seasons).items():
        runs = [timed(lambda model=model: by_peer(model, grid, horizon)) for model in models]
        found[name] = min((np.nanmean(np.abs(run - actual)), taken) for taken, run in runs)
    naive, _ = found.pop("naive")
    return {name: (error / naive, taken) for name, (error, taken) in found.items()}, covered


def compare(tables, drop):
    print(
        "| Table | Horizon | Kinfold | AutoETS | MSTL | 90% ranges covered |\n" + "|---" * 6 + "|"
    )
    errors, coverage = [], []
    for path, horizon, seasons in (table.rsplit(":", 2) for table in tables):
        lengths = [int(length) for length in seasons.split(",") if length]
        found, covered = race(path, int(horizon), lengths, drop)
        cells = " | ".join(f"{error:.2f} ({taken:.1f} s)" for error, taken in found.values())
        print(f"| {Path(path).stem} | {horizon} | {cells} | {covered.mean():.0%} |", flush=True)
        errors.append([error for error, _ in found.values()])
        coverage.append(covered)
    means = " | ".join(f"{geometric_mean(own):.2f}" for own in np.transpose(errors))
    print(f"| Together | | {means} | {np.concatenate(coverage).mean():.1%} |")


def many_series(n_series, n_steps, limits):
    rng, days = np.random.default_rng(0), pd.date_range("2020", periods=n_steps)
    logs = rng.normal(3, 1, n_series) + rng.normal(0, 0.02, (n_steps, n_series)).cumsum(axis=0)
    sales = rng.poisson(np.exp(logs + rng.normal(0, 0.2, (7, n_series))[days.day_of_week]))
    table = pd.DataFrame(sales, days).add_prefix("item ").rename_axis("date", axis=0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        table.melt(var_name="series", value_name="target", ignore_index=False).to_csv(path)
        for limit in limits:
            flags = ["--target", "target", "--time", "date", "--out", folder, "--json"]
            flags += ["--time-limit", limit] if float(limit) else []
            run = run_python("-m", "kinfold", "train", path, *flags)
            result = json.loads(run.output)
            print(
                f"Limit {limit}: {run.seconds:.0f} s, {run.gigabytes:.2f} GB, "
                f"{result['estimate'] / result['baseline']:.3f} of the naive forecast's error",
                result["plan"]["given_up"],
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--drop", nargs="+", default=[])
    parser.add_argument("--many", nargs=2, type=int, metavar=("SERIES", "STEPS"))
    parser.add_argument("--limits", nargs="+", default=["0"], help="of --time-limit; 0 for none")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.many:
        many_series(*arguments.many, arguments.limits)
    else:
        compare(arguments.tables, arguments.drop)


if __name__ == "__main__":
    main()
