"""Reasons to doubt a result. Their codes are stable."""

from collections.abc import Iterator
from math import ceil
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import TimeSeriesSplit

from kinfold._caveat import Caveat
from kinfold._types import Estimator, Floats, Ints, Params
from kinfold.inference._design import Design, ForwardFolds, fraction_seen_in_training
from kinfold.inference._predictions import KeptPredictions, means_by
from kinfold.scoring import Criterion, Problem, Splits, classes_tested, is_several, make_criteria
from kinfold.search import Part, uses_groups

_FEW_FRACTION, _FEW_ROWS = 0.05, 30  # a tail is heavy if so few rows carry half the loss
_NOTABLE_DUPLICATES = 0.01
_PLAIN_GAIN = 0.2  # of the way from a constant guess to a perfect score

# Parameters for which a winner at the end of the grid is no reason to widen it.
_NO_EDGE = ("p", "random_state", "leaf_size", "max_iter")
_AT_MOST_ONE = (
    "l1_ratio",
    "subsample",
    "max_features",
    "max_samples",
)  # as fractions, they end at 1
_NEAR_FACTOR = 1.5  # values within this factor of a grid's end count as near it
_NOTABLE_GAIN = 1 / 12  # of the interval's width: about half a standard error


def duplicates_across_splits(problem: Problem, splits: Splits) -> Iterator[Caveat]:
    identities = _row_identities(problem)
    if identities is None or identities.max() + 1 == problem.n_rows:
        return
    fraction = fraction_seen_in_training(identities, splits)
    if fraction >= _NOTABLE_DUPLICATES:
        yield Caveat(
            "duplicate_rows",
            f"{fraction:.0%} of the test rows have an exact copy among their training rows, which "
            "flatters the score if the copies are one record entered twice. Drop them, or keep "
            "them together as a group.",
        )


def groups_across_splits(design: Design, searches: list[Part]) -> Iterator[Caveat]:
    if design.divides_groups:
        yield Caveat(
            "groups_across_splits",
            "Rows of one group fall on both sides of a split, so this is not the score on new "
            "groups. Leave cv out, or use a group splitter.",
        )
    if any(_ignores_groups_or_time(search, design) for search in searches):
        yield Caveat(
            "inner_splits_differ",
            "The search's own splits ignore the groups or the time order, so it tunes for "
            "recognising rows that it has seen. Give its cv a number, or a matching splitter.",
        )


def _ignores_groups_or_time(search: Part, design: Design) -> bool:
    cv = search.estimator.cv
    if design.grouped and not (uses_groups(cv) and search.keyword("groups")):
        return True
    return design.forward and not isinstance(cv, ForwardFolds | TimeSeriesSplit)


def one_sided_folds(criterion: Criterion, predictions: KeptPredictions) -> Iterator[Caveat]:
    """For a metric that is averaged over the splits, and not pooled."""
    splits, problem, metric = predictions.splits, predictions.problem, criterion.metric
    if metric is not None and criterion.misleads_on(splits, problem):
        lack = "lack a class" if predictions.classifier else "have a constant target"
        problem_found = f"Some test sets {lack}, and {metric.title} means something else on them."
    elif metric is None and predictions.encoded and not classes_tested(splits, problem).all():
        problem_found = "Some test sets lack a class, which may mislead this scorer."
    else:
        return
    remedy = "Pass pool=True to score all the predictions as one set."
    if len(splits) == 1:
        remedy = "Test on more rows."
    yield Caveat("one_sided_folds", f"{problem_found} {remedy}")


def small_classes(classes: list[Any], labels: Ints, n_folds: int) -> Iterator[Caveat]:
    counts = np.bincount(labels)
    rare = np.flatnonzero(counts < n_folds)
    if len(rare):
        named = ", ".join(f"{classes[i]!r} ({counts[i]})" for i in rare[:5])
        more = f" and {len(rare) - 5} more" if len(rare) > 5 else ""
        yield Caveat(
            "small_class",
            f"Some classes have too few rows to appear in each of {n_folds} folds: {named}{more}. "
            "The score says little about them; merge them or collect more.",
        )


