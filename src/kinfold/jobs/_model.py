"""A tuned model that takes tables."""

import os
import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kinfold._atomic import replacing
from kinfold._types import Array, Estimator, Floats, Ints, Params
from kinfold.estimators import influences
from kinfold.jobs._model_file import Contents, read_model_file, write_model_file
from kinfold.jobs._pipeline import make_knn
from kinfold.neighbors import Neighbours
from kinfold.tables import NewRows, ReadOptions, Schema


class Model:
    """Made by `kinfold.tune` or `kinfold.load`.

    Its methods take a path or a pandas or Polars frame, whose columns are matched by name, and the
    reading options of `tune`. Unseen categories and values far outside the training range raise
    a `UserWarning`.

    Attributes
    ----------
    params : dict
        The chosen settings.
    task, target : str
    features : dict
        Each column's name and type.
    classes : list
    """

    def __init__(
        self, schema: Schema, scaling: str, params: Params, X: Floats, y: Array, lines: Ints
    ) -> None:
        self._contents = Contents(schema, scaling, params, X, y, lines)
        self.params, self.task, self.target = params, schema.task, schema.target
        self.features = {feature.name: feature.kind for feature in schema.features}
        self.classes = schema.classes

    def __repr__(self) -> str:
        return f"<kinfold.Model for {self.task} of {self.target!r}: {self.params}>"

    @cached_property
    def _pipeline(self) -> Estimator:
        schema, scaling, params, X, y, _ = self._contents
        return make_knn(schema, scaling, params).fit(X, y)

    def predict(self, table: Any, **options: Any) -> Array:
        """One prediction for each row; for classification, a label as it was typed."""
        return np.concatenate([self._predict(X) for X in self._features(table, options)])

    def predict_proba(self, table: Any, **options: Any) -> pd.DataFrame:
        """Each class's share of the vote, in a column named after it."""
        shares = np.vstack([self._probabilities(X) for X in self._features(table, options)])
        return pd.DataFrame(shares, columns=self.classes)

    def explain(self, table: Any, **options: Any) -> pd.DataFrame:
        """The training rows behind each prediction, nearest first.

        The columns are `row` (in `table`, from 0), `training_line` (in the training file, or the
        position in a training frame), `target`, `distance` and `weight`, the share of the say.
        """
        return self._explain(np.vstack(list(self._features(table, options))))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file. It holds the training rows."""
        with replacing(Path(path)) as [draft]:
            write_model_file(self._contents, draft)

    def _features(self, table: Any, options: Params) -> Iterator[Floats]:
        reader = NewRows(self._contents.schema, self._contents.X, ReadOptions(**options))
        for _, X in reader.chunks(table):
            yield X
        for caveat in reader.caveats():
            warnings.warn(str(caveat), stacklevel=4)

    def _labels(self, y: Array) -> Array:
        if not self.classes:
            return y
        return np.array(self.classes, object if isinstance(self.classes[0], str) else None)[y]

    def _predict(self, X: Floats) -> Array:
        return self._labels(self._pipeline.predict(X))

    def _probabilities(self, X: Floats) -> Floats:
        if not self.classes:
            raise ValueError(
                f"This model predicts the number {self.target!r}, so it has no class probabilities."
            )
        shares = np.zeros((len(X), len(self.classes)))
        shares[:, self._pipeline.classes_] = self._pipeline.predict_proba(X)
        return shares

    def _explain(self, X: Floats) -> pd.DataFrame:
        knn = self._pipeline[-1]
        rule = knn._rule()

        def describe(found: Neighbours, _: object) -> list[Array]:
            described = np.empty(len(found.counts), object)
            for query, count in enumerate(found.counts):
                parts = found.rows[query, :count], found.distances[query, :count]
                described[query] = np.column_stack([*parts, influences(rule, found, query)])
            return [described]

        [lists] = knn._gather(self._pipeline[0].transform(X), rule.k, describe, merging=False)
        rows, distances, weights = np.vstack(lists).T
        return pd.DataFrame(
            {
                "row": np.repeat(np.arange(len(X)), [len(entries) for entries in lists]),
                "training_line": self._contents.lines[rows.astype(int)],
                "target": self._labels(self._contents.y[rows.astype(int)]),
                "distance": distances,
                "weight": weights,
            }
        )


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file, or the one in a folder that `--out` wrote. No code in it is ever run."""
    path = Path(path)
    return Model(*read_model_file(path / "model.kinfold" if path.is_dir() else path))
