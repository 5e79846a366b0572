"""A fitted model that takes tables."""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kinfold._atomic import replacing
from kinfold._checks import check_count, check_level
from kinfold._types import Floats, Params
from kinfold.families import Blend
from kinfold.jobs._contents import Contents
from kinfold.jobs._model_file import MODEL_FILE, read_model_file, write_model_file
from kinfold.jobs._options import make_options
from kinfold.tables import ReadOptions


class Model:
    """A fitted model that reads tables as its training table was read.

    `kinfold.train`, `kinfold.tune` and `kinfold.load` make one. Its methods take a path, or a
    pandas or Polars frame, whose columns are matched by name. Unseen categories and values far
    outside the training range raise a `UserWarning`.

    Attributes
    ----------
    params : dict
        The chosen settings. From `train`, those of each family, with its `share` of the blend.
    task : {"regression", "classification"}
    target : str
        The column that is predicted.
    features : dict
        Each column's name and type.
    classes : list
        The labels, as the table had them; empty for regression.
    positive : label or None
    threshold : float or None
        From `train` with two classes: `positive` is predicted from this probability.

    Examples
    --------
    >>> import kinfold
    >>> from sklearn.datasets import load_iris
    >>> table = load_iris(as_frame=True).frame
    >>> model = kinfold.tune(table, target="target", repeats=1).model
    >>> model.predict(table.head(2))
    array([0, 0])
    >>> list(model.explain(table.head(1)))
    ['row', 'training_line', 'target', 'distance', 'weight']
    """

    def __init__(self, contents: Contents) -> None:
        self._contents, schema = contents, contents.schema
        self.params, self.task, self.target = contents.predictor.params, schema.task, schema.target
        self.features = {feature.name: feature.kind for feature in schema.features}
        self.classes = schema.classes
        decision = contents.predictor.decision if isinstance(contents.predictor, Blend) else None
        self.positive = None if decision is None else self.classes[decision.positive]
        self.threshold = None if decision is None else decision.threshold

    def __repr__(self) -> str:
        return f"<kinfold.Model for {self.task} of {self.target!r}: {self.params}>"

    def predict(self, table: Any, **options: Any) -> Any:
        """Predict for each row.

        Parameters
        ----------
        table : path, or pandas or Polars frame
        **options
            How to read a file, as in `kinfold.tune`: `sheet`, `encoding` and the rest.

        Returns
        -------
        ndarray of shape (n_rows,)
            Numbers, or labels as the training table had them.
        """
        return np.concatenate([self._contents.predict(X) for X in self._read(table, options)])

    def predict_proba(self, table: Any, **options: Any) -> pd.DataFrame:
        """Give each class's probability.

        Parameters
        ----------
        table, **options
            As in `predict`.

        Returns
        -------
        DataFrame
            One column for each class, named after it.
        """
        parts = [self._contents.predict_proba(X) for X in self._read(table, options)]
        return pd.DataFrame(np.vstack(parts), columns=self.classes)

    def predict_interval(self, table: Any, level: float = 0.9, **options: Any) -> pd.DataFrame:
        """Give each row a range that its true value should lie in. For numbers, from `train`.

        Parameters
        ----------
        table, **options
            As in `predict`.
        level : float, default=0.9
            The fraction of rows to cover, among rows drawn as the training rows were.

        Returns
        -------
        DataFrame
            With the columns `low` and `high`.
        """
        check_level(level)
        parts = [self._contents.predict_range(X, level) for X in self._read(table, options)]
        low, high = np.hstack(parts)
        return pd.DataFrame({"low": low, "high": high})

    def explain(self, table: Any, *, limit: int | None = None, **options: Any) -> pd.DataFrame:
        """List the training rows behind each prediction, nearest first.

        Parameters
        ----------
        table, **options
            As in `predict`.
        limit : int, optional
            The most rows to list for each prediction. Where thousands tie, it bounds the memory.

        Returns
        -------
        DataFrame
            `row` (in `table`, from 0), `training_line` (in the training file, or the position in
            a training frame), `target`, `distance`, and `weight`: the share of the prediction.
            In a blend, the rows are those of the k-NN family with the largest share, and the
            weights add up to at most that share. With no such family they are 0.
        """
        if limit is not None:
            check_count("limit", limit)
        X = np.vstack(list(self._read(table, options)))
        return self._contents.explain(X, limit)[0]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `kinfold.load` opens. It holds the training rows.

        Parameters
        ----------
        path : path
            An earlier file there is replaced only once the new one is whole.
        """
        with replacing(Path(path)) as [draft]:
            write_model_file(self._contents, draft)

    def _read(self, table: Any, options: Params) -> Iterator[Floats]:
        reader = self._contents.reader(make_options(ReadOptions, options, "predict"))
        for _, X in reader.chunks(table):
            yield X
        for caveat in reader.caveats():
            warnings.warn(str(caveat), stacklevel=4)


def load(path: str | os.PathLike[str]) -> Model:
    """Open a saved model. No code in the file is ever run.

    Parameters
    ----------
    path : path
        A model file, or a folder that `out=` wrote.

    Returns
    -------
    Model

    Raises
    ------
    ValueError
        If the file is damaged, or is from a newer Kinfold.

    Examples
    --------
    >>> import tempfile, kinfold
    >>> from sklearn.datasets import load_iris
    >>> table = load_iris(as_frame=True).frame
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     kinfold.tune(table, target="target", repeats=1).model.save(f"{folder}/iris.kinfold")
    ...     model = kinfold.load(f"{folder}/iris.kinfold")
    >>> model.classes
    [0, 1, 2]
    """
    path = Path(path)
    return Model(read_model_file(path / MODEL_FILE if path.is_dir() else path))
