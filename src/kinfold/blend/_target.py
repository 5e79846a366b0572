"""The forms in which a family may be given a numeric target: roots or logs, and less its trend.

A series' may also be given as *changes*: from the centre that its past gives, in its own unit.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy.stats import skew

from kinfold._types import Floats, Params
from kinfold.columns import TAIL, ParsedTable, PastPlaces, Targets
from kinfold.families import Rows

_SKEW_FOR_ROOTS, _SKEW_FOR_LOGS = 0.5, 1.0
_ROWS_PER_LAG = 12  # with fewer, the lags only drown the other columns, unless the form is changes
_LOG_MARGIN = 0.7  # about a factor of 2 beyond the training targets, where logs are cut off


Scale = Literal["plain", "roots", "logs", "changes"]


class Form(NamedTuple):
    scale: Scale = "plain"
    trend: bool = False
    with_past: bool = False  # whether the family sees a series' past


PLAIN, CHANGES = Form(), Form("changes", with_past=True)


def forms_for(targets: Targets, table: ParsedTable) -> list[Form]:
    """Those worth trying, the usual one first."""
    if targets.n_classes:
        return [PLAIN]
    # Only other columns can tell more of a series' level than its past does.
    if table.past and not table.past.needed_of(table.columns):
        return [CHANGES]
    y = targets.y
    scales: list[Scale] = ["plain"]
    if y.min() >= 0 and y.max() > 1.01 * y.min():
        skewness = skew(y / y.max())
        scales += ["roots"] if skewness > _SKEW_FOR_ROOTS else []
        scales += ["logs"] if skewness > _SKEW_FOR_LOGS and y.min() > 0 else []
    trends = [False] if targets.time is None else [False, True]
    if table.past is None:
        return [Form(*choice) for choice in product(scales, trends)]
    with_past = len(y) >= _ROWS_PER_LAG * table.values(table.past.name).shape[-1]
    return [CHANGES, *(Form(*choice, with_past) for choice in product(scales, trends))]


@dataclass(frozen=True)
class Transform:
    """Takes the target to a form, and a family's outputs back from it."""

    scale: Scale
    clock: int | None  # the place of the feature that is the time, if there is a trend
    slope: float
    origin: float  # the time at which the trend is 0
    low: float | None  # the limits of an output in logs, or of a change that is taught
    high: float | None
    never_negative: bool
    factor: float = 1.0  # undoes the bias of coming back from roots or logs
    past: PastPlaces | None = None
    with_past: bool = False

    @classmethod
    def fit(cls, rows: Rows, form: Form, clock: int | None) -> Self | None:
        """None for classes, which have only the plain form."""
        targets, past = rows.targets, rows.past
        if targets.n_classes:
            return None
        y, clock = _scaled(rows, form.scale), clock if form.trend else None
        slope, origin, low, high = 0.0, 0.0, None, None
        if clock is not None:
            slope, origin = _line(rows.X[:, clock], y, targets.weights)
            y = y - slope * (rows.X[:, clock] - origin)
        if form.scale == "logs":
            low, high = float(y.min() - _LOG_MARGIN), float(y.max() + _LOG_MARGIN)
        elif form.scale == "changes" and past:
            low = float(np.quantile(y, TAIL, method="lower"))
            high = float(np.quantile(y, 1 - TAIL, method="higher"))
            drift = np.nan_to_num(rows.X[:, past.drift])
            slope = float(np.clip(drift @ y.clip(low, high) / (drift @ drift or 1), 0, 1))
        never_negative = bool(targets.y.min() >= 0)
        fitted = cls(form.scale, clock, slope, origin, low, high, never_negative)
        return replace(fitted, past=past, with_past=form.with_past)

    def forth(self, rows: Rows) -> Rows:
        y = _scaled(rows, self.scale) - self._trend(rows.X)
        if self.scale == "changes":
            y = np.clip(y, self.low, self.high)
        return replace(rows, X=self.shown(rows.X), targets=replace(rows.targets, y=y))

    def shown(self, X: Floats) -> Floats:
        """The features as the family gets them.

        Changes are learnt without those that tell when and which series. By them, a family would
        memorise shocks that will not come again.
        """
        if (past := self.past) is None:
            return X
        X = X.copy()
        X[:, past.ahead] = X[:, past.ahead].clip(max=past.horizon)
        if self.scale == "changes":
            X[:, [past.centre, past.unit, *past.labels]] = 0
        if not self.with_past:
            X[:, past.centre :] = 0
        return X

    def back(self, outputs: Floats, X: Floats) -> Floats:
        """`outputs` are as (..., rows, 1)."""
        trend = np.reshape(self._trend(X), (-1, 1))
        if self.scale == "roots":
            return self.factor * np.maximum(outputs + trend, 0) ** 2
        if self.scale == "logs":
            return self.factor * np.exp(np.clip(outputs, self.low, self.high) + trend)
        outputs = outputs + trend
        if self.scale == "changes" and (past := self.past):
            # A series of nothing but zeros has only a borrowed unit, and stays at 0.
            moves = (np.abs(X[:, [past.centre, *range(past.first_naive, past.drift)]]) > 0).any(1)
            outputs = X[:, [past.centre]] + (moves * X[:, past.unit])[:, None] * outputs
        return np.maximum(outputs, self.floor(X))

    def floor(self, X: Floats) -> Floats | float:
        """A target that was never negative is not predicted so, until its series has been."""
        if not self.never_negative:
            return -np.inf
        if self.past is None:
            return 0.0
        last = X[:, self.past.centre] / X[:, self.past.unit] + X[:, self.past.first_naive]
        return np.where(last < -1e-6, -np.inf, 0)[:, None]

    @property
    def places(self) -> list[int]:
        """Of the features that it reads."""
        own = range(self.past.centre, self.past.drift + 1) if self.past else ()
        return [*own] if self.clock is None else [self.clock, *own]

    def describe(self) -> list[str]:
        scale = [] if self.scale == "plain" else [f"in {self.scale}"]
        trend = [] if self.clock is None else ["with a trend"]
        return scale + trend + (["without the past"] if self.past and not self.with_past else [])

    def _trend(self, X: Floats) -> Floats | float:
        if self.scale == "changes" and self.past:
            # Beyond the horizon, a series drifts on, as far as such drift came true within it.
            further = np.fmax(X[:, self.past.ahead] / self.past.horizon - 1, 0)
            return self.slope * further * np.nan_to_num(X[:, self.past.drift])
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
        } | ({"with_past": self.with_past} if self.past else {})

    @classmethod
    def from_state(cls, state: Params, past: PastPlaces | None) -> Self:
        keys = ("scale", "clock", "slope", "origin", "low", "high", "never_negative", "factor")
        transform = cls(*(state[key] for key in keys))
        return replace(transform, past=past, with_past=state["with_past"]) if past else transform


def _scaled(rows: Rows, scale: Scale) -> Floats:
    """A test row may have no root or log, but then no split that learns from it asks for one."""
    y = rows.targets.y
    if scale == "changes" and rows.past:
        return (y - rows.X[:, rows.past.centre]) / rows.X[:, rows.past.unit]
    if scale == "roots":
        return np.sqrt(np.where(y >= 0, y, np.nan))
    return np.log(np.where(y > 0, y, np.nan)) if scale == "logs" else y


def _line(time: Floats, y: Floats, weights: Floats | None) -> tuple[float, float]:
    """Its slope, and the mean time."""
    origin = float(np.average(time, weights=weights))
    moments = np.average([(time - origin) * (y - y.mean()), (time - origin) ** 2], 1, weights)
    return float(moments[0] / moments[1]), origin


def bias_factors(held_out: Floats, tested: Targets) -> Floats:
    """What makes the mean of outputs, as (..., rows, 1), that of the targets."""
    means = np.average(held_out[..., 0], axis=-1, weights=tested.weights)
    return tested.mean_output[0] / np.where(means == 0, 1, means)
