"""Which columns matter: how much the held-out loss rises when one of them is shuffled."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kinfold._threads import blocks
from kinfold._types import Floats
from kinfold.blend._blend import Blend
from kinfold.families import Rows
from kinfold.inference import corrected_t

_FEWEST_ROWS, MOST_SHUFFLES = 40, 3
_CELLS_AT_ONCE = 1_000_000


def loss_title(n_classes: int) -> str:
    return "log loss" if n_classes else "RMSE"


def loss_rises(
    blend: Blend,
    tested: Rows,
    names: Sequence[str],
    *,
    n_predictions: int,
    rng: np.random.Generator,
) -> Floats:
    """For each of the named columns, whose features are shuffled together.

    To make about `n_predictions`, it takes a sample of the rows, or shuffles several times.
    """
    columns = [blend.encoders.places_of(name) for name in names]
    per_column = max(_FEWEST_ROWS, n_predictions // len(columns))
    sample = tested.take(rng.permutation(len(tested))[:per_column])
    n_shuffles = min(per_column // len(sample), MOST_SHUFFLES)
    copies = np.tile(np.arange(len(sample)), n_shuffles)
    X, targets = sample.X[copies], sample.targets.take(copies)
    intact = blend.predict(sample.X).outputs[copies]

    def loss(outputs: Floats) -> float:
        if blend.n_classes:
            logs = np.log(outputs[np.arange(len(X)), targets.y].clip(1e-15))
            return -np.average(logs, weights=targets.weights)
        return np.sqrt(targets.loss(outputs))

    rises = []
    for block in blocks(len(columns), _CELLS_AT_ONCE // X.size):
        shuffled = np.repeat(X[None], len(columns[block]), axis=0)
        for table, places in zip(shuffled, columns[block], strict=True):
            order = np.concatenate([rng.permutation(len(sample)) for _ in range(n_shuffles)])
            table[:, places] = sample.X[:, places][order]
        # A row that drew its own value again keeps its prediction.
        changed = ((shuffled != X) & ~(np.isnan(shuffled) & np.isnan(X))).any(axis=2)
        outputs = np.repeat(intact[None], len(shuffled), axis=0)
        if changed.any():
            outputs[changed] = blend.predict(shuffled[changed]).outputs
        rises += [loss(found) - loss(intact) for found in outputs]
    return np.array(rises)


def importance_frame(
    names: Sequence[str], rises: Floats, *, test_fraction: float, level: float
) -> pd.DataFrame:
    """From the rises as (splits, columns). The interval allows for the splits' shared rows."""
    estimates = [corrected_t(column, test_fraction, floor=1) for column in rises.T]
    frame = pd.DataFrame(
        [(estimate.centre, *estimate.limits(level)) for estimate in estimates],
        columns=["estimate", "low", "high"],
    )
    frame.insert(0, "column", names)
    return frame.sort_values("estimate", ascending=False, kind="stable", ignore_index=True)
