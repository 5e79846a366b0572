"""Predictions for rows that the model had not seen, and the scores that can be read off them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from kinfold._errors import InputError, spell
from kinfold._types import Array, Floats, Ints
from kinfold.scoring import Criterion, Fold, Problem, Responses, Splits, SweepMetric, Truth


@dataclass(frozen=True)
class KeptPredictions:
    """The outputs of `predict` and like methods, for each cell: one test row of one split."""

    responses: Responses
    problem: Problem
    classifier: bool
    splits: Splits

    @property
    def rows(self) -> Ints:
        return self.splits.cell_rows

    @property
    def encoded(self) -> tuple[Array, Ints] | None:
        return self.problem.encoded if self.classifier else None

    @property
    def labels(self) -> Ints | None:
        """Each row's class number, for a classifier."""
        return self.encoded[1] if self.encoded else None

    def score(self, criterion: Criterion, cells: Ints | slice = slice(None)) -> float:
        """The metric on some cells together. A cell may be given more than once."""
        some = {
            method: [part[cells] for part in value] if isinstance(value, list) else value[cells]
            for method, value in self.responses.items()
        }
        scores = criterion.score_responses(some, self.problem, self.classifier, self.rows[cells])
        return scores[criterion.name]

    def split_scores(self, criterion: Criterion, pooled: bool) -> Floats:
        if pooled:
            return np.full(len(self.splits), self.score(criterion))
        if swept := self._swept(criterion):
            sweep, read, truth = swept
            return sweep.score(read, truth._replace(splits=self.splits.cell_splits))[:, 0]
        cells = map(self.splits.cells, range(len(self.splits)))
        return np.array([self.score(criterion, some) for some in cells])

    def score_each(self, criterion: Criterion, draws: list[Ints]) -> Floats:
        """The metric on each of several sets of cells, or NaN where it is undefined."""
        if swept := self._swept(criterion):
            sweep, read, truth = swept
            cells = np.concatenate(draws)
            owners = np.repeat(np.arange(len(draws)), [len(draw) for draw in draws])
            return sweep.score(read.take(cells, axis=0), truth.of(cells, owners))[:, 0]
        return scores_where_defined(lambda cells: self.score(criterion, cells), draws)

    def per_row(
        self, criterion: Criterion, function: Callable[[Array, Truth], Floats | None] | None
    ) -> Floats | None:
        """`function` of each prediction, such as its loss. None if the rows have weights."""
        if function is None or criterion.params or not (swept := self._swept(criterion)):
            return None
        return function(*swept[1:])

    def _swept(self, criterion: Criterion) -> tuple[SweepMetric, Array, Truth] | None:
        """The metric's array form and its two inputs, if it has such a form."""
        sweep = criterion.sweep_metric(self.problem, self.classifier)
        if sweep is None or not self.responses:
            return None
        read = criterion.read(sweep, self.responses, self.problem)
        if read is None:
            return None
        one_set = np.zeros(len(self.rows), np.int64)
        return sweep, read, criterion.truth(self.problem, self.classifier, self.rows, one_set)

    def frame(self) -> pd.DataFrame:
        frame = pd.DataFrame({"split": self.splits.cell_splits, "row": self.rows})
        if (predicted := self.responses.get("predict")) is not None:
            frame["prediction"] = predicted if np.ndim(predicted) == 1 else list(predicted)
        return frame

    def by_group(self, groups: Ints) -> "KeptPredictions":
        """One prediction for each tested group, in a problem whose rows are the groups.

        Numbers and probabilities are averaged. The class is the one predicted for most rows, and
        among equals the most probable.
        """
        problem, splits = group_problem(self.problem, self.classifier, groups), self.splits
        keys = splits.cell_splits.astype(np.int64) * problem.n_rows + groups[self.rows]
        responses = {
            method: means_by(np.asarray(response, np.float64), keys)
            for method, response in self.responses.items()
            if method != "predict" or not self.classifier
        }
        if self.encoded is not None:
            classes = self.encoded[0]
            votes = means_by(np.reshape(self.responses["predict"], (-1, 1)) == classes, keys)
            leading = votes == votes.max(axis=1, keepdims=True)
            support = np.where(leading, responses.get("predict_proba", 0), -1)
            responses["predict"] = classes[support.argmax(axis=1)]
        return KeptPredictions(responses, problem, self.classifier, group_splits(splits, groups))


def scores_where_defined(score: Callable[[Ints], float], draws: list[Ints]) -> Floats:
    scores = np.full(len(draws), np.nan)
    with warnings.catch_warnings(action="ignore"):
        for number, cells in enumerate(draws):
            try:
                scores[number] = score(cells)
            except ValueError:
                continue
    return scores


