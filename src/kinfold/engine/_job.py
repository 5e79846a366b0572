"""One call of the engine, as the routes see it."""

from dataclasses import dataclass, field
from functools import cached_property

from kinfold._types import Estimator, Params
from kinfold.engine._callbacks import CallbackTasks
from kinfold.runtime import Executor, signature
from kinfold.scoring import Criterion, Problem, ScoreTable, Side, Splits


@dataclass(frozen=True)
class Job:
    estimator: Estimator
    candidates: list[Params]
    problem: Problem
    splits: Splits
    criteria: dict[Side, list[Criterion]]  # to compute split by split
    keep: tuple[str, ...]  # methods whose output on the test rows goes into the table
    table: ScoreTable
    workers: Executor
    pooled: list[Criterion] = field(default_factory=list)  # to sum over all the test rows
    keep_models: bool = False
    tasks: CallbackTasks | None = None

    @cached_property
    def signature(self) -> str:
        """Of all that a candidate's result on a split depends on, apart from those two."""
        measures = [
            [(c.name, c.label or c.scorer, c.is_default, c.params) for c in criteria]
            for criteria in (self.criteria["test"], self.criteria["train"], self.pooled)
        ]
        return signature((self.problem.signature, self.estimator, measures, self.keep))
