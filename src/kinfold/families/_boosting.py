"""Gradient boosting by LightGBM, whose models have a stable text form.

All the splits' models grow in step, and stop together when their mean loss no longer falls. So one
fit for each split scores every number of trees, and grows few that are not wanted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from typing import Any, NamedTuple, Self

import numpy as np

from kinfold._errors import SetupError
from kinfold._threads import thread_count
from kinfold._types import Bools, Floats, Params
from kinfold.columns import MISSING
from kinfold.families._family import (
    Family,
    FitSettings,
    Rows,
    Trial,
    TrialSplit,
    trial_of,
)
from kinfold.runtime import Progress

_MOST_ROUNDS, _FEWEST_ROUNDS = 1000, 60
_MOST_TREES = 3000  # with several classes, a round grows one for each
_PATIENCE = 20  # rounds without a gain
_SOON = 150  # trees. A model that stops before is fitting noise, and smaller trees may suit
_SMALL_TREE = 4  # leaves
_CELLS_PER_THREAD = 100_000
_FIXED = {
    "min_data_in_leaf": 5,
    "min_sum_hessian_in_leaf": 0.05,
    "lambda_l2": 3,
    "feature_fraction": 0.6,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "min_data_per_group": 10,
    "max_cat_to_onehot": 8,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


def _lightgbm() -> Any:
    try:
        import lightgbm
    except ImportError as error:
        raise SetupError("Boosting needs LightGBM. Install it: pip install lightgbm") from error
    except OSError as error:
        raise SetupError(
            "LightGBM cannot load its OpenMP library. On macOS run `brew install libomp`, and on "
            "Debian or Ubuntu `apt install libgomp1`."
        ) from error
    return lightgbm


class _Units(NamedTuple):
    """How features and targets are given to LightGBM, and its predictions taken back."""

    categorical: Bools
    n_classes: int
    # LightGBM holds targets in float32, which would lose the digits of large ones.
    centre: float
    spread: float

    @classmethod
    def fit(cls, rows: Rows) -> Self:
        y, n_classes = rows.targets.y, rows.targets.n_classes
        scale = (0.0, 1.0) if n_classes else (float(y.mean()), float(y.std()) or 1.0)
        return cls(rows.categorical, n_classes, *scale)

    def features(self, X: Floats) -> Floats:
        """A missing category becomes one of its own, and an unseen one a missing value."""
        return np.where(self.categorical, np.where(X >= MISSING, X - MISSING, np.nan), X)

    def dataset(self, rows: Rows, like: Any = None) -> Any:
        return _lightgbm().Dataset(
            self.features(rows.X),
            label=(rows.targets.y - self.centre) / self.spread,
            weight=rows.targets.weights,
            reference=like,
            categorical_feature=np.flatnonzero(self.categorical).tolist(),
        )

    def outputs(self, predicted: Floats) -> Floats:
        if self.n_classes == 2:
            return np.column_stack([1 - predicted, predicted])
        return self.centre + self.spread * predicted.reshape(len(predicted), -1)


@dataclass
class Boosting(Family):
    title, effort = "gradient boosting", 4.0

    params: Params
    units: _Units
    booster: Any
    threads: int | None = None

    @classmethod
    def try_out(
        cls, rows: Rows, splits: Sequence[TrialSplit], settings: FitSettings, progress: Progress
    ) -> Trial:
        n_classes = rows.targets.n_classes
        usual = {
            "num_leaves": int(np.clip(0.27 * sqrt(len(rows)), 8, 127)),
            "learning_rate": 0.2 if n_classes > 2 else 0.08,
        }
        found = [_grow(usual, splits, settings, progress)]
        if found[0][0]["n_rounds"] * _trees_per_round(n_classes) < _SOON:
            found.append(_grow(usual | {"num_leaves": _SMALL_TREE}, splits, settings, Progress()))
        return trial_of(splits, found)

    @classmethod
    def fit(cls, rows: Rows, params: Params, settings: FitSettings) -> Self:
        units, options = _Units.fit(rows), _options(rows, params, settings)
        booster = _lightgbm().train(options, units.dataset(rows), params["n_rounds"])
        return cls(params, units, booster, settings.threads)

    def outputs(self, X: Floats) -> Floats:
        predicted = self.booster.predict(
            self.units.features(X),
            num_iteration=self.params["n_rounds"],
            num_threads=_useful_threads(X, thread_count(self.threads)),
        )
        return self.units.outputs(predicted)

    def describe(self) -> str:
        n_trees, leaves = self.booster.num_trees(), self.params["num_leaves"]
        return f"{n_trees:,} tree{'' if n_trees == 1 else 's'} of up to {leaves} leaves"

    def to_state(self) -> Params:
        # What follows the trees records the training run, down to its number of threads.
        trees, end, _ = self.booster.model_to_string().partition("end of trees\n")
        return {
            "text": np.frombuffer((trees + end).encode(), np.uint8),
            "categorical": self.units.categorical,
            "n_classes": self.units.n_classes,
            "centre": self.units.centre,
            "spread": self.units.spread,
        }

    @classmethod
    def from_state(cls, params: Params, state: Params, rows: Rows | None) -> Self:
        units = _Units(state["categorical"], state["n_classes"], state["centre"], state["spread"])
        return cls(params, units, _lightgbm().Booster(model_str=state["text"].tobytes().decode()))


def _grow(
    params: Params, splits: Sequence[TrialSplit], settings: FitSettings, progress: Progress
) -> tuple[Params, list[Floats]]:
    """The settings with their best number of rounds, and each split's held-out outputs at it."""
    models = [_start(params, split, settings) for split in splits]
    n_trees = _trees_per_round(models[0].units.n_classes)
    most = int(np.clip(_MOST_TREES // n_trees, _FEWEST_ROUNDS, _MOST_ROUNDS))
    # Each split's loss is in its own units, and grows with its held-out rows.
    weights = [
        model.units.spread**2 * split.held_out.targets.total_weight
        for model, split in zip(models, splits, strict=True)
    ]
    losses: list[float] = []
    best = 0
    while len(losses) < min(most, best + 1 + _PATIENCE):
        for model in models:
            model.booster.update()
        losses.append(np.dot(weights, [model.booster.eval_valid()[0][2] for model in models]))
        best = len(losses) - 1 if losses[-1] < losses[best] else best
        progress.advance(1 / most)
    progress.advance(1 - len(losses) / most)
    for model in models:
        model.params = params | {"n_rounds": best + 1}
    outputs = [model.outputs(split.held_out.X) for model, split in zip(models, splits, strict=True)]
    return models[0].params, outputs


def _start(params: Params, split: TrialSplit, settings: FitSettings) -> Boosting:
    """A model with no trees yet, which scores the held-out rows as it grows."""
    units = _Units.fit(split.training)
    training = units.dataset(split.training)
    booster = _lightgbm().Booster(_options(split.training, params, settings), training)
    booster.add_valid(units.dataset(split.held_out, like=training), "held out")
    return Boosting(params, units, booster, settings.threads)


def _trees_per_round(n_classes: int) -> int:
    return n_classes if n_classes > 2 else 1


def _useful_threads(X: Floats, most: int) -> int:
    """OpenMP's threads spin as they wait, which on a busy machine slows a small table threefold."""
    return int(np.clip(X.size // _CELLS_PER_THREAD, 1, most))


def _options(rows: Rows, params: Params, settings: FitSettings) -> Params:
    n_classes = rows.targets.n_classes
    return _FIXED | {
        "objective": {0: "l2", 2: "binary"}.get(n_classes, "multiclass"),
        "num_class": _trees_per_round(n_classes),
        "num_leaves": params["num_leaves"],
        "learning_rate": params["learning_rate"],
        "max_bin": 127 if len(rows) < 10_000 else 255,
        "seed": settings.seed % 2**31,
        "num_threads": _useful_threads(rows.X, settings.threads),
    }


FAMILY = Boosting
