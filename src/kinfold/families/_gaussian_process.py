"""A Gaussian process. It learns its own similarity, and gives held-out outputs in closed form."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from kinfold._kernel_cache import is_compiled
from kinfold._threads import thread_count
from kinfold._types import Floats, Params
from kinfold.estimators import (
    Influences,
    Process,
    dump_process,
    fit_process,
    region_size,
    restore_process,
)
from kinfold.families._family import Cost, Family, FitSettings, Rows, TableSize
from kinfold.scoring import Fold


@dataclass
class GaussianProcess(Family):
    title, needs_rows, holds_out = "Gaussian process", True, True

    params: Params
    process: Process
    threads: int | None = None

    @classmethod
    def cost(cls, size: TableSize, haste: int = 1) -> Cost:
        """With the held-out outputs."""
        together = region_size(size.n_rows)
        n_solved = size.n_rows * (1 if together == size.n_rows else 2)
        per_row = 1e-7 * size.n_columns + 5e-11 * together * (size.n_columns + 10)
        learning = (0.1 + 2e-3 * size.n_columns) * min(3, max(1, size.n_rows / 4000) ** 0.5)
        return Cost(learning + n_solved * (per_row + 1.2e-11 * together**2), per_row)

    @classmethod
    def seconds_to_compile(cls) -> float:
        return 0.0 if is_compiled("add_votes") else 6.0

    @classmethod
    def fit(cls, rows: Rows, params: Params, settings: FitSettings) -> Self:
        targets = rows.targets
        process = fit_process(
            rows.X,
            rows.categorical,
            targets.y,
            n_classes=targets.n_classes,
            weights=targets.weights,
            groups=targets.groups,
            time=targets.time,
            seed=settings.seed,
        )
        return cls(params, process, settings.threads)

    def held_out(self, folds: Sequence[Fold]) -> Floats:
        sides = [(fold.train, fold.test) for fold in folds]
        return self.process.held_out(sides, thread_count(self.threads))

    def outputs(self, X: Floats) -> Floats:
        return self.process.predict(X, thread_count(self.threads))

    def influences(self, X: Floats, limit: int | None) -> Influences:
        return self.process.influences(X, limit)

    def describe(self) -> str:
        n_regions = len(self.process.regions.rows)
        where = f", solved in {n_regions:,} regions" if n_regions > 1 else ""
        return f"a similarity learned from the rows{where}"

    def to_state(self) -> Params:
        return dump_process(self.process, thread_count(self.threads))

    @classmethod
    def from_state(cls, params: Params, state: Params, rows: Rows | None) -> Self:
        assert rows is not None
        return cls(params, restore_process(state, rows.X))


FAMILY = GaussianProcess
