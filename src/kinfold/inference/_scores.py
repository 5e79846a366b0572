"""What an interval gets to see: scores by split and by row, of one learner or of a difference."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from kinfold._types import Floats, Ints
from kinfold.inference._predictions import KeptPredictions
from kinfold.inference._scales import Scale, scale_of
from kinfold.scoring import Criterion


@dataclass(frozen=True)
class Scores:
    """One metric of one learner's predictions, or the difference between two learners'."""

    split_scores: Floats  # all one value if `pooled`
    pooled: bool
    # One score per cell, if the metric is their mean, or with `rooted` minus the root of minus it.
    row_scores: Floats | None
    rooted: bool
    rescore: Callable[[list[Ints]], Floats] | None  # the metric on each of some draws of cells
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
        """Row scores whose plain mean is the metric: for a root, its tangent at the mean."""
        if self.row_scores is None or not self.rooted or not self.row_scores.any():
            return self.row_scores
        root = np.sqrt(-self.row_scores.mean())
        return (self.row_scores / root - root) / 2


def is_row_mean(criterion: Criterion) -> bool:
    metric = criterion.metric
    return metric is not None and metric.row_scores is not None and criterion.twin is None


def needs_no_model(criterion: Criterion) -> bool:
    """Whether kept predictions are known to be all that the scorer reads."""
    return bool(criterion.label) or criterion.reads_only_predictions


def scores_from(
    criterion: Criterion, predictions: KeptPredictions, split_scores: Floats, pooled: bool
) -> Scores:
    metric, encoded = criterion.metric, predictions.encoded
    replayable = predictions.responses and (pooled or needs_no_model(criterion))
    return Scores(
        split_scores=split_scores,
        pooled=pooled,
        row_scores=predictions.per_row(criterion, metric.row_scores if metric else None),
        rooted=metric is not None and metric.rooted,
        rescore=partial(predictions.score_each, criterion) if replayable else None,
        scale=scale_of(metric, encoded[1] if encoded else None, split_scores),
        of_one_class=metric is not None and metric.has_positive,
    )
