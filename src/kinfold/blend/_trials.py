"""Fit the families to some rows and predict others; then choose by those held-out outputs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kinfold._errors import InputError
from kinfold._types import Floats, Ints, Params
from kinfold.blend._guard import Guard
from kinfold.blend._target import Form, Transform, bias_factors
from kinfold.columns import Encoders, ParsedTable, Targets
from kinfold.families import FAMILIES, FitSettings, Rows

# Near a tie. Logs even out the percent errors, and changes still serve when a series' level moves.
_FAVOURED = {"logs": 1.08, "changes": 1.1}


class Training(NamedTuple):
    """Some rows as the families take them, with all that was fitted to get them so."""

    encoders: Encoders
    guard: Guard
    table: ParsedTable
    encoded: Floats  # before the guard
    rows: Rows

    @classmethod
    def fit(cls, table: ParsedTable, targets: Targets) -> "Training":
        encoders, X = Encoders.fit(table, targets)
        rows = Rows(X, encoders.categorical, targets, encoders.past)
        guard = Guard.fit(rows)
        return cls(encoders, guard, table, X, replace(rows, X=guard(X)))

    def as_new(self, rows: Ints) -> Floats:
        """Some of them before the guard, as a held-out prediction had them."""
        return self.encoders.encode(self.table.take(rows)) if self.rows.past else self.encoded[rows]

    def other_rows(self, table: ParsedTable, targets: Targets) -> Rows:
        return replace(self.rows, X=self.guard(self.encoders.encode(table)), targets=targets)

    def in_form(self, form: Form) -> tuple[Transform | None, Rows]:
        transform = Transform.fit(self.rows, form, self.guard.clock)
        return transform, transform.forth(self.rows) if transform else self.rows


class Attempt(NamedTuple):
    family: str
    form: Form
    candidates: list[Params]


@dataclass(frozen=True)
class TrialTask:
    table: ParsedTable
    targets: Targets
    train: Ints
    tests: list[Ints]
    attempts: list[Attempt]
    save: bool  # whether these training rows are an outer split's, which will want the models
    settings: FitSettings


def run_trials(task: TrialTask) -> Params:
    """Plain values: for each attempt, its `outputs` and what it `saved`, or its `failure`."""
    table, targets = task.table, task.targets
    training = Training.fit(table.take(task.train), targets.take(task.train))
    tests = [training.other_rows(table.take(rows), targets.take(rows)) for rows in task.tests]
    results: list[Params] = []
    for name, form, candidates in task.attempts:
        failures: dict[str, str] = {}
        with surviving(name, failures):
            transform, rows = training.in_form(form)
            shown = [transform.forth(test) if transform else test for test in tests]
            outputs, save = FAMILIES[name].try_out(rows, shown, candidates, task.settings)
            if transform:
                pairs = zip(outputs, tests, strict=True)
                outputs = [transform.back(found, test.X) for found, test in pairs]
            results.append({"outputs": outputs, "saved": save() if task.save else None})
        if failures:
            results.append({"failure": failures[name]})
    return {"results": results}


class Choice(NamedTuple):
    """What a split's inner folds say of one family."""

    form: Form
    params: Params
    held_out: Floats | None  # fold after fold. None for a family that holds rows out itself
    factor: float = 1.0
    saved: Params | None = None  # by a trial on the split's own training rows


def choose(
    form: Form, candidates: list[Params], outputs: Sequence[Floats], tested: Targets
) -> Choice:
    """The candidate with the least squared error, from each inner fold's `outputs`."""
    held_out, factors = np.concatenate(outputs, axis=1), np.ones(len(candidates))
    if form.scale in ("roots", "logs"):
        factors = bias_factors(held_out, tested)
    ideal, weights = tested.ideal, tested.weights
    squares = [
        ((f * found - ideal) ** 2).sum(1) for f, found in zip(factors, held_out, strict=True)
    ]
    losses = np.average(squares, axis=1, weights=weights)
    if not np.isfinite(losses).any():
        raise ArithmeticError("its predictions are not finite")
    best = int(np.nanargmin(losses))
    return Choice(form, candidates[best], factors[best] * held_out[best], float(factors[best]))


def best_form(choices: Sequence[Choice], tested: Targets) -> Form:
    """By the product of RMSE and MAE, since a few rows decide the RMSE of a skewed target."""

    def error(choice: Choice) -> float:
        assert choice.held_out is not None
        misses = np.abs(choice.held_out - tested.ideal)[:, 0]
        typical = float(np.average(misses, weights=tested.weights))
        favour = _FAVOURED.get(choice.form.scale, 1)
        return typical * np.sqrt(tested.loss(choice.held_out)) / favour

    return min(choices, key=error).form


def with_factor(transform: Transform | None, choice: Choice) -> Transform | None:
    return transform and replace(transform, factor=choice.factor)


@contextmanager
def surviving(name: str, failures: dict[str, str]) -> Iterator[None]:
    """One family's failure, of whatever kind, is recorded and does not stop the others."""
    try:
        yield
    except Exception as error:
        known = isinstance(error, InputError)
        failures[name] = str(error) if known else f"{type(error).__name__}: {error}"
