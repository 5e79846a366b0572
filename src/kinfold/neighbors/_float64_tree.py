"""scikit-learn's KD-tree, for rows too far from the table's centre for float32 to tell apart."""

import numpy as np
from sklearn.neighbors import KDTree

from kinfold._types import Floats
from kinfold.neighbors._shortlists import Frame, Shortlists


class Float64Tree:
    def __init__(self, points: Floats, power: float) -> None:
        self._frame = Frame(points, power, np.float64, centred=False)
        self._tree = KDTree(self._frame.place(points), metric="minkowski", p=power)

    def shortlist(self, queries: Floats, depth: int) -> Shortlists:
        placed = self._frame.place(queries)
        distances, rows = self._tree.query(placed, depth)
        return Shortlists(rows.astype(np.int32), self._frame.floors(distances, placed))
