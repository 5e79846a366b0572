"""The two intervals that fit the learner on splits of their own."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from kinfold._errors import InputError
from kinfold._types import Floats, Ints
from kinfold.inference import _formulas
from kinfold.inference._design import Design
from kinfold.inference._evidence import Evidence
from kinfold.inference._formulas import Estimate
from kinfold.scoring import Fold

SUBSAMPLES = 15
_HALVINGS = 10


def conservative_z(evidence: Evidence) -> Estimate:
    assert evidence.further is not None
    halves = evidence.further.split_scores.reshape(_HALVINGS, 2, -1).mean(axis=2)
    return _formulas.conservative_z(evidence.scores.estimate, halves)


def splits_within_halves(design: Design) -> Iterator[Fold]:
    """Random splits of each half, whose test sets are as large as the design's own."""
    n_test, half = max(1, round(design.test_fraction * design.n_units)), design.n_units // 2
    if half - n_test < max(2, n_test // 2):
        raise InputError(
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


def splits_without_two_folds(design: Design) -> Iterator[Fold]:
    """One fit without two folds scores each of them, as the other's inner cross-validation."""
    for pair in _fold_pairs(design):
        test = np.concatenate([design.splits[split].test for split in pair])
        yield Fold(np.delete(np.arange(design.n_rows), test), test)


def _fold_pairs(design: Design) -> Iterator[tuple[int, int]]:
    n_folds = design.n_folds
    if n_folds is None or n_folds < 3 or design.splits.test_sizes.min() < 2:
        raise InputError(
            "interval='bates' needs at least 3 folds of at least 2 rows. Use interval='auto'."
        )
    for first in range(0, len(design.splits), n_folds):
        yield from combinations(range(first, first + n_folds), 2)


def bates(evidence: Evidence) -> Estimate:
    design, sizes = evidence.design, evidence.design.splits.test_sizes
    assert evidence.further is not None
    own, of_pairs = evidence.scores.row_scores, evidence.further.row_scores
    assert own is not None
    assert of_pairs is not None
    assert design.n_folds is not None
    inner: list[list[Floats]] = [[] for _ in sizes]
    start = 0
    for a, b in _fold_pairs(design):
        middle, stop = start + sizes[a], start + sizes[a] + sizes[b]
        inner[b].append(of_pairs[start:middle])
        inner[a].append(of_pairs[middle:stop])
        start = stop
    outer = [own[design.splits.cells(split)] for split in range(len(sizes))]
    within = [np.concatenate(parts) for parts in inner]
    return _formulas.bates(outer, within, design.n_folds, design.n_rows)