def heavy_tail(criterion: Criterion, predictions: KeptPredictions) -> Iterator[Caveat]:
    metric = criterion.metric
    losses = predictions.per_row(criterion, metric.unbounded_losses if metric else None)
    if losses is None:
        return
    by_row = np.sort(means_by(losses, predictions.rows))
    few = min(ceil(_FEW_FRACTION * len(by_row)), _FEW_ROWS)
    if len(by_row) >= 20 and by_row[-few:].sum() > by_row.sum() / 2:
        yield Caveat(
            "heavy_tailed_loss",
            f"{few} of {len(by_row):,} rows carry {by_row[-few:].sum() / by_row.sum():.0%} of the "
            "loss, so the interval may be too hopeful. Check those rows, and consider a metric "
            "that forgives more (MAE, Brier) or a transformed target.",
        )


def zero_width(low: float, high: float) -> Iterator[Caveat]:
    if low == high:
        yield Caveat(
            "zero_width_interval",
            "The scores do not vary, so the interval has no width. That is not certainty: an "
            "error that is rare may simply not have occurred in these rows.",
        )


def failed_permutations(scores: Floats) -> Iterator[Caveat]:
    if failed := np.count_nonzero(np.isnan(scores)):
        yield Caveat(
            "failed_permutations",
            f"{failed} of {len(scores)} permutations could not be scored, as when a training set "
            "is left with one class. Each counts as beating the model, so p is too large.",
        )


def not_shown_better(criterion: Criterion, scores: Floats, baseline: Floats) -> Iterator[Caveat]:
    """Of a model whose interval does not show it to beat the baseline. Both are by split."""
    perfect = criterion.metric.highest if criterion.metric else np.inf
    gains = scores - baseline
    if np.mean(gains > 0) > 0.6 and gains.mean() >= _PLAIN_GAIN * (perfect - baseline.mean()):
        yield Caveat(
            "wide_interval",
            "The model did well beside a constant guess, but the interval is too wide to confirm "
            "it. More folds, or more rows, would narrow it.",
        )
    else:
        yield from no_better_than_constant(criterion)


def no_better_than_constant(criterion: Criterion) -> Iterator[Caveat]:
    if criterion.metric is not None and criterion.metric.constant_can_be_perfect:
        return
    yield Caveat(
        "no_better_than_constant",
        "The model is not shown to be better than a constant guess. The features may say little "
        "about the target, or there may be too few rows to tell.",
    )


def _row_identities(problem: Problem) -> Ints | None:
    """Equal numbers for rows with equal features and targets."""
    X = problem.X
    if hasattr(X, "to_frame"):  # the parsed table of `train`
        X = X.to_frame()
    if sparse.issparse(X):
        X = X @ np.random.default_rng(0).random((X.shape[1], 2))
    try:
        table = X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X))
        hashes = pd.util.hash_pandas_object(table, index=False).to_numpy()
        if problem.y is not None:
            targets = pd.DataFrame(np.asarray(problem.y))
            hashes = hashes * 31 + pd.util.hash_pandas_object(targets, index=False).to_numpy()
    except (TypeError, ValueError):  # images, ragged lists and the like
        return None
    return pd.factorize(hashes)[0]


def tuned_by(search: Estimator | None, problem: Problem) -> Criterion | None:
    """The criterion that picks a search's winner, if there is one."""
    if search is None:
        return None
    criteria = make_criteria(search.estimator, search.scoring)
    chosen = [c for c in criteria if not is_several(search.scoring) or c.name == search.refit]
    return chosen[0].recognised(problem) if chosen else None


def same_metric(tuned: Criterion | None, reported: Criterion) -> bool:
    if tuned is None:
        return False
    if tuned.metric is None or reported.metric is None:
        return tuned.scorer is reported.scorer or (tuned.is_default and reported.is_default)
    return tuned.metric is reported.metric and tuned.positive == reported.positive


