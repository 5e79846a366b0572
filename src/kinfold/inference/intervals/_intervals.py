"""Intervals for cross-validation. Each says what it needs and what it estimates."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from kinfold._errors import InputError
from kinfold._types import Floats, Ints
from kinfold.inference._design import Design, Kind
from kinfold.inference._predictions import means_by
from kinfold.inference.intervals import _formulas
from kinfold.inference.intervals._formulas import Estimate
from kinfold.inference.intervals._scores import Evidence, Scores, bootstrap_scores, is_row_mean
from kinfold.scoring import Criterion, Fold

# The default's 1/J term stops at this fraction of 1/K. It was chosen in studies/intervals.py.
DEFAULT_FLOOR = 0.7

_EXPECTED = "the expected score of this procedure on {new}, trained on {n_train} rows"
_FOLD_MODELS = "the mean score on {new} of the models fitted in these splits"
_THIS_MODEL = "the score on {new} of the model fitted on all {n_rows} rows"
_FUTURE = "the score on the next stretch of time, if the future resembles the past"

SUBSAMPLES = 15
_HALVINGS = 10


@dataclass(frozen=True)
class Interval:
    """A method that turns scores into limits, and the conditions under which it is valid."""

    estimate: Callable[[Evidence], Estimate]
    target: str  # the quantity that it estimates, in words
    kinds: tuple[Kind, ...]
    reads: Literal["splits", "rows", "predictions"] = "splits"
    shaped: bool = False
    corrects_bias: bool = False
    takes_groups: bool = True
    further_splits: Callable[[Design], Iterator[Fold]] | None = None  # to be fitted as well

    def limits(self, evidence: Evidence, level: float) -> tuple[float, float, float]:
        """The estimate and its limits, in the metric's own units."""
        estimate, scores, scale = self.estimate(evidence), evidence.scores, evidence.scores.scale
        n_tested = evidence.design.n_tested
        ends = scale.shaped(estimate, level, n_tested) if self.shaped else estimate.limits(level)
        values = [estimate.centre, *ends]
        if self.reads == "rows":
            values = [scores.from_row_scale(value) for value in values]
        centre, (low, high) = values[0], scale.clip(*values[1:])
        if self.corrects_bias:  # the correction may overshoot the metric's range
            [centre] = scale.clip(centre)
        return centre, min(low, centre), max(high, centre)


def _t_with_floor(floor: float) -> Callable[[Evidence], Estimate]:
    return lambda e: _formulas.corrected_t(e.scores.split_scores, e.design.test_fraction, floor)


def _shaped_t(evidence: Evidence) -> Estimate:
    if not evidence.scores.of_one_class:
        return _t_with_floor(DEFAULT_FLOOR)(evidence)
    # How much a model favours one class varies between samples, which repeats on one sample cannot
    # show. So they do not narrow this interval: it is as wide as for one pass.
    estimate, n_folds = _t_with_floor(1)(evidence), round(1 / evidence.design.test_fraction)
    return estimate._replace(freedom=min(estimate.freedom, max(1, n_folds - 1)))


def _unit_means(evidence: Evidence) -> Floats:
    """Each tested row's or group's mean score, over all its cells."""
    assert evidence.scores.row_scores is not None
    design = evidence.design
    return means_by(evidence.scores.row_scores, design.units[design.splits.cell_rows])


def _row_wald(evidence: Evidence) -> Estimate:
    """Under repeats, the variance is that of one pass: averaging a row's scores would shrink it."""
    scores = evidence.scores.row_scores
    assert scores is not None
    if evidence.design.grouped:
        return _formulas.row_wald(_unit_means(evidence))
    return _formulas.row_wald(scores, inflation=len(scores) / evidence.design.n_tested)


def _doubled_bootstrap(evidence: Evidence) -> Estimate:
    design, scores = evidence.design, evidence.scores
    units: Ints = design.units[design.splits.cell_rows]
    if design.kind == "forward":
        units = design.splits.cell_splits  # whole stretches, since neighbours in time are alike
    drawn = bootstrap_scores(scores, units, design.seed)
    error = float(np.sqrt(2 * drawn.var(ddof=1)))
    return Estimate(scores.estimate, error, len(np.unique(units)) - 1)


def _newey_west(evidence: Evidence) -> Estimate:
    scores = evidence.scores.row_scores
    assert scores is not None
    return _formulas.newey_west(scores, lags=min(len(scores) - 1, int(np.sqrt(len(scores)))))


