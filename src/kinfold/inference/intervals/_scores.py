"""The scores from which an interval is made: by split, by row, and on bootstrap draws."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from kinfold._errors import InputError
from kinfold._types import Floats, Ints
from kinfold.inference._design import Design
from kinfold.inference._predictions import KeptPredictions, needs_no_model
from kinfold.inference.intervals._formulas import Scale, scale_of
from kinfold.scoring import Criterion

DRAWS = 999
_CELLS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Scores:
    """One metric of one learner's predictions, or the difference between two learners'."""

    split_scores: Floats  # all one value if `pooled`
    pooled: bool
    row_scores: Floats | None  # one for each cell, if the metric is a mean over rows
    rooted: bool  # as RMSE: the row scores are minus squared errors, and the metric takes a root
    rescore: Callable[[list[Ints]], Floats] | None  # the metric on each bootstrap draw of cells
    scale: Scale
    of_one_class: bool = False

    @property
    def estimate(self) -> float:
        return float(self.split_scores[0] if self.pooled else self.split_scores.mean())

    def from_row_scale(self, value: float) -> float:
        return -float(np.sqrt(max(-value, 0.0))) if self.rooted else value

    def minus(self, other: "Scores") -> "Scores":
        mine, theirs = self._linear(), other._linear()
        first, second = self.rescore, other.rescore
        return Scores(
            split_scores=self.split_scores - other.split_scores,
            pooled=self.pooled,
            row_scores=None if mine is None or theirs is None else mine - theirs,
            rooted=False,
            rescore=(lambda draws: first(draws) - second(draws)) if first and second else None,
            scale=Scale(
                self.scale.lowest - other.scale.highest, self.scale.highest - other.scale.lowest
            ),
        )

    def _linear(self) -> Floats | None:
        """Row scores whose plain mean is the metric. A root is linearised about the mean."""
        if self.row_scores is None or not self.rooted or not self.row_scores.any():
            return self.row_scores
        root = np.sqrt(-self.row_scores.mean())
        return (self.row_scores / root - root) / 2


def is_row_mean(criterion: Criterion) -> bool:
    metric = criterion.metric
    return metric is not None and metric.row_scores is not None and criterion.twin is None


def scores_from(
    criterion: Criterion, predictions: KeptPredictions, split_scores: Floats, pooled: bool
) -> Scores:
    metric = criterion.metric
    replayable = predictions.responses and (pooled or needs_no_model(criterion))
    return Scores(
        split_scores=split_scores,
        pooled=pooled,
        row_scores=predictions.per_row(criterion, metric.row_scores if metric else None),
        rooted=metric is not None and metric.rooted,
        rescore=partial(predictions.score_each, criterion) if replayable else None,
        scale=scale_of(metric, predictions.labels, split_scores),
        of_one_class=metric is not None and metric.has_positive,
    )


class Evidence(NamedTuple):
    """One metric's scores on a design's splits."""

    design: Design
    scores: Scores
    further: Scores | None = None  # on the interval's `further_splits`, if it has any

    def minus(self, other: "Evidence") -> "Evidence":
        further = self.further.minus(other.further) if self.further and other.further else None
        return Evidence(self.design, self.scores.minus(other.scores), further)


def draw_counts(units: Ints, seed: int) -> Iterator[Ints]:
    """For each bootstrap draw, how often each cell's unit was drawn."""
    distinct, places = np.unique(units, return_inverse=True)
    if len(distinct) < 2:
        raise InputError("One tested row or group is too few for an interval. Test on more.")
    rng, n = np.random.default_rng(seed), len(distinct)
    for _ in range(DRAWS):
        yield np.bincount(rng.integers(n, size=n), minlength=n)[places]


def bootstrap_scores(scores: Scores, units: Ints, seed: int) -> Floats:
    """The metric on each draw. Draws where it is undefined, as AUC on one class, are dropped."""
    assert scores.rescore is not None
    cells = np.arange(len(units))
    draws = (np.repeat(cells, counts) for counts in draw_counts(units, seed))
    found = []
    while batch := list(islice(draws, max(1, _CELLS_AT_ONCE // len(cells)))):
        found.append(scores.rescore(batch))
    return defined_only(np.concatenate(found))


def defined_only(scores: Floats) -> Floats:
    scores = scores[np.isfinite(scores)]
    if len(scores) < DRAWS // 4:
        raise InputError(
            "The metric is undefined on most bootstrap draws: there are too few rows, or too few "
            "of some class. Use more rows, or a metric such as accuracy or MSE."
        )
    return scores
