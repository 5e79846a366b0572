"""The splits of an evaluation: how they are made, what kind they are, and when to pool them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn import model_selection as ms

from kinfold._checks import check_count
from kinfold._errors import InputError
from kinfold._rows import count_rows
from kinfold._types import Data, Floats, Ints
from kinfold.inference._predictions import group_splits
from kinfold.scoring import Criterion, Problem, Splits

Kind = Literal["single", "leave-one-out", "forward", "k-fold", "resampled"]
DEFAULT_FOLDS = 10
_SPLITS_CHECKED = 10

_SPLIT_WITHOUT_TARGETS = (
    ms.GroupKFold,
    ms.GroupShuffleSplit,
    ms.KFold,
    ms.LeaveOneGroupOut,
    ms.LeaveOneOut,
    ms.LeavePGroupsOut,
    ms.LeavePOut,
    ms.PredefinedSplit,
    ms.RepeatedKFold,
    ms.ShuffleSplit,
    ms.TimeSeriesSplit,
    list,
    tuple,
)

# With fewer test rows than this, a fold's R² is notably too low. studies/automatic.py measures it.
_SMALL_FOLD = 200
_RARE_ROWS = 100  # a class with fewer rows is rare, if it also has under half of the mean class's


def default_repeats(n_rows: int) -> int:
    """A larger table gets fewer, since they cost more there and help less."""
    return 10 if n_rows <= 300 else 5 if n_rows <= 1000 else 3 if n_rows <= 10_000 else 1


def outer_splitter(cv: Any, *, n_rows: int, stratify: bool, timed: bool, seed: int) -> Any:
    """What `cv` means in an evaluation. A number of folds is shuffled, unlike in scikit-learn."""
    if cv is not None and not isinstance(cv, Integral):
        return cv
    n_folds = DEFAULT_FOLDS if cv is None else check_count("cv", cv, 2)
    if timed:
        return ForwardFolds(n_folds)
    return ShuffledFolds(n_folds, default_repeats(n_rows) if cv is None else 1, stratify, seed)


@dataclass(eq=False)
class Design:
    """The splits, and the units (rows or groups) that an interval takes to be independent."""

    splits: Splits
    units: Ints  # each row's group, or its own number
    grouped: bool
    forward: bool
    seed: int
    scores_groups: bool = False  # each group gets one prediction
    weights: Floats | None = None  # of the rows

    @cached_property
    def scored(self) -> "Design":
        """This design or, with `scores_groups`, the same one with a row for each group."""
        if not self.scores_groups:
            return self
        splits, units = group_splits(self.splits, self.units), np.arange(self.n_units)
        return Design(splits, units, grouped=False, forward=self.forward, seed=self.seed)

    @cached_property
    def divides_groups(self) -> bool:
        return self.grouped and fraction_seen_in_training(self.units, self.splits, None) > 0

    @property
    def n_rows(self) -> int:
        return len(self.units)

    @property
    def n_units(self) -> int:
        return int(self.units.max()) + 1

    @property
    def n_tested(self) -> int:
        return effective_rows(np.unique(self.splits.cell_rows), self.weights)

    @property
    def unit(self) -> str:
        """What a test set holds out: whole groups, or rows."""
        return "group" if self.grouped and not self.divides_groups else "row"

    @property
    def test_fraction(self) -> float:
        tested = self.splits.test_sizes.mean()
        return float(tested / (tested + self.splits.train_sizes.mean()))

    @cached_property
    def n_folds(self) -> int | None:
        """K, if the splits are one or more K-fold partitions of all the rows."""
        splits = self.splits
        n_folds = int(np.searchsorted(splits.cell_starts, self.n_rows))
        if len(splits.cell_rows) % self.n_rows or len(splits) % n_folds:
            return None
        passes = np.sort(splits.cell_rows.reshape(-1, self.n_rows), axis=1)
        whole = (passes == np.arange(self.n_rows)).all()
        complete = (splits.train_sizes + splits.test_sizes == self.n_rows).all()
        return n_folds if whole and complete and len(passes) * n_folds == len(splits) else None

    @property
    def kind(self) -> Kind:
        if len(self.splits) == 1:
            return "single"
        if self.forward:
            return "forward"
        if self.n_folds is None:
            return "resampled"
        return "leave-one-out" if self.n_folds == self.n_rows else "k-fold"

    def describe(self) -> str:
        n_splits, by = len(self.splits), " by group" if self.unit == "group" else ""
        if by and n_splits == self.n_folds == self.n_units:
            return "leave-one-group-out cross-validation"
        if self.kind == "k-fold" and self.n_folds:
            repeats = f"{n_splits // self.n_folds} × " if n_splits > self.n_folds else ""
            return f"{repeats}{self.n_folds}-fold cross-validation{by}"
        return {
            "single": "one held-out split",
            "forward": f"{n_splits} forward splits in time",
            "resampled": f"{n_splits} resampled splits{by}",
            "leave-one-out": "leave-one-out cross-validation",
        }[self.kind]


def fraction_seen_in_training(
    identities: Ints, splits: Splits, most: int | None = _SPLITS_CHECKED
) -> float:
    """The fraction of test rows, in the first `most` folds, with a training row's identity."""
    found = []
    for fold in islice(splits.folds, most):
        trained = np.bincount(identities[fold.train], minlength=identities.max() + 1)
        found.append(trained[identities[fold.test]] > fold.leave_one_out)
    return float(np.concatenate(found).mean())


