"""Nested cross-validation with every level on one engine, and no search really fitted.

Each outer split runs the search on its training rows. The runs go in step, so one pass of the
engine serves them all. Then each split's winner is scored on that split's test rows.
"""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from inspect import getattr_static
from typing import Any, NoReturn

import numpy as np

from kinfold._rows import take_params, take_rows
from kinfold._types import Estimator, Ints, Params
from kinfold.engine import Engine, has_callbacks
from kinfold.runtime import Progress, budget
from kinfold.scoring import (
    Criterion,
    Failure,
    Fold,
    ScoreTable,
    Scoring,
    Splits,
    is_several,
    make_splits,
)
from kinfold.search._base import BaseSearch
from kinfold.search._failures import count_fits, warn_of_failures, warn_of_non_finite
from kinfold.search._history import Round
from kinfold.search._metadata import Metadata
from kinfold.search._parts import parts_of, routing_is_on
from kinfold.search._selection import SearchRun, Selection, select, select_each

_SCORES_BYTES = 1600  # a split's scores and times, for a usual number of candidates
_INNER_FRACTION = 0.95  # of the work, for the progress bar
# Nesting calls none of these, so a subclass that changes one must really be fitted.
_BYPASSED = (
    "fit",
    "_refit",
    "score",
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "score_samples",
    "transform",
    "inverse_transform",
    "classes_",
    "__sklearn_clone__",
    "__sklearn_tags__",
)


@dataclass(kw_only=True)
class Choices:
    """What was chosen inside the splits of one cross-validation."""

    # For a search: each split's winner, and that winner's own score in the search.
    chosen: list[Params] = field(default_factory=list)
    best_scores: list[float] = field(default_factory=list)
    tried: list[Params] = field(default_factory=list)  # in the last split
    tried_scores: list[float] = field(default_factory=list)  # their means, where one metric chose


@dataclass
class CrossRun(Choices):
    """The result of one cross-validation."""

    table: ScoreTable  # one row


def acts_as_its_winner(search: Estimator) -> bool:
    """Whether this is Kinfold's search, and once fitted is just the best candidate, refitted."""
    if not isinstance(search, BaseSearch) or not search.refit:
        return False
    kind = type(search)
    return all(getattr_static(kind, name) is getattr_static(BaseSearch, name) for name in _BYPASSED)


def can_nest(estimator: Estimator) -> bool:
    """Callbacks expect to see each split's search fitted, with its own tree of tasks."""
    watched = any(has_callbacks(part.estimator) for part in parts_of(estimator))
    return acts_as_its_winner(estimator) and not watched


def as_seen_through(
    search: Estimator, inner: tuple[Criterion, ...], outer: Criterion
) -> Criterion | None:
    """The same measure of the search's winner, or None if it needs the fitted search itself."""
    if not outer.is_default:
        return outer if outer.reads_only_predictions else None
    if isinstance(search.refit, str):
        inner = tuple(criterion for criterion in inner if criterion.name == search.refit)
    elif is_several(search.scoring):
        return None
    if not inner:
        return None
    return replace(inner[0], name=outer.name, params=inner[0].params if routing_is_on() else {})


