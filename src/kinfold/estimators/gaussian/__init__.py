"""A Gaussian process: every row is a neighbour, with a say that a learned similarity sets.

    _similarity  how alike two rows are, from the learned k-NN's pieces (loops in `_kernels`)
    _loss        the error of some rows when each is left out, and its gradient
    _learning    the similarity, by gradient descent on that loss
    _solving     each row's coefficient, and held-out predictions in closed form (`_lapack`)
    _regions     a table too long to solve at once, cut into overlapping regions
    _process     the fitted result: it predicts, holds rows out, and explains
    _state       that result as plain values

Matrices over pairs of rows are float32, which halves their time and memory.
"""

from kinfold.estimators.gaussian._process import Process, fit_process
from kinfold.estimators.gaussian._regions import region_size
from kinfold.estimators.gaussian._state import dump_process, restore_process

__all__ = ["Process", "dump_process", "fit_process", "region_size", "restore_process"]