def _forward_t(evidence: Evidence) -> Estimate:
    scores = evidence.scores.split_scores
    return _formulas.scaled_t(scores, 1 / len(scores))


def choose_interval(name: str, design: Design, criterion: Criterion, pooled: bool) -> str:
    """Resolve "auto", and refuse a method that is not valid here, before any work is done."""
    if design.n_units < 3:
        raise InputError(
            f"{design.n_units} {design.unit}s are too few for an interval. It takes at least 3."
        )
    if name == "auto":
        design = design.scored
        if design.kind == "leave-one-out" and is_row_mean(criterion) and not design.grouped:
            return "doubled_wald"
        if pooled or design.kind == "single":
            return "doubled_bootstrap"
        return "forward_t" if design.kind == "forward" else "shaped_t"
    if reason := _objection(INTERVALS[name], design, criterion, pooled):
        valid = [
            n
            for n, method in INTERVALS.items()
            if not _objection(method, design, criterion, pooled)
        ]
        raise InputError(
            f"interval={name!r} is not valid here: {reason}. Use 'auto' or one of {valid}."
        )
    return name


def _objection(method: Interval, design: Design, criterion: Criterion, pooled: bool) -> str | None:
    if design.scored.kind not in method.kinds:
        return f"it is for {' or '.join(method.kinds)} splits, and these are {design.scored.kind}"
    if design.scores_groups and method.further_splits:
        return "it scores rows, and these are scored by group"
    if design.grouped and not method.takes_groups:
        return "it assumes independent rows, and these come in groups"
    if method.reads == "rows" and not is_row_mean(criterion):
        return f"it needs a metric that is a mean over rows, which {criterion.title} is not"
    if method.reads == "splits" and pooled:
        return "it needs a score for each split, and this metric is pooled over them (see `pool`)"
    return None


def require_evidence(name: str, scores: Scores) -> None:
    reads = INTERVALS[name].reads
    if reads == "rows" and scores.row_scores is None:
        raise InputError(
            f"interval={name!r} needs unweighted scores of single rows, with one target."
        )
    if reads == "predictions" and scores.rescore is None:
        raise InputError(f"interval={name!r} needs a named metric or one from make_scorer.")


def _conservative_z(evidence: Evidence) -> Estimate:
    assert evidence.further is not None
    halves = evidence.further.split_scores.reshape(_HALVINGS, 2, -1).mean(axis=2)
    return _formulas.conservative_z(evidence.scores.estimate, halves)


def _splits_within_halves(design: Design) -> Iterator[Fold]:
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
                trained, tested = np.isin(design.units, train), np.isin(design.units, test)
                yield Fold(np.flatnonzero(trained), np.flatnonzero(tested))


def _splits_without_two_folds(design: Design) -> Iterator[Fold]:
    """A fit without folds a and b tests a in b's inner cross-validation, and b in a's."""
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


def _bates(evidence: Evidence) -> Estimate:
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


_SHUFFLED: tuple[Kind, ...] = ("k-fold", "resampled", "leave-one-out")
INTERVALS = {
    "shaped_t": Interval(_shaped_t, _EXPECTED, _SHUFFLED, shaped=True),
    "corrected_t": Interval(_t_with_floor(0), _EXPECTED, _SHUFFLED),
    "fold_floor_t": Interval(_t_with_floor(1), _EXPECTED, _SHUFFLED),
    "conservative_z": Interval(
        _conservative_z,
        _EXPECTED,
        ("k-fold", "resampled"),
        further_splits=_splits_within_halves,
    ),
    "bates": Interval(
        _bates,
        _THIS_MODEL,
        ("k-fold",),
        "rows",
        takes_groups=False,
        corrects_bias=True,
        further_splits=_splits_without_two_folds,
    ),
    "row_wald": Interval(_row_wald, _FOLD_MODELS, ("k-fold", "leave-one-out", "single"), "rows"),
    "doubled_wald": Interval(
        lambda evidence: _formulas.row_wald(_unit_means(evidence), inflation=2),
        _EXPECTED,
        ("leave-one-out",),
        "rows",
        shaped=True,
    ),
    "doubled_bootstrap": Interval(
        _doubled_bootstrap,
        _EXPECTED,
        (*_SHUFFLED, "forward", "single"),
        "predictions",
        shaped=True,
    ),
    "forward_t": Interval(_forward_t, _FUTURE, ("forward",), shaped=True),
    "newey_west": Interval(_newey_west, _FUTURE, ("forward",), "rows"),
}
