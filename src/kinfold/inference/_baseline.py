"""The constant guess that a model has to beat, made from each split's training rows."""

import warnings
from dataclasses import replace

import numpy as np

from kinfold._types import Floats
from kinfold.inference._predictions import KeptPredictions
from kinfold.inference._scores import needs_no_model
from kinfold.scoring import Criterion, Fold, Problem, Responses, Splits


def baseline_scores(criterion: Criterion, model: KeptPredictions, pooled: bool) -> Floats | None:
    """The guess's score on each of the model's splits, or None if this metric cannot score one."""
    problem, classifier = model.problem, model.classifier
    if (problem.encoded if classifier else problem.targets) is None or not needs_no_model(
        criterion
    ):
        return None
    constant = criterion.metric.constant if criterion.metric else "mean"
    guess = replace(model, responses=_guesses(constant, problem, classifier, model.splits))
    try:
        with warnings.catch_warnings(action="ignore"):  # a constant upsets precision and its kin
            scores = guess.split_scores(criterion, pooled)
    except (ValueError, AttributeError):
        return None
    return scores if np.isfinite(scores).all() else None


def _guesses(constant: str, problem: Problem, classifier: bool, splits: Splits) -> Responses:
    if not classifier:
        assert problem.targets is not None
        guess = _medians if constant == "median" else _means
        values = np.vstack([guess(problem.targets.T, fold) for fold in splits.folds])
        values = values[splits.cell_splits]
        return {"predict": values if np.ndim(problem.y) == 2 else values[:, 0]}
    assert problem.encoded is not None
    classes, labels = problem.encoded
    totals = splits.train_totals(labels, len(classes), np.ones(problem.n_rows))
    if constant == "even odds":
        totals[:] = 1
    proba = (totals / totals.sum(axis=1, keepdims=True))[splits.cell_splits]
    return {"predict": classes[proba.argmax(axis=1)], "predict_proba": proba}


def _means(targets: Floats, fold: Fold) -> Floats:
    """One row for each of the fold's splits."""
    values = targets[fold.train]
    if fold.leave_one_out:
        return (values.sum(axis=0) - values) / (len(values) - 1)
    return values.mean(axis=0, keepdims=True)


def _medians(targets: Floats, fold: Fold) -> Floats:
    values = targets[fold.train]
    if not fold.leave_one_out:
        return np.median(values, axis=0, keepdims=True)
    ordered, n_left = np.sort(values, axis=0), len(values) - 1
    middles = ((n_left - 1) // 2, n_left // 2)
    low, high = (np.where(values > ordered[i], ordered[i], ordered[i + 1]) for i in middles)
    return (low + high) / 2
