"""Metrics computed for all candidates and splits at once. They equal scikit-learn's scorers.

All but those that rank rows are functions of sums, so a block of predictions is reduced to a
*tally*, of shape (splits, sums, candidates), and then dropped.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from kinfold._compiled import lean
from kinfold._types import Array, Floats, Ints


class Truth(NamedTuple):
    """What some cells' predictions are scored against."""

    targets: Array  # (cells, outputs) of numbers, or (cells,) of class numbers
    weights: Floats
    splits: Ints  # `finish` needs them to ascend from 0
    classes: Array  # empty for regression
    positive: Any = 1  # the label that a metric of one class is about
    small: bool = False  # in a small job, NumPy does the kernels' work

    def of(self, cells: Ints, splits: Ints) -> "Truth":
        targets = self.targets.take(cells, axis=0)
        return self._replace(targets=targets, weights=self.weights[cells], splits=splits)

    @property
    def positive_place(self) -> int:
        return self.classes.tolist().index(self.positive)

    @property
    def n_splits(self) -> int:
        return int(self.splits[-1]) + 1

    def total(self, values: Floats | float = 1.0) -> Array:
        """The weighted sum of one value per cell, in each split."""
        return np.bincount(self.splits, self.weights * values)

    def class_totals(self) -> Array:
        """(splits, classes, 1)"""
        n_classes = len(self.classes)
        slots = self.splits.astype(np.int64) * n_classes + self.targets
        return np.bincount(slots, self.weights, self.n_splits * n_classes).reshape(-1, n_classes, 1)


@dataclass(frozen=True)
class SweepMetric:
    # "values" are (cells, outputs, candidates), "labels" are (cells, candidates) of class
    # numbers, and "proba" is (cells, candidates, classes).
    reads: Literal["values", "labels", "proba"]
    # Adds to a tally in place. Without it, `finish` takes the predictions themselves.
    tally: Callable[[Array, Truth, Floats], None] | None
    finish: Callable[[Floats, Truth], Floats]  # to scores, as (splits, candidates)
    suits: Callable[[Array], bool] = lambda classes: True

    def blank(self, predictions: Array, truth: Truth, n_splits: int) -> Floats:
        """A tally of nothing."""
        if self.reads == "values":
            return np.zeros((n_splits, *predictions.shape[1:]))
        n_sums = 2 * len(truth.classes) if self.tally is _class_counts else 1
        return np.zeros((n_splits, n_sums, predictions.shape[1]))

    def score(self, predictions: Array, truth: Truth) -> Floats:
        with np.errstate(all="ignore"):
            if self.tally is None:
                return self.finish(predictions, truth)
            tally = self.blank(predictions, truth, truth.n_splits)
            self.tally(predictions, truth, tally)
            return self.finish(tally, truth)


@lean
def _add_errors(
    values: Floats, targets: Floats, weights: Floats, splits: Ints, squared: bool, out: Floats
) -> None:
    for cell in range(len(values)):
        for output in range(values.shape[1]):
            row, sums = values[cell, output], out[splits[cell], output]
            target, weight = targets[cell, output], weights[cell]
            for i in range(len(row)):
                error = abs(row[i] - target)
                sums[i] += weight * (error * error if squared else error)


@lean
def _add_classes(winners: Ints, labels: Ints, weights: Floats, splits: Ints, out: Floats) -> None:
    n_classes = out.shape[1] // 2
    for cell in range(len(winners)):
        for i in range(winners.shape[1]):
            winner = max(winners[cell, i], 0)
            out[splits[cell], winner, i] += weights[cell] * (winner == labels[cell])
            out[splits[cell], n_classes + winner, i] += weights[cell]


def _is_plain(predictions: Array, truth: Truth) -> bool:
    """For one candidate, a kernel would gain nothing."""
    return truth.small or predictions.shape[-1] == 1


def _add_at(tally: Floats, splits: Ints, sums: Ints, terms: Floats) -> None:
    """`terms` are (cells, some sums, candidates), and `sums` says which sums they belong to."""
    _, n_sums, n_candidates = tally.shape
    places = (splits[:, None, None] * n_sums + sums) * n_candidates + np.arange(n_candidates)
    tally += np.bincount(places.ravel(), terms.ravel(), tally.size).reshape(tally.shape)


def _errors(values: Floats, truth: Truth, out: Floats, squared: bool) -> None:
    splits = truth.splits.astype(np.int64)
    if not _is_plain(values, truth):
        _add_errors(values, truth.targets, truth.weights, splits, squared, out)
        return
    with np.errstate(all="ignore"):
        errors = np.abs(values - truth.targets[:, :, None])
        terms = truth.weights[:, None, None] * (errors * errors if squared else errors)
        _add_at(out, splits, np.arange(out.shape[1])[:, None], terms)


def _relative_errors(values: Floats, truth: Truth, out: Floats) -> None:
    terms = truth.weights[:, None, None] * relative_errors(values, truth)
    _add_at(out, truth.splits.astype(np.int64), np.arange(out.shape[1])[:, None], terms)