def group_splits(splits: Splits, groups: Ints) -> Splits:
    return Splits(Fold(np.unique(groups[s.train]), np.unique(groups[s.test])) for s in splits)


def group_problem(problem: Problem, classifier: bool, groups: Ints) -> Problem:
    """A row for each group, with its class or its mean target."""
    option, numbers = spell("score_by", "group"), np.arange(groups.max() + 1)
    if (problem.encoded if classifier else problem.targets) is None:
        raise InputError(f"{option} needs one column of classes, or numbers, as the target.")
    if not classifier:
        return Problem(numbers, means_by(np.asarray(problem.y, np.float64), groups))
    assert problem.encoded is not None
    classes, labels = problem.encoded
    own = np.empty(len(numbers), int)
    own[groups] = labels
    if mixed := len(np.unique(groups[own[groups] != labels])):
        raise InputError(
            f"{option} needs one class for each group, and {mixed} of {len(numbers)} groups hold "
            "several. Score by row."
        )
    return Problem(numbers, classes[own])


def means_by(values: Array, keys: Ints) -> Floats:
    """The mean of the values for each key that occurs, in the keys' order."""
    distinct, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    sums = np.zeros((len(distinct), *values.shape[1:]))
    np.add.at(sums, places, values)
    return (sums.T / counts).T


def baseline_scores(criterion: Criterion, model: KeptPredictions, pooled: bool) -> Floats | None:
    """Each split's score for a constant guess from its training rows. None if it has no score."""
    problem, classifier = model.problem, model.classifier
    targets = problem.encoded if classifier else problem.targets
    if targets is None or not needs_no_model(criterion):
        return None
    guess = replace(model, responses=_guesses(criterion, problem, classifier, model.splits))
    try:
        with warnings.catch_warnings(action="ignore"):  # precision warns of a class never predicted
            scores = guess.split_scores(criterion, pooled)
    except (ValueError, AttributeError):
        return None
    return scores if np.isfinite(scores).all() else None


def _guesses(criterion: Criterion, problem: Problem, classifier: bool, splits: Splits) -> Responses:
    constant = criterion.metric.constant if criterion.metric else "mean"
    weights = np.asarray(criterion.params.get("sample_weight", np.ones(problem.n_rows)), float)
    if not classifier:
        assert problem.targets is not None
        guess = _training_medians if constant == "median" else _training_means
        if np.ptp(weights) and not splits.leaves_one_out.any():
            guess = partial(_weighted_centres, constant, weights)
        values = np.vstack([guess(problem.targets.T, fold) for fold in splits.folds])
        values = values[splits.cell_splits]
        return {"predict": values if np.ndim(problem.y) == 2 else values[:, 0]}
    assert problem.encoded is not None
    classes, labels = problem.encoded
    totals = splits.train_totals(labels, len(classes), weights)
    if constant == "even odds":
        totals[:] = 1
    if criterion.metric and criterion.metric.miss_cost != 1:
        totals[:, classes == criterion.positive] *= criterion.metric.miss_cost
    proba = (totals / totals.sum(axis=1, keepdims=True))[splits.cell_splits]
    return {"predict": classes[proba.argmax(axis=1)], "predict_proba": proba}


def _weighted_centres(constant: str, weights: Floats, targets: Floats, fold: Fold) -> Floats:
    values, own = targets[fold.train], weights[fold.train]
    if constant == "median":
        return np.quantile(values, [0.5], axis=0, weights=own, method="inverted_cdf")
    return np.average(values, axis=0, weights=own, keepdims=True)


def _training_means(targets: Floats, fold: Fold) -> Floats:
    """One row for each of the fold's splits."""
    values = targets[fold.train]
    if fold.leave_one_out:
        return (values.sum(axis=0) - values) / (len(values) - 1)
    return values.mean(axis=0, keepdims=True)


def _training_medians(targets: Floats, fold: Fold) -> Floats:
    values = targets[fold.train]
    if not fold.leave_one_out:
        return np.median(values, axis=0, keepdims=True)
    # Leaving a value out moves each middle one up a place, unless that value lies above it.
    ordered, n_left = np.sort(values, axis=0), len(values) - 1
    middles = ((n_left - 1) // 2, n_left // 2)
    low, high = (np.where(values > ordered[i], ordered[i], ordered[i + 1]) for i in middles)
    return (low + high) / 2


def needs_no_model(criterion: Criterion) -> bool:
    """Whether the scorer is known to read only predictions, and nothing else of the model."""
    return bool(criterion.label) or criterion.reads_only_predictions
