"""One parameter's range, which the guided and refined searches sample, narrow and lay a grid on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, TypeAlias

import numpy as np

from kinfold._errors import InputError
from kinfold.engine import fingerprint

_TAIL = 1e-3  # where a grid on an unbounded distribution ends
_STAND_IN_DRAWS = 256  # for a distribution that has no quantiles


@dataclass(frozen=True)
class ValueList:
    """Listed values. Numbers have an order; anything else is a category."""

    values: list[Any]
    ordered: bool

    def draw(self, rng: np.random.RandomState) -> Any:
        return self.values[rng.randint(len(self.values))]

    def at(self, quantile: float) -> Any:
        return self.values[min(int(quantile * len(self.values)), len(self.values) - 1)]

    def narrow(self, good: list[Any], tried: list[Any]) -> "ValueList":
        if self.ordered:
            low, high = _bracket(good, tried)
            return replace(self, values=[value for value in self.values if low <= value <= high])
        beaten = set(map(fingerprint, tried)) - set(map(fingerprint, good))
        return replace(self, values=[v for v in self.values if fingerprint(v) not in beaten])

    def grid(self, size: int) -> list[Any]:
        if not self.ordered or size >= len(self.values):
            return self.values
        return [
            self.values[i] for i in np.linspace(0, len(self.values) - 1, size).round().astype(int)
        ]


@dataclass(frozen=True)
class Window:
    """Part of a distribution, by quantile. A log-uniform one thus gets a geometric grid."""

    distribution: Any
    low: float = 0.0
    high: float = 1.0
    ordered: ClassVar[bool] = True

    @property
    def _discrete(self) -> bool:
        return hasattr(self.distribution, "pmf")

    @cached_property
    def _ends(self) -> tuple[float, float]:
        bounded = np.isfinite(self.distribution.support())
        low = self.low if self.low or bounded[0] else min(_TAIL, self.high / 2)
        return low, self.high if self.high < 1 or bounded[1] else max(1 - _TAIL, (1 + self.low) / 2)

    def draw(self, rng: np.random.RandomState) -> Any:
        return self._value(rng.uniform(self.low, self.high))

    def at(self, quantile: float) -> Any:
        low, high = self._ends
        return self._value(low + quantile * (high - low))

    def narrow(self, good: list[Any], tried: list[Any]) -> "Window":
        low, high = _bracket(good, tried)
        start, stop = self.distribution.cdf([low - self._discrete, high])
        return replace(self, low=max(self.low, start), high=min(self.high, stop))

    def grid(self, size: int) -> list[Any]:
        low, high = self._ends
        first, last = self._value(low), self._value(high)
        if self._discrete and last - first < size:
            values = np.arange(first, last + 1)
            return values[self.distribution.pmf(values) > 0].tolist()
        return list(
            dict.fromkeys(self._value(quantile) for quantile in np.linspace(low, high, size))
        )

    def _value(self, quantile: float) -> Any:
        if not self._discrete:
            return float(self.distribution.ppf(quantile))
        # The quantile at a window's lower edge is the last integer outside it.
        inset = (self.high - self.low) * 1e-9
        return int(self.distribution.ppf(np.clip(quantile, self.low + inset, self.high - inset)))


Axis: TypeAlias = ValueList | Window
Region: TypeAlias = dict[str, Axis]


def make_regions(distributions: Any, rng: np.random.RandomState) -> list[Region]:
    grids = distributions if isinstance(distributions, list | tuple) else [distributions]
    if not grids or not all(isinstance(grid, Mapping) for grid in grids):
        raise InputError(f"param_distributions={distributions!r} is not a dict or a list of dicts.")
    return [{name: _make_axis(name, grid[name], rng) for name in sorted(grid)} for grid in grids]


def _make_axis(name: str, values: Any, rng: np.random.RandomState) -> Axis:
    if hasattr(values, "ppf"):
        return Window(values)
    if hasattr(values, "rvs"):
        values = [values.rvs(random_state=rng) for _ in range(_STAND_IN_DRAWS)]
    if isinstance(values, str) or not np.iterable(values) or not len(listed := list(values)):
        raise InputError(
            f"The values of {name} are {values!r}. Give a non-empty list, or a SciPy distribution."
        )
    ordered = all(isinstance(value, Real) and not isinstance(value, bool) for value in listed)
    return ValueList(sorted(listed) if ordered else listed, ordered)


def _bracket(good: list[Any], tried: list[Any]) -> tuple[float, float]:
    """From the nearest poorer value below the good ones to the nearest above them."""
    lowest, highest = min(good), max(good)
    low = max((value for value in tried if value < lowest), default=-np.inf)
    return low, min((value for value in tried if value > highest), default=np.inf)
