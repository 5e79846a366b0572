"""Quantities and category codes to the dense matrix that k-NN and linear models take."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from kinfold._types import Bools, Floats, Ints, Params
from kinfold.columns import UNSEEN

SCALERS = {
    "standard": StandardScaler,
    "minmax": MinMaxScaler,
    "maxabs": MaxAbsScaler,
    "robust": RobustScaler,
}
_MOST_LEVELS = 40
_NO_AXIS = -1


@dataclass(frozen=True)
class Preparation:
    """First the quantities, scaled, with the median in each gap. Then an indicator for each level.

    A missing category is a level of its own, and one that training lacked has no indicator.
    """

    categorical: Bools
    fills: Floats
    centres: Floats
    scales: Floats
    axes: list[Ints]  # for each category: by code from UNSEEN up, its place among its indicators

    @classmethod
    def fit(
        cls,
        X: Floats,
        categorical: Bools,
        scaling: str = "standard",
        most_levels: int = _MOST_LEVELS,
    ) -> Self:
        """From `most_levels` levels on, a category's rarest share its last indicator."""
        numbers = X[:, ~categorical]
        fills = _medians(numbers)
        centres, scales = _centres_and_scales(np.where(np.isnan(numbers), fills, numbers), scaling)
        axes = [_axes(codes, most_levels) for codes in X[:, categorical].T]
        return cls(categorical, fills, centres, scales, axes)

    def transform(self, X: Floats) -> Floats:
        numbers = X.compress(~self.categorical, axis=1)
        starts = np.cumsum([numbers.shape[1], *(axes.max() + 1 for axes in self.axes)])
        prepared = np.zeros((len(X), starts[-1]))
        np.copyto(numbers, self.fills, where=np.isnan(numbers))
        numbers -= self.centres
        np.divide(numbers, self.scales, out=prepared[:, : starts[0]])
        for start, places in zip(starts, self.indicators(X).T, strict=False):
            rows = np.flatnonzero(places != _NO_AXIS)
            prepared[rows, start + places[rows]] = 1
        return prepared

    def indicators(self, X: Floats) -> Ints:
        """As (rows, categories): which of a category's indicators is set."""
        places = (X[:, self.categorical] - UNSEEN).astype(int)
        for column, axes in zip(places.T, self.axes, strict=True):
            column[:] = np.append(axes, _NO_AXIS)[np.minimum(column, len(axes))]
        return places

    def to_state(self) -> Params:
        return {
            "categorical": self.categorical,
            "fills": self.fills,
            "centres": self.centres,
            "scales": self.scales,
            "axes": self.axes,
        }

    @classmethod
    def from_state(cls, state: Params) -> Self:
        keys = ("categorical", "fills", "centres", "scales", "axes")
        return cls(*(state[key] for key in keys))


def _medians(numbers: Floats) -> Floats:
    """Of each column, or 0 if it is empty. NumPy's `nanmedian` loops over the columns."""
    ordered, counts = np.sort(numbers, axis=0), np.count_nonzero(~np.isnan(numbers), axis=0)
    middles = np.take_along_axis(ordered, np.stack([(counts - 1) // 2, counts // 2]), axis=0)
    return np.nan_to_num(middles.mean(axis=0))


def _centres_and_scales(numbers: Floats, scaling: str) -> tuple[Floats, Floats]:
    """By scikit-learn's scalers, which are the ones that `tune` searches with."""
    zeros = np.zeros(numbers.shape[1])
    if scaling == "none" or not len(zeros):
        return zeros, zeros + 1
    scaler = SCALERS[scaling]().fit(numbers)
    if scaling == "minmax":
        return scaler.data_min_, 1 / scaler.scale_
    return getattr(scaler, "mean_", getattr(scaler, "center_", zeros)), scaler.scale_


def _axes(codes: Floats, most_levels: int) -> Ints:
    counts = np.bincount((codes - UNSEEN).astype(int))
    levels = np.flatnonzero(counts)
    common = np.sort(levels[np.argsort(counts[levels], kind="stable")][-(most_levels - 1) :])
    axes = np.where(counts > 0, len(common), _NO_AXIS)
    axes[common] = np.arange(len(common))
    return axes
