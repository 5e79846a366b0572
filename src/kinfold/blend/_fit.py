"""One fit of the blend: try each family on the same splits, weigh them, calibrate, and refit.

All that follows the trials is learnt from the families' held-out outputs, and never from outputs
for their own training rows.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import nnls

from kinfold._errors import InputError
from kinfold._types import Floats, Params
from kinfold.blend._blend import Blend, mix
from kinfold.blend._probabilities import decide, fit_calibration
from kinfold.blend._ranges import fit_ranges
from kinfold.columns import Encoders, ParsedTable, Targets
from kinfold.families import FAMILIES, Family, FitSettings, Rows, TrialSplit
from kinfold.inference import ForwardFolds, ShuffledFolds
from kinfold.runtime import Progress
from kinfold.scoring import Fold

_LEAST_SHARE = 0.05
_MANY_ROWS = 10_000  # from which three folds judge as well as five
_REFITTING = 0.2  # of a family's time


@dataclass(frozen=True, kw_only=True)
class Recipe(FitSettings):
    model: str = "auto"  # or one family's name
    n_folds: int | None = None
    positive: int | None = None  # of two classes
    threshold: float | str = "auto"
    miss_cost: float | None = None
    fit_unshared: bool = False  # fit the families that earn no share too, so as to score them

    @property
    def families(self) -> dict[str, type[Family]]:
        return FAMILIES if self.model == "auto" else {self.model: FAMILIES[self.model]}


def fit_blend(table: ParsedTable, targets: Targets, recipe: Recipe, progress: Progress) -> Blend:
    encoders, X = Encoders.fit(table, targets)
    rows, folds = Rows(X, encoders.categorical, targets), _inner_folds(targets, recipe)
    splits = [_encoded(table, targets, fold) for fold in folds]
    tested = targets.take(np.concatenate([fold.test for fold in folds]))
    errors: dict[str, Exception] = {}
    chosen: dict[str, Params] = {}
    held_out: dict[str, Floats] = {}
    effort = sum(family.effort for family in recipe.families.values())
    for name, family in recipe.families.items():
        with _surviving(name, errors):
            part = progress.part((1 - _REFITTING) * family.effort / effort)
            trial = family.try_out(rows, splits, recipe, part)
            best = int(trial.errors.sum(axis=1).argmin())
            outputs = trial.outputs(best)
            if not np.isfinite(outputs).all():
                raise ArithmeticError("its predictions are not finite")
            chosen[name], held_out[name] = trial.candidates[best], outputs

    members: dict[str, Family] = {}
    while True:  # once, unless a family fails on all the rows after it ran on the splits
        held_out = {name: outputs for name, outputs in held_out.items() if name not in errors}
        if not held_out:
            raise next(iter(errors.values()))
        shares = fit_shares(held_out, tested)
        wanted = held_out if recipe.fit_unshared else shares
        for name in [name for name in wanted if name not in members]:
            with _surviving(name, errors):
                members[name] = FAMILIES[name].fit(rows, chosen[name], recipe)
        if shares.keys() <= members.keys():
            break
    progress.advance(_REFITTING)
    blend = Blend(
        encoders=encoders,
        rows=rows,
        members=members,
        shares=shares,
        losses={name: tested.loss(outputs) for name, outputs in held_out.items()},
        failures={name: _reason(error) for name, error in errors.items()},
    )
    return _finished(blend, tested, held_out, recipe)


def fit_shares(held_out: dict[str, Floats], tested: Targets) -> dict[str, float]:
    """The weighted mean with the least squared error, largest share first."""
    roots = 1.0 if tested.weights is None else np.sqrt(tested.weights)[:, None]
    ideal = tested.ideal
    misses = {name: (roots * (outputs - ideal)).ravel() for name, outputs in held_out.items()}
    while True:
        matrix = np.column_stack(list(misses.values()))
        matrix /= np.linalg.norm(matrix, axis=0).min() or 1.0
        # Least squares with one more equation, "the weights add up to 1", gives the weights that
        # obey it exactly, times a constant.
        wanted = np.append(np.zeros(len(matrix)), 1)
        weights = nnls(np.vstack([matrix, np.ones(len(misses))]), wanted)[0]
        shares = dict(zip(misses, (weights / weights.sum()).tolist(), strict=True))
        ranked = sorted(shares, key=lambda name: -shares[name])
        if shares[ranked[-1]] >= _LEAST_SHARE:
            return {name: shares[name] for name in ranked}
        del misses[ranked[-1]]


def _inner_folds(targets: Targets, recipe: Recipe) -> list[Fold]:
    y = targets.y
    n_folds = recipe.n_folds or (5 if len(y) < _MANY_ROWS else 3)
    splitter: Any = ForwardFolds(n_folds)
    if targets.time is None:
        splitter = ShuffledFolds(n_folds, stratify=targets.n_classes > 0, seed=recipe.seed)
    units = targets.groups if targets.time is None else targets.time
    return [Fold(train, test) for train, test in splitter.split(y, y, units)]


def _encoded(table: ParsedTable, targets: Targets, fold: Fold) -> TrialSplit:
    known, tested = targets.take(fold.train), targets.take(fold.test)
    encoders, X = Encoders.fit(table.take(fold.train), known)
    held_out = Rows(encoders.encode(table.take(fold.test)), encoders.categorical, tested)
    return TrialSplit(fold, Rows(X, encoders.categorical, known), held_out)


def _finished(blend: Blend, tested: Targets, held_out: dict[str, Floats], recipe: Recipe) -> Blend:
    """With ranges for numbers, and for classes a calibration and a decision."""
    outputs, disagreement = mix(held_out, blend.shares)
    if not tested.n_classes:
        return replace(blend, ranges=fit_ranges(outputs[:, 0], disagreement, tested.y))
    frequencies, decision = blend.rows.targets.mean_output, None
    if recipe.positive is not None:
        decision = decide(frequencies, recipe.positive, recipe.threshold, recipe.miss_cost)
    calibration = fit_calibration(outputs, tested, frequencies)
    return replace(blend, calibration=calibration, decision=decision)


@contextmanager
def _surviving(name: str, errors: dict[str, Exception]) -> Iterator[None]:
    """One family's failure, of whatever kind, is recorded and does not stop the others."""
    try:
        yield
    except Exception as error:
        errors[name] = error


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
