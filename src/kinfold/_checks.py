"""Argument checks whose errors name the value and the remedy."""

from collections.abc import Collection
from dataclasses import fields
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, TypeVar

from kinfold._errors import InputError, spell

_HIGHEST_LEVEL = 0.999999999

Options = TypeVar("Options")


def make_options(kind: type[Options], given: dict[str, Any], caller: str) -> Options:
    """A dataclass of options, from the keywords that the function `caller` was given."""
    known = [option.name for option in fields(kind)]  # type: ignore[arg-type]
    for name in (name for name in given if name not in known):
        close = get_close_matches(name, known, n=1)
        advice = f"Did you mean {close[0]!r}?" if close else f"It takes {', '.join(known)}."
        raise TypeError(f"{caller}() has no option {name!r}. {advice}")
    return kind(**given)


def check_option(name: str, value: Any, options: Collection[Any], besides: str = "") -> None:
    if not (isinstance(value, str | bool | None) and value in options):
        known = ", ".join(repr(option) for option in options)
        extra = f", or {besides}" if besides else ""
        raise InputError(f"{spell(name, value)} is not an option. Use one of {known}{extra}.")


def check_estimator(value: Any) -> None:
    kind = value if isinstance(value, type) else type(value)
    if hasattr(value, "__sklearn_tags__"):
        if value is not kind:
            return
        remedy = f"Call it to make one: {kind.__name__}()."
    elif kind.__module__.startswith("kinfold."):
        remedy = (
            "To judge the way that Kinfold makes a model, use kinfold.train, or give "
            "AutoRegressor() or AutoClassifier() here. To score a saved model on new rows, give "
            "the result of its predict to a function of sklearn.metrics."
        )
    else:
        remedy = "Give one such as Ridge(), or an instance of a subclass of BaseEstimator."
    found = f"the class {kind.__name__}" if value is kind else f"a {kind.__name__}"
    raise InputError(f"This needs a scikit-learn estimator, and got {found}. {remedy}")


def check_count(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{spell(name, value)} is not valid. Use an integer of at least {least}.")
    if most is not None and int(value) > most:
        raise InputError(f"{spell(name, value)} is too large. The limit is {most:,}.")
    return int(value)


def check_between(name: str, value: Any, low: float, high: float = float("inf")) -> float:
    """Check that `value` lies strictly between two limits."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        span = f"above {low:g}" if high == float("inf") else f"between {low:g} and {high:g}"
        raise InputError(f"{spell(name, value)} is not valid. Use a finite number {span}.")
    return float(value)


def check_level(value: Any, name: str = "level") -> float:
    """Nearer to 1, the tails that are left would be lost in rounding."""
    if check_between(name, value, 0, 1) > _HIGHEST_LEVEL:
        raise InputError(f"{spell(name, value)} is too near 1. The limit is {_HIGHEST_LEVEL}.")
    return float(value)
