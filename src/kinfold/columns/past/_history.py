"""The values of some series, step by step."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from kinfold._errors import InputError
from kinfold._types import Floats, Ints, Params

Key: TypeAlias = tuple[str, ...]  # a series' value in each column that tells series apart
MAX_HISTORY = 50_000_000  # series × steps


@dataclass(frozen=True)
class SeriesHistory:
    keys: list[Key]
    first: int  # the step of the first values
    values: Floats  # as (series, steps), with NaN in a gap

    @classmethod
    def empty(cls) -> Self:
        return cls([], 0, np.empty((0, 1)))

    @property
    def last(self) -> int:
        return self.first + self.values.shape[1] - 1

    def places_of(self, keys: list[Key]) -> Ints:
        """-1 for a series that it lacks."""
        return np.array([self._places.get(key, -1) for key in keys], int)

    def last_steps(self) -> Ints:
        """Of each series' latest value."""
        return self.last - np.isnan(self.values[:, ::-1]).argmin(axis=1)

    def extended(self, keys: list[Key], series: Ints, steps: Ints, y: Floats) -> "SeriesHistory":
        """With some rows' values in place of its own. `series` are places in `keys`.

        Rows of one step are averaged, as when clocks go back.
        """
        if not len(y):
            return self
        all_keys = list(dict.fromkeys([*self.keys, *(keys[place] for place in np.unique(series))]))
        first, last = min(self.first, int(steps.min())), max(self.last, int(steps.max()))
        shape = len(all_keys), last - first + 1
        if shape[0] * shape[1] > MAX_HISTORY:
            raise InputError(
                f"These times make {shape[0]:,} series of {shape[1]:,} steps, and the limit is "
                f"{MAX_HISTORY:,} values. Look for a wrong date, or use fewer rows."
            )
        whole = SeriesHistory(all_keys, first, np.full(shape, np.nan))
        own = slice(self.first - first, self.last - first + 1)
        whole.values[: len(self.keys), own] = self.values
        cells = whole.places_of(keys)[series] * shape[1] + steps - first
        cells, which, counts = np.unique(cells, return_inverse=True, return_counts=True)
        whole.values.put(cells, np.bincount(which, y) / counts)
        return whole

    def recent(self, n_steps: int) -> "SeriesHistory":
        """Without the series that have no value in those steps."""
        values = self.values[:, -n_steps:]
        alive = np.flatnonzero(~np.isnan(values).all(axis=1))
        first = self.last + 1 - values.shape[1]
        return SeriesHistory([self.keys[place] for place in alive], first, values[alive])

    @cached_property
    def _places(self) -> dict[Key, int]:
        return {key: place for place, key in enumerate(self.keys)}

    def to_state(self) -> Params:
        return {"keys": list(map(list, self.keys)), "first": self.first, "values": self.values}

    @classmethod
    def from_state(cls, state: Params) -> Self:
        return cls(list(map(tuple, state["keys"])), state["first"], state["values"])
