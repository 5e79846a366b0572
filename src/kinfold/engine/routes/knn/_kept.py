"""A graph's lists, packed tightly so that later passes over the table need not search again."""

import numpy as np

from kinfold._types import Bools, Ints
from kinfold.neighbors import Shortlists

# A floor also holds for every later entry, so one in eight serves nearly as well as all.
_FLOOR_STEP = 8


class KeptLists:
    def __init__(self, n_rows: int, depth: int, floors_are_distances: bool) -> None:
        """No memory is used until lists are put in."""
        self._step = 1 if floors_are_distances else _FLOOR_STEP
        # The last floor is always kept, since it decides whether a list proves anything.
        self._places = np.append(np.arange(0, depth - 1, self._step), depth - 1)
        self._rows = np.empty((n_rows, depth), np.min_scalar_type(n_rows))
        self._floors = np.empty((n_rows, len(self._places)))
        self.has: Bools = np.zeros(n_rows, bool)

    @property
    def nbytes(self) -> int:
        return self._rows.nbytes + self._floors.nbytes

    def put(self, rows: Ints, lists: Shortlists) -> None:
        self._rows[rows], self._floors[rows] = lists.rows, lists.floors[:, self._places]
        self.has[rows] = True

    def get(self, rows: Ints) -> Shortlists:
        repeats = np.diff(self._places, append=self._rows.shape[1])
        floors = np.repeat(self._floors.take(rows, axis=0), repeats, axis=1)
        return Shortlists(self._rows.take(rows, axis=0).astype(np.int32), floors)
