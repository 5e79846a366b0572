"""Names for the array types that the annotations use."""

import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Bools: TypeAlias = NDArray[np.bool_]

Data: TypeAlias = Any  # an array, sparse matrix, data frame or list, as scikit-learn takes them
Estimator: TypeAlias = Any
Folder: TypeAlias = str | os.PathLike[str]
Params: TypeAlias = dict[str, Any]
