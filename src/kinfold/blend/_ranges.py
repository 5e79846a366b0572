"""A range for each predicted number, from errors on rows that the model had not seen.

Errors are divided by a local scale, and the range reaches as far as the wanted fraction of those
ratios: the normalised conformal interval. The scale follows the size of the prediction, how much
the blend's families disagree, and which cells are unknown. It has too few parameters to memorise
the errors. Where those are lopsided, so is the range. For a series, all of that is in the row's
own unit, and the scale also grows as a power of the steps ahead.
"""

from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from kinfold._errors import InputError
from kinfold._types import Bools, Floats, Params
from kinfold.columns import PastPlaces, Targets

_ROWS_PER_KNOT, _MOST_KNOTS = 100, 6
_QUANTILE, _ROUNDING = 0.9, 0.05  # of the errors, which the scale follows; of the loss's corner
_PENALTY = 2.0  # on each slope, towards a scale that is the same everywhere
_EVEN_SIDES = 100  # rows' worth of belief that errors reach as far up as down
_WIDENING, _LEAST_WIDENING = 0.25, 0.05  # powers of the steps ahead
_HALF_LIFE = 0.25  # of the held-out period, in which a series' error loses half its weight
_FEWEST_IN_HALF_LIFE = 100  # errors
_SERIES_CAUTION = 1.04  # one forecast's errors are alike, so they tell less than their number says
_FLOOR = 0.1  # of the typical error; less disagreement than this tells no more
_LEAST_ERROR = 0.02  # likewise, so that exact predictions do not take the scale to 0


class Doubts(NamedTuple):
    """Signs that some predictions are less sure than others."""

    disagreement: Floats
    unknown: Bools  # as (rows, features in which that is routine): a blank or a rare level
    units: Floats | float = 1.0
    ahead: Floats | None = None  # the log of the steps, for series

    @classmethod
    def of(cls, disagreement: Floats, unknown: Bools, X: Floats, past: PastPlaces | None) -> Self:
        if past is None:
            return cls(disagreement, unknown)
        ahead = np.log(np.nan_to_num(X[:, past.ahead], nan=1))
        return cls(disagreement, unknown, X[:, past.unit], ahead)

    @property
    def expected(self) -> Floats | float:
        """What the scale is in proportion to, before any error is seen."""
        return self.units if self.ahead is None else self.units * np.exp(_WIDENING * self.ahead)


@dataclass(frozen=True)
class Ranges:
    knots: Floats  # predictions, between which the log of the scale is linear
    slopes: Floats  # of the `_terms`
    typical_error: float
    sides: Floats  # what the scale is multiplied by, below and above the prediction
    ratios: Floats  # of the held-out errors to their scales, in rising order

    def scales(self, predicted: Floats, doubts: Doubts) -> Floats:
        factors = np.exp(self._terms(predicted, doubts) @ self.slopes)
        return self.typical_error * doubts.expected * factors

    def covers(self, level: float) -> bool:
        """Whether there were enough held-out errors to tell how far this level reaches."""
        return self._rank(level) <= len(self.ratios)

    def reach(self, level: float) -> Floats:
        """From a prediction to the low and the high end of its range, in units of its scale."""
        if not self.covers(level):
            n_errors = len(self.ratios)
            raise InputError(
                f"Ranges at {level * 100:.10g}% take more training rows. This model's {n_errors:,} "
                f"held-out errors serve levels up to {int(n_errors / (n_errors + 1) * 1e4) / 1e4}."
            )
        return self.ratios[self._rank(level) - 1] * self.sides * [-1, 1]

    def to_state(self) -> Params:
        return {
            "knots": self.knots,
            "slopes": self.slopes,
            "typical_error": self.typical_error,
            "sides": self.sides,
            "ratios": self.ratios,
        }

    @classmethod
    def from_state(cls, state: Params) -> Self:
        return cls(*(state[key] for key in ("knots", "slopes", "typical_error", "sides", "ratios")))

    def _rank(self, level: float) -> int:
        return max(1, ceil(round((len(self.ratios) + 1) * level, 9)))

    def _terms(self, predicted: Floats, doubts: Doubts) -> Floats:
        sizes, peaks = predicted / doubts.units, np.eye(len(self.knots))
        tents = [np.interp(sizes, self.knots, peak) for peak in peaks]
        disagreement = np.log(doubts.disagreement / doubts.expected / self.typical_error + _FLOOR)
        of_series = [] if doubts.ahead is None else [np.log(doubts.units), doubts.ahead]
        return np.column_stack([*tents, disagreement, doubts.unknown, *of_series])


