"""Gradient boosting by LightGBM, whose models have a stable text form.

The candidates differ in their number of rounds, so one fit predicts for them all. It stops growing
for a set of test rows once their error no longer falls.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from math import sqrt
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, softmax

from kinfold._errors import SetupError
from kinfold._threads import thread_count
from kinfold._types import Array, Bools, Floats, Params
from kinfold.columns import MISSING
from kinfold.families._family import Cost, Family, FitSettings, Rows, TableSize, Trial

_MOST_ROUNDS, _FEWEST_ROUNDS = 1000, 60
_MOST_TREES = 3000  # with several classes, a round grows one for each
_STEP = 1.2  # from one candidate's rounds to the next one's
_PATIENCE, _LEAST_GAIN = 20, 5e-4  # rounds without a gain, and the part of the error that is one
_SOON = 150  # trees. A model that stops before is fitting noise, and smaller trees may suit
_SMALL_TREE = 4  # leaves
_CELLS_PER_THREAD = 100_000
_LOSSES = {0: "l2", 2: "binary"}  # by the number of classes
_OF_SERIES = {"objective": "huber", "alpha": 0.7}  # in which a shock is no lesson
_FIXED = {
    "min_data_in_leaf": 5,
    "min_sum_hessian_in_leaf": 0.05,
    "lambda_l2": 3,
    "feature_fraction": 0.6,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "min_data_per_group": 10,
    "cat_smooth": 1,  # also the fewest rows of a level that can be split on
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
    factors: Floats  # powers of two, since LightGBM takes a feature below 1e-35 for 0
    n_classes: int
    # LightGBM holds targets in float32, which would lose the digits of large ones.
    centre: float
    spread: float

    @classmethod
    def fit(cls, rows: Rows) -> Self:
        y, n_classes = rows.targets.y, rows.targets.n_classes
        scale = (0.0, 1.0) if n_classes else (float(y.mean()), float(y.std()) or 1.0)
        exponents = np.frexp(np.fmax.reduce(np.abs(rows.X), initial=0))[1]
        return cls(rows.categorical, 2.0 ** -exponents.clip(-1000), n_classes, *scale)

    def features(self, X: Floats) -> Floats:
        """A missing category becomes one of its own, and an unseen one a missing value."""
        codes = np.where(X >= MISSING, X - MISSING, np.nan)
        return np.where(self.categorical, codes, X * self.factors)

    def outputs(self, sums: Floats) -> Floats:
        """From the sums of the trees' leaves."""
        if self.n_classes == 2:
            return expit(np.column_stack([-sums, sums]))
        if self.n_classes:
            return softmax(sums, axis=1)
        return self.centre + self.spread * sums[:, None]


@dataclass
class Boosting(Family):
    title = "gradient boosting"

    params: Params
    units: _Units
    booster: Any
    threads: int | None = None

    @classmethod
    def candidates(cls, size: TableSize, haste: int = 1) -> list[Params]:
        most = _most_rounds(size) / haste
        counts = np.unique(np.ceil(most / _STEP ** np.arange(np.log(most / 3) / np.log(_STEP))))
        rate = min(0.5, haste * (0.2 if size.n_classes > 2 else 0.08))
        return [
            {"num_leaves": leaves, "learning_rate": rate, "n_rounds": int(count)}
            for leaves in (_usual_leaves(size), _SMALL_TREE)
            for count in counts
        ]

    @classmethod
    def cost(cls, size: TableSize, haste: int = 1) -> Cost:
        rounds = min(_most_rounds(size), 100 * size.n_rows**0.2) / haste
        n_trees, leaves = rounds * _trees_per_round(size.n_classes), _usual_leaves(size)
        per_tree = size.n_columns * (5e-7 * leaves + 4e-9 * size.n_rows)
        return Cost(0.02 + n_trees * per_tree, n_trees * 1.3e-8 * np.log2(leaves))

    @classmethod
    def try_out(
        cls, rows: Rows, tests: Sequence[Rows], candidates: list[Params], settings: FitSettings
    ) -> Trial:
        n_outputs = max(1, rows.targets.n_classes)
        outputs = [np.full((len(candidates), len(test), n_outputs), np.nan) for test in tests]
        growths, wanting = [], list(range(len(tests)))
        for _, group in groupby(enumerate(candidates), key=lambda pair: pair[1]["num_leaves"]):
            numbers, alike = zip(*group, strict=True)
            growth = _Growth(rows, alike[0], settings)
            watches = {i: _Watch(tests[i], growth.units) for i in wanting}
            for number, params in zip(numbers, alike, strict=True):
                for i, watch in watches.items():
                    outputs[i][number] = watch.outputs_at(params["n_rounds"], growth)
            growths.append(growth)
            n_trees = _trees_per_round(rows.targets.n_classes)
            if not (wanting := [i for i in wanting if watches[i].best * n_trees < _SOON]):
                break
        return Trial(outputs, lambda: {"growths": [growth.to_state() for growth in growths]})

    @classmethod
    def fit(cls, rows: Rows, params: Params, settings: FitSettings) -> Self:
        growth = _Growth(rows, params, settings)
        growth.reach(params["n_rounds"])
        return cls(params, growth.units, growth.booster.free_dataset(), settings.threads)

    @classmethod
    def resume(cls, saved: Params, rows: Rows, params: Params, settings: FitSettings) -> Self:
        for growth in saved["growths"]:
            kept = growth["kept"]
            if growth["num_leaves"] == params["num_leaves"] and params["n_rounds"] < len(kept):
                text = _text(_booster(growth["text"]), kept[params["n_rounds"]])
                return cls(params, _Units.fit(rows), _booster(text), settings.threads)
        return cls.fit(rows, params, settings)

    def outputs(self, X: Floats) -> Floats:
        threads = _useful_threads(X, thread_count(self.threads))
        sums = self.booster.predict(self.units.features(X), raw_score=True, num_threads=threads)
        return self.units.outputs(sums)

    def reads(self, n_features: int) -> Bools:
        return self.booster.feature_importance() > 0

    def describe(self) -> str:
        n_trees, leaves = self.booster.num_trees(), self.params["num_leaves"]
        return f"{n_trees:,} tree{'' if n_trees == 1 else 's'} of up to {leaves} leaves"

    def to_state(self) -> Params:
        return {
            "text": _text(self.booster),
            "categorical": self.units.categorical,
            "factors": self.units.factors,
            "n_classes": self.units.n_classes,
            "centre": self.units.centre,
            "spread": self.units.spread,
        }

    @classmethod
    def from_state(cls, params: Params, state: Params, rows: Rows | None) -> Self:
        keys = ("categorical", "factors", "n_classes", "centre", "spread")
        return cls(params, _Units(*(state[key] for key in keys)), _booster(state["text"]))


