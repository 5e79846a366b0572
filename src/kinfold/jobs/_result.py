"""What the results of all jobs have in common."""

from dataclasses import dataclass
from typing import Any

from kinfold._caveat import Caveat
from kinfold._types import Params
from kinfold.inference import Evaluation, Printable
from kinfold.jobs._model import Model
from kinfold.jobs._options import JobOptions
from kinfold.jobs._shown import ShownMetric
from kinfold.tables import Dataset


@dataclass(frozen=True)
class Job:
    """What was asked, of which rows. Reports are made from it."""

    command: str  # tune, compare or train
    options: JobOptions
    data: Dataset  # without any rows set aside for a test
    metric: ShownMetric
    positive: int | None  # with two classes, the positive one's place

    @property
    def positive_label(self) -> Any:
        return None if self.positive is None else self.data.schema.classes[self.positive]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Result(Printable):
    job: Job
    evaluation: Evaluation
    model: Model
    warnings: list[Caveat]
    test: Evaluation | None
    n_rows: int

    @property
    def estimate(self) -> float:
        return self.job.metric.values(self.evaluation)[0]

    @property
    def low(self) -> float:
        return self.job.metric.values(self.evaluation)[1]

    @property
    def high(self) -> float:
        return self.job.metric.values(self.evaluation)[2]

    @property
    def baseline(self) -> float | None:
        score = self.evaluation.baseline
        return None if score is None else self.job.metric.sign * score

    @property
    def scoring(self) -> str:
        return self.job.metric.name

    @property
    def task(self) -> str:
        return self.job.data.schema.task

    @property
    def positive(self) -> Any:
        return self.job.positive_label

    @property
    def best_params(self) -> Params:
        return self.model.params

    def predict(self, table: Any, **options: Any) -> Any:
        """The same as `model.predict`."""
        return self.model.predict(table, **options)


def terminal_lines(result: Result) -> list[tuple[str, str]]:
    """What a result prints, as headings and texts."""
    return result._lines()
