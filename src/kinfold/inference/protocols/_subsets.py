"""The score of finished splits on some of their rows, such as one region's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinfold._types import Bools, Ints
from kinfold.inference._design import Design, effective_rows, number_groups
from kinfold.inference._predictions import scores_where_defined
from kinfold.inference.intervals._formulas import Estimate, scale_of
from kinfold.inference.protocols._evaluator import Evaluator
from kinfold.runtime import Progress
from kinfold.scoring import Fold, Splits

_MOST_BLOCKS, _FEWEST_BLOCKS = 30, 5
_STRETCHES = 10  # of time. Shorter ones would resemble their neighbours
_WORSE = 1.2  # times all the rows' loss, from which a subset's matters


class SubsetScore(NamedTuple):
    """In scikit-learn's sign, and NaN where the rows are too few or too alike."""

    n_rows: int
    estimate: float
    low: float
    high: float
    is_worse: bool  # than all the rows, clearly, allowing for the number of subsets
    loss_ratio: float  # to that of all the rows


def score_subsets(
    evaluator: Evaluator, design: Design, subsets: Sequence[Bools], level: float
) -> list[SubsetScore]:
    """Each subset's held-out predictions are scored together, with a jackknife's interval."""
    [criterion], setup, rows = evaluator.criteria, evaluator.setup, design.splits.cell_rows
    by_row = replace(design, scores_groups=False)
    outcome = evaluator.run(by_row, [criterion.name], Progress())
    predictions, overall = outcome.predictions, outcome.scores[criterion.name].estimate
    units = design.units if setup.time is None else number_groups(setup.time, "time")

    def score(subset: Bools) -> SubsetScore:
        cells = np.flatnonzero(subset[rows])
        own = np.unique(rows[cells])
        found = SubsetScore(len(own), np.nan, np.nan, np.nan, False, np.nan)
        as_split = Splits([Fold(np.arange(design.n_rows), own)]) if len(own) else None
        if as_split is None or criterion.misleads_on(as_split, predictions.problem):
            return found
        # Within one group, as when the subsets are the groups, rows are what can vary.
        one_group = not design.forward and np.ptp(units[own]) == 0
        blocks = _blocks(rows[cells] if one_group else units[rows[cells]], design)
        n_blocks = int(blocks.max()) + 1
        without = [cells[blocks != block] for block in range(n_blocks * (n_blocks > 1))]
        scores = scores_where_defined(lambda c: predictions.score(criterion, c), [cells, *without])
        found = found._replace(estimate=float(scores[0]))
        if n_blocks < _FEWEST_BLOCKS or not np.isfinite(scores).all():
            return found
        # Doubled, as for other pooled scores: the jackknife does not see the models vary.
        error = float(np.sqrt(2 * (n_blocks - 1) * scores[1:].var()))
        estimate = Estimate(found.estimate, error, n_blocks - 1)
        labels = None if predictions.labels is None else predictions.labels[own]
        scale = scale_of(criterion.metric, labels, scores)
        worth = effective_rows(own, setup.weights)
        low, high = scale.clip(*scale.shaped(estimate, level, worth))
        # One-sided, with an equal part of the false alarms for each subset.
        _, at_best = scale.shaped(estimate, 1 - 2 * (1 - level) / max(2, len(subsets)), worth)
        loss = scale.highest - overall
        ratio = (scale.highest - found.estimate) / loss if loss else 1.0
        is_worse = bool(at_best < overall and ratio >= _WORSE)
        return found._replace(low=low, high=high, is_worse=is_worse, loss_ratio=ratio)

    return [score(subset) for subset in subsets]


def _blocks(units: Ints, design: Design) -> Ints:
    """What the jackknife leaves out in turn: stretches of time, or else random sets of units."""
    distinct, places = np.unique(units, return_inverse=True)
    n_units = len(distinct)
    if design.forward:
        return places * min(_STRETCHES, n_units) // n_units
    return np.random.default_rng(design.seed).permutation(n_units)[places] % _MOST_BLOCKS
