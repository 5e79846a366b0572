"""A metric's range, and interval ends that suit it."""

import re
from typing import Literal, NamedTuple

import numpy as np

from kinfold.inference._formulas import Spread, wilson


class Scale(NamedTuple):
    lowest: float = -np.inf
    highest: float = np.inf
    # A "shortfall" is a positive loss below `highest`, whose errors grow with its size.
    shape: Literal["rate", "shortfall", "plain"] = "plain"

    def clip(self, *values: float) -> tuple[float, ...]:
        return tuple(float(np.clip(value, self.lowest, self.highest)) for value in values)

    def shaped(self, spread: Spread, level: float, n_rows: int) -> tuple[float, float]:
        """Limits that lean away from the end of the range."""
        centre, error, quantile = spread.centre, spread.error, spread.quantile(level)
        if self.shape == "rate":
            centre = float(np.clip(centre, 0, 1))
            # Stratified folds can agree closely, yet no rate is surer than n coin flips.
            equivalent = centre * (1 - centre) / error**2 if error and 0 < centre < 1 else n_rows
            return wilson(centre, min(n_rows, equivalent), quantile)
        if self.shape == "shortfall" and centre < self.highest:
            loss = self.highest - centre
            stretch = np.exp(min(quantile * error / loss, 30))
            return self.highest - loss * stretch, self.highest - loss / stretch
        return spread.limits(level)


_SCALES = {
    r"(balanced_|top_k_)?accuracy|(f1|precision|recall|jaccard|roc_auc|average_precision).*": Scale(
        0, 1, "rate"
    ),
    r"r2|explained_variance|d2_.*": Scale(highest=1, shape="shortfall"),
    r"neg_brier_score": Scale(-2, 0, "shortfall"),
    r"neg_.*": Scale(highest=0, shape="shortfall"),
    r"matthews_corrcoef|adjusted_.*": Scale(-1, 1),
    r"(completeness|homogeneity|v_measure|rand|fowlkes_mallows|normalized_.*)_score": Scale(0, 1),
    r"mutual_info_score|positive_likelihood_ratio": Scale(lowest=0),
}


def scale_of(label: str | None, n_classes: int = 0) -> Scale:
    if label == "neg_brier_score" and n_classes == 2:
        return Scale(-1, 0, "shortfall")
    found = (scale for pattern, scale in _SCALES.items() if re.fullmatch(pattern, label or ""))
    return next(found, Scale())
