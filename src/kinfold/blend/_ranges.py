"""A range for each predicted number, from errors on rows that the model had not seen.

Errors are divided by a local scale, and the range reaches as far as the wanted fraction of those
ratios: the normalised conformal interval. The scale follows the size of the prediction and how
much the blend's families disagree. It has too few parameters to memorise the errors.
"""

from dataclasses import dataclass, replace
from math import ceil
from typing import Self

import numpy as np
from sklearn.linear_model import GammaRegressor

from kinfold._errors import InputError
from kinfold._types import Floats, Params

_ROWS_PER_KNOT, _MOST_KNOTS = 100, 6
_PENALTY = 8.0  # as many rows' worth of belief that the scale is the same everywhere
_FLOOR = 0.1  # of the typical error; below it, neither errors nor disagreement tell more


@dataclass(frozen=True)
class Ranges:
    knots: Floats  # predictions, between which the log of the scale is linear
    slopes: Floats  # for each knot, then for the log of the disagreement
    typical_error: float
    ratios: Floats  # of the held-out errors to their scales, in rising order

    def scales(self, predicted: Floats, disagreement: Floats) -> Floats:
        return self.typical_error * np.exp(self._terms(predicted, disagreement) @ self.slopes)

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
        return self.ratios[self._rank(level) - 1] * np.array([-1, 1])

    def to_state(self) -> Params:
        return {
            "knots": self.knots,
            "slopes": self.slopes,
            "typical_error": self.typical_error,
            "ratios": self.ratios,
        }

    @classmethod
    def from_state(cls, state: Params) -> Self:
        return cls(state["knots"], state["slopes"], state["typical_error"], state["ratios"])

    def _rank(self, level: float) -> int:
        return max(1, ceil(round((len(self.ratios) + 1) * level, 9)))

    def _terms(self, predicted: Floats, disagreement: Floats) -> Floats:
        tents = [np.interp(predicted, self.knots, peak) for peak in np.eye(len(self.knots))]
        return np.column_stack([*tents, np.log(disagreement / self.typical_error + _FLOOR)])


def fit_ranges(predicted: Floats, disagreement: Floats, actual: Floats) -> Ranges:
    errors = np.abs(actual - predicted)
    n_knots = int(np.clip(len(errors) // _ROWS_PER_KNOT, 2, _MOST_KNOTS))
    knots = np.unique(np.quantile(predicted, np.linspace(0.02, 0.98, n_knots)))
    typical = float(errors.mean()) or 1.0
    ranges = Ranges(knots, np.zeros(len(knots) + 1), typical, ratios=np.empty(0))
    scale = GammaRegressor(alpha=_PENALTY / len(errors), solver="newton-cholesky")
    scale.fit(ranges._terms(predicted, disagreement), errors / typical + _FLOOR)
    ranges = replace(ranges, slopes=scale.coef_)
    return replace(ranges, ratios=np.sort(errors / ranges.scales(predicted, disagreement)))
