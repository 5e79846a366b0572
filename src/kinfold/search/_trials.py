"""Drive a strategy on one set of rows, or on many in step, against one engine."""

from collections import defaultdict
from collections.abc import Callable, Generator, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from kinfold._types import Ints, Params
from kinfold.engine import CallbackTasks, Engine, fingerprint
from kinfold.runtime import Progress
from kinfold.scoring import ScoreTable, Scoring, Splits
from kinfold.search._history import History


class Request(NamedTuple):
    candidates: list[Params]
    splits: Splits
    share: float = 1.0  # of the whole search's work, for the progress bar


# A strategy yields requests and is sent each one's scores.
Strategy: TypeAlias = Generator[Request, ScoreTable, None]


@dataclass
class Trial:
    """One run of a search. Row numbers are those of the engine's table."""

    engine: Engine
    scoring: Scoring
    rows: Ints
    splits: Splits
    random_state: Any
    history: History = field(default_factory=History)
    attributes: Params = field(default_factory=dict)  # for the fitted search


def run_trials(
    trials: list[Trial],
    strategy: Callable[[Trial], Strategy],
    progress: Progress,
    open_tasks: Callable[[int], CallbackTasks] | None = None,
) -> None:
    """Trials that ask about the same candidates are scored in one pass."""
    engine, scoring = trials[0].engine, trials[0].scoring
    waiting = [(running, next(running)) for running in map(strategy, trials)]
    while waiting:
        alike: dict[Hashable, list[tuple[Strategy, Request]]] = defaultdict(list)
        for running, request in waiting:
            alike[fingerprint(request.candidates)].append((running, request))
        waiting = []
        for group in alike.values():
            requests = [request for _, request in group]
            candidates, schemes = requests[0].candidates, [request.splits for request in requests]
            share = progress.part(sum(request.share for request in requests) / len(trials))
            tasks = open_tasks(len(candidates) * len(schemes[0])) if open_tasks else None
            tables = engine.score(candidates, schemes, scoring, share, tasks)
            if tasks is not None:
                tasks.finish()
            for (running, _), table in zip(group, tables, strict=True):
                try:
                    waiting.append((running, running.send(table)))
                except StopIteration:
                    continue
