"""k-NN with a distance that is learned from the training rows.

In the order of a fit:

    _coding    any table to numbers and category codes
    _pieces    each column cut into pieces; a weight for each piece makes a distance
    _examples  the training rows, and which of them may predict which
    _learning  those weights, by gradient descent on the leave-one-out error (loops in `_kernels`)
    _pruning   faint columns are dropped
    _weighting how much each neighbour counts (`_kriging` discounts those that repeat each other)
    _trend     a correction for where a query lies among its neighbours
    _tuning    the weighting and the trend, chosen on the training rows
    _model     the fitted result: it predicts, explains, and turns into plain values

`_fitting` runs those steps, and `_base` and `_estimators` give them scikit-learn's interface.
"""

from kinfold.estimators.learned._coding import TableCoder, as_table, column_positions
from kinfold.estimators.learned._estimators import (
    LearnedKNeighborsClassifier,
    LearnedKNeighborsRegressor,
)
from kinfold.estimators.learned._examples import Examples, as_outputs
from kinfold.estimators.learned._model import Explanation
from kinfold.estimators.learned._pieces import ColumnPart, Pieces, Placed
from kinfold.estimators.learned._state import dump_learned, restore_learned
from kinfold.estimators.learned._stretches import Stretch, stretches_of

__all__ = [
    "ColumnPart",
    "Examples",
    "Explanation",
    "LearnedKNeighborsClassifier",
    "LearnedKNeighborsRegressor",
    "Pieces",
    "Placed",
    "Stretch",
    "TableCoder",
    "as_outputs",
    "as_table",
    "column_positions",
    "dump_learned",
    "restore_learned",
    "stretches_of",
]