def relative_errors(values: Floats, truth: Truth) -> Floats:
    targets = truth.targets[:, :, None]
    return np.abs(values - targets) / np.maximum(np.abs(targets), np.finfo(np.float64).eps)


def _losses(losses: Array, truth: Truth, out: Floats) -> None:
    values = np.ascontiguousarray(losses, np.float64)[:, None]
    _errors(values, truth._replace(targets=np.zeros((len(losses), 1))), out, squared=False)


def _hits(winners: Ints, truth: Truth, out: Floats) -> None:
    _losses(winners == truth.targets[:, None], truth, out)


def _class_counts(winners: Ints, truth: Truth, out: Floats) -> None:
    """Each class's correct predictions, then each class's predictions."""
    splits, weights = truth.splits.astype(np.int64), truth.weights[:, None, None]
    if not _is_plain(winners, truth):
        _add_classes(winners, truth.targets, truth.weights, splits, out)
        return
    winners = np.maximum(winners, 0)[:, None]
    _add_at(out, splits, winners, weights * (winners == truth.targets[:, None, None]))
    _add_at(out, splits, len(truth.classes) + winners, np.broadcast_to(weights, winners.shape))


def _log_losses(proba: Floats, truth: Truth, out: Floats) -> None:
    _losses(log_losses(proba, truth), truth, out)


def _brier_losses(proba: Floats, truth: Truth, out: Floats) -> None:
    _losses(brier_losses(proba, truth), truth, out)


def _costs(miss_cost: float, winners: Ints, truth: Truth, out: Floats) -> None:
    _losses(costs(miss_cost, winners, truth), truth, out)


def costs(miss_cost: float, winners: Ints, truth: Truth) -> Floats:
    prices = np.where(truth.targets == truth.positive_place, miss_cost, 1.0)
    return (winners != truth.targets[:, None]) * prices[:, None]


def log_losses(proba: Floats, truth: Truth) -> Floats:
    if len(truth.classes) == 2:  # scikit-learn reads only the second column
        own = np.where(truth.targets[:, None] == 1, proba[..., 1], 1 - proba[..., 1])
    else:
        own = proba[np.arange(len(proba)), :, truth.targets]
    eps = np.finfo(np.float64).eps
    return -np.log(np.clip(own, eps, 1 - eps))


def brier_losses(proba: Floats, truth: Truth) -> Floats:
    errors = proba - (truth.targets[:, None] == np.arange(len(truth.classes)))[:, None]
    return np.einsum("ijk,ijk->ij", errors, errors) * (0.5 if len(truth.classes) == 2 else 1)


def _mean(sums: Floats, truth: Truth, sign: int = 1) -> Floats:
    return sums.sum(axis=1) / (sign * sums.shape[1] * truth.total()[:, None])


def _negative_root_mean(sums: Floats, truth: Truth) -> Floats:
    return -np.sqrt(sums / truth.total()[:, None, None]).mean(axis=1)


def _r2(sums: Floats, truth: Truth) -> Floats:
    def spread(targets: Floats) -> Floats:
        # Measured from each split's first target, a constant one has a spread of exactly 0.
        targets = targets - targets[np.searchsorted(truth.splits, truth.splits)]
        means = truth.total(targets) / truth.total()
        return truth.total((targets - means[truth.splits]) ** 2)

    spreads = np.stack([spread(targets) for targets in truth.targets.T], axis=1)[..., None]
    scores = np.where(spreads > 0, 1 - sums / spreads, sums == 0).mean(axis=1)
    scores[np.bincount(truth.splits) < 2] = np.nan
    return scores


def _balanced_accuracy(counts: Floats, truth: Truth) -> Floats:
    actual = truth.class_totals()
    recalls = np.nan_to_num(counts[:, : len(truth.classes)] / actual)
    return recalls.sum(axis=1) / (actual > 0).sum(axis=1)


def _f1(counts: Floats, truth: Truth, average: str) -> Floats:
    actual = truth.class_totals()
    correct, predicted = np.split(counts, 2, axis=1)
    scores = np.nan_to_num(2 * correct / (actual + predicted))
    if average == "binary":
        return scores[:, truth.positive_place]
    weights = actual if average == "weighted" else actual + predicted > 0
    return (scores * weights).sum(axis=1) / weights.sum(axis=1)


def _precision(counts: Floats, truth: Truth) -> Floats:
    correct, predicted = np.split(counts, 2, axis=1)
    return np.nan_to_num(correct / predicted)[:, truth.positive_place]


def _recall(counts: Floats, truth: Truth, of_negative: bool = False) -> Floats:
    place = 1 - truth.positive_place if of_negative else truth.positive_place
    return np.nan_to_num(counts[:, place] / truth.class_totals()[:, place])


def _matthews(counts: Floats, truth: Truth) -> Floats:
    def unlike_pairs(totals: Floats) -> Floats:
        return (totals * (totals.sum(axis=1, keepdims=True) - totals)).sum(axis=1)

    actual = truth.class_totals()
    correct, predicted = np.split(counts, 2, axis=1)
    covariance = correct.sum(axis=1) * actual.sum(axis=1) - (actual * predicted).sum(axis=1)
    variances = unlike_pairs(actual) * unlike_pairs(predicted)
    return np.where(variances > 0, covariance / np.sqrt(variances), 0.0)


