"""What a model holds, and its answers for rows that have been read."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kinfold._errors import InputError, in_callers_terms
from kinfold._types import Array, Floats, Ints
from kinfold.families import Blend, Knn
from kinfold.tables import NewRows, ReadOptions, Schema


@dataclass(frozen=True)
class Contents:
    schema: Schema
    predictor: Knn | Blend  # from `tune`, or from `train`
    lines: Ints  # each training row's, in its file or frame

    def reader(self, options: ReadOptions) -> NewRows:
        return NewRows(self.schema, self.predictor.rows.X, options)

    def labels(self, y: Array) -> Array:
        """Targets as the table had them."""
        classes = self.schema.classes
        if not classes:
            return y
        return np.array(classes, object if isinstance(classes[0], str) else None)[y]

    def predict(self, X: Floats) -> Array:
        return self.labels(self.predictor.predict(X))

    def predict_proba(self, X: Floats) -> Floats:
        if not self.schema.classes:
            raise InputError(
                f"This model predicts the number {self.schema.target!r}, so it has no class "
                "probabilities."
            )
        return self.predictor.outputs(X)

    def predict_range(self, X: Floats, level: float) -> tuple[Floats, Floats]:
        if self.schema.classes:
            probabilities = in_callers_terms(command="--proba", python="predict_proba")
            raise InputError(
                f"This model predicts the class {self.schema.target!r}, so it has no ranges. "
                f"{probabilities} tells how sure it is."
            )
        if not isinstance(self.predictor, Blend):
            train = in_callers_terms(
                command="`kinfold train --model knn`", python="kinfold.train(model='knn')"
            )
            raise InputError(f"A model from `tune` has no ranges. One from {train} has.")
        return self.predictor.predict_range(X, level)

    def explain(self, X: Floats, limit: int | None) -> tuple[pd.DataFrame, Ints]:
        """The training rows behind each prediction, and how many there are with those unlisted."""
        found = self.predictor.influences(X, limit)
        listed = {
            "row": found.queries,
            "training_line": self.lines[found.rows],
            "target": self.labels(self.predictor.rows.y[found.rows]),
            "distance": found.distances,
            "weight": found.weights,
        }
        return pd.DataFrame(listed), found.counts
