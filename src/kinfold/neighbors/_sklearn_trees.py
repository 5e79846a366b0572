"""scikit-learn's trees, as sources of shortlists in float64."""

from typing import Any

import numpy as np
from sklearn import neighbors

from kinfold._types import Floats
from kinfold.neighbors._shortlists import Frame, Shortlists


class _Tree:
    _frame: Frame
    _tree: Any
    _pruning_error = 0.0

    def shortlist(self, queries: Floats, depth: int) -> Shortlists:
        placed = self._frame.place(queries)
        distances, rows = self._tree.query(placed, depth)
        floors = self._frame.floors(distances, placed, self._pruning_error)
        return Shortlists(rows.astype(np.int32), floors)


class BallTree(_Tree):
    def __init__(self, points: Floats, power: float, leaf_size: int) -> None:
        self._frame = Frame(points, power, np.float64)
        placed = self._frame.place(points)
        self._tree = neighbors.BallTree(placed, leaf_size, metric="minkowski", p=power)
        # Pruning subtracts a ball's radius, so its error grows with the widest ball.
        self._pruning_error = 4 * self._frame.relative_error * np.abs(placed).sum(axis=1).max()


class Float64Tree(_Tree):
    """A KD-tree, for rows too far from the table's centre for float32 to tell apart."""

    def __init__(self, points: Floats, power: float) -> None:
        self._frame = Frame(points, power, np.float64, centred=False)
        self._tree = neighbors.KDTree(self._frame.place(points), metric="minkowski", p=power)
