"""When a mean of fold scores will not do, and when an interval is only approximate.

studies/automatic.py measures both.
"""

import numpy as np

from kinfold._types import Ints
from kinfold.inference._design import Design
from kinfold.scoring import Criterion, Problem, Splits

# Test rows in a fold, below which its own R² is biased low by a notable part of the interval.
_SMALL_FOLD = 200
_RARE_ROWS = 100  # a class with fewer is rare, if it also has under half of an even part


def must_pool(
    criterion: Criterion,
    splits: Splits,
    problem: Problem,
    pool: bool | str,
    if_misleading: bool = True,
) -> bool:
    """On request, or where some test set lacks what the metric needs."""
    if pool != "auto" or len(splits) == 1:
        return pool is True
    return criterion.undefined_on(splits, problem) or (
        if_misleading and criterion.misleads_on(splits, problem)
    )


def is_biased_by_fold(criterion: Criterion, design: Design, labels: Ints | None) -> bool:
    """`labels` are the class numbers of what is scored, for a classifier."""
    metric = criterion.metric
    if metric is None or len(design.splits) == 1:
        return False
    if metric.relative_to_fold:  # each fold has its own variance
        small = int(design.splits.test_sizes.min()) < _SMALL_FOLD
        return design.grouped or design.forward or small
    return metric.biased_when_rare and _has_a_rare_class(labels)


def is_approximate(criterion: Criterion, design: Design, labels: Ints | None, pooled: bool) -> bool:
    """Whether the interval is known to cover less often than it says."""
    if design.forward or (not pooled and is_biased_by_fold(criterion, design, labels)):
        return True
    # What a model learns of one class, from few rows or groups, varies more than a sample shows.
    metric = criterion.metric
    if design.grouped and metric is not None and metric.has_positive:
        return True
    return (metric is None or not metric.counts_hits) and _has_a_rare_class(labels)


def _has_a_rare_class(labels: Ints | None) -> bool:
    if labels is None:
        return False
    counts = np.bincount(labels)
    return bool(counts.min() < min(_RARE_ROWS, counts.mean() / 2))
