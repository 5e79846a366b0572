"""The two intervals that fit the learner on splits of their own."""

from collections.abc import Iterator
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from kinfold._types import Floats, Ints
from kinfold.inference import _formulas
from kinfold.inference._design import Design
from kinfold.inference._formulas import Estimate
from kinfold.scoring import Fold, Splits

if TYPE_CHECKING:
    from kinfold.inference._intervals import Evidence

SUBSAMPLES = 15
_HALVINGS = 10


def conservative_z(evidence: "Evidence") -> Estimate:
    design = evidence.design
    if "halves" not in design.extras:
        design.extras["halves"] = Splits(_splits_within_halves(design))
    scores = evidence.measure(design.extras["halves"]).split_scores
    halves = scores.reshape(_HALVINGS, 2, -1).mean(axis=2)
    return _formulas.conservative_z(evidence.measured.estimate, halves)


def _splits_within_halves(design: Design) -> Iterator[Fold]:
    """Random splits of each half, whose test sets are as large as the design's own."""
    n_test, half = max(1, round(design.test_fraction * design.n_units)), design.n_units // 2
    if half - n_test < max(2, n_test // 2):
        raise ValueError(
            f"interval='conservative_z' tests {n_test} {design.unit}s within halves of {half}, "
            "which leaves too few to train on. Use smaller test sets, or interval='auto'."
        )
    rng = np.random.default_rng([design.seed, 1])
    for _ in range(_HALVINGS):
        order = rng.permutation(design.n_units)
        for units in (order[:half], order[half : 2 * half]):
            for _ in range(min(SUBSAMPLES, len(design.splits))):
                test, train = np.split(rng.permutation(units), [n_test])
                yield Fold(_rows_of(design, train), _rows_of(design, test))


def _rows_of(design: Design, units: Ints) -> Ints:
    return np.flatnonzero(np.isin(design.units, units))


def bates(evidence: "Evidence") -> Estimate:
    design, splits, n_folds = evidence.design, evidence.design.splits, evidence.design.n_folds
    if n_folds is None or n_folds < 3 or splits.test_sizes.min() < 2:
        raise ValueError(
            "interval='bates' needs at least 3 folds of at least 2 rows. Use interval='auto'."
        )
    # One fit without two folds scores each of them, as the other's inner cross-validation.
    pairs = [
        pair
        for first in range(0, len(splits), n_folds)
        for pair in combinations(range(first, first + n_folds), 2)
    ]
    if "pairs" not in design.extras:
        tests = (np.concatenate([splits[a].test, splits[b].test]) for a, b in pairs)
        rows = np.arange(design.n_rows)
        design.extras["pairs"] = Splits(Fold(np.delete(rows, test), test) for test in tests)
    extra = design.extras["pairs"]
    own, paired = evidence.measured.row_scores, evidence.measure(extra).row_scores
    assert own is not None
    assert paired is not None
    inner: list[list[Floats]] = [[] for _ in range(len(splits))]
    for number, (a, b) in enumerate(pairs):
        on_a, on_b = np.split(paired[extra.cells(number)], [splits.test_sizes[a]])
        inner[a].append(on_b)
        inner[b].append(on_a)
    outer = [own[splits.cells(split)] for split in range(len(splits))]
    return _formulas.bates(
        outer, [np.concatenate(parts) for parts in inner], n_folds, design.n_rows
    )
