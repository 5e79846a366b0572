"""One call of the engine, as the routes see it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kinfold._types import Estimator, Params
from kinfold.engine._callbacks import CallbackTasks
from kinfold.engine._explanation import RouteLog
from kinfold.runtime import Executor, signature
from kinfold.scoring import METHODS, BatchScores, Measures, Problem, ScoreCollector, Scoring, Splits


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