class OtherFolds:
    """As a nested search's `cv`: each outer split's inner folds are the other outer folds.

    A model fitted without folds i and j then serves outer split i, where it is scored on j, and
    outer split j, where it is scored on i. Neither split's choice sees its own test rows.
    """

    def split(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("These folds come from the outer splits.")

    @staticmethod
    def of(splits: Splits, n_rows: int) -> Iterator[Splits]:
        """For each of the splits, which are one or more k-fold partitions of the rows."""
        n_folds = int(np.searchsorted(splits.cell_starts, n_rows))
        for first in range(0, len(splits), n_folds):
            folds = splits.folds[first : first + n_folds]
            waiting: dict[tuple[int, int], Ints] = {}
            for i, own in enumerate(folds):
                inner = []
                for j, other in enumerate(folds):
                    if j > i:
                        waiting[i, j] = np.setdiff1d(own.train, other.test)
                        inner.append(Fold(waiting[i, j], other.test))
                    elif j < i:
                        inner.append(Fold(waiting.pop((j, i)), other.test))
                yield Splits(inner)


@dataclass(frozen=True)
class NestedSearch:
    """A search, and an engine for its estimator on the whole table."""

    search: BaseSearch
    engine: Engine
    metadata: Metadata  # as the search's own `fit` would deal it out

    def select(self, progress: Progress, keep: tuple[str, ...] = ()) -> Selection:
        """Search all the rows. The outputs of the methods in `keep` stay in the score tables."""
        rows = np.arange(self._n_rows)
        return select(self.search, self._prepare(rows, self.inner_splits(rows), keep), progress)

    def run(self, splits: Splits, scoring: Scoring, progress: Progress) -> CrossRun:
        """Search each split's training rows, and score its winner on its test rows."""
        winners: dict[int, Params] = {}
        errors: dict[int, ValueError] = {}
        best_scores = [np.nan] * len(splits)
        tried: list[Params] = []
        tried_scores: list[float] = []
        troubled: list[Round] = []
        n_fits = 0
        for split, (run, outcome) in enumerate(self._search(splits, progress)):
            troubled += [round_ for round_ in run.history.rounds if round_.is_troubled]
            n_fits += count_fits(run.history.rounds)
            tried = run.history.candidates
            if isinstance(outcome, Selection):
                winners[split], best_scores[split] = outcome.params, outcome.score
                tried_scores = list(run.history.means(outcome.metric)) if outcome.metric else []
            elif scoring.error_score == "raise":
                raise outcome
            else:
                errors[split] = outcome
        if not winners:
            raise errors[0]
        warn_of_failures(troubled, n_fits)
        warn_of_non_finite(troubled)

        # A split whose search failed is scored with a stand-in, and that score is then struck out.
        stand_in = next(iter(winners.values()))
        choices = [winners.get(split, stand_in) for split in range(len(splits))]
        outer = progress.part(1 - _INNER_FRACTION)
        table = self.engine.score_choices(choices, splits, scoring, outer)
        for split, error in errors.items():
            spoiled = np.arange(len(splits)) if table.pooled else np.array([split])
            table.fail(Failure(0, spoiled, error, "fit"))
        table.mark_failures()
        return CrossRun(
            table, chosen=choices, best_scores=best_scores, tried=tried, tried_scores=tried_scores
        )

    def inner_splits(self, rows: Ints) -> Splits:
        """Those that the search would make of some rows, in the whole table's row numbers."""
        search, problem = self.search, self.engine.problem
        X, y = take_rows(problem.X, rows), take_rows(problem.y, rows)
        params = take_params(self.metadata.split, rows, self._n_rows)
        return make_splits(deepcopy(search.cv), search.estimator, X, y, params).within(rows)

    @property
    def _n_rows(self) -> int:
        return self.engine.problem.n_rows

    def _prepare(self, rows: Ints, splits: Splits, keep: tuple[str, ...] = ()) -> SearchRun:
        """The search, ready to run on some rows as a fresh clone of it would."""
        search = self.search
        scoring = Scoring(
            self.metadata.criteria,
            pool=search.pool,
            error_score=search.error_score,
            train=search.return_train_score and callable(search.refit),  # only a rule reads them
            keep=keep,
        )
        random_state = deepcopy(getattr(search, "random_state", None))
        return SearchRun(self.engine, scoring, rows, splits, random_state)

    def _search(
        self, splits: Splits, progress: Progress
    ) -> Iterator[tuple[SearchRun, Selection | ValueError]]:
        for wave in self._waves(splits):
            part = progress.part(_INNER_FRACTION * len(wave) / len(splits))
            yield from zip(wave, select_each(self.search, wave, part), strict=True)

    def _waves(self, splits: Splits) -> Iterator[list[SearchRun]]:
        """As many outer splits' runs at a time as the memory budget allows."""
        wave, held = [], 0
        if isinstance(self.search.cv, OtherFolds):
            schemes = OtherFolds.of(splits, self._n_rows)
        else:
            schemes = (self.inner_splits(split.train) for split in splits)
        for split, inner in zip(splits, schemes, strict=True):
            wave.append(self._prepare(split.train, inner))
            folds = wave[-1].splits.folds
            size = sum(f.train.nbytes + f.test.nbytes + _SCORES_BYTES * f.n_splits for f in folds)
            held += size
            if held + size > budget.allowance(budget.INNER_SPLITS):
                yield wave
                wave, held = [], 0
        if wave:
            yield wave