def tuned_on_another_metric(
    tuned: Criterion | None, reported: Criterion, all_reported: list[Criterion]
) -> Iterator[Caveat]:
    """No warning is given if the user named the search's metric, and it is reported as well."""
    if tuned is None or reported.is_default or _choose_alike(tuned, reported):
        return
    if not tuned.is_default:
        unknown = tuned.metric is None or reported.metric is None
        if unknown or any(_choose_alike(tuned, other) for other in all_reported):
            return
    yield Caveat(
        "tuned_on_another_metric",
        f"The search chose its settings by {_named(tuned)}, and is judged here by "
        f"{_named(reported)}, for which they may be poor. Give the search the same scoring.",
    )


def _choose_alike(first: Criterion, second: Criterion) -> bool:
    """Whether two metrics aim at the same winner, as MSE and RMSE do."""
    if first.metric is None or second.metric is None:
        return same_metric(first, second)
    aims = {c.metric.chooses_as or c.metric.name for c in (first, second) if c.metric}
    return len(aims) == 1 and first.positive == second.positive


def _named(criterion: Criterion) -> str:
    if criterion.metric is None:
        return "the estimator's own score" if criterion.is_default else criterion.title
    of_class = f" for {criterion.positive!r}" if criterion.metric.has_positive else ""
    return criterion.metric.name + of_class


def winner_on_edge(
    search: Estimator,
    *,
    tried: list[Params],
    scores: list[float],
    chosen: list[Params],
    width: float | None,
) -> Iterator[Caveat]:
    """Warn if most winners lie at one end of the grid, unless the score has levelled off there.

    `scores` are those of `tried`, if known. `width` is the interval's, if it is of the same metric.
    """
    resource = getattr(search, "resource", None)  # a halving search raises it round by round
    for name in dict.fromkeys(name for params in tried for name in params):
        values = [params.get(name, "absent") for params in tried]
        short = name.rpartition("__")[2]
        if name == resource or short in _NO_EDGE:
            continue
        for end, edge in _open_ends(short, values):
            won = [params.get(name, np.nan) for params in chosen]
            direction = 1 if end == "largest" else -1
            count = sum(_is_number(value) and direction * (value - edge) >= 0 for value in won)
            if 2 * count <= len(won):
                continue
            if width is not None and _last_gain(values, scores, edge) <= _NOTABLE_GAIN * width:
                continue
            where = f"In {count} of {len(won)} splits the" if len(won) > 1 else "The"
            yield Caveat(
                "winner_on_edge",
                f"{where} search chose {short}={edge:g}, the {end} tried. A better value may lie "
                "beyond it; widen the search.",
            )


def _open_ends(name: str, values: list[Any]) -> Iterator[tuple[str, float]]:
    """The ends of a parameter's grid beyond which there are more values to try."""
    numbers = {value for value in values if _is_number(value)}
    if len(numbers) < 3:
        return
    low, high = min(numbers), max(numbers)
    unlimited = any(value is None for value in values) or np.isinf(high)
    if not unlimited and not (high == 1 and name in _AT_MOST_ONE):
        yield "largest", high
    if low != 0 and not (low == 1 and isinstance(low, Integral)):
        yield "smallest", low


def _last_gain(values: list[Any], scores: list[float], edge: float) -> float:
    """How much the search's score rose over the last stretch of the grid before `edge`."""
    if len(scores) != len(values):
        return np.inf
    scored = [
        (value, score)
        for value, score in zip(values, scores, strict=True)
        if _is_number(value) and np.isfinite(score)
    ]
    near = [score for value, score in scored if _is_near(value, edge)]
    further_in = [score for value, score in scored if not _is_near(value, edge)]
    return max(near) - max(further_in) if near and further_in else np.inf


def _is_near(value: float, edge: float) -> bool:
    return abs(value - edge) <= (_NEAR_FACTOR - 1) * min(abs(value), abs(edge))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
