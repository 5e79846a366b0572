"""What an interval gets to see: scores by split and by row, of one learner or of a difference."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kinfold._types import Floats, Ints
from kinfold.scoring import Criterion, Problem, Responses, brier_losses, log_losses

_RMSE = "neg_root_mean_squared_error"
ROW_MEANS = (
    "accuracy",
    "f1_micro",
    "neg_brier_score",
    "neg_log_loss",
    "neg_mean_absolute_error",
    "neg_mean_squared_error",
    _RMSE,
)


@dataclass(frozen=True)
class Measured:
    split_scores: Floats  # all one value if `pooled`
    pooled: bool
    # One score per cell, if the metric is their mean, or with `rooted` minus the root of minus it.
    row_scores: Floats | None
    rooted: bool
    rescore: Callable[[Ints], float] | None  # the metric on some cells, which may repeat

    @property
    def estimate(self) -> float:
        return float(self.split_scores[0] if self.pooled else self.split_scores.mean())

    def from_row_scale(self, value: float) -> float:
        return -float(np.sqrt(max(-value, 0.0))) if self.rooted else value

    def minus(self, other: "Measured") -> "Measured":
        mine, theirs = self._linear(), other._linear()
        first, second = self.rescore, other.rescore
        return Measured(
            self.split_scores - other.split_scores,
            self.pooled,
            None if mine is None or theirs is None else mine - theirs,
            rooted=False,
            rescore=(lambda cells: first(cells) - second(cells)) if first and second else None,
        )

    def _linear(self) -> Floats | None:
        """Row scores whose plain mean is the metric: for a root, its tangent at the mean."""
        if self.row_scores is None or not self.rooted or not self.row_scores.any():
            return self.row_scores
        root = np.sqrt(-self.row_scores.mean())
        return (self.row_scores / root - root) / 2


def row_scores(
    criterion: Criterion, responses: Responses, problem: Problem, classifier: bool, rows: Ints
) -> Floats | None:
    """Each prediction's own score, if the metric is a mean of such. RMSE gives MSE's."""
    metric = criterion.sweep_metric(problem, classifier)
    if metric is None or criterion.label not in ROW_MEANS or criterion.params or not responses:
        return None
    predictions = criterion.read(metric, responses, problem)
    if predictions is None:
        return None
    truth = criterion.truth(problem, classifier, rows, np.zeros(len(rows), int))
    if metric.reads == "labels":
        return (predictions[:, 0] == truth.targets).astype(float)
    if metric.reads == "proba":
        losses = log_losses if criterion.label == "neg_log_loss" else brier_losses
        return -losses(predictions, truth)[:, 0]
    errors = np.abs(predictions[..., 0] - truth.targets)
    if criterion.label == _RMSE and errors.shape[1] > 1:
        return None  # a mean of roots, one for each output
    return -(errors if criterion.label == "neg_mean_absolute_error" else errors**2).mean(axis=1)


def unbounded_losses(
    criterion: Criterion, responses: Responses, problem: Problem, classifier: bool, rows: Ints
) -> Floats | None:
    """Each prediction's loss, if one prediction can dominate the metric."""
    if criterion.label == "r2":
        criterion = replace(criterion, label="neg_mean_squared_error")
    if criterion.label in ("accuracy", "f1_micro", "neg_brier_score"):
        return None
    scores = row_scores(criterion, responses, problem, classifier, rows)
    return None if scores is None else -scores


def measured_from(
    criterion: Criterion,
    responses: Responses,
    problem: Problem,
    classifier: bool,
    rows: Ints,
    split_scores: Floats,
    pooled: bool,
) -> Measured:
    def rescore(cells: Ints) -> float:
        drawn = {
            method: [part[cells] for part in value] if isinstance(value, list) else value[cells]
            for method, value in responses.items()
        }
        return criterion.score_responses(drawn, problem, classifier, rows[cells])[criterion.name]

    scores = row_scores(criterion, responses, problem, classifier, rows)
    measured = Measured(split_scores, pooled, scores, criterion.label == _RMSE, rescore)
    replayable = pooled or criterion.label or criterion.reads_only_predictions
    return measured if responses and replayable else replace(measured, rescore=None)