class _Growth:
    """One model, grown as far as it is asked for."""

    def __init__(self, rows: Rows, params: Params, settings: FitSettings) -> None:
        self.units = units = _Units.fit(rows)
        self._options = _options(rows, params, settings)
        dataset = _lightgbm().Dataset(
            units.features(rows.X),
            label=(rows.targets.y - units.centre) / units.spread,
            weight=rows.targets.weights,
            categorical_feature=np.flatnonzero(rows.categorical).tolist(),
            params=self._options,
        )
        self.booster = _lightgbm().Booster(self._options, dataset)
        self._kept = [0]  # after each number of rounds. LightGBM drops one that finds no split

    def reach(self, n_rounds: int) -> None:
        while len(self._kept) <= n_rounds:
            self.booster.update()
            self._kept.append(self.booster.current_iteration())

    def sums(self, features: Floats, after: int, up_to: int) -> Floats | float:
        """Of the trees from some rounds."""
        self.reach(up_to)
        start, stop = self._kept[after], self._kept[up_to]
        if start == stop:
            return 0.0
        threads = self._options["num_threads"]
        return self.booster.predict(features, start, stop - start, True, num_threads=threads)

    def to_state(self) -> Params:
        leaves = self._options["num_leaves"]
        return {"num_leaves": leaves, "kept": self._kept, "text": _text(self.booster)}


class _Watch:
    """One set of test rows, predicted as a model grows until their error has stopped falling."""

    def __init__(self, test: Rows, units: _Units) -> None:
        self._targets, self._features = test.targets, units.features(test.X)
        self._sums: Any = 0.0
        self._least, self._done, self.best = np.inf, 0, 0

    def outputs_at(self, n_rounds: int, growth: _Growth) -> Floats:
        if self._done <= self.best + max(_PATIENCE, (_STEP - 1) * self.best):
            self._sums = self._sums + growth.sums(self._features, self._done, n_rounds)
            self._outputs, self._done = growth.units.outputs(self._sums), n_rounds
            if (loss := self._targets.loss(self._outputs)) < (1 - _LEAST_GAIN) * self._least:
                self._least, self.best = loss, n_rounds
        return self._outputs


def _text(booster: Any, n_kept: int | None = None) -> Array:
    # What follows the trees records the training run, down to its number of threads.
    trees, end, _ = booster.model_to_string(n_kept).partition("end of trees\n")
    return np.frombuffer((trees + end).encode(), np.uint8)


def _booster(text: Array) -> Any:
    return _lightgbm().Booster(model_str=text.tobytes().decode())


def _most_rounds(size: TableSize) -> int:
    affordable = _MOST_TREES // _trees_per_round(size.n_classes)
    return int(np.clip(affordable, _FEWEST_ROUNDS, _MOST_ROUNDS))


def _usual_leaves(size: TableSize) -> int:
    return int(np.clip(0.27 * sqrt(size.n_rows), 8, 127))


def _trees_per_round(n_classes: int) -> int:
    return n_classes if n_classes > 2 else 1


def _useful_threads(X: Floats, most: int) -> int:
    """OpenMP's threads spin as they wait, which on a busy machine slows a small table threefold."""
    return int(np.clip(X.size // _CELLS_PER_THREAD, 1, most))


def _options(rows: Rows, params: Params, settings: FitSettings) -> Params:
    n_classes = rows.targets.n_classes
    loss = _OF_SERIES if rows.past else {"objective": _LOSSES.get(n_classes, "multiclass")}
    return (
        _FIXED
        | loss
        | {
            "num_class": _trees_per_round(n_classes),
            "num_leaves": params["num_leaves"],
            "learning_rate": params["learning_rate"],
            "max_bin": 127 if len(rows) < 10_000 else 255,
            "seed": settings.seed % 2**31,
            "num_threads": _useful_threads(rows.X, settings.threads),
        }
    )


FAMILY = Boosting
