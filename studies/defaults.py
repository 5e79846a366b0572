"""With no flags, is the score that `train` reports the one that fresh rows give?

    python studies/defaults.py [KIND ...] [--draws N] [--tables FOLDER] [--store FOLDER]

A draw is a small table, and fresh rows of the sort that its model would meet: new records, new
subjects, or the next quarter as many days. The model's score on those is set beside the reported
one and its interval, and its 90% ranges are tried on them.

With --tables, each CSV file there whose last column is the target gives a kind too. A draw takes
whole subjects if the file has a column `subject`, consecutive rows if it has one named `date`, and
otherwise any rows, both as they are and entered twice. With --store, draws are kept and reused.
"""

import argparse
import json
import time
import timeit
import warnings
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import accuracy_score, balanced_accuracy_score, root_mean_squared_error

import kinfold
from kinfold.tables import ColumnOptions, make_dataset, read_table

ROWS, FRESH_ROWS, ROWS_EACH = 240, 2400, 6
SCORES = {
    "rmse": root_mean_squared_error,
    "accuracy": accuracy_score,
    "balanced_accuracy": balanced_accuracy_score,
}


def features(rng, n):
    return pd.DataFrame(rng.normal(size=(n, 5)).round(3), columns=list("abcde"))


def signal(X):
    return X.a + np.sin(2 * X.b) + 0.5 * X.c * X.d


def number(rng, mean):
    return mean + rng.normal(size=len(mean))


def skewed(rng, mean):
    return np.exp(0.4 * number(rng, mean))


def count(rng, mean):
    return rng.poisson(np.exp(0.3 * mean.clip(upper=3)))


def yes_or_no(rng, mean, offset=0):
    return np.where(rng.random(len(mean)) < expit(1.5 * mean + offset), "yes", "no")


def three_classes(rng, mean):
    return np.array(["low", "middle", "high"])[np.digitize(number(rng, 1.5 * mean), [-1, 1])]


def parted(table):
    return table[:ROWS], table[ROWS:]


def independent(rng, outcome=number, mean=signal):
    X = features(rng, ROWS + FRESH_ROWS)
    return parted(X.assign(y=outcome(rng, mean(X))))


def coarse(rng):
    """Many rows coincide, and will again."""
    X = features(rng, ROWS + FRESH_ROWS).round().clip(-1, 1)
    return parted(X.assign(y=yes_or_no(rng, signal(X))))


def copied(rng, fraction, source=independent):
    table, fresh = source(rng)
    once = table[: round(len(table) / (1 + fraction))]
    return pd.concat([once, once[: len(table) - len(once)]]).sample(frac=1, random_state=rng), fresh


def subjects(rng, effect, outcome=number, spelt="P{:04}".format):
    """Two columns are constant within a subject, as height is, and so give it away."""
    own = np.arange(ROWS + FRESH_ROWS) // ROWS_EACH
    X, traits = features(rng, len(own)), features(rng, own[-1] + 1).iloc[own].reset_index()
    X = X.assign(d=traits.d, e=traits.e, patient_id=[spelt(n) for n in own])
    return parted(X.assign(y=outcome(rng, signal(X) + effect * traits.a)))


def brands(rng):
    """An ordinary category with a large effect."""
    X, codes = features(rng, ROWS + FRESH_ROWS), rng.integers(20, size=ROWS + FRESH_ROWS)
    y = number(rng, signal(X) + 2 * rng.normal(size=20)[codes])
    return parted(X.assign(brand=[f"B{code}" for code in codes], y=y))


def as_dates(days):
    return pd.Timestamp("2021-01-04") + pd.to_timedelta(days, "D")


def births(rng):
    """A date that describes the row, and has an effect."""
    X, days = features(rng, ROWS + FRESH_ROWS), rng.integers(-20_000, -7000, ROWS + FRESH_ROWS)
    return parted(X.assign(birth_date=as_dates(days), y=number(rng, signal(X) + days / 4000)))


