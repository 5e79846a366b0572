"""Stands between the encoders and the families, so that no strange cell can do much harm.

A wild value counts as a blank, and one that is merely far out is pulled in. A blank in a feature
that had hardly any gets a typical value, since no family can have learned what it means.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kinfold._types import Bools, Floats, Ints, Params
from kinfold.columns import FAR, LATER, MISSING, UNSEEN, WILD, usual_span
from kinfold.families import Rows

_ROUTINE = 5  # rows. From this many, a family can learn what a blank or a rare level means
_N_DONORS = 20


@dataclass(frozen=True)
class Guard:
    """Arrays have a place for each feature."""

    categorical: Bools
    clock: int | None  # the place of the feature that is the time, in forward splits
    lows: Floats  # of the training values that are not wild
    highs: Floats
    fills: Floats  # what a blank becomes; a blank, where those are routine
    common: list[Ints]  # for each category, the codes that training had more than once
    routine: Bools  # whether many training rows had an unknown value: a blank or a rare level
    donors: Floats  # as (donors, features): evenly spread values, shuffled within each feature

    @classmethod
    def fit(cls, rows: Rows) -> Self:
        X, categorical, n_features = rows.X, rows.categorical, rows.X.shape[1]
        lows, highs = np.full(n_features, -np.inf), np.full(n_features, np.inf)
        fills, n_unknown = np.where(categorical, MISSING, np.nan), np.zeros(n_features)
        donors, common = np.tile(fills, (_N_DONORS, 1)), []
        rng, levels = np.random.default_rng(0), (np.arange(_N_DONORS) + 0.5) / _N_DONORS
        for place, values in enumerate(np.sort(X.T)):
            if categorical[place]:
                values = values[values > MISSING]
                counts = np.bincount(values.astype(int))
                common.append(np.flatnonzero(counts > 1))
                n_unknown[place] = np.count_nonzero(counts == 1)
            elif len(values := values[~np.isnan(values)]):
                low, high = usual_span(values)
                values = values[(low <= values) & (values <= high)]
                if low < high:
                    lows[place], highs[place] = low, high
            n_unknown[place] += len(X) - len(values)
            if len(values):
                donors[:, place] = values[(rng.permutation(levels) * len(values)).astype(int)]
                if len(X) - len(values) < _ROUTINE:
                    middle = values[(len(values) - 1) // 2]
                    fills[place] = counts.argmax() if categorical[place] else middle
        if past := rows.past:  # a series may be of any size, and its encoder bounds the rest
            lows[past.centre :], highs[past.centre :] = -np.inf, np.inf
        clock = _find_clock(rows)
        if clock is not None:
            lows[clock], highs[clock] = X[:, clock].min(), X[:, clock].max()
            fills[clock] = highs[clock]
        return cls(categorical, clock, lows, highs, fills, common, n_unknown >= _ROUTINE, donors)

    def __call__(self, X: Floats) -> Floats:
        spans = self.highs - self.lows
        reach = np.where(np.arange(len(spans)) == self.clock, LATER, FAR)
        bounded = X.clip(self.lows - FAR * spans, self.highs + reach * spans)
        return np.where(self._is_blank(X), self.fills, bounded)

    def is_unknown(self, X: Floats) -> Bools:
        """Which cells are blank or wild, or have a level that training had once at most."""
        unknown = self._is_blank(X)
        for place, codes in zip(np.flatnonzero(self.categorical), self.common, strict=True):
            is_common = np.zeros(codes.max(initial=0) - UNSEEN + 2, bool)
            is_common[codes - UNSEEN] = True
            unknown[:, place] = ~is_common.take((X[:, place] - UNSEEN).astype(int), mode="clip")
        return unknown

    def _is_blank(self, X: Floats) -> Bools:
        margins = WILD * (self.highs - self.lows)
        tame = (self.lows - margins <= X) & (self.highs + margins >= X)
        return np.where(self.categorical, X == MISSING, ~tame)

    def to_state(self) -> Params:
        return {
            "categorical": self.categorical,
            "clock": self.clock,
            "lows": self.lows,
            "highs": self.highs,
            "fills": self.fills,
            "common": self.common,
            "routine": self.routine,
            "donors": self.donors,
        }

    @classmethod
    def from_state(cls, state: Params) -> Self:
        keys = ("categorical", "clock", "lows", "highs", "fills", "common", "routine", "donors")
        return cls(*(state[key] for key in keys))


def without_wild_values(X: Floats, categorical: Bools) -> Floats:
    """For `tune`, whose rows are prepared once for all splits. It reads no target."""
    lows, highs = np.transpose([usual_span(values) for values in X.T])
    return np.where(~categorical & ((lows > X) | (highs < X)), np.nan, X)


def _find_clock(rows: Rows) -> int | None:
    """The first feature that is higher at each time than at all earlier ones."""
    time = rows.targets.time
    if time is None or not np.ptp(time):
        return None
    order = np.argsort(time, kind="stable")
    X, starts = rows.X[order], np.unique(time[order], return_index=True)[1]
    rises = np.minimum.reduceat(X, starts)[1:] > np.maximum.reduceat(X, starts)[:-1]
    places = np.flatnonzero(rises.all(axis=0) & ~rows.categorical)
    return int(places[0]) if len(places) else None
