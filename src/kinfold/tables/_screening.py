"""Columns and rows that would mislead a model: counters, identifiers, leaks and totals."""

import re
from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

from kinfold._caveat import Caveat
from kinfold._types import Array, Floats
from kinfold.tables._layout import RawTable
from kinfold.tables._numbers import Readings, read_numbers
from kinfold.tables._options import ReadOptions
from kinfold.tables._schema import Feature

MAX_CATEGORIES = 100
_CLOSING_ROWS = 4
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|uuid)($|[\W_])|^(index|no|nr)\W*$|^unnamed)|[a-z]I[dD]$|^column \d"
)
_WITH_UNIT = re.compile(r"[+-]?[\d.,]+ ?[^\d\s]{1,8}")
_TOTAL = re.compile(
    r"(grand |sub-? ?)?totals?( \(.*\))?:?|sum:?|summe:?|gesamt:?|average:?|mean:?", re.IGNORECASE
)


def reason_to_leave_out(feature: Feature, values: Floats) -> str | None:
    if feature.kind == "category":
        count, present = len(feature.categories), np.count_nonzero(values >= 0)
        if len(np.unique(values)) < 2:
            return "constant" if count else "empty"
        if count > MAX_CATEGORIES or (count > 10 and count > present / 2) or count == len(values):
            wordy = np.mean([name.count(" ") for name in feature.categories]) >= 3
            unique = "free text" if wordy else "an identifier"
            if all(_WITH_UNIT.fullmatch(name) for name in feature.categories):
                return "numbers with units; remove the units to use it"
            return unique if count > present / 2 else f"over {MAX_CATEGORIES} categories"
        return None
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) < 2:
        return "constant" if len(distinct) else "empty"
    if feature.kind == "number" and len(distinct) == len(values) and not (distinct % 1).any():
        in_order = (np.diff(values) > 0).all() and np.median(np.diff(values)) == 1
        if in_order or (np.diff(distinct) == 1).all():
            return "a row counter"
        if _ID_NAME.search(feature.name):
            return "an identifier"
    return None


def leaks(features: list[Feature], X: Floats, y: Array, classify: bool) -> Iterator[Caveat]:
    if len(y) < 20:
        return
    step = len(y) // 50_000 + 1
    X, y = X[::step], y[::step]
    names = [
        f.name for f, values in zip(features, X.T, strict=True) if _tells(f, values, y, classify)
    ]
    if not classify:
        names = _summands(features, X, y) or names
    if names:
        listed = " and ".join(map(repr, names))
        yield Caveat(
            "target_leak",
            f"The target can all but be read off {listed}. If that will not be known when you "
            "predict, leave it out with --drop.",
        )


def _tells(feature: Feature, values: Floats, y: Array, classify: bool) -> bool:
    present = ~np.isnan(values)
    values, y = values[present], y[present]
    if present.mean() < 0.5 or np.ptp(values) == 0 or np.ptp(y) == 0:
        return False
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if feature.kind != "category" and not classify:
        return bool(abs(np.corrcoef(rankdata(values), rankdata(y))[0, 1]) >= 0.98)
    if not classify:
        unexplained = y - (np.bincount(codes, y) / sizes)[codes]
        return bool(len(sizes) * 5 <= len(y) and unexplained.var() <= 0.02 * y.var())
    allowed = 0.02 * (len(y) - np.bincount(y).max())  # slips, against those of a constant guess
    if len(sizes) * 5 <= len(y):
        counts = np.bincount(codes * (y.max() + 1) + y, minlength=len(sizes) * (y.max() + 1))
        return bool(len(y) - counts.reshape(len(sizes), -1).max(axis=1).sum() <= allowed)
    # Sorted by a column that gives the class away, the rows form one run for each class.
    shuffled = np.random.default_rng(0).permutation(len(y))
    runs = np.count_nonzero(np.diff(y[shuffled[np.argsort(values[shuffled], kind="stable")]])) + 1
    return bool(runs <= len(np.unique(y)) + allowed)


def _summands(features: list[Feature], X: Floats, y: Floats) -> list[str]:
    """The few columns of which the target is an exact linear combination, if it is one."""
    numeric = [i for i, f in enumerate(features) if f.kind == "number" and np.nanstd(X[:, i]) > 0]
    whole = ~np.isnan(X[:, numeric]).any(axis=1)
    if not numeric or whole.sum() < 5 * len(numeric) or not y[whole].std():
        return []
    inputs = (X[whole][:, numeric] - X[whole][:, numeric].mean(axis=0)) / np.nanstd(
        X[:, numeric], axis=0
    )
    target = (y[whole] - y[whole].mean()) / y[whole].std()
    weights = np.linalg.lstsq(inputs, target)[0]
    if np.var(target - inputs @ weights) > 1e-6:
        return []
    return [
        features[i].name for i, weight in zip(numeric, weights, strict=True) if abs(weight) > 1e-3
    ]


def refuse_totals(table: RawTable, options: ReadOptions) -> None:
    """A closing row that is labelled as a total, or adds up those above, is no observation."""
    n_rows = len(table.lines) if table.unit == "line" else 0
    columns = {name: column.to_numpy() for name, column in table.columns.items()}
    for row in range(max(3, n_rows - _CLOSING_ROWS), n_rows):
        filled = {name: texts for name, texts in columns.items() if texts[row].strip()}
        labels = [
            name
            for name, texts in filled.items()
            if _TOTAL.fullmatch(texts[row].strip()) and (texts == texts[row]).sum() == 1
        ]
        sums = [name for name, texts in filled.items() if _adds_up(texts[: row + 1])]
        line = table.lines[row]
        if (labels or len(sums) >= min(2, max(1, len(filled)))) and line not in options.keep_lines:
            raise ValueError(
                f"{table.place(row, (labels + sums)[0])}: this looks like a row of totals. Pass "
                f"--skip-line {line} to leave it out, "
                f"or --keep-line {line} if it is an ordinary row."
            )


def _adds_up(texts: Array) -> bool:
    def readings(some: Array) -> Readings:
        return read_numbers(np.array([text.strip() for text in some], object))

    # A total outweighs the rows just above it, which is far cheaper to check.
    if not any(abs(v[-1]) > np.nanmax(abs(v[:-1]), initial=0) for v in readings(texts[-20:])):
        return False
    return any(
        np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-4)
        and np.count_nonzero(np.nan_to_num(values[:-1])) > 2
        for values in readings(texts)
    )
