"""A k-NN cross-validation, nested or not, redone for other targets without any new search.

Neighbours do not depend on the targets. If the splits and the candidates do not either, each
permutation needs only the running sums, a tally, and the choice of each split's best candidate.
"""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from kinfold._types import Ints, Params
from kinfold.engine import StoredNeighbours, store_neighbours
from kinfold.inference._design import ignores_targets
from kinfold.inference._predictions import KeptPredictions
from kinfold.runtime import budget
from kinfold.scoring import Problem, Responses, Scoring, Splits
from kinfold.search import CrossValidator, GridSearchCV, RandomizedSearchCV, choosing_metric

# Storing the neighbours of this many splits costs about one whole run on the shared graph.
_SEARCHES_PER_RUN = 20


@dataclass(frozen=True)
class Relabelled:
    """Stored neighbours that give the predictions for any permutation. `relabel` builds it."""

    problem: Problem
    classifier: bool
    outer: StoredNeighbours
    inner: list[StoredNeighbours]  # for each outer split, if there is a search
    choosing: Scoring | None  # the search's one criterion

    def predictions(self, rows: Ints) -> KeptPredictions:
        """The out-of-fold predictions, had the targets been those of `rows`."""
        problem, splits = self.problem.with_targets_of(rows), self.outer.splits
        winners = np.zeros(len(splits), int)
        for split, stored in enumerate(self.inner):
            winners[split] = self._choose(stored, problem)
        every = self.outer.predict(problem, with_proba=self.classifier)
        cells, chosen = np.arange(len(splits.cell_rows)), winners[splits.cell_splits]
        responses: Responses = {}
        if self.classifier:
            assert problem.encoded is not None
            responses["predict"] = problem.encoded[0][every["labels"][cells, chosen]]
            responses["predict_proba"] = every["proba"][cells, chosen]
        else:
            values = every["values"][cells, :, chosen]
            responses["predict"] = values if np.ndim(problem.y) == 2 else values[:, 0]
        return KeptPredictions(responses, problem, self.classifier, splits)

    def _choose(self, stored: StoredNeighbours, problem: Problem) -> int:
        """The first candidate with the best mean score, as a search chooses."""
        assert self.choosing is not None
        splits, [criterion] = stored.splits, self.choosing.criteria
        sweep = criterion.sweep_metric(problem, self.classifier)
        assert sweep is not None
        sets = splits.cell_splits
        if self.choosing.pooled(splits, problem):
            sets = np.zeros_like(sets)
        predicted = stored.predict(problem, sweep.reads == "proba")[sweep.reads]
        scores = sweep.score(
            predicted, criterion.truth(problem, self.classifier, splits.cell_rows, sets)
        )
        return int(np.nanargmax(np.ascontiguousarray(scores.T).mean(axis=1)))


def relabel(
    validator: CrossValidator, splits: Splits, candidates: list[Params], n_runs: int
) -> Relabelled | None:
    """None unless it is exact, fits in memory and saves time. `splits` must not depend on y."""
    problem, classifier, [criterion] = validator.problem, validator.classifier, validator.criteria
    choosing, nested = _choosing(validator), validator.nested
    if problem.fit_params or (validator.searches and choosing is None):
        return None
    for each in (criterion, *(choosing.criteria if choosing else ())):
        if each.params or each.sweep_metric(problem, classifier) is None:
            return None

    schemes = [splits]
    for split in splits if nested else ():
        assert nested is not None
        schemes.append(nested.inner_splits(split.train))
        if sum(map(len, schemes)) > _SEARCHES_PER_RUN * (n_runs + 1):
            return None
    room = budget.allowance(budget.SHORTLISTS + budget.INNER_SPLITS)
    plan = validator.engine.plan(candidates or [{}], Scoring(()))
    groups = [group for groups in plan.groups.values() for group in groups]
    stored = store_neighbours(groups, problem, schemes, room)
    if stored is None:
        return None
    return Relabelled(problem, classifier, outer=stored[0], inner=stored[1:], choosing=choosing)


def _choosing(validator: CrossValidator) -> Scoring | None:
    """How the search chooses, if it takes the best of fixed candidates on fixed splits."""
    if validator.nested is None:
        return None
    search, criteria = validator.nested.search, validator.nested.metadata.criteria
    seeded = type(search) is RandomizedSearchCV and isinstance(search.random_state, Integral)
    if not (seeded or type(search) is GridSearchCV) or callable(search.refit):
        return None
    if not ignores_targets(search.cv, stratifies_numbers=validator.classifier):
        return None
    name = choosing_metric(search.refit, [criterion.name for criterion in criteria])
    return Scoring(tuple(c for c in criteria if c.name == name), search.pool)
