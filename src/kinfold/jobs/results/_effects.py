"""How the predictions go with a column, among real rows.

Giving every row one value of a column would make rows that cannot exist, such as a tiny stone that
is as wide as a large one. So these are the means of the held-out rows that have each value.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kinfold._types import Floats, Ints
from kinfold.blend import Blend
from kinfold.columns import UNSEEN, Feature, Targets
from kinfold.model import is_readable

_COLUMNS, _POINTS, _LEVELS = 6, 12, 10
_ROWS_PER_POINT, _FEWEST_ROWS = 15, 5


@dataclass(frozen=True)
class Effect:
    feature: Feature
    values: Floats  # of the feature: numbers, or places among its categories
    means: Floats  # of the predictions, as (values, outputs)
    actual: Floats  # the same, of the targets
    n_rows: Ints
    is_exact: bool  # whether each value is that of all its rows, and not the middle of a stretch

    @property
    def spread(self) -> float:
        centre = np.average(self.means, axis=0, weights=self.n_rows)
        return float(np.average(((self.means - centre) ** 2).sum(axis=1), weights=self.n_rows))


def leading_columns(importance: pd.DataFrame) -> list[str]:
    """Those that are shown to matter, and any others that seem to matter nearly as much."""
    shown = importance["low"] > 0
    near = importance["estimate"] >= importance["estimate"][shown].max() / 4
    return importance["column"][shown | near].tolist()


def effects_of(
    blend: Blend, importance: pd.DataFrame, rows: Ints, tested: Targets, outputs: Floats
) -> list[Effect]:
    """Of the first few leading columns. `outputs` are held out, for `rows`.

    Of a column with several features, such as a date, it is that of the one that moves most.
    """
    assert blend.rows is not None
    encoders, effects = blend.encoders, []
    columns = {column.name: column for column in encoders.columns}
    for name in leading_columns(importance)[:_COLUMNS]:
        own = [
            _effect(encoders.features[place], blend.rows.X[rows, place], tested, outputs)
            for place in encoders.places_of(name)
            if is_readable(columns[name], encoders.features[place])
        ]
        if own := [effect for effect in own if len(effect.values) > 1]:
            effects.append(max(own, key=lambda effect: effect.spread))
    return effects


def _effect(feature: Feature, values: Floats, tested: Targets, outputs: Floats) -> Effect:
    """Categories are in the order of their means."""
    points = _points(feature, values)
    weights = np.ones(len(values)) if tested.weights is None else tested.weights
    n_outputs = outputs.shape[1]
    means, actual = (
        np.reshape([weights[p] @ each[p] / weights[p].sum() for p in points], (-1, n_outputs))
        for each in (outputs, tested.ideal)
    )
    order = np.argsort(means[:, -1], kind="stable") if feature.is_category else slice(None)
    middles = np.array([np.median(values[point]) for point in points])
    sizes = np.array([len(point) for point in points])
    is_exact = not any(np.ptp(values[point]) for point in points)
    return Effect(feature, middles[order], means[order], actual[order], sizes[order], is_exact)


def _points(feature: Feature, values: Floats) -> list[Ints]:
    """The rows behind each point: those of one value or, if values are many, of a stretch."""
    present = np.flatnonzero(values != UNSEEN if feature.is_category else ~np.isnan(values))
    distinct, places, counts = np.unique(values[present], return_inverse=True, return_counts=True)
    if feature.is_category:
        places[~np.isin(places, np.argsort(-counts, kind="stable")[:_LEVELS])] = -1
    elif not feature.levels and (len(distinct) > 2 * _POINTS or np.median(counts) < _FEWEST_ROWS):
        n_points = np.clip(len(present) // _ROWS_PER_POINT, 2, _POINTS)
        places = ((counts.cumsum() - counts / 2) * n_points // len(present)).astype(int)[places]
    points = [present[places == place] for place in np.unique(places[places >= 0])]
    return [point for point in points if len(point) >= _FEWEST_ROWS]
