"""What every kind of model can do. A new kind is one subclass, and one line in `FAMILIES`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from kinfold._types import Array, Estimator, Floats, Params
from kinfold.engine import Engine
from kinfold.estimators import Influences
from kinfold.families._rows import TrainingRows
from kinfold.runtime import Progress
from kinfold.scoring import Problem, Scoring, Splits, make_criteria

Arrays: TypeAlias = dict[str, Array]


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    seed: int = 0
    threads: int = 1


class Choice(NamedTuple):
    params: Params
    held_out: Floats  # its outputs for the splits' test rows, in the order of the splits


class Family(ABC):
    """An instance is a fitted model. Its *outputs* are one column of numbers, or probabilities."""

    name: ClassVar[str]  # as `--model` takes it
    title: ClassVar[str]
    effort: ClassVar[float]  # its rough part of a fit's time, for the progress bar

    rows: TrainingRows
    params: Params

    @classmethod
    @abstractmethod
    def choose(
        cls, rows: TrainingRows, splits: Splits, settings: FitSettings, progress: Progress
    ) -> Choice:
        """The settings with the least squared error on these splits."""

    @classmethod
    @abstractmethod
    def fit(cls, rows: TrainingRows, params: Params, settings: FitSettings) -> Self: ...

    @abstractmethod
    def outputs(self, X: Floats) -> Floats: ...

    @abstractmethod
    def describe(self) -> str:
        """The settings in words."""

    @abstractmethod
    def dump(self) -> Arrays:
        """What `restore` needs besides the rows and the settings, with no Python object in it."""

    @classmethod
    @abstractmethod
    def restore(cls, rows: TrainingRows, params: Params, arrays: Arrays) -> Self:
        """Fits nothing that is slow or random."""

    def influences(self, X: Floats, limit: int | None) -> Influences | None:
        """The training rows behind each prediction, if it is made from rows."""
        return None


def choose_by_engine(
    engine: Engine, candidates: list[Params], rows: TrainingRows, splits: Splits, progress: Progress
) -> Choice:
    """Only the winner's predictions are kept, since all the candidates' might not fit in memory."""
    metric = "neg_brier_score" if rows.n_classes else "neg_mean_squared_error"
    [criterion] = make_criteria(engine.estimator, metric)
    scoring = Scoring((replace(criterion, params=rows.weight_params),), False, "raise")
    [table] = engine.score(candidates, [splits], scoring, progress.part(0.8))
    best = candidates[int(np.argmax(table.test[criterion.name] @ splits.test_sizes))]
    method = "predict_proba" if rows.n_classes else "predict"
    [kept] = engine.score([best], [splits], replace(scoring, keep=(method,)), progress.part(0.2))
    return Choice(best, as_outputs(kept.responses()[method], np.unique(rows.y), rows))


def problem_of(X: Floats, rows: TrainingRows) -> Problem:
    return Problem(X, rows.y, rows.weight_params)


def estimator_outputs(model: Estimator, X: Floats, rows: TrainingRows) -> Floats:
    if rows.n_classes:
        return as_outputs(model.predict_proba(X), model.classes_, rows)
    return model.predict(X)[:, None]


def as_outputs(response: Floats, classes: Array, rows: TrainingRows) -> Floats:
    """From predictions, or from the probabilities of those `classes` that a model has seen."""
    if not rows.n_classes:
        return response.reshape(-1, 1)
    outputs = np.zeros((len(response), rows.n_classes))
    outputs[:, classes] = response
    return outputs
