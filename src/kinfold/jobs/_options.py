"""The options of a job on a table. Each has a flag in `_flags.py`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kinfold._checks import check_between, check_count, check_level, check_option
from kinfold._errors import InputError, spell
from kinfold._flags import DISTANCES, SCALINGS, SCORINGS, SEARCHES, WEIGHTS
from kinfold._types import Folder
from kinfold.blend import MOST_HASTE, check_keep_rows, check_model, check_threshold
from kinfold.inference import time_order_error
from kinfold.tables import MIN_ROWS, ColumnOptions, SeriesOptions

# Far past any use, and short of what would overflow or never end.
_MOST = {
    "folds": 1_000_000,
    "repeats": 1000,
    "permutations": 1_000_000,
    "memory": 2**30,
    "n_jobs": 4096,
}
_SIGMAS = (1e-150, 1e150)  # whose squares are finite and not 0


@dataclass(kw_only=True)
class JobOptions(ColumnOptions):
    scoring: str | None = None
    positive: Any = None
    folds: int | str | None = None
    repeats: int | None = None
    level: float = 0.95
    test_size: float | None = None
    seed: int = 0
    score_by: str = "row"
    permutations: int | None = None
    n_jobs: int | None = None
    memory: int | None = None
    checkpoint: Folder | None = None
    scheduler: str | None = None

    @property
    def random_state(self) -> int:
        """The seed, within the range that scikit-learn takes."""
        return self.seed % 2**32

    @property
    def asks_for_classes(self) -> bool:
        names = SCORINGS["classification"]
        return str(self.scoring).lower() in (*names, *names.values())

    def __post_init__(self) -> None:
        super().__post_init__()
        check_level(self.level)
        check_count("seed", self.seed, 0)
        if self.folds not in (None, "loo"):
            check_count("folds", self.folds, 2, _MOST["folds"])
        if self.repeats is not None:
            check_count("repeats", self.repeats, 1, _MOST["repeats"])
        if self.memory is not None:
            check_count("memory", self.memory, 1, _MOST["memory"])
        if self.n_jobs is not None:
            # A negative number counts back from all the cores, as in scikit-learn.
            negative = isinstance(self.n_jobs, int) and self.n_jobs < 0
            check_count("n_jobs", 1 if negative else self.n_jobs, 1, _MOST["n_jobs"])
        if self.test_size is not None:
            check_between("test_size", self.test_size, 0, 1)
        check_option("score_by", self.score_by, ("row", "group"))
        if self.score_by == "group" and self.group is None:
            raise InputError(f"{spell('score_by', 'group')} needs {spell('group')} as well.")
        if self.permutations is not None:
            check_count("permutations", self.permutations, 1, _MOST["permutations"])
            if self.time is not None:
                raise time_order_error()
        self._check_splits()

    def _check_splits(self) -> None:
        time, loo = spell("time"), spell("folds", "loo")
        if self.score_by == "group" and self.time is not None:
            raise InputError(
                f"{spell('score_by', 'group')} tests whole groups, so it takes no {time}."
            )
        if self.folds == "loo" and self.time is not None:
            raise InputError(f"{loo} would train on later rows, so it takes no {time}.")
        if (self.repeats or 1) > 1 and (self.folds == "loo" or self.time is not None):
            raise InputError(
                f"{spell('repeats', self.repeats)} needs shuffled folds. With {time} or {loo}, "
                "each repeat would be the same."
            )


@dataclass(kw_only=True)
class TuneOptions(JobOptions):
    folds: int | str = 10
    search: str = "grid"
    k: Sequence[int] = ()
    distance: Sequence[str] = ()
    weights: Sequence[str] = ()
    sigma: Sequence[float] = ()
    scaling: str = "standard"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option("search", self.search, SEARCHES)
        check_option("scaling", self.scaling, SCALINGS)
        for distance in self.distance:
            check_option("distance", distance, DISTANCES)
        for weights in self.weights:
            check_option("weights", weights, WEIGHTS)
        self.k = sorted({check_count("k", k) for k in self.k})
        self.sigma = sorted({check_between("sigma", sigma, *_SIGMAS) for sigma in self.sigma})


@dataclass(kw_only=True)
class TrainOptions(JobOptions, SeriesOptions):
    model: str | Sequence[str] = "auto"
    threshold: float | None = None
    miss_cost: float | None = None
    keep_rows: bool | str = "auto"
    row_weight: str | None = None
    by: Sequence[str] = ()
    time_limit: float | None = None
    haste: int = 1
    max_rows: int | None = None

    @property
    def weight_name(self) -> str | None:
        return self.row_weight

    @property
    def subgroup_names(self) -> Sequence[str]:
        return self.by

    def __post_init__(self) -> None:
        super().__post_init__()
        check_model(self.model)
        check_count("haste", self.haste, 1, MOST_HASTE)
        if self.time_limit is not None:
            check_between("time_limit", self.time_limit, 0)
        if self.max_rows is not None:
            check_count("max_rows", self.max_rows, MIN_ROWS)
        check_keep_rows(self.keep_rows)
        if self.row_weight is not None and (self.permutations or self.score_by == "group"):
            other = spell("permutations") if self.permutations else spell("score_by", "group")
            raise InputError(f"{other} needs rows of equal weight, and no {spell('row_weight')}.")
        if self.threshold is not None:
            check_between("threshold", self.threshold, 0, 1)
        check_threshold(self.threshold or "auto", self.miss_cost)
        if self.folds == "loo":
            raise InputError(
                f"{spell('folds', 'loo')} would fit every family again for each row. Give a "
                f"number, such as {spell('folds', 10)}."
            )
