"""What a column does to the predictions: their mean, with every row given the same value of it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kinfold._types import Floats, Ints
from kinfold.blend import Blend
from kinfold.columns import UNSEEN, Feature

_COLUMNS, _ROWS, _POINTS, _LEVELS = 6, 100, 12, 10


@dataclass(frozen=True)
class Effect:
    feature: Feature
    values: Floats  # of the feature: numbers, or places among its categories
    means: Floats  # as (values, outputs)


def effects_of(blend: Blend, importance: pd.DataFrame, seed: int) -> list[Effect]:
    """Of the first few columns that are shown to matter."""
    shown = importance[importance["low"] > 0]["column"][:_COLUMNS]
    effects = (_column_effect(blend, name, seed) for name in shown)
    return [effect for effect in effects if effect is not None]


def _column_effect(blend: Blend, column: str, seed: int) -> Effect | None:
    """Of a column with several features, such as a date, that of the one that moves most."""
    assert blend.rows is not None
    X = blend.rows.X
    rng, places = np.random.default_rng(seed), blend.encoders.places_of(column)
    sample = X[rng.permutation(len(X))[:_ROWS]]
    effects = []
    for place in places:
        feature = blend.encoders.features[place]
        values = _values_to_try(X[:, place], feature)
        if len(values) > 1 and feature.kind != "text":  # whose words are listed instead
            tried = np.tile(sample, (len(values), 1))
            if len(places) == 1:
                tried[:, place] = np.repeat(values, len(sample))
            else:  # a date and its month must agree, so both come from real rows
                donors = [rng.choice(_rows_near(X[:, place], v), len(sample)) for v in values]
                tried[:, places] = X[:, places][np.concatenate(donors)]
            outputs = blend.predict(tried).outputs
            means = outputs.reshape(len(values), len(sample), -1).mean(axis=1)
            effects.append(Effect(feature, values, means))
    return max(effects, key=lambda effect: np.ptp(effect.means, axis=0).max(), default=None)


def _rows_near(column: Floats, value: float) -> Ints:
    """Those with this value if the column has few values, and otherwise a stretch around it."""
    distances = np.abs(column - value)
    few = len(np.unique(column)) <= 2 * _POINTS + 1
    return np.flatnonzero(distances <= (0 if few else np.nanquantile(distances, 1 / _POINTS)))


def _values_to_try(column: Floats, feature: Feature) -> Floats:
    """Only values that occur, and not the extremes, of which the model knows little."""
    present = column[~np.isnan(column)]
    values, counts = np.unique(present, return_counts=True)
    if feature.is_category:
        values, counts = values[values != UNSEEN], counts[values != UNSEEN]  # a text's rare names
        return np.sort(values[np.argsort(-counts, kind="stable")[:_LEVELS]])
    if len(values) <= 2 * _POINTS:
        return values
    return np.unique(np.quantile(present, np.linspace(0.02, 0.98, _POINTS), method="nearest"))
