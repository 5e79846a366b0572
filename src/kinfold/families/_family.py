"""What every kind of model can do, and the rows that it learns from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from kinfold._types import Array, Bools, Estimator, Floats, Ints, Params
from kinfold.columns import ParsedTable, PastPlaces, Targets
from kinfold.estimators import Influences
from kinfold.scoring import Fold


@dataclass(frozen=True)
class Rows:
    """Encoded rows with their targets."""

    X: Floats  # quantities with NaN for missing; a category is a code, negative if it has none
    categorical: Bools  # for each feature
    targets: Targets
    past: PastPlaces | None = None  # in a table of series

    def __len__(self) -> int:
        return len(self.X)

    def take(self, rows: Ints) -> "Rows":
        return Rows(self.X[rows], self.categorical, self.targets.take(rows), self.past)


class TableSize(NamedTuple):
    """All that a plan knows of a table, so that every split tries the same candidates."""

    n_rows: int
    n_columns: int
    n_classes: int
    n_naive: int = 0  # forecasts, in a table of series

    @classmethod
    def of(cls, table: ParsedTable, n_classes: int) -> Self:
        if (past := table.past) is None:
            return cls(*table.shape, n_classes)
        n_columns = len(table.columns) - 1 + table.values(past.name).shape[-1]
        return cls(len(table), n_columns, n_classes, len(past.naive_titles))


class Cost(NamedTuple):
    """Rough seconds on one thread of the machine in docs/benchmarks.md."""

    fit: float
    row: float  # to predict one


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    seed: int = 0
    threads: int = 1


class Trial(NamedTuple):
    """What one fit says of a family's candidates."""

    # For each set of test rows, as (candidates, rows, outputs). NaN for one that was not tried.
    outputs: list[Floats]
    save: Callable[[], Params | None] = lambda: None  # gives what `Family.resume` can use


class Family(ABC):
    """An instance is a fitted model. Its *outputs* are one column of numbers, or probabilities."""

    title: ClassVar[str]
    by_default: ClassVar[bool] = True  # whether it earns its time in the usual blend
    needs_rows: ClassVar[bool] = False  # whether it predicts from the training rows
    needs_past: ClassVar[bool] = False  # whether it is only for series
    holds_out: ClassVar[bool] = False  # whether `held_out` takes the place of shuffled trials

    params: Params

    @classmethod
    def candidates(cls, size: TableSize, haste: int = 1) -> list[Params]:
        """Of those that tie, the first wins. `haste` asks for ones so many times as quick."""
        return [{}]

    @classmethod
    @abstractmethod
    def cost(cls, size: TableSize, haste: int = 1) -> Cost:
        """Of a trial on so many rows. A time limit is planned by it."""

    @classmethod
    def seconds_to_compile(cls) -> float:
        """Roughly, of its kernels that are not in the cache."""
        return 0.0

    @classmethod
    def try_out(
        cls, rows: Rows, tests: Sequence[Rows], candidates: list[Params], settings: FitSettings
    ) -> Trial:
        """Fit to `rows`, and predict `tests`. No test's outputs may depend on another's targets.

        A family overrides this where its candidates can share one fit.
        """
        models = [cls.fit(rows, params, settings) for params in candidates]
        outputs = [np.stack([model.outputs(test.X) for model in models]) for test in tests]
        return Trial(outputs, models[0].to_state) if len(models) == 1 else Trial(outputs)

    @classmethod
    @abstractmethod
    def fit(cls, rows: Rows, params: Params, settings: FitSettings) -> Self: ...

    @classmethod
    def resume(cls, saved: Params, rows: Rows, params: Params, settings: FitSettings) -> Self:
        """The model that `fit` gives, from what a trial on the same rows saved."""
        return cls.from_state(params, saved, rows)

    def held_out(self, folds: Sequence[Fold]) -> Floats:
        """The outputs for each fold's test rows from its training rows, fold after fold."""
        raise NotImplementedError

    @abstractmethod
    def outputs(self, X: Floats) -> Floats: ...

    @abstractmethod
    def describe(self) -> str:
        """The settings in words."""

    @abstractmethod
    def to_state(self) -> Params:
        """All that was fitted, as plain values and arrays. The keys are the model file's."""

    @classmethod
    @abstractmethod
    def from_state(cls, params: Params, state: Params, rows: Rows | None) -> Self:
        """Fits nothing. There are `rows` if the family `needs_rows`."""

    def reads(self, n_features: int) -> Bools:
        """Which features its outputs can depend on."""
        return np.ones(n_features, bool)

    def likeliest(self, X: Floats, outputs: Floats) -> Ints:
        """Each row's class, given its outputs."""
        return outputs.argmax(axis=1)

    def influences(self, X: Floats, limit: int | None) -> Influences | None:
        """The training rows behind each prediction, if it is made from rows."""
        return None


def estimator_outputs(model: Estimator, X: Floats, n_classes: int) -> Floats:
    if n_classes:
        return as_outputs(model.predict_proba(X), model.classes_, n_classes)
    return model.predict(X)[:, None]


def as_outputs(response: Floats, classes: Array, n_classes: int) -> Floats:
    """From predictions, or from the probabilities of those `classes` that a model has seen."""
    if not n_classes:
        return response.reshape(-1, 1)
    outputs = np.zeros((len(response), n_classes))
    outputs[:, classes] = response
    return outputs
