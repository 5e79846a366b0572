"""Successive halving: many candidates on a small budget, and the best on a larger one."""

from collections.abc import Generator
from math import ceil, floor, log
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import resample
from sklearn.utils.validation import check_is_fitted

from kinfold._checks import check_between, check_count, check_option
from kinfold._errors import InputError
from kinfold._types import Bools, Params
from kinfold.scoring import Fold, ScoreTable, Splits, is_several
from kinfold.search._base import BaseSearch
from kinfold.search._history import History, Round
from kinfold.search._selection import RoundRequest, SearchRun, Strategy

ROWS, SPLITS = "n_samples", "splits"
_ROUND = "halving-iteration"  # scikit-learn's name, for callbacks


class _Schedule(NamedTuple):
    budgets: list[int]
    least: int
    most: int
    required: int
    possible: int


class HalvingSearch(BaseSearch):
    """A subclass stores its arguments and writes `_candidates`."""

    factor: float
    resource: str
    max_resources: int | str
    min_resources: int | str
    aggressive_elimination: bool

    def _candidates(self, run: SearchRun, affordable: int) -> list[Params]:
        raise NotImplementedError

    @property
    def all_cv_results_(self) -> dict[str, Any]:
        """Every round's results, without the ranks, which compare unequal budgets."""
        check_is_fitted(self)
        return {key: column for key, column in self.cv_results_.items() if key != "rank_test_score"}

    def _finalists(self, history: History) -> list[Round]:
        return history.rounds[-1:]

    def _strategy(self, run: SearchRun) -> Strategy:
        least, most = self._limits(run)
        candidates = self._candidates(run, most // least)
        if any(self.resource in params for params in candidates):
            raise InputError(f"{self.resource} is the resource, so it cannot be searched as well.")
        schedule = self._schedule(len(candidates), least, most)
        budgets, fraction = list(schedule.budgets), 1 / len(schedule.budgets)
        waiting: list[Params] = []  # their k is too large for the subsamples so far
        earlier: ScoreTable | None = None
        while budgets:
            budget = budgets.pop(0)
            request = RoundRequest(candidates, run.splits, fraction, _ROUND, len(budgets) + 1)
            if self.resource == SPLITS:
                table = yield from _more_splits(run, request, budget, earlier)
            elif self.resource == ROWS:
                splits = _subsample(run, budget)
                candidates = candidates + waiting
                waits = _must_wait(run, candidates, splits) & (budget < len(run.rows))
                waiting = [params for params, wait in zip(candidates, waits, strict=True) if wait]
                candidates = [
                    params for params, wait in zip(candidates, waits, strict=True) if not wait
                ]
                if waiting and not budgets:
                    budgets.append(most if budget < most else len(run.rows))
                if not candidates:
                    continue
                left = None if waiting else request.rounds_left  # waiting may add a round
                table = yield RoundRequest(candidates, splits, fraction, _ROUND, left)
            else:
                candidates = [params | {self.resource: budget} for params in candidates]
                table = yield request._replace(candidates=candidates)
            number = len(run.history.rounds)
            scored = run.history.record(candidates, table, iter=number, n_resources=budget)
            means = scored.means("score")
            ascending = np.roll(np.argsort(means), np.count_nonzero(np.isnan(means)))
            survivors = ascending[-ceil(len(candidates) / self.factor) :].tolist()
            candidates, earlier = [candidates[i] for i in survivors], table.rows(survivors)

        rounds = run.history.rounds
        run.attributes = {
            "n_resources_": [round_.columns["n_resources"] for round_ in rounds],
            "n_candidates_": [len(round_.candidates) for round_ in rounds],
            "n_remaining_candidates_": len(candidates),
            "n_iterations_": len(rounds),
            "n_required_iterations_": schedule.required,
            "n_possible_iterations_": schedule.possible,
            "min_resources_": schedule.least,
            "max_resources_": schedule.most,
        }

    def _limits(self, run: SearchRun) -> tuple[int, int]:
        """The smallest and the largest budget that a round may have."""
        if is_several(self.scoring):
            raise InputError("Halving ranks candidates by one metric. Give scoring a single one.")
        check_between("factor", self.factor, 1)
        whole = {ROWS: len(run.rows), SPLITS: len(run.splits)}.get(self.resource)
        if whole is None and self.resource not in self.estimator.get_params():
            raise InputError(
                f"resource={self.resource!r} is not valid. Use 'n_samples', 'splits' or a "
                f"parameter of {type(self.estimator).__name__}."
            )
        if self.max_resources != "auto":
            most = check_count("max_resources", self.max_resources)
            most = min(most, whole or most)
        elif whole is None:
            raise InputError(f"resource={self.resource!r} needs max_resources to be a number.")
        else:
            most = whole

        least = 1
        if not isinstance(self.min_resources, str):
            least = check_count("min_resources", self.min_resources)
        else:
            check_option("min_resources", self.min_resources, ("exhaust", "smallest"), "an integer")
            if self.resource == ROWS:
                least = 2 * len(run.splits)
                encoded = run.engine.problem.encoded if is_classifier(self.estimator) else None
                least *= len(np.unique(encoded[1][run.rows])) if encoded else 1
            elif self.resource == SPLITS and run.scoring.pooled(run.splits, run.engine.problem):
                least = ceil(most / 4)  # too few splits would leave even the pooled score undefined
        if least > most:
            raise InputError(
                f"min_resources_={least} is greater than max_resources_={most}. Lower "
                "min_resources, use fewer splits, or use resource='splits'."
            )
        return least, most

    def _schedule(self, n_candidates: int, least: int, most: int) -> _Schedule:
        required = 1 + floor(log(n_candidates, self.factor))
        if self.min_resources == "exhaust":
            least = max(least, int(most // self.factor ** (required - 1)))
        possible = 1 + floor(log(most // least, self.factor))
        count = required if self.aggressive_elimination else min(required, possible)
        repeated = max(0, count - possible)
        budgets = [
            min(most, int(least * self.factor ** max(0, i - repeated))) for i in range(count)
        ]
        if self.resource == SPLITS:
            budgets[-1] = most  # the winner is chosen on the whole cross-validation
        return _Schedule(budgets, least, most, required, possible)


def _more_splits(
    run: SearchRun, request: RoundRequest, budget: int, earlier: ScoreTable | None
) -> Generator[RoundRequest, ScoreTable, ScoreTable]:
    """Scores on the first `budget` splits, of which only the new ones are computed."""
    if run.scoring.pooled(run.splits, run.engine.problem):
        earlier = None  # a pooled score cannot be extended
    done = 0 if earlier is None else earlier.shape[1]
    if earlier is not None and done == budget:
        return earlier
    table = yield request._replace(splits=run.splits.part(done, budget))
    return table if earlier is None else earlier.beside(table)


def _subsample(run: SearchRun, budget: int) -> Splits:
    """Shrink both sides of every split, with scikit-learn's draws."""
    fraction = budget / len(run.rows)

    def shrink(rows: Any) -> Any:
        size = max(1, int(fraction * len(rows)))
        return resample(rows, replace=False, n_samples=size, random_state=run.random_state)

    return Splits(Fold(shrink(split.train), shrink(split.test)) for split in run.splits)


def _must_wait(run: SearchRun, candidates: list[Params], splits: Splits) -> Bools:
    """Candidates whose k fits the full training sets, and not these."""
    ks = np.array([run.engine.rows_needed(params) for params in candidates])
    return (ks > splits.train_sizes.min()) & (ks <= run.splits.train_sizes.min())
