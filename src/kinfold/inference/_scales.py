"""A metric's range, and interval ends that suit it."""

from typing import Literal, NamedTuple

import numpy as np

from kinfold._types import Floats, Ints
from kinfold.inference._formulas import Estimate, wilson
from kinfold.scoring import Metric

_ROUNDING = 1e-9


class Scale(NamedTuple):
    """Where a score can lie. The defaults assume nothing."""

    lowest: float = -np.inf
    highest: float = np.inf
    shape: Literal["rate", "shortfall", "plain"] = "plain"
    rarest: int | None = None  # the rows of the smallest class, if the metric hinges on them

    def clip(self, *values: float) -> tuple[float, ...]:
        return tuple(float(np.clip(value, self.lowest, self.highest)) for value in values)

    def shaped(self, estimate: Estimate, level: float, n_rows: int) -> tuple[float, float]:
        """Limits that lean away from the end of the range."""
        centre, error, quantile = estimate.centre, estimate.error, estimate.quantile(level)
        if self.shape == "rate":
            centre = float(np.clip(centre, 0, 1))
            # Stratified folds can agree closely, yet no rate is surer than n coin flips.
            equivalent: float = self.rarest or n_rows
            if error and 0 < centre < 1:
                equivalent = centre * (1 - centre) / error**2
            return wilson(centre, min(n_rows, equivalent), quantile)
        if self.shape == "shortfall" and centre < self.highest:
            loss = self.highest - centre
            # Beyond e² the exponential gives way to its tangent, or a handful of rows would
            # put the limit in the trillions.
            exponent = quantile * error / loss
            stretch = np.exp(min(exponent, 2)) * max(1, exponent - 1)
            return self.highest - loss * stretch, self.highest - loss / stretch
        return estimate.limits(level)


def scale_of(metric: Metric | None, labels: Ints | None, scores: Floats) -> Scale:
    """`labels` are the rows' class numbers, if there are classes; `scores` are those observed."""
    if metric is None:
        return Scale()
    sizes = np.zeros(0, int) if labels is None else np.unique(labels, return_counts=True)[1]
    lowest = metric.lowest
    if len(sizes) == 2 and metric.lowest_of_two_classes is not None:
        lowest = metric.lowest_of_two_classes
    if scores.min() < lowest - _ROUNDING or scores.max() > metric.highest + _ROUNDING:
        return Scale()  # negative row weights can do this
    hinges_on_classes = len(sizes) and not metric.counts_hits
    return Scale(
        lowest, metric.highest, metric.shape, int(sizes.min()) if hinges_on_classes else None
    )
