"""Whether things come true as often as a model says: its ranges, and its probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest

from kinfold._types import Bools, Floats
from kinfold.columns import Targets

_N_BANDS, _BAND_ROWS = 5, 20
_SLACK = 0.02  # or half of the way to 0 or 1, if that is less


@dataclass(frozen=True)
class Rate:
    """How often something was to happen, and how often it did."""

    n_rows: int
    expected: float
    actual: float
    low: float
    high: float

    @property
    def is_off(self) -> bool:
        """By more than chance explains, and then by enough to matter."""
        slack = min(_SLACK, self.expected / 2, (1 - self.expected) / 2)
        return not self.low - slack <= self.expected <= self.high + slack


def rate_of(happened: Bools, chances: Floats, rows: Targets, level: float) -> Rate:
    """By Clopper and Pearson's interval, for as many independent rows as these are worth."""
    weights = np.ones(len(happened)) if rows.weights is None else rows.weights
    expected, actual = (float(np.average(each, weights=weights)) for each in (chances, happened))
    worth = weights.sum() ** 2 / (weights @ weights)
    if rows.groups is not None and (misses := weights * (happened - actual)).any():
        n_groups = len(np.unique(rows.groups))
        together = (np.bincount(rows.groups, misses) ** 2).sum() * n_groups / max(n_groups - 1, 1)
        worth = worth / max(1, together / (misses @ misses)) if n_groups > 1 else 1
    n = max(1, round(worth))
    low, high = binomtest(round(actual * n), n).proportion_ci(level)
    return Rate(len(happened), expected, actual, min(low, actual), max(high, actual))


def probability_bands(happened: Bools, chances: Floats, rows: Targets, level: float) -> list[Rate]:
    """All the rows, and then equal bands of them from the least likely. `level` is for them all."""
    n_bands = min(_N_BANDS, len(chances) // _BAND_ROWS)
    edges = np.quantile(chances, np.arange(1, n_bands) / max(n_bands, 1))
    places = np.searchsorted(edges, chances)
    bands = [places == place for place in np.unique(places)] if places.any() else []
    parts = [np.ones(len(chances), bool), *bands]
    each = 1 - (1 - level) / len(parts)
    return [rate_of(happened[part], chances[part], rows.take(part), each) for part in parts]