def ignores_targets(cv: Any, stratifies_numbers: bool = True) -> bool:
    """Whether `cv` is known to split without reading y. `stratifies_numbers` is for an integer."""
    if cv is None or isinstance(cv, Integral):
        return not stratifies_numbers
    return type(cv) in _SPLIT_WITHOUT_TARGETS or (type(cv) is ShuffledFolds and not cv.stratify)


def effective_rows(rows: Ints, weights: Floats | None) -> int:
    """As many rows of equal weight would give a mean as precisely as these."""
    if weights is None:
        return len(rows)
    return round(weights[rows].sum() ** 2 / (weights[rows] @ weights[rows]))


def number_groups(groups: Data, name: str = "groups") -> Ints:
    """Each row's place among the sorted distinct values."""
    numbers, _ = pd.factorize(np.asarray(groups).ravel(), sort=True)
    if (numbers < 0).any():
        raise InputError(f"{name} has no value at row {np.argmax(numbers < 0)}. Fill or drop it.")
    return numbers


class _Splitter:
    n_folds: int

    def get_metadata_routing(self) -> Any:
        """Asks for `groups`, as scikit-learn's group splitters do."""
        return ms.GroupKFold().get_metadata_routing()


@dataclass(frozen=True)
class ShuffledFolds(_Splitter):
    """Repeated k-fold that keeps groups whole and, where it can, classes in proportion.

    Unlike scikit-learn's splitters it takes classes of any size, and uses fewer folds when there
    are fewer rows or groups.
    """

    n_folds: int
    n_repeats: int = 1
    stratify: bool = False
    seed: int = 0

    def get_n_splits(self, X: Data = None, y: Data = None, groups: Data = None) -> int:
        if X is None:
            return self.n_folds * self.n_repeats
        return sum(1 for _ in self.split(X, y, groups))

    def split(self, X: Data, y: Data = None, groups: Data = None) -> Iterator[tuple[Ints, Ints]]:
        units = np.arange(count_rows(X)) if groups is None else number_groups(groups)
        sizes = np.bincount(units)
        if len(sizes) < 2:
            kind = "row" if groups is None else "group"
            raise InputError(f"There is only one {kind} to split. Cross-validation needs more.")
        strata = np.zeros(len(sizes), int)
        if self.stratify:
            strata[units] = number_groups(y, "y")  # a group of several classes takes its last
        rng, n_folds = np.random.default_rng(self.seed), min(self.n_folds, len(sizes))
        for _ in range(self.n_repeats):
            order = rng.permutation(len(sizes))
            dealt = np.empty(len(sizes), int)
            dealt[order[np.argsort(strata[order], kind="stable")]] = np.arange(len(sizes)) % n_folds
            folds = dealt[units]
            for fold in range(n_folds):
                yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


@dataclass(frozen=True)
class ForwardFolds(_Splitter):
    """Test on consecutive stretches of the later half, training on everything before each.

    `groups` holds the times, and rows of one time stay together. Without it, rows are in order.
    """

    n_folds: int

    def get_n_splits(self, X: Data = None, y: Data = None, groups: Data = None) -> int:
        return self.n_folds if X is None else sum(1 for _ in self.split(X, y, groups))

    def split(self, X: Data, y: Data = None, groups: Data = None) -> Iterator[tuple[Ints, Ints]]:
        times = np.arange(count_rows(X)) if groups is None else number_groups(groups, "time")
        n_times, order = times.max() + 1, np.argsort(times, kind="stable")
        if n_times < 2:
            raise InputError("There is only one distinct time to split. Forward splits need more.")
        edges = np.unique(np.linspace((n_times + 1) // 2, n_times, self.n_folds + 1).round())
        cuts = np.searchsorted(times[order], edges)
        for start, stop in pairwise(cuts):
            yield order[:start], order[start:stop]


def must_pool(
    criterion: Criterion,
    splits: Splits,
    problem: Problem,
    pool: bool | str,
    if_misleading: bool = True,
) -> bool:
    """Whether the user asks for pooling, or some test set lacks what the metric needs."""
    if pool != "auto" or len(splits) == 1:
        return pool is True
    return criterion.undefined_on(splits, problem) or (
        if_misleading and criterion.misleads_on(splits, problem)
    )


def is_biased_by_fold(criterion: Criterion, design: Design, labels: Ints | None) -> bool:
    """Whether the mean over folds is biased. `labels` are a classifier's class numbers."""
    metric = criterion.metric
    if metric is None or len(design.splits) == 1:
        return False
    if metric.relative_to_fold:  # as R², which divides by the variance within the fold
        small = int(design.splits.test_sizes.min()) < _SMALL_FOLD
        return design.grouped or design.forward or small
    return metric.biased_when_rare and _has_a_rare_class(labels)


def is_approximate(criterion: Criterion, design: Design, labels: Ints | None, pooled: bool) -> bool:
    """Whether the interval is known to cover less often than it says."""
    if design.forward or (not pooled and is_biased_by_fold(criterion, design, labels)):
        return True
    # With few rows or groups of a class, its score varies more between samples than between folds.
    metric = criterion.metric
    if design.grouped and metric is not None and metric.has_positive:
        return True
    return (metric is None or not metric.counts_hits) and _has_a_rare_class(labels)


def _has_a_rare_class(labels: Ints | None) -> bool:
    if labels is None:
        return False
    counts = np.bincount(labels)
    return bool(counts.min() < min(_RARE_ROWS, counts.mean() / 2))