def fit_ranges(predicted: Floats, doubts: Doubts, tested: Targets) -> Ranges:
    errors, weights, caution = tested.y - predicted, tested.weights, 1.0
    if doubts.ahead is not None and tested.time is not None:
        ages = (tested.time.max() - tested.time) / (np.ptp(tested.time) + 1)
        half_life = max(_HALF_LIFE, _FEWEST_IN_HALF_LIFE / len(errors))
        weights = 0.5 ** (ages / half_life) * (1 if weights is None else weights)
        weights, caution = weights / weights.mean(), _SERIES_CAUTION
    n_knots = int(np.clip(len(errors) // _ROWS_PER_KNOT, 2, _MOST_KNOTS))
    knots = np.unique(np.quantile(predicted / doubts.units, np.linspace(0.02, 0.98, n_knots)))
    sizes = np.abs(errors) / doubts.expected
    typical = float(np.average(sizes, weights=weights)) or 1.0
    ranges = Ranges(knots, np.empty(0), typical, np.ones(2), np.empty(0))
    terms, logs = ranges._terms(predicted, doubts), np.log(sizes / typical + _LEAST_ERROR)
    least = None if doubts.ahead is None else _LEAST_WIDENING - _WIDENING
    ranges = replace(ranges, slopes=_quantile_slopes(terms, logs, weights, least))
    ratios = errors / ranges.scales(predicted, doubts)
    sides = _sides(_evenly_weighted(ratios, weights))
    ratios = np.abs(ratios) / sides[(ratios > 0).astype(int)]
    return replace(ranges, sides=sides, ratios=caution * _evenly_weighted(ratios, weights))


def _quantile_slopes(
    terms: Floats, y: Floats, weights: Floats | None, least: float | None
) -> Floats:
    """Quantile regression with a ridge penalty, and an intercept that is not returned.

    `least` bounds the last slope.
    """
    bounds = [(None, None)] * (terms.shape[1] - 1) + [(least, None), (None, None)]
    terms = np.column_stack([terms, np.ones(len(y))])
    penalties = np.append(np.full(terms.shape[1] - 1, _PENALTY), 0)
    counts = np.ones(len(y)) if weights is None else weights

    def loss_and_gradient(slopes: Floats) -> tuple[float, Floats]:
        above = y - terms @ slopes
        losses = _QUANTILE * above + _ROUNDING * np.logaddexp(0, -above / _ROUNDING)
        pulls = counts * (expit(-above / _ROUNDING) - _QUANTILE)
        return counts @ losses + penalties @ slopes**2 / 2, pulls @ terms + penalties * slopes

    best = minimize(loss_and_gradient, 0 * penalties, jac=True, method="L-BFGS-B", bounds=bounds)
    return best.x[:-1]


def _sides(ratios: Floats) -> Floats:
    """In proportion to how far the signed ratios reach, down and up."""
    reaches = np.maximum(0, np.quantile(ratios, [0.05, 0.95]) * [-1, 1])
    if not reaches.any():
        return np.ones(2)
    trust = min(0.9, len(ratios) / (len(ratios) + _EVEN_SIDES))
    return trust * reaches / reaches.mean() + 1 - trust


def _evenly_weighted(values: Floats, weights: Floats | None) -> Floats:
    """In rising order. Weighted values become as many unweighted ones as they are worth."""
    order = np.argsort(values)
    if weights is None:
        return values[order]
    count = max(1, round(weights.sum() ** 2 / (weights @ weights)))
    reached = np.cumsum(weights[order]) / weights.sum()
    return values[order][np.searchsorted(reached, (np.arange(count) + 0.5) / count)]
