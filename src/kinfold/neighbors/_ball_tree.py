"""scikit-learn's ball tree, as a source of shortlists."""

import numpy as np
from sklearn.neighbors import BallTree as _BallTree

from kinfold._types import Floats
from kinfold.neighbors._shortlists import Frame, Shortlists


class BallTree:
    def __init__(self, points: Floats, power: float, leaf_size: int) -> None:
        self._frame = Frame(points, power, np.float64)
        placed = self._frame.place(points)
        self._tree = _BallTree(placed, leaf_size, metric="minkowski", p=power)
        # Pruning subtracts a ball's radius, so its error grows with the widest ball.
        self._pruning_error = 4 * self._frame.relative_error * np.abs(placed).sum(axis=1).max()

    def shortlist(self, queries: Floats, depth: int) -> Shortlists:
        placed = self._frame.place(queries)
        distances, rows = self._tree.query(placed, depth)
        floors = self._frame.floors(distances, placed, self._pruning_error)
        return Shortlists(rows.astype(np.int32), floors)