def _average_precision(proba: Floats, truth: Truth) -> Floats:
    """The mean over positive rows of the precision among the rows that score at least as high."""
    starts = np.searchsorted(truth.splits, np.arange(truth.n_splits + 1))
    scores = np.empty((truth.n_splits, proba.shape[1]))
    for split in range(truth.n_splits):
        cells = slice(starts[split], starts[split + 1])
        weights = truth.weights[cells]
        positive = weights * (truth.targets[cells] == truth.positive_place)
        column = proba[cells, :, truth.positive_place].T
        order = np.argsort(-column, axis=1)
        ranked = np.take_along_axis(column, order, axis=1)
        # Tied rows all take the precision at the last of them.
        last = np.tile(np.arange(len(weights)), (len(column), 1))
        last[:, :-1][ranked[:, :-1] == ranked[:, 1:]] = len(weights)
        last = np.minimum.accumulate(last[:, ::-1], axis=1)[:, ::-1]
        precision = np.nan_to_num(positive[order].cumsum(axis=1) / weights[order].cumsum(axis=1))
        gained = positive[order] * np.take_along_axis(precision, last, axis=1)
        scores[split] = gained.sum(axis=1) / (positive.sum() or 1)
    return scores


def _area_under_roc(scores: Floats, positive: Floats, negative: Floats) -> Floats:
    """For `scores` as (candidates, rows): the chance that a positive row outscores a negative."""
    order = np.argsort(scores, axis=1)
    ranked = np.take_along_axis(scores, order, axis=1)
    passed = np.cumsum(negative[order], axis=1)
    rises = ranked[:, 1:] > ranked[:, :-1]
    # The negative weight below a row's score, and up to and including it.
    below, through = np.zeros_like(passed), passed.copy()
    below[:, 1:] = np.maximum.accumulate(np.where(rises, passed[:, :-1], 0), axis=1)
    through[:, :-1][~rises] = np.inf
    through = np.minimum.accumulate(through[:, ::-1], axis=1)[:, ::-1]
    wins = (positive[order] * (below + through)).sum(axis=1) / 2
    return wins / (positive.sum() * negative.sum())


def _auc(proba: Floats, truth: Truth, weighted: bool = False) -> Floats:
    starts = np.searchsorted(truth.splits, np.arange(truth.n_splits + 1))
    scores = np.empty((truth.n_splits, proba.shape[1]))
    for split in range(truth.n_splits):
        cells = slice(starts[split], starts[split + 1])
        labels, weights = truth.targets[cells], truth.weights[cells]
        areas, sizes = [], []
        for label in [1] if len(truth.classes) == 2 else np.unique(labels):
            positive = weights * (labels == label)
            column = np.ascontiguousarray(proba[cells, :, label].T)
            areas.append(_area_under_roc(column, positive, weights - positive))
            sizes.append(positive.sum() if weighted else 1.0)
        scores[split] = np.dot(sizes, areas) / np.sum(sizes)
    return scores


_negative_mean = partial(_mean, sign=-1)
_squared = partial(_errors, squared=True)


def _several(classes: Array) -> bool:
    return len(classes) > 1


def _two(classes: Array) -> bool:
    return len(classes) == 2


def cost(miss_cost: float) -> SweepMetric:
    return SweepMetric("labels", partial(_costs, miss_cost), _negative_mean, _two)


MSE = SweepMetric("values", _squared, _negative_mean)
RMSE = SweepMetric("values", _squared, _negative_root_mean)
MAE = SweepMetric("values", partial(_errors, squared=False), _negative_mean)
MAPE = SweepMetric("values", _relative_errors, _negative_mean)
R2 = SweepMetric("values", _squared, _r2)
ACCURACY = SweepMetric("labels", _hits, _mean)
BALANCED_ACCURACY = SweepMetric("labels", _class_counts, _balanced_accuracy)
F1 = SweepMetric("labels", _class_counts, partial(_f1, average="binary"))
F1_MACRO = SweepMetric("labels", _class_counts, partial(_f1, average="macro"))
F1_WEIGHTED = SweepMetric("labels", _class_counts, partial(_f1, average="weighted"))
PRECISION = SweepMetric("labels", _class_counts, _precision)
RECALL = SweepMetric("labels", _class_counts, _recall)
SPECIFICITY = SweepMetric("labels", _class_counts, partial(_recall, of_negative=True), _two)
MATTHEWS = SweepMetric("labels", _class_counts, _matthews)
LOG_LOSS = SweepMetric("proba", _log_losses, _negative_mean, _several)
BRIER = SweepMetric("proba", _brier_losses, _negative_mean, _several)
AVERAGE_PRECISION = SweepMetric("proba", None, _average_precision, _two)
AUC = SweepMetric("proba", None, _auc, _two)
AUC_MACRO = SweepMetric("proba", None, _auc, _several)
AUC_WEIGHTED = SweepMetric("proba", None, partial(_auc, weighted=True), _several)
