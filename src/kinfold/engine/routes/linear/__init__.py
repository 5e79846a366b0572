"""What the routes for linear models have in common. Each supplies only its own `solve`.

A linear model learns from a few sums over its training rows. Behind column-wise preprocessing,
those come from the whole table's sums, for many splits at once (`_training.py`). Otherwise, or
where that would lose digits, they come from the split's real preprocessing. A candidate that even
then cannot be solved accurately is really fitted (`_block.py`).
"""

from kinfold.engine.routes.linear._block import Solution
from kinfold.engine.routes.linear._descent import descend
from kinfold.engine.routes.linear._route import LinearRoute, is_number
from kinfold.engine.routes.linear._training import TrainingSets

__all__ = ["LinearRoute", "Solution", "TrainingSets", "descend", "is_number"]
