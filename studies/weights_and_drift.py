"""How often weighted intervals cover, and how often drift is named.

    python studies/weights_and_drift.py [--draws 200] [--tables A.csv B.csv]

Coverage: 300 rows whose lognormal weights grow with the noise, and a linear model. The true score
of `train` and of a subgroup is the mean over the draws' models, on 20,000 fresh rows. That of a
check is its own model's.

Drift: a table's last column is its target. A model is trained on 1,000 of its rows, and each draw
takes 400 of the others. Then one numeric column, in turn, is shifted by half a standard deviation.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import kinfold

QUICK = {"model": "linear", "split": "shuffled", "n_jobs": 1}


def weighted_rows(n, classes, rng):
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    frame["w"] = np.exp(0.5 * frame["c"] + 0.8 * rng.normal(size=n))
    frame["half"] = rng.random(n) < 0.5
    y = frame["a"] + 0.5 * frame["b"] + np.exp(0.2 * frame["c"]) * rng.normal(size=n)
    return frame.assign(y=y > 0 if classes else y)


def true_score(model, rows):
    predicted = model.predict(rows)
    if model.classes:
        return np.average(predicted == rows["y"], weights=rows["w"])
    return np.sqrt(np.average((predicted - rows["y"]) ** 2, weights=rows["w"]))


def coverage(classes, n_draws, rng):
    fresh, found = weighted_rows(20_000, classes, rng), []
    for _ in range(n_draws):
        rows = weighted_rows(300, classes, rng)
        result = kinfold.train(rows, "y", row_weight="w", by="half", **QUICK)
        checked = result.model.check(weighted_rows(300, classes, rng))
        half = result.subgroups.iloc[0]
        limits = [end for each in (result, half, checked) for end in (each.low, each.high)]
        alarms = half["worse"], checked.verdict != "as expected"
        found.append([true_score(result.model, fresh), *limits, *alarms])
    truths, *ends, worse, changed = np.array(found).T
    for name, low, high, truth in zip(
        ("train", "a subgroup", "check"),
        ends[::2],
        ends[1::2],
        (truths.mean(), truths.mean(), truths),
        strict=True,
    ):
        print(f"  {name}: covered {np.mean((low <= truth) & (truth <= high)):.1%}")
    print(f"  false alarms: subgroup {worse.mean():.1%}, verdict {changed.mean():.1%}", flush=True)


def drift(path, n_draws, rng):
    table = pd.read_csv(path).sample(frac=1, random_state=0)
    target, rest = table.columns[-1], table.iloc[1000:, :-1]
    model = kinfold.train(table[:1000], target, folds=3, **QUICK).model
    numbers = [name for name, kind in model.features.items() if kind == "number" and name in rest]
    alarms, named = [], []
    for draw in range(n_draws):
        rows, name = rest.sample(400, random_state=rng), numbers[draw % len(numbers)]
        alarms.append(bool(model.check(rows).drifted))
        rows[name] = rows[name] + rng.choice([-0.5, 0.5]) * rest[name].std()
        named.append(name in model.check(rows).drifted)
    print(f"{path}: drift by chance {np.mean(alarms):.1%}, shift named {np.mean(named):.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--tables", nargs="*", default=[])
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    warnings.simplefilter("ignore")
    for path in arguments.tables:
        drift(path, arguments.draws, rng)
    for classes in () if arguments.tables else (False, True):
        print("accuracy" if classes else "RMSE")
        coverage(classes, arguments.draws, rng)


if __name__ == "__main__":
    main()
