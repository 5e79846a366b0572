"""One call of the engine as the routes see it, and the record of the routes that were taken."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from kinfold._types import Estimator, Params
from kinfold.engine._callbacks import CallbackTasks
from kinfold.engine._steps import fingerprint
from kinfold.runtime import Executor, signature
from kinfold.scoring import METHODS, BatchScores, Measures, Problem, ScoreCollector, Scoring, Splits

FIT_PER_CANDIDATE = "fit per candidate"


@dataclass(frozen=True)
class RoutesTaken:
    route: str  # several are joined by " + "
    reason: str  # a line for each group of candidates


def describe(route: str, n_candidates: int, reason: str) -> str:
    noun = "candidate" if n_candidates == 1 else "candidates"
    return f"{route}, {n_candidates} {noun}: {reason}"


class RouteLog:
    def __init__(self) -> None:
        self._candidates: dict[tuple[str, str], set[Hashable]] = defaultdict(set)
        self._fell_back: Counter[str] = Counter()
        self._tried: Counter[str] = Counter()

    def note(self, route: str, reason: str, candidates: list[Params]) -> None:
        self._candidates[route, reason].update(map(fingerprint, candidates))

    def count(self, sentence: str, *, fell_back: int, tried: int) -> None:
        """Work that a shortcut left to a slower way. `sentence` has a place for each number."""
        self._fell_back[sentence] += fell_back
        self._tried[sentence] += tried

    def explain(self) -> RoutesTaken:
        lines = [
            describe(route, len(candidates), reason)
            for (route, reason), candidates in self._candidates.items()
        ]
        lines += [
            sentence.format(fell_back=count, tried=self._tried[sentence])
            for sentence, count in self._fell_back.items()
            if count
        ]
        taken = dict.fromkeys(route for route, _ in self._candidates)
        shared_first = sorted(
            taken, key=lambda route: (route == FIT_PER_CANDIDATE, not route.startswith("shared"))
        )
        return RoutesTaken(" + ".join(shared_first), "\n".join(lines))


@dataclass(frozen=True)
class Demands:
    """What bears on the choice of a route, besides the candidate and the data."""

    scoring: Scoring
    keep_models: bool = False
    # Kept in place of each fitted model. Only a summary of plain values goes into a checkpoint.
    summarise: Callable[[Estimator], Any] | None = None
    has_callbacks: bool = False
    to_optimum: bool = False
    forced_route: str | None = None

    @property
    def needs_models(self) -> bool:
        return self.keep_models or not set(self.scoring.keep) <= set(METHODS)

    @property
    def why_each_model_is_seen(self) -> str | None:
        """Who, if anyone, may look at more of a fitted model than its predictions."""
        if self.has_callbacks:
            return "callbacks watch each fit"
        for criterion in self.scoring.criteria:
            plain_default = criterion.is_default and set(criterion.params) <= {"sample_weight"}
            if not (criterion.reads_only_predictions or plain_default):
                return "the scorer may need each fitted model; one from make_scorer would not"
        return None


@dataclass(frozen=True)
class ScoringJob:
    estimator: Estimator
    candidates: list[Params]
    problem: Problem
    splits: Splits
    demands: Demands
    collector: ScoreCollector
    executor: Executor
    log: RouteLog
    tasks: CallbackTasks | None = None

    def note(self, route: str, reason: str, members: list[int]) -> None:
        self.log.note(route, reason, [self.candidates[member] for member in members])

    def signature(self, measures: Measures) -> str:
        """Of all that a candidate's result on a split depends on, apart from those two."""
        criteria = [
            [(c.name, c.label or c.scorer, c.is_default, c.params) for c in criteria]
            for criteria in (measures.test, measures.train, measures.pooled)
        ]
        return signature((self.problem.signature, self.estimator, criteria, measures.keep))

    def batch_signature(self, scores: BatchScores) -> str:
        """Of all that some candidates' partial scores depend on, apart from the cells."""
        candidates = [self.candidates[member] for member in scores.members]
        job = self.signature(scores.reducer.plan.measures)
        return signature((job, candidates, scores.side, scores.splits.signature))
