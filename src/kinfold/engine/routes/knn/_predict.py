"""Step 3: from some cells' neighbours to every candidate's predictions.

The running sums themselves are the estimators' own (`estimators/_votes.py`, and for small jobs
`_plain_votes.py`), so that tuning and the refitted model cannot differ.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kinfold._rows import target_rows
from kinfold._types import Data, Floats, Ints
from kinfold.engine._route import Group
from kinfold.engine.routes.knn._candidates import Neighbourhood
from kinfold.estimators import Rule, RuleSet, Voters, class_factors
from kinfold.neighbors import Neighbours
from kinfold.scoring import BatchScores, Predictions, Problem, Splits


def class_weights(problem: Problem, hood: Neighbourhood, splits: Splits) -> Floats:
    """In one row for all the splits, or one for each."""
    assert problem.encoded is not None
    classes, labels = problem.encoded
    totals = np.ones((1, len(classes)))
    if hood.class_weight == "balanced":
        totals = splits.train_totals(labels, len(classes), hood.row_weights)
    return class_factors(hood.class_weight, classes, totals)


@dataclass(frozen=True)
class KnnPredictor:
    """Changes nothing when it works, so threads and workers can share it."""

    problem: Problem
    neighbourhood: Neighbourhood
    rules: list[Rule]
    with_proba: bool
    factors: Floats  # class weights, in one row or one for each split
    lone_rows: bool  # every split tests one row, so a weights function gets one row at a time
    small: bool

    @staticmethod
    def for_splits(
        problem: Problem, group: Group, scores: BatchScores, small: bool
    ) -> "KnnPredictor":
        hood = group.common
        factors = (
            class_weights(problem, hood, scores.splits) if hood.classifier else np.empty((0, 0))
        )
        return KnnPredictor(
            problem,
            hood,
            group.settings,
            with_proba="proba" in scores.reducer.plan.kinds,
            factors=factors,
            lone_rows=bool(scores.splits.test_sizes.max() == 1),
            small=small,
        )

    def __getstate__(self) -> dict[str, Any]:
        """Workers get it without what is cached here."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def calls_weights(self) -> bool:
        return callable(self.rules[0].weights)

    @cached_property
    def voters(self) -> Voters:
        """All the table's rows."""
        encoded, targets = self.problem.encoded, self.problem.targets
        answers = encoded[1][None] if self.neighbourhood.classifier and encoded else targets
        assert answers is not None
        return Voters(answers, self.neighbourhood.row_weights, small=self.small)

    def with_targets(self, y: Data, weights: Floats) -> tuple["KnnPredictor", Voters]:
        """For one split, whose preprocessing has resampled or transformed the targets."""
        if not self.neighbourhood.classifier:
            return self, Voters(target_rows(np.asarray(y)), weights, small=self.small)
        assert self.problem.encoded is not None
        classes, y = self.problem.encoded[0], np.asarray(y).ravel()
        if not np.isin(y, classes).all():
            raise ValueError("Resampling made labels that y does not hold.")
        labels = np.asarray(np.searchsorted(classes, y))
        totals = np.bincount(labels, weights, len(classes))[None]
        factors = class_factors(self.neighbourhood.class_weight, classes, totals)
        return replace(self, factors=factors), Voters(labels[None], weights, small=self.small)

    def predict(self, found: Neighbours, voters: Voters, splits: Ints) -> Predictions:
        if not self.neighbourhood.classifier:
            return {"values": self._running_sums.average(found, voters)}
        factors = self.factors[splits] if len(self.factors) > 1 else self.factors
        labels, proba = self._running_sums.vote(found, voters, factors, self.with_proba)
        return {"labels": labels, "proba": proba}

    @cached_property
    def _running_sums(self) -> RuleSet:
        return RuleSet(self.rules, queries_apart=self.lone_rows)
