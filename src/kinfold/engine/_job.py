"""One call of the engine, as the routes see it."""

from dataclasses import dataclass

from kinfold._types import Estimator, Params
from kinfold.engine._callbacks import CallbackTasks
from kinfold.engine._problem import Problem
from kinfold.engine._scoring import Criterion
from kinfold.engine._splits import Splits
from kinfold.engine._table import ScoreTable, Side


@dataclass(frozen=True)
class Job:
    estimator: Estimator
    candidates: list[Params]
    problem: Problem
    splits: Splits
    criteria: dict[Side, list[Criterion]]  # to compute split by split
    keep: tuple[str, ...]  # methods whose output on the test rows goes into the table
    table: ScoreTable
    keep_models: bool = False
    tasks: CallbackTasks | None = None
