"""What an interval gets to see: scores by split and by row, of one learner or of a difference."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kinfold._types import Floats, Ints
from kinfold.inference._scales import Scale, scale_of
from kinfold.scoring import Criterion, Problem, Responses


@dataclass(frozen=True)
class Scores:
    """One metric of one learner's predictions, or the difference between two learners'."""

    split_scores: Floats  # all one value if `pooled`
    pooled: bool
    # One score per cell, if the metric is their mean, or with `rooted` minus the root of minus it.
    row_scores: Floats | None
    rooted: bool
    rescore: Callable[[Ints], float] | None  # the metric on some cells, which may repeat
    scale: Scale

    @property
    def estimate(self) -> float:
        return float(self.split_scores[0] if self.pooled else self.split_scores.mean())

    def from_row_scale(self, value: float) -> float:
        return -float(np.sqrt(max(-value, 0.0))) if self.rooted else value

    def minus(self, other: "Scores") -> "Scores":
        mine, theirs = self._linear(), other._linear()
        first, second = self.rescore, other.rescore
        return Scores(
            self.split_scores - other.split_scores,
            self.pooled,
            None if mine is None or theirs is None else mine - theirs,
            rooted=False,
            rescore=(lambda cells: first(cells) - second(cells)) if first and second else None,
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


def unbounded_losses(
    criterion: Criterion, responses: Responses, problem: Problem, classifier: bool, rows: Ints
) -> Floats | None:
    """Each prediction's loss, if one prediction can dominate the metric."""
    losses = criterion.metric and criterion.metric.unbounded_losses
    return _per_row(losses, criterion, responses, problem, classifier, rows)


def _per_row(
    function: Any,
    criterion: Criterion,
    responses: Responses,
    problem: Problem,
    classifier: bool,
    rows: Ints,
) -> Floats | None:
    sweep = criterion.sweep_of_kept(problem, classifier)
    if function is None or sweep is None or criterion.params or not responses:
        return None
    predictions = criterion.read(sweep, responses, problem)
    if predictions is None:
        return None
    return function(
        predictions, criterion.truth(problem, classifier, rows, np.zeros(len(rows), int))
    )


def scores_from(
    criterion: Criterion,
    responses: Responses,
    problem: Problem,
    classifier: bool,
    rows: Ints,
    split_scores: Floats,
    pooled: bool,
) -> Scores:
    def rescore(cells: Ints) -> float:
        drawn = {
            method: [part[cells] for part in value] if isinstance(value, list) else value[cells]
            for method, value in responses.items()
        }
        return criterion.score_responses(drawn, problem, classifier, rows[cells])[criterion.name]

    metric = criterion.metric
    scores = _per_row(metric and metric.row_scores, criterion, responses, problem, classifier, rows)
    labels = problem.encoded[1] if classifier and problem.encoded else None
    scale = scale_of(metric, labels, split_scores)
    measured = Scores(split_scores, pooled, scores, bool(metric and metric.rooted), rescore, scale)
    replayable = pooled or criterion.label or criterion.reads_only_predictions
    return measured if responses and replayable else replace(measured, rescore=None)
