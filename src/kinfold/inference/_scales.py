"""A metric's range, and interval ends that suit it."""

import re
from typing import Literal, NamedTuple

import numpy as np
from sklearn import metrics

from kinfold._types import Ints
from kinfold.inference._formulas import Spread, wilson


class Scale(NamedTuple):
    lowest: float = -np.inf
    highest: float = np.inf
    # A "shortfall" is a positive loss below `highest`, whose errors grow with its size.
    shape: Literal["rate", "shortfall", "plain"] = "plain"
    rarest: int | None = None  # the rows of the smallest class, if the metric hinges on them

    def clip(self, *values: float) -> tuple[float, ...]:
        return tuple(float(np.clip(value, self.lowest, self.highest)) for value in values)

    def shaped(self, spread: Spread, level: float, n_rows: int) -> tuple[float, float]:
        """Limits that lean away from the end of the range."""
        centre, error, quantile = spread.centre, spread.error, spread.quantile(level)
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
        return spread.limits(level)


_SCALES = {
    r"(balanced_|top_k_)?accuracy|(f1|precision|recall|jaccard|roc_auc|average_precision).*": Scale(
        0, 1, "rate"
    ),
    r"r2|explained_variance|d2_.*": Scale(highest=1, shape="shortfall"),
    r"neg_brier_score": Scale(-2, 0, "shortfall"),
    r"neg_.*": Scale(highest=0, shape="shortfall"),
    r"matthews_corrcoef|cohen_kappa|adjusted_.*": Scale(-1, 1),
    r"(completeness|homogeneity|v_measure|rand|fowlkes_mallows|normalized_.*)(_score)?": Scale(
        0, 1
    ),
    r"mutual_info_score|positive_likelihood_ratio": Scale(lowest=0),
}


def scale_of(metric: str, labels: Ints | None = None) -> Scale:
    """From a scorer's name or, for one that `make_scorer` made, its function's."""
    if made := re.match(r"make_scorer\((\w+)(, greater_is_better=False)?", metric):
        function = made[1] if hasattr(metrics, made[1]) else ""
        metric = f"neg_{function}" if made[2] and function else function.removesuffix("_score")
    sizes = np.zeros(0, int) if labels is None else np.unique(labels, return_counts=True)[1]
    if metric == "neg_brier_score" and len(sizes) == 2:
        return Scale(-1, 0, "shortfall")
    found = (scale for pattern, scale in _SCALES.items() if re.fullmatch(pattern, metric))
    scale = next(found, Scale())
    by_class = len(sizes) and metric not in ("accuracy", "f1_micro")
    return scale._replace(rarest=int(sizes.min())) if by_class else scale
