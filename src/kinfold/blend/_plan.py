"""What is asked of the blend, and the plan that every split then follows."""

from dataclasses import dataclass
from typing import Any

from kinfold._errors import InputError, spell
from kinfold._types import Params
from kinfold.blend._folds import default_folds
from kinfold.families import FAMILIES, TableSize

_MOST_TESTED, _FEWEST_TESTED = 50_000, 2000  # rows, by which candidates and shares are chosen
_OUTPUTS_TESTED = 250_000  # of those rows. Every candidate's are kept until the choice is made


@dataclass(frozen=True, kw_only=True)
class Recipe:
    model: str = "auto"  # or one family's name
    n_folds: int | None = None
    seed: int = 0
    keep_rows: bool | str = "auto"
    positive: int | None = None  # of two classes
    threshold: float | str = "auto"
    miss_cost: float | None = None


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


def make_plan(recipe: Recipe, size: TableSize) -> Plan:
    n_folds = recipe.n_folds or default_folds(size.n_rows)
    affordable = _OUTPUTS_TESTED // max(1, size.n_classes)
    return Plan(
        recipe=recipe,
        candidates={name: FAMILIES[name].candidates(size) for name in _families(recipe)},
        n_folds=n_folds,
        n_tested=max(1, min(_MOST_TESTED, max(_FEWEST_TESTED, affordable)) // n_folds),
    )


def _families(recipe: Recipe) -> list[str]:
    names = list(FAMILIES) if recipe.model == "auto" else [recipe.model]
    if recipe.keep_rows is False:
        names = [name for name in names if not FAMILIES[name].needs_rows]
    if not names:
        raise InputError(
            f"{spell('model', recipe.model)} predicts from the training rows, so it cannot go "
            f"with {spell('keep_rows', False)}."
        )
    return names
