"""The one way to run a search: its strategy asks for rounds of scores, and a winner is chosen."""

from collections import defaultdict
from collections.abc import Callable, Generator, Hashable
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from kinfold._errors import InputError
from kinfold._types import Ints, Params
from kinfold.engine import CallbackTasks, Engine, fingerprint
from kinfold.runtime import Progress
from kinfold.scoring import ScoreTable, Scoring, Splits
from kinfold.search._failures import nothing_usable
from kinfold.search._history import History
from kinfold.search._one_standard_error import OneStandardError

if TYPE_CHECKING:
    from kinfold.search._base import BaseSearch


class RoundRequest(NamedTuple):
    """One round of a search."""

    candidates: list[Params]
    splits: Splits
    fraction: float = 1.0  # of the whole search's work, for the progress bar
    # For callbacks, if the search goes in rounds. The count includes this one, and may be unknown.
    round_name: str = ""
    rounds_left: int | None = None


# A strategy yields requests and is sent each one's scores.
Strategy: TypeAlias = Generator[RoundRequest, ScoreTable, None]
OpenTasks = Callable[[RoundRequest], CallbackTasks | None]


@dataclass
class SearchRun:
    """One run of a search, on some rows. Row numbers are those of the engine's table."""

    engine: Engine
    scoring: Scoring
    rows: Ints
    splits: Splits
    random_state: Any
    history: History = field(default_factory=History)
    attributes: Params = field(default_factory=dict)  # for the fitted search


@dataclass(frozen=True)
class Selection:
    """A finished run, and what it chose."""

    run: SearchRun
    best: int | None  # a place in `candidates`; None with several metrics and refit=False
    metric: str | None  # what the search goes by, unless that is one of several and unnamed

    @property
    def candidates(self) -> list[Params]:
        return self.run.history.candidates

    @property
    def params(self) -> Params:
        assert self.best is not None
        return self.candidates[self.best]

    @property
    def score(self) -> float:
        """The winner's mean score in the search, which is optimistic."""
        if self.metric is None or self.best is None:
            return np.nan
        return self.run.history.means(self.metric)[self.best]


def select(
    search: "BaseSearch", run: SearchRun, progress: Progress, open_tasks: OpenTasks | None = None
) -> Selection:
    """Raises a ValueError if no candidate can be chosen."""
    [outcome] = select_each(search, [run], progress, open_tasks)
    if isinstance(outcome, ValueError):
        raise outcome
    return outcome


def select_each(
    search: "BaseSearch",
    runs: list[SearchRun],
    progress: Progress,
    open_tasks: OpenTasks | None = None,
) -> list[Selection | ValueError]:
    """Several runs on one engine, in step. One that can choose nothing gives the reason."""
    _score_in_step(search, runs, progress, open_tasks)
    outcomes: list[Selection | ValueError] = []
    for run in runs:
        try:
            outcomes.append(_choose(search, run))
        except ValueError as error:
            outcomes.append(error)
    return outcomes


def choosing_metric(refit: Any, metrics: list[str]) -> str | None:
    """The metric that picks the winner, unless a function or nothing does."""
    if metrics == ["score"]:
        return "score"
    if isinstance(refit, str) and refit in metrics:
        return refit
    if refit and not callable(refit):
        raise InputError(
            f"refit={refit!r} does not say which of several metrics chooses the winner. "
            f"Use one of {metrics}, a function, or False."
        )
    return None


def guiding_metric(refit: Any, metrics: list[str]) -> str:
    """The metric that tells a search where to look next."""
    return choosing_metric(refit, metrics) or getattr(refit, "metric", metrics[0])


def _score_in_step(
    search: "BaseSearch", runs: list[SearchRun], progress: Progress, open_tasks: OpenTasks | None
) -> None:
    """Runs that ask about the same candidates are scored in one pass."""
    engine, scoring = runs[0].engine, runs[0].scoring
    waiting = [(strategy, next(strategy)) for strategy in map(search._strategy, runs)]
    while waiting:
        alike: dict[Hashable, list[tuple[Strategy, RoundRequest]]] = defaultdict(list)
        for strategy, request in waiting:
            alike[fingerprint(request.candidates)].append((strategy, request))
        waiting = []
        for group in alike.values():
            requests = [request for _, request in group]
            candidates, schemes = requests[0].candidates, [request.splits for request in requests]
            fraction = sum(request.fraction for request in requests) / len(runs)
            tasks = open_tasks(requests[0]) if open_tasks else None
            tables = engine.score(candidates, schemes, scoring, progress.part(fraction), tasks)
            if tasks is not None:
                tasks.finish()
            for (strategy, _), table in zip(group, tables, strict=True):
                try:
                    waiting.append((strategy, strategy.send(table)))
                except StopIteration:
                    continue


def _choose(search: "BaseSearch", run: SearchRun) -> Selection:
    history = run.history
    finalists = History(search._finalists(history))
    metric = choosing_metric(search.refit, history.metrics)
    metrics = [metric] if metric else history.metrics
    if not any(finalists.usable(name).any() for name in metrics):
        raise nothing_usable(history.rounds, "No candidate could be scored.")
    if callable(search.refit):
        best = _ask(search.refit, finalists, run)
    elif metric is None:
        return Selection(run, best=None, metric=None)
    else:
        usable = finalists.usable(metric)
        best = int(np.flatnonzero(usable)[finalists.means(metric)[usable].argmax()])
    eliminated = len(history.candidates) - len(finalists.candidates)
    return Selection(run, eliminated + best, metric)


def _ask(rule: Callable[..., Any], finalists: History, run: SearchRun) -> int:
    """The finalist that a `refit` function picks."""
    if isinstance(rule, OneStandardError):
        rule = partial(rule, n_folds=round(len(run.rows) / run.splits.test_sizes.mean()))
    best, count = rule(finalists.results()), len(finalists.candidates)
    if not isinstance(best, Integral):
        raise TypeError(f"refit returned {best!r}. It must return an integer.")
    if not 0 <= int(best) < count:
        raise IndexError(
            f"best_index_ index out of range: refit returned {best}, for {count} candidates."
        )
    return int(best)
