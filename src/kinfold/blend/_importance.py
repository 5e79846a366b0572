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
    n_shuffles = int(np.clip(n_predictions // len(columns) // len(sample), 1, MOST_SHUFFLES))
    copies = np.tile(np.arange(len(sample)), n_shuffles)
    own = blend.guarded(sample.X)
    X, targets = own[copies], sample.targets.take(copies)
    members = {name: blend.members[name] for name in blend.shares}
    intact = {name: member.outputs(own)[copies] for name, member in members.items()}
    reads = {name: member.reads(X.shape[1]) for name, member in members.items()}

    def loss(by_family: dict[str, Floats]) -> float:
        outputs = blend.combine(by_family).outputs
        if blend.n_classes:
            logs = np.log(outputs[np.arange(len(X)), targets.y].clip(1e-15))
            return -np.average(logs, weights=targets.weights)
        return np.sqrt(targets.loss(outputs))

    losses = []
    for block in blocks(len(columns), _CELLS_AT_ONCE // X.size):
        shuffled = np.repeat(X[None], len(columns[block]), axis=0)
        changed = np.empty(shuffled.shape[:2], bool)
        for table, differs, places in zip(shuffled, changed, columns[block], strict=True):
            order = np.concatenate([rng.permutation(len(sample)) for _ in range(n_shuffles)])
            table[:, places] = drawn = own[:, places][order]
            differs[:] = ~np.isclose(drawn, X[:, places], 0, 0, equal_nan=True).all(axis=1)
        # An output stands if the row drew its own value again, or the family ignores the column.
        found = {name: np.repeat(intact[name][None], len(shuffled), axis=0) for name in members}
        for name, member in members.items():
            moved = changed & [[reads[name][places].any()] for places in columns[block]]
            if moved.any():
                found[name][moved] = member.outputs(shuffled[moved])
        losses += [loss({name: found[name][i] for name in found}) for i in range(len(shuffled))]
    return np.array(losses) - loss(intact)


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
