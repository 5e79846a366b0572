"""Reasons to doubt a result. Codes are stable, and docs/warnings.md has a remedy for each."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from math import ceil
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from kinfold._caveat import Caveat
from kinfold._types import Floats, Ints, Params
from kinfold.inference._design import Design
from kinfold.scoring import Problem, Splits

_SPLITS_CHECKED = 10
_FEW_SHARE, _FEW_ROWS = 0.05, 30  # a few rows are no more than either
_NOTABLE_DUPLICATES = 0.01
# Values that a parameter cannot usefully go beyond, or for which "beyond" means nothing.
_NO_EDGE = ("p", "random_state", "leaf_size")


def winner_on_edge(tried: list[Params], chosen: list[Params]) -> Iterator[Caveat]:
    values: dict[str, set[float]] = defaultdict(set)
    for params in tried:
        for name, value in params.items():
            if _is_number(value) and name.rpartition("__")[2] not in _NO_EDGE:
                values[name].add(value)
    for name, numbers in values.items():
        won = np.array([params[name] for params in chosen if _is_number(params.get(name))])
        low, high = min(numbers), max(numbers)
        ends = {"largest": (high, won >= high)}
        if low != 0 and not (low == 1 and isinstance(low, int | np.integer)):
            ends["smallest"] = (low, won <= low)
        for end, (value, at_end) in ends.items():
            if len(numbers) > 2 and at_end.sum() * 2 > len(chosen):
                yield Caveat(
                    "winner_on_edge",
                    f"The best {name.rpartition('__')[2]} is {value:g}, the {end} tried. A better "
                    "value may lie beyond it; widen the search.",
                )


def duplicates_across_splits(problem: Problem, splits: Splits) -> Iterator[Caveat]:
    identities = _row_identities(problem)
    if identities is None or identities.max() + 1 == problem.n_rows:
        return
    share = _share_with_kin_in_training(identities, splits)
    if share >= _NOTABLE_DUPLICATES:
        yield Caveat(
            "duplicate_rows",
            f"{share:.0%} of the test rows have an exact copy among their training rows, which "
            "flatters the score if the copies are one record entered twice. Drop them, or keep "
            "them together as a group.",
        )


def groups_across_splits(design: Design, inner_ignores_groups: bool) -> Iterator[Caveat]:
    if design.grouped and _share_with_kin_in_training(design.units, design.splits):
        yield Caveat(
            "groups_across_splits",
            "Rows of one group fall on both sides of a split, so this is not the score on new "
            "groups. Leave cv out, or use a group splitter.",
        )
    if inner_ignores_groups:
        yield Caveat(
            "inner_splits_differ",
            "The search's own splits ignore the groups or the time order, so it tunes for "
            "recognising rows that it has seen. Give its cv a number, or a matching splitter.",
        )


def small_classes(classes: list[Any], labels: Ints, n_folds: int) -> Iterator[Caveat]:
    counts = np.bincount(labels)
    rare = np.flatnonzero(counts < n_folds)
    if len(rare):
        named = ", ".join(f"{classes[i]!r} ({counts[i]})" for i in rare[:5])
        more = f" and {len(rare) - 5} more" if len(rare) > 5 else ""
        yield Caveat(
            "small_class",
            f"Some classes have too few rows to appear in each of {n_folds} folds: {named}{more}. "
            "The score says little about them; merge them or collect more.",
        )


def heavy_tail(losses: Floats, rows: Ints) -> Iterator[Caveat]:
    """`losses` are those of an unbounded metric, one for each prediction of `rows`."""
    counts = np.bincount(rows)
    by_row = np.sort(np.bincount(rows, losses)[counts > 0] / counts[counts > 0])
    few = min(ceil(_FEW_SHARE * len(by_row)), _FEW_ROWS)
    if len(by_row) >= 20 and by_row[-few:].sum() > by_row.sum() / 2:
        yield Caveat(
            "heavy_tailed_loss",
            f"{few} of {len(by_row):,} rows carry {by_row[-few:].sum() / by_row.sum():.0%} of the "
            "loss, so the interval may be too hopeful. Check those rows, and consider a metric "
            "that forgives more (MAE, Brier) or a transformed target.",
        )


def zero_width(low: float, high: float) -> Iterator[Caveat]:
    if low == high:
        yield Caveat(
            "zero_width_interval",
            "The scores do not vary, so the interval has no width. That is not certainty: an "
            "error that is rare may simply not have occurred in these rows.",
        )


def no_better_than_constant() -> Caveat:
    return Caveat(
        "no_better_than_constant",
        "The model is not shown to be better than a constant guess. The features may say little "
        "about the target, or there may be too few rows to tell.",
    )


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _share_with_kin_in_training(identities: Ints, splits: Splits) -> float:
    found = []
    for fold in islice(splits.folds, _SPLITS_CHECKED):
        trained = np.bincount(identities[fold.train], minlength=identities.max() + 1)
        found.append(trained[identities[fold.test]] > fold.leave_one_out)
    return float(np.concatenate(found).mean())


def _row_identities(problem: Problem) -> Ints | None:
    """Equal numbers for rows with equal features and targets."""
    X = problem.X
    if sparse.issparse(X):
        X = X @ np.random.default_rng(0).random((X.shape[1], 2))
    try:
        table = X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X))
        hashes = pd.util.hash_pandas_object(table, index=False).to_numpy()
        if problem.y is not None:
            targets = pd.DataFrame(np.asarray(problem.y))
            hashes = hashes * 31 + pd.util.hash_pandas_object(targets, index=False).to_numpy()
    except (TypeError, ValueError):  # images, ragged lists and the like
        return None
    return pd.factorize(hashes)[0]
