"""The forms in which a family may be given a numeric target: roots or logs, and less its trend."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy.stats import skew

from kinfold._types import Floats, Params
from kinfold.columns import Targets
from kinfold.families import Rows

_SKEW_FOR_ROOTS, _SKEW_FOR_LOGS = 0.5, 1.0
_LOG_MARGIN = 0.7  # about a factor of 2 beyond the training targets, where logs are cut off


Scale = Literal["plain", "roots", "logs"]


class Form(NamedTuple):
    scale: Scale = "plain"
    trend: bool = False


PLAIN = Form()


def forms_for(targets: Targets) -> list[Form]:
    """Those worth trying, the plain one first."""
    if targets.n_classes:
        return [PLAIN]
    y = targets.y
    scales: list[Scale] = ["plain"]
    if y.min() >= 0 and y.max() > 1.01 * y.min():
        skewness = skew(y / y.max())
        scales += ["roots"] if skewness > _SKEW_FOR_ROOTS else []
        scales += ["logs"] if skewness > _SKEW_FOR_LOGS and y.min() > 0 else []
    trends = [False] if targets.time is None else [False, True]
    return [Form(*choice) for choice in product(scales, trends)]


@dataclass(frozen=True)
class Transform:
    """Takes the target to a form, and a family's outputs back from it."""

    scale: Scale
    clock: int | None  # the place of the feature that is the time, if there is a trend
    slope: float
    origin: float  # the time at which the trend is 0
    low: float | None  # in logs, the limits of an output. Beyond them, errors would explode
    high: float | None
    never_negative: bool
    factor: float = 1.0  # undoes the bias of coming back from roots or logs

    @classmethod
    def fit(cls, rows: Rows, form: Form, clock: int | None) -> Self | None:
        """None for classes, which have only the plain form."""
        targets = rows.targets
        if targets.n_classes:
            return None
        y = _scaled(targets.y, form.scale)
        clock, slope, origin = clock if form.trend else None, 0.0, 0.0
        if clock is not None:
            origin = float(np.average(rows.X[:, clock], weights=targets.weights))
            time = rows.X[:, clock] - origin
            moments = np.average([time * (y - y.mean()), time**2], 1, targets.weights)
            slope = float(moments[0] / moments[1])
            y = y - slope * time
        low = float(y.min() - _LOG_MARGIN) if form.scale == "logs" else None
        high = float(y.max() + _LOG_MARGIN) if form.scale == "logs" else None
        return cls(form.scale, clock, slope, origin, low, high, bool(targets.y.min() >= 0))

    def forth(self, rows: Rows) -> Rows:
        y = _scaled(rows.targets.y, self.scale) - self._trend(rows.X)
        return replace(rows, targets=replace(rows.targets, y=y))

    def back(self, outputs: Floats, X: Floats) -> Floats:
        """`outputs` are as (..., rows, 1)."""
        trend = np.reshape(self._trend(X), (-1, 1))
        if self.scale == "roots":
            return self.factor * np.maximum(outputs + trend, 0) ** 2
        if self.scale == "logs":
            return self.factor * np.exp(np.clip(outputs, self.low, self.high) + trend)
        return np.maximum(outputs + trend, 0 if self.never_negative else -np.inf)

    @property
    def places(self) -> list[int]:
        """Of the features that it reads."""
        return [] if self.clock is None else [self.clock]

    def describe(self) -> list[str]:
        return [f"in {self.scale}"] * (self.scale != "plain") + ["with a trend"] * (
            self.clock is not None
        )

    def _trend(self, X: Floats) -> Floats | float:
        return 0.0 if self.clock is None else self.slope * (X[:, self.clock] - self.origin)

    def to_state(self) -> Params:
        return {
            "scale": self.scale,
            "clock": self.clock,
            "slope": self.slope,
            "origin": self.origin,
            "low": self.low,
            "high": self.high,
            "never_negative": self.never_negative,
            "factor": self.factor,
        }

    @classmethod
    def from_state(cls, state: Params) -> Self:
        keys = ("scale", "clock", "slope", "origin", "low", "high", "never_negative", "factor")
        return cls(*(state[key] for key in keys))


def _scaled(y: Floats, scale: Scale) -> Floats:
    """A test row may have no root or log, but then no split that learns from it asks for one."""
    if scale == "roots":
        return np.sqrt(np.where(y >= 0, y, np.nan))
    return np.log(np.where(y > 0, y, np.nan)) if scale == "logs" else y


def bias_factors(held_out: Floats, tested: Targets) -> Floats:
    """What makes the mean of outputs, as (..., rows, 1), that of the targets."""
    means = np.average(held_out[..., 0], axis=-1, weights=tested.weights)
    return tested.mean_output[0] / np.where(means == 0, 1, means)
