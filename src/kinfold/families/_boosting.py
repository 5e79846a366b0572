"""Gradient boosting by LightGBM, whose models have a stable text form.

All the splits' models grow in step, and stop together when their mean loss no longer falls. So one
fit for each split scores every number of trees, and grows few that are not wanted.
"""

from math import sqrt
from typing import Any, Self

import numpy as np

from kinfold._errors import InputError
from kinfold._threads import thread_count
from kinfold._types import Floats, Params
from kinfold.families._family import Arrays, Choice, Family, FitSettings
from kinfold.families._rows import TrainingRows
from kinfold.runtime import Progress
from kinfold.scoring import Splits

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


class MissingLibraryError(InputError):
    """Nothing is wrong with the table or the model, but with what is installed."""


def _lightgbm() -> Any:
    try:
        import lightgbm
    except ImportError as error:
        raise MissingLibraryError(
            "Boosting needs LightGBM. Install it: pip install lightgbm"
        ) from error
    except OSError as error:
        raise MissingLibraryError(
            "LightGBM cannot load its OpenMP library. On macOS run `brew install libomp`, and on "
            "Debian or Ubuntu `apt install libgomp1`."
        ) from error
    return lightgbm


class Boosting(Family):
    name, title, effort = "boosting", "gradient boosting", 4.0

    def __init__(
        self, rows: TrainingRows, params: Params, booster: Any, threads: int | None = None
    ) -> None:
        self.rows, self.params, self._booster, self._threads = rows, params, booster, threads

    @classmethod
    def choose(
        cls, rows: TrainingRows, splits: Splits, settings: FitSettings, progress: Progress
    ) -> Choice:
        leaves = int(np.clip(0.27 * sqrt(len(rows)), 8, 127))
        rate = 0.2 if rows.n_classes > 2 else 0.08
        first = {"num_leaves": leaves, "learning_rate": rate}
        choices = [_grow(rows, first, splits, settings, progress)]
        if choices[0].params["n_rounds"] * _trees_per_round(rows) < _SOON:
            small = first | {"num_leaves": _SMALL_TREE}
            choices.append(_grow(rows, small, splits, settings, Progress()))
        tested = rows.take(splits.cell_rows)
        return min(choices, key=lambda choice: tested.loss(choice.held_out))

    @classmethod
    def fit(cls, rows: TrainingRows, params: Params, settings: FitSettings) -> Self:
        options = _options(rows, params, settings)
        booster = _lightgbm().train(options, _dataset(rows), params["n_rounds"])
        return cls(rows, params, booster, settings.threads)

    def outputs(self, X: Floats) -> Floats:
        threads = _useful_threads(X, thread_count(self._threads))
        predicted = self._booster.predict(_features(X, self.rows), num_threads=threads)
        return _outputs(predicted, self.rows)

    def describe(self) -> str:
        n_trees, leaves = self._booster.num_trees(), self.params["num_leaves"]
        return f"{n_trees:,} tree{'' if n_trees == 1 else 's'} of up to {leaves} leaves"

    def dump(self) -> Arrays:
        # What follows the trees records the training run, down to its number of threads.
        trees, end, _ = self._booster.model_to_string().partition("end of trees\n")
        return {"text": np.frombuffer((trees + end).encode(), np.uint8)}

    @classmethod
    def restore(cls, rows: TrainingRows, params: Params, arrays: Arrays) -> Self:
        return cls(rows, params, _lightgbm().Booster(model_str=arrays["text"].tobytes().decode()))


def _grow(
    rows: TrainingRows, params: Params, splits: Splits, settings: FitSettings, progress: Progress
) -> Choice:
    lightgbm = _lightgbm()
    most = int(np.clip(_MOST_TREES // _trees_per_round(rows), _FEWEST_ROUNDS, _MOST_ROUNDS))
    record = lightgbm.cv(
        _options(rows, params, settings),
        _dataset(rows),
        num_boost_round=most,
        folds=[(fold.train, fold.test) for fold in splits],
        callbacks=[
            lambda _: progress.advance(1 / most),
            lightgbm.early_stopping(_PATIENCE, verbose=False),
        ],
        return_cvbooster=True,
    )
    models = record["cvbooster"]
    n_rounds = models.best_iteration
    progress.advance(1 - min(n_rounds + _PATIENCE, most) / most)
    threads = _useful_threads(rows.X, settings.threads)
    predicted = [
        booster.predict(
            _features(rows.X[fold.test], rows), num_iteration=n_rounds, num_threads=threads
        )
        for booster, fold in zip(models.boosters, splits, strict=True)
    ]
    return Choice(params | {"n_rounds": n_rounds}, _outputs(np.concatenate(predicted), rows))


def _trees_per_round(rows: TrainingRows) -> int:
    return rows.n_classes if rows.n_classes > 2 else 1


def _useful_threads(X: Floats, most: int) -> int:
    """OpenMP's threads spin as they wait, which on a busy machine slows a small table threefold."""
    return int(np.clip(X.size // _CELLS_PER_THREAD, 1, most))


def _options(rows: TrainingRows, params: Params, settings: FitSettings) -> Params:
    return _FIXED | {
        "objective": {0: "l2", 2: "binary"}.get(rows.n_classes, "multiclass"),
        "num_class": _trees_per_round(rows),
        "num_leaves": params["num_leaves"],
        "learning_rate": params["learning_rate"],
        "max_bin": 127 if len(rows) < 10_000 else 255,
        "seed": settings.seed % 2**31,
        "num_threads": _useful_threads(rows.X, settings.threads),
    }


def _dataset(rows: TrainingRows) -> Any:
    centre, spread = _target_scale(rows)
    return _lightgbm().Dataset(
        _features(rows.X, rows),
        label=(rows.y - centre) / spread,
        weight=rows.weights,
        categorical_feature=np.flatnonzero(rows.categorical).tolist(),
    )


def _features(X: Floats, rows: TrainingRows) -> Floats:
    """A missing category (-1) becomes one of its own, and an unseen one a missing value."""
    return np.where(rows.categorical, np.where(X >= -1, X + 1, np.nan), X)


def _target_scale(rows: TrainingRows) -> tuple[float, float]:
    """LightGBM holds targets in float32, which loses the digits of large ones."""
    return (0.0, 1.0) if rows.n_classes else (rows.y.mean(), rows.y.std() or 1.0)


def _outputs(predicted: Floats, rows: TrainingRows) -> Floats:
    if rows.n_classes == 2:
        return np.column_stack([1 - predicted, predicted])
    centre, spread = _target_scale(rows)
    return centre + spread * predicted.reshape(len(predicted), -1)
