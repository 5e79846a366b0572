"""The whole procedure: tune each family on the same splits, weigh them, calibrate, and refit.

All that follows the tuning is learnt from the families' held-out outputs, and never from outputs
for their own training rows.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import nnls

from kinfold._errors import InputError
from kinfold._types import Floats
from kinfold.families._blend import Blend, mix
from kinfold.families._calibration import fit_calibration
from kinfold.families._decision import decide
from kinfold.families._family import Choice, Family, FitSettings
from kinfold.families._ranges import fit_ranges
from kinfold.families._registry import FAMILIES
from kinfold.families._rows import TrainingRows
from kinfold.inference import ForwardFolds, ShuffledFolds
from kinfold.runtime import Progress
from kinfold.scoring import Fold, Splits

_LEAST_SHARE = 0.05
_MANY_ROWS = 10_000  # from which three folds judge as well as five
_REFITTING = 0.2  # of a family's time


@dataclass(frozen=True, kw_only=True)
class Recipe(FitSettings):
    model: str = "auto"  # or one family's name
    n_folds: int | None = None
    positive: int | None = None
    threshold: float | str = "auto"
    miss_cost: float | None = None
    fit_unshared: bool = False  # fit the families that earn no share too, so as to score them

    @property
    def families(self) -> list[type[Family]]:
        return list(FAMILIES.values()) if self.model == "auto" else [FAMILIES[self.model]]


def fit_blend(rows: TrainingRows, recipe: Recipe, progress: Progress) -> Blend:
    splits, families = _splits(rows, recipe), recipe.families
    tested, effort = rows.take(splits.cell_rows), sum(family.effort for family in families)
    errors: dict[str, Exception] = {}
    choices: dict[str, Choice] = {}
    for family in families:
        part = progress.part((1 - _REFITTING) * family.effort / effort)
        with _surviving(family.name, errors):
            choice = family.choose(rows, splits, recipe, part)
            if not np.isfinite(choice.held_out).all():
                raise ArithmeticError("its predictions are not finite")
            choices[family.name] = choice

    members: dict[str, Family] = {}
    while True:  # once, unless a family fails on all the rows after it ran on the splits
        held_out = {name: choices[name].held_out for name in choices if name not in errors}
        if not held_out:
            raise next(iter(errors.values()))
        shares = fit_shares(held_out, tested)
        wanted = held_out if recipe.fit_unshared else shares
        for name in [name for name in wanted if name not in members]:
            with _surviving(name, errors):
                members[name] = FAMILIES[name].fit(rows, choices[name].params, recipe)
        if shares.keys() <= members.keys():
            break
    progress.advance(_REFITTING)
    return Blend(
        rows=rows,
        members=members,
        shares=shares,
        losses={name: tested.loss(outputs) for name, outputs in held_out.items()},
        failures={name: _reason(error) for name, error in errors.items()},
        **_finish(rows, tested, *mix(held_out, shares), recipe=recipe),
    )


def fit_shares(held_out: dict[str, Floats], tested: TrainingRows) -> dict[str, float]:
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


def _splits(rows: TrainingRows, recipe: Recipe) -> Splits:
    n_folds = recipe.n_folds or (5 if len(rows) < _MANY_ROWS else 3)
    splitter: Any = ForwardFolds(n_folds)
    if rows.time is None:
        splitter = ShuffledFolds(n_folds, stratify=rows.n_classes > 0, seed=recipe.seed)
    return Splits(Fold(train, test) for train, test in splitter.split(rows.X, rows.y, rows.units))


def _finish(
    rows: TrainingRows, tested: TrainingRows, outputs: Floats, disagreement: Floats, recipe: Recipe
) -> dict[str, Any]:
    if not rows.n_classes:
        return {"ranges": fit_ranges(outputs[:, 0], disagreement, tested.y)}
    frequencies = rows.mean_output
    parts: dict[str, Any] = {"calibration": fit_calibration(outputs, tested, frequencies)}
    if rows.n_classes == 2:
        parts["decision"] = decide(
            frequencies,
            positive=recipe.positive,
            threshold=recipe.threshold,
            miss_cost=recipe.miss_cost,
        )
    return parts


@contextmanager
def _surviving(name: str, errors: dict[str, Exception]) -> Iterator[None]:
    """One family's failure, of whatever kind, is recorded and does not stop the others."""
    try:
        yield
    except Exception as error:
        errors[name] = error


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
