"""What every kind of model can do, and the rows that it learns from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from kinfold._types import Array, Bools, Estimator, Floats, Ints, Params
from kinfold.columns import Targets
from kinfold.engine import Engine
from kinfold.estimators import Influences
from kinfold.families._preparation import Preparation
from kinfold.runtime import Progress
from kinfold.scoring import Fold, Problem, Scoring, Splits, make_criteria


@dataclass(frozen=True)
class Rows:
    """Encoded rows with their targets."""

    X: Floats  # quantities with NaN for missing; a category is a code, negative if it has none
    categorical: Bools  # for each feature
    targets: Targets

    def __len__(self) -> int:
        return len(self.X)

    def take(self, rows: Ints) -> "Rows":
        return Rows(self.X[rows], self.categorical, self.targets.take(rows))


class TrialSplit(NamedTuple):
    """Both sides are encoded by encoders that saw only `training`."""

    fold: Fold  # the two sides' places among all the rows
    training: Rows
    held_out: Rows


class Trial(NamedTuple):
    """How a family's candidates did on some splits."""

    candidates: list[Params]  # of those that tie, the first is to win
    errors: Floats  # as (candidates, splits): the sum of the held-out rows' squared errors
    # From a candidate's number to its held-out outputs, split after split. They are made when
    # asked for, since all the candidates' might not fit in memory.
    outputs: Callable[[int], Floats]


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    seed: int = 0
    threads: int = 1


class Family(ABC):
    """An instance is a fitted model. Its *outputs* are one column of numbers, or probabilities."""

    title: ClassVar[str]
    effort: ClassVar[float]  # its rough part of a fit's time, for the progress bar
    needs_rows: ClassVar[bool] = False  # whether it predicts from the training rows

    params: Params

    @classmethod
    @abstractmethod
    def try_out(
        cls, rows: Rows, splits: Sequence[TrialSplit], settings: FitSettings, progress: Progress
    ) -> Trial:
        """Score candidates that suit `rows`, each fitted to the training side of every split."""

    @classmethod
    @abstractmethod
    def fit(cls, rows: Rows, params: Params, settings: FitSettings) -> Self: ...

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

    def likeliest(self, X: Floats, outputs: Floats) -> Ints:
        """Each row's class, given its outputs."""
        return outputs.argmax(axis=1)

    def influences(self, X: Floats, limit: int | None) -> Influences | None:
        """The training rows behind each prediction, if it is made from rows."""
        return None


def trial_of(splits: Sequence[TrialSplit], found: Sequence[tuple[Params, list[Floats]]]) -> Trial:
    """From a few candidates, each with its outputs for every split."""
    tested = [split.held_out.targets for split in splits]
    errors = [
        [t.loss(part) * t.total_weight for t, part in zip(tested, parts, strict=True)]
        for _, parts in found
    ]
    return Trial(
        [params for params, _ in found], np.array(errors), lambda i: np.vstack(found[i][1])
    )


def trial_by_engine(
    estimator: Estimator,
    candidates: list[Params],
    splits: Sequence[TrialSplit],
    *,
    threads: int,
    progress: Progress,
) -> Trial:
    """For a model whose candidates share their work on one of the engine's routes."""
    n_classes = splits[0].training.targets.n_classes
    metric = "neg_brier_score" if n_classes else "neg_mean_squared_error"
    method = "predict_proba" if n_classes else "predict"
    [criterion] = make_criteria(estimator, metric)

    def on_engine(split: TrialSplit) -> tuple[Engine, Splits, Scoring]:
        training, held_out = split.training, split.held_out
        preparation = Preparation.fit(training.X, training.categorical)
        both = [training.targets, held_out.targets]
        weights = {}
        if training.targets.weights is not None:
            weights = {"sample_weight": np.concatenate([side.weights for side in both])}
        X = preparation.transform(np.vstack([training.X, held_out.X]))
        problem = Problem(X, np.concatenate([side.y for side in both]), weights)
        fold = Fold(np.arange(len(training)), np.arange(len(training), len(X)))
        scoring = Scoring((replace(criterion, params=weights),), False, "raise")
        return Engine(estimator, problem, threads, to_optimum=True), Splits([fold]), scoring

    def errors(split: TrialSplit) -> Floats:
        engine, folds, scoring = on_engine(split)
        [table] = engine.score(candidates, [folds], scoring, progress.part(1 / len(splits)))
        # scikit-learn's Brier score for two classes counts only one of them.
        counted = 2 if n_classes and len(np.unique(engine.problem.y)) == 2 else 1
        return -counted * table.test[criterion.name][:, 0] * split.held_out.targets.total_weight

    def outputs(split: TrialSplit, number: int) -> Floats:
        engine, folds, scoring = on_engine(split)
        keeping = replace(scoring, keep=(method,))
        [table] = engine.score([candidates[number]], [folds], keeping, Progress())
        return as_outputs(table.responses()[method], np.unique(engine.problem.y), n_classes)

    return Trial(
        candidates,
        np.column_stack([errors(split) for split in splits]),
        lambda number: np.vstack([outputs(split, number) for split in splits]),
    )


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
