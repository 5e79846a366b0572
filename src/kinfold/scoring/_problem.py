"""The user's data, and the views of its target that metrics read."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import indexable
from sklearn.utils.multiclass import type_of_target

from kinfold._rows import count_rows, take_rows, target_rows
from kinfold._types import Array, Data, Floats, Ints, Params
from kinfold.runtime import signature


class Problem:
    def __init__(
        self, X: Data, y: Data, fit_params: Params | None = None, classes: Any = None
    ) -> None:
        """`classes` are those that a fitted model knows, which y may lack."""
        self._known_classes = classes
        self.given_X = X  # a sparse one is converted below
        self.X, self.y = indexable(X, y)
        self.fit_params = fit_params or {}
        self.n_rows = count_rows(self.X)
        if not self.n_rows:
            raise ValueError("X has no rows (0 samples). Give it some to split.")

    def __reduce__(self) -> Any:
        """Workers get the data without the views of it that are cached here."""
        return Problem, (self.X, self.y, self.fit_params)

    @cached_property
    def signature(self) -> str:
        return signature((self.X, self.y, self.fit_params))

    def with_targets_of(self, rows: Ints) -> "Problem":
        """The same features and classes, with each row given the target of one of `rows`."""
        other = Problem.__new__(Problem)
        vars(other).update(vars(self), y=np.asarray(self.y)[rows])
        vars(other).pop("signature", None)
        other.targets = None if self.targets is None else self.targets.take(rows, axis=1)
        other.encoded = None if self.encoded is None else (self.encoded[0], self.encoded[1][rows])
        return other

    def features(self, rows: Ints, train: Ints, pairwise: bool) -> Data:
        """Rows of X. A matrix of distances or kernels keeps only the training rows' columns."""
        if not pairwise:
            return take_rows(self.X, rows)
        if getattr(self.X, "shape", None) != (self.n_rows, self.n_rows):
            raise ValueError("A precomputed X must be a square array, one column for each row.")
        return (self.X if sparse.issparse(self.X) else np.asarray(self.X))[rows][:, train]

    def prediction_width(self, classifier: bool) -> int:
        """The classes or outputs that one row's prediction has a number for."""
        if classifier:
            return 1 if self.encoded is None else len(self.encoded[0])
        return 1 if self.targets is None else len(self.targets)

    @cached_property
    def classes(self) -> Array | list[Array] | None:
        """The sorted classes, or with several outputs a list of each one's."""
        if self.encoded is not None:
            return self.encoded[0]
        y = np.asarray(self.y)
        return [np.unique(output) for output in y.T] if y.ndim == 2 else None

    @cached_property
    def targets(self) -> Floats | None:
        """y as (outputs, rows), if it is all finite numbers."""
        y = np.asarray(self.y)
        if y.ndim not in (1, 2) or y.dtype.kind not in "biufO":
            return None
        try:
            targets = target_rows(y)
        except (TypeError, ValueError):
            return None
        return targets if np.isfinite(targets).all() else None

    @cached_property
    def encoded(self) -> tuple[Array, Ints] | None:
        """The sorted classes and each row's place among them, if y is one column of labels."""
        y = np.asarray(self.y)
        if y.shape not in ((self.n_rows,), (self.n_rows, 1)):
            return None
        try:
            known = () if self._known_classes is None else (self._known_classes,)
            classes, labels = np.unique(np.concatenate([y.ravel(), *known]), return_inverse=True)
            # Repeating the classes stops a warning that most labels are distinct.
            with np.errstate(invalid="ignore"):  # huge numbers overflow its test for whole ones
                kind = type_of_target(np.repeat(classes, 2))
        except (TypeError, ValueError):
            return None
        return (classes, labels[: self.n_rows]) if kind in ("binary", "multiclass") else None