def dated(rng, drift, outcome=number, source=None):
    """`drift` gives each day's shift, from the times as fractions of the training period."""
    n_later = ROWS // 4
    days = np.r_[np.arange(ROWS), ROWS + np.arange(FRESH_ROWS) * n_later // FRESH_ROWS]
    shifts = drift(rng, np.arange(ROWS + n_later) / ROWS)[days]
    if source:
        table = pd.concat(source(rng))
        return parted(table.assign(date=as_dates(days), y=table.y + shifts))
    X = features(rng, len(days))
    return parted(X.assign(date=as_dates(days), y=outcome(rng, signal(X) + shifts)))


def trend(rise):
    return lambda rng, t: rise * (t - 0.5)


def weekly_growth(rng, t):
    return 4 * t + 2 * (np.arange(len(t)) % 7 >= 5)


def wandering(rng, t):
    return 0.2 * rng.normal(size=len(t)).cumsum()


def later_jump(rng, t):
    return 2.0 * (t >= 1)


KINDS = {
    "Linear": partial(independent, mean=lambda X: 2 * X.a - X.b),
    "Curved": independent,
    "A skewed target": partial(independent, outcome=skewed),
    "Counts": partial(independent, outcome=count),
    "Two classes": partial(independent, outcome=yes_or_no),
    "A rare class": partial(independent, outcome=partial(yes_or_no, offset=-3)),
    "Three classes": partial(independent, outcome=three_classes),
    "Coarse columns, two classes": coarse,
    "A brand that matters": brands,
    "A birth date that matters": births,
    "A fifth copied": partial(copied, fraction=0.2),
    "All copied": partial(copied, fraction=1),
    "All copied, two classes": partial(
        copied, fraction=1, source=partial(independent, outcome=yes_or_no)
    ),
    "Subjects, no effect": partial(subjects, effect=0),
    "Subjects, weak": partial(subjects, effect=0.7),
    "Subjects, strong": partial(subjects, effect=3),
    "Subjects, numbered": partial(subjects, effect=1.5, spelt=lambda n: 1000 + 7 * n),
    "Subjects, two classes": partial(subjects, effect=2, outcome=yes_or_no),
    "Dates, no drift": partial(dated, drift=trend(0)),
    "A weak trend": partial(dated, drift=trend(1.5)),
    "A strong trend": partial(dated, drift=trend(10)),
    "A trend and weekends": partial(dated, drift=weekly_growth),
    "A trend, two classes": partial(dated, drift=trend(3), outcome=yes_or_no),
    "A trend and subjects": partial(dated, drift=trend(6), source=partial(subjects, effect=1.5)),
}
UNFORESEEABLE = {
    "A random walk": partial(dated, drift=wandering),
    "A jump after the last row": partial(dated, drift=later_jump),
}


def real_rows(table, rng):
    return parted(table.sample(frac=1, random_state=rng)[: ROWS + FRESH_ROWS])


def real_subjects(table, rng):
    known = table["subject"].isin(rng.permutation(table["subject"].unique())[: ROWS // 8])
    return table[known].sample(ROWS, random_state=rng), table[~known]


def real_stretch(table, rng):
    start = rng.integers(len(table) - ROWS * 5 // 4)
    return parted(table.sort_values("date")[start : start + ROWS * 5 // 4])


def add_real_kinds(folder):
    for path in sorted(folder.glob("*.csv")):
        table = pd.read_csv(path)
        table = table.rename(columns={table.columns[-1]: "y"})
        if "subject" in table:
            KINDS[f"{path.stem}, by subject"] = partial(real_subjects, table)
        elif "date" in table:
            UNFORESEEABLE[f"{path.stem}, by date"] = partial(real_stretch, table)
        else:
            KINDS[path.stem] = rows = partial(real_rows, table)
            KINDS[f"{path.stem}, all copied"] = partial(copied, fraction=1, source=rows)


def drawn(name, draw):
    return (KINDS | UNFORESEEABLE)[name](np.random.default_rng([zlib.crc32(name.encode()), draw]))


def seconds_to_read(name):
    table, options = drawn(name, 0)[0], ColumnOptions()
    read = partial(make_dataset, read_table(table, options, "y"), "y", options)
    return min(timeit.repeat(read, timer=time.process_time, number=1, repeat=2))


def run(name, draw):
    table, fresh = drawn(name, draw)
    start = time.process_time()
    result = kinfold.train(table, "y", n_jobs=1)
    record = {
        "kind": name,
        "seconds": time.process_time() - start,
        "scoring": result.scoring,
        "split": (result.to_dict()["split"] or {"by": "shuffled"})["by"],
        "reported": result.estimate,
        "fresh": SCORES[result.scoring](fresh["y"], result.model.predict(fresh)),
    }
    record["held"] = bool(result.low <= record["fresh"] <= result.high)
    if result.task == "regression":
        ranges = result.model.predict_interval(fresh)
        record["ranges"] = fresh["y"].between(ranges["low"], ranges["high"]).mean()
    return record


def stored(name, draw, store):
    if store is None:
        return run(name, draw)
    path = store / f"{zlib.crc32(name.encode())}-{draw}.json"
    if not path.exists():
        store.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(run(name, draw)))
    return json.loads(path.read_text())


def show(title, draws):
    if draws.empty:
        return
    print(f"\n{title}: the interval held the fresh score in {draws['held'].mean():.1%} of ", end="")
    print(f"{len(draws)} draws.")
    for scoring, some in draws.groupby("scoring"):
        print(f"  {scoring}: {some['held'].sum()} of {len(some)}")
    print("\n| Kind | Split changed % | Reported | Fresh | Off % | Held % | Ranges % |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, some in draws.groupby("kind", sort=False):
        reported, fresh = some["reported"].mean(), some["fresh"].mean()
        shown = " | ".join(f"{float(f'{score:.4g}'):,g}" for score in (reported, fresh))
        changed, ranges = (some["split"] != "shuffled").mean(), some["ranges"].mean()
        print(
            f"| {name} | {100 * changed:.0f} | {shown} | "
            f"{round(100 * (reported / fresh - 1)):+} | {100 * some['held'].mean():.0f} | "
            f"{'' if np.isnan(ranges) else round(100 * ranges)} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", help="words of their names; by default all")
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--tables", type=Path)
    parser.add_argument("--store", type=Path)
    options = parser.parse_args()
    if options.tables:
        add_real_kinds(options.tables)
    wanted = options.kinds or [""]
    names = [name for name in KINDS | UNFORESEEABLE if any(word in name for word in wanted)]
    warnings.simplefilter("ignore")  # of fresh rows' unseen categories and the like
    records = [stored(name, draw, options.store) for draw in range(options.draws) for name in names]
    draws = pd.DataFrame(records).reindex(columns=[*records[0].keys() | {"ranges"}])
    apart = draws["kind"].isin(UNFORESEEABLE)
    show("Where the table shows what is to come", draws[~apart])
    show("Drift that no method can foresee", draws[apart])
    seconds = draws.groupby("kind")["seconds"].mean()
    parts = pd.Series({name: seconds_to_read(name) for name in names}) / seconds
    print(f"\n`train` took {seconds.mean():.1f} s of CPU a draw. Reading the table and choosing")
    print(f"the split took {parts.mean():.1%} of that, and at most {parts.max():.1%}.")


if __name__ == "__main__":
    main()
