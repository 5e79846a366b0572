"""The splits of an evaluation, and what kind of splits they are."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import Any, Literal

import numpy as np

from kinfold._checks import check_count
from kinfold._types import Ints
from kinfold.inference._predictions import group_splits
from kinfold.inference._splitters import ForwardFolds, ShuffledFolds
from kinfold.scoring import Splits

Kind = Literal["single", "leave-one-out", "forward", "k-fold", "resampled"]
DEFAULT_FOLDS = 10
_SPLITS_CHECKED = 10


def default_repeats(n_rows: int) -> int:
    """Repeats steady an estimate less as tables grow, and cost more."""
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
    """Realised splits, and the independent units that an interval counts."""

    splits: Splits
    units: Ints  # each row's group, or its own number
    grouped: bool
    forward: bool
    seed: int
    scores_groups: bool = False  # each group gets one prediction

    @cached_property
    def scored(self) -> "Design":
        """The splits of what is scored: with `scores_groups`, its rows are the groups."""
        if not self.scores_groups:
            return self
        splits, units = group_splits(self.splits, self.units), np.arange(self.n_units)
        return Design(splits, units, grouped=False, forward=self.forward, seed=self.seed)

    @cached_property
    def divides_groups(self) -> bool:
        return self.grouped and fraction_with_kin_in_training(self.units, self.splits, None) > 0

    @property
    def n_rows(self) -> int:
        return len(self.units)

    @property
    def n_units(self) -> int:
        return int(self.units.max()) + 1

    @property
    def unit(self) -> str:
        """What is new in a test set."""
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


def fraction_with_kin_in_training(
    identities: Ints, splits: Splits, most: int | None = _SPLITS_CHECKED
) -> float:
    """Of the test rows of the first `most` folds, those whose identity a training row has too."""
    found = []
    for fold in islice(splits.folds, most):
        trained = np.bincount(identities[fold.train], minlength=identities.max() + 1)
        found.append(trained[identities[fold.test]] > fold.leave_one_out)
    return float(np.concatenate(found).mean())
