"""What is asked of the blend, and the plan that every split then follows."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

from kinfold._checks import check_option
from kinfold._errors import InputError, spell
from kinfold._flags import MODELS
from kinfold._types import Params
from kinfold.blend._folds import default_folds
from kinfold.blend._importance import MOST_SHUFFLES
from kinfold.families import FAMILIES, TableSize

_MOST_TESTED, _FEWEST_TESTED = 50_000, 2000  # rows, by which candidates and shares are chosen
_OUTPUTS_TESTED = 250_000  # of those rows. Every candidate's are kept until the choice is made
_FEWEST_SHUFFLED, _MOST_SHUFFLED = 30_000, 100_000  # and between them, three for each row
MOST_HASTE = 10
_SPEED_UP = 0.75  # the power of the number of threads


@dataclass(frozen=True, kw_only=True)
class Recipe:
    model: str | Sequence[str] = "auto"  # or the names of families
    haste: int = 1
    n_folds: int | None = None
    seed: int = 0
    keep_rows: bool | str = "auto"
    positive: int | None = None  # of two classes
    threshold: float | str = "auto"
    miss_cost: float | None = None


def check_model(model: Any) -> str | list[str]:
    names = list(model) if isinstance(model, list | tuple) and model else [model]
    for name in names:
        check_option("model", name, MODELS)
    return "auto" if "auto" in names else [name for name in FAMILIES if name in names]


def check_keep_rows(value: Any) -> bool | str:
    if value not in ("auto", True, False):
        raise InputError(f"keep_rows={value!r} is not valid. Use 'auto', True or False.")
    return value if value == "auto" else bool(value)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """It is made from the table's size alone, so no row's target has a part in it."""

    recipe: Recipe
    candidates: dict[str, list[Params]]  # of each family
    n_folds: int
    n_tested: int  # the most rows of one inner fold that are predicted
    n_shuffled: int  # predictions for the columns' importance, in all the splits together


def make_plan(recipe: Recipe, size: TableSize) -> Plan:
    n_folds = recipe.n_folds or default_folds(size.n_rows)
    affordable = _OUTPUTS_TESTED // max(1, size.n_classes)
    names = families_of(recipe, size)
    return Plan(
        recipe=recipe,
        candidates={name: FAMILIES[name].candidates(size, recipe.haste) for name in names},
        n_folds=n_folds,
        n_tested=max(1, min(_MOST_TESTED, max(_FEWEST_TESTED, affordable)) // n_folds),
        n_shuffled=min(_MOST_SHUFFLED, max(_FEWEST_SHUFFLED, 3 * size.n_rows)),
    )


def estimate_seconds(recipe: Recipe, size: TableSize, threads: int, encoding: float) -> float:
    """Of all the splits and the last fit, if they share their fits. `encoding` is for one row."""
    plan = make_plan(recipe, size)
    k, n_rows = plan.n_folds, size.n_rows
    n_tested, total = min(n_rows, k * plan.n_tested), 0.0
    n_shuffled = min(plan.n_shuffled, MOST_SHUFFLES * n_rows * size.n_columns)
    # For the fits without two folds, one and none: how many, and the rows that they predict.
    levels = {
        2: (k * (k - 1) / 2, (k - 1) * n_tested),
        1: (k, n_tested + n_rows + n_shuffled),
        0: (1, 0),
    }
    for left_out, (n_fits, n_predicted) in levels.items():
        part = size._replace(n_rows=ceil(n_rows * max(1, k - left_out) / k))
        total += (n_fits + (left_out == 1) * k) * encoding * part.n_rows
        for family in (FAMILIES[name] for name in plan.candidates):
            if left_out < 2 or not family.holds_out:
                cost = family.cost(part, recipe.haste)
                total += n_fits * cost.fit + n_predicted * cost.row
    return total / min(threads, k + 1) ** _SPEED_UP


def families_of(recipe: Recipe, size: TableSize) -> list[str]:
    model = check_model(recipe.model)
    usual = [name for name, family in FAMILIES.items() if family.by_default]
    names = usual if model == "auto" else list(model)
    if not size.n_naive:
        if model != "auto" and (lacking := [name for name in names if FAMILIES[name].needs_past]):
            raise InputError(
                f"{spell('model', lacking[0])} repeats a series' earlier values, and these rows "
                f"are not taken for series. Give {spell('horizon')} if they are."
            )
        names = [name for name in names if not FAMILIES[name].needs_past]
    if recipe.keep_rows is False:
        names = [name for name in names if not FAMILIES[name].needs_rows]
    if not names:
        raise InputError(
            f"{spell('model', recipe.model)} predicts from the training rows, so it cannot go "
            f"with {spell('keep_rows', False)}."
        )
    return names
