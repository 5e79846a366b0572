"""The options of tuning a table."""

from collections.abc import Sequence
from dataclasses import dataclass

from kinfold._checks import check_between, check_count, check_option
from kinfold._flags import DISTANCES, SCALINGS, SEARCHES, WEIGHTS
from kinfold._types import Folder
from kinfold.tables import ColumnOptions


@dataclass(kw_only=True)
class TuneOptions(ColumnOptions):
    scoring: str | None = None
    search: str = "grid"
    k: Sequence[int] = ()
    distance: Sequence[str] = ()
    weights: Sequence[str] = ()
    sigma: Sequence[float] = ()
    scaling: str = "standard"
    folds: int | str = 10
    repeats: int | None = None
    level: float = 0.95
    test_size: float | None = None
    seed: int = 0
    n_jobs: int | None = None
    memory: int | None = None
    checkpoint: Folder | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option("search", self.search, SEARCHES)
        check_option("scaling", self.scaling, SCALINGS)
        check_between("level", self.level, 0, 1)
        check_count("seed", self.seed, 0)
        for name, values, known in (
            ("distance", self.distance, DISTANCES),
            ("weights", self.weights, WEIGHTS),
        ):
            for value in values:
                check_option(name, value, known)
        self.k = sorted({check_count("k", k) for k in self.k})
        self.sigma = sorted({check_between("sigma", sigma, 0) for sigma in self.sigma})
        if self.folds != "loo":
            check_count("folds", self.folds, 2)
        if self.repeats is not None:
            check_count("repeats", self.repeats)
        if self.memory is not None:
            check_count("memory", self.memory)
        if self.test_size is not None:
            check_between("test_size", self.test_size, 0, 1)
        if self.group is not None and self.time is not None:
            raise ValueError(
                "Splits can keep groups whole or run forward in time. Give --group or --time."
            )
        if self.folds == "loo" and (self.group is not None or self.time is not None):
            raise ValueError("--folds loo leaves out single rows, which breaks --group and --time.")
        if (self.repeats or 1) > 1 and (self.folds == "loo" or self.time is not None):
            raise ValueError(
                "--repeats needs shuffled folds; with --time or loo each would be the same."
            )
