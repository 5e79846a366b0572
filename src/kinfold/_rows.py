"""Counting and taking rows, whatever holds them."""

from typing import Any

import numpy as np
from scipy import sparse

from kinfold._types import Array, Data, Floats, Ints, Params


def count_rows(data: Data) -> int:
    return int(data.shape[0]) if hasattr(data, "shape") else len(data)


def take_rows(data: Data, rows: Ints) -> Data:
    if data is None:
        return None
    if hasattr(data, "iloc") or hasattr(data, "to_pylist"):
        return data.take(rows)  # pandas and Arrow
    if sparse.issparse(data):
        return data.tocsr()[rows]
    if hasattr(data, "shape"):
        return data[rows]
    return [data[row] for row in rows]


def take_params(params: Params, rows: Ints, n_rows: int) -> Params:
    """Take rows from the values that have one entry per row, and pass the others whole."""

    def per_row(value: Any) -> bool:
        listlike = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
        return listlike and count_rows(value) == n_rows

    return {
        key: take_rows(value, rows) if per_row(value) else value for key, value in params.items()
    }


def target_rows(y: Array) -> Floats:
    """Regression targets as (outputs, rows)."""
    return np.array(y.reshape(len(y), -1).T, np.float64, order="C")


def refuse_vanishing_zeros(distances: Data) -> None:
    """In a sparse matrix of distances, a stored 0 is the nearest row and an absent one is none."""
    if sparse.issparse(distances) and distances.format not in ("csr", "csc", "coo", "lil"):
        raise TypeError(
            f"Sparse matrix in {distances.format!r} format is not supported due to its handling "
            "of explicit zeros, which would lose the nearest rows. Build it as CSR or COO."
        )
