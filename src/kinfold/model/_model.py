"""A fitted model that takes tables."""

import os
import warnings
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kinfold._atomic import replacing
from kinfold._checks import check_between, check_count, check_level, make_options
from kinfold._errors import InputError, in_callers_terms, spell
from kinfold._types import Array, Floats, Ints, Params
from kinfold.blend import Blend, Prediction
from kinfold.model._check import check_rows
from kinfold.model._checked import Checked
from kinfold.model._drift import FEWEST_TO_WARN, DriftWatch
from kinfold.model._future import find_future
from kinfold.model._profile import Profile
from kinfold.model._promise import Promise
from kinfold.model._reasons import Reasons
from kinfold.model._values import decoded, told_from
from kinfold.storage import MODEL_FILE, read_model_file, write_model_file
from kinfold.tables import NewRows, ReadOptions, Schema


class Model:
    """A fitted model that reads tables as its training table was read.

    `kinfold.train`, `kinfold.tune`, `kinfold.load` and the Auto estimators make one. Its methods
    take a path, a pandas or Polars frame, a list of dicts, or one row as a dict or a Series.
    Columns are matched by name, and every frame that they return has a pandas input's index.
    Unseen categories, values far outside the training range and large drift raise a `UserWarning`.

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
    holds_rows : bool
        Whether its file holds the training rows.
    horizon : int or None
        For a model of series, the steps that it forecasts. Its file holds their recent values.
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
    >>> model.reasons(table.head(1)).iloc[0].drop("base").idxmax()
    'petal length (cm)'
    """

    def __init__(
        self,
        schema: Schema,
        blend: Blend,
        lines: Ints,
        *,
        groups: Ints | None = None,
        promise: Promise | None = None,
        profile: Profile | None = None,
    ) -> None:
        """`lines` are the training rows' lines in their file, or their positions in a frame.
        Without a `profile`, one is made from the blend's rows and their `groups` when needed."""
        self._schema, self._blend, self._lines = schema, blend, lines
        self._groups, self._promise, self._stored_profile = groups, promise, profile
        self.task, self.target, self.classes = schema.task, schema.target, schema.classes
        self.params, self.holds_rows = blend.params, blend.stores_rows
        self.features = {f.name: f.kind for f in blend.encoders.features if f.kind != "past"}
        self.horizon = schema.past and schema.past.horizon
        self.positive = self.classes[blend.decision.positive] if blend.decision else None
        self.threshold = blend.decision.threshold if blend.decision else None

    def __repr__(self) -> str:
        return f"<kinfold.Model for {self.task} of {self.target!r}: {self.params}>"

    def predict(self, table: Any, *, threshold: float | None = None, **options: Any) -> Any:
        """Predict for each row.

        Parameters
        ----------
        table : path, pandas or Polars frame, list of dicts, dict or Series
        threshold : float, optional
            With two classes, predict `positive` from this probability, and not from the model's.
        **options
            How to read a file, as in `kinfold.tune`: `sheet`, `encoding` and the rest.

        Returns
        -------
        ndarray of shape (n_rows,)
            Numbers, or labels as the training table had them.
        """
        return self._labels(self._blend.predict(self._read(table, options)), threshold)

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
        probabilities = self._probabilities(self._blend.predict(self._read(table, options)))
        return pd.DataFrame(probabilities, index_of(table), self.classes)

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
        ranges = self._ranges(self._blend.predict(self._read(table, options)), level)
        return pd.DataFrame(ranges, index_of(table), ["low", "high"])

    def forecast(self, table: Any = None, level: float = 0.9, **options: Any) -> pd.DataFrame:
        """Forecast the next horizon of every series, with ranges. For a model of series.

        Parameters
        ----------
        table : optional
            Later rows, as in `predict`. Those with a target extend the history, for this call. If
            some without one follow them, those are the rows to forecast. A model that uses other
            columns needs such rows.
        level : float, default=0.9
            The fraction of later values that the ranges should cover.
        **options
            As in `predict`.

        Returns
        -------
        DataFrame
            The time, the columns that tell series apart, `prediction`, `low` and `high`. The last
            two are NaN if training had too few rows for ranges at this level.
        """
        check_level(level)
        future = find_future(self._schema, table, make_options(ReadOptions, options, "forecast"))
        for caveat in future.caveats:
            warnings.warn(str(caveat), stacklevel=2)
        prediction = self._blend.predict(self._blend.encoders.encode(future.table))
        low, high = self._ranges_if_any(prediction, level).T
        added = {"prediction": prediction.values, "low": low, "high": high}
        return future.labels.set_axis(told_from(list(future.labels), added), axis=1).assign(**added)

    def reasons(self, table: Any, **options: Any) -> pd.DataFrame:
        """Give each column's part in each prediction: its Shapley value, by sampling.

        It shows what the model does, and not what would happen if a value were changed.

        Parameters
        ----------
        table, **options
            As in `predict`.

        Returns
        -------
        DataFrame
            `base`, the mean prediction for usual rows, and then each column that the model uses.
            A row adds up to the prediction or, for classes, to the probability of `positive` if
            there is one, and otherwise of the predicted class.
        """
        parts = self._reasons_for(self._blend.predict(self._read(table, options)))
        names = told_from([column.name for column in self._schema.columns], ["base"])
        return pd.DataFrame(parts, index_of(table), ["base", *names])

    def check(self, table: Any, level: float = 0.95, **options: Any) -> Checked:
        """Score the model on later rows, beside what training promised, and look for drift.

        Parameters
        ----------
        table, **options
            As in `predict`. Rows with no target count only towards the drift.
        level : float, default=0.95
            Of the intervals.

        Returns
        -------
        Checked
        """
        return check_rows(
            table,
            make_options(ReadOptions, options, "check"),
            schema=self._schema,
            blend=self._blend,
            promise=self._promise,
            watch=self._drift_watch(),
            level=check_level(level),
        )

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
            In a blend, the rows are those of the family with the largest share that predicts from
            rows, and the weights are parts of that share. With no such family they are 0. Then
            come those rows' own values. A Gaussian process lists its weightiest rows first, 128
            unless `limit` says otherwise, and some weights are below 0.
        """
        if limit is not None:
            check_count("limit", limit)
        listed, theirs, _ = self._explain(self._read(table, options), limit)
        values, index = decoded(self._blend.encoders, theirs), index_of(table)
        listed = listed.join(values.set_axis(told_from(list(values), listed), axis=1))
        return listed.set_axis(listed["row"].to_numpy() if index is None else index[listed["row"]])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `kinfold.load` opens.

        Parameters
        ----------
        path : path
            An earlier file there is replaced only once the new one is whole.
        """
        schema, past = self._schema, self._schema.past
        if past and not self.holds_rows:
            schema = replace(schema, columns=[*schema.columns[:-1], past.with_only_recent()])
        state: Params = {"schema": schema.to_state(), "blend": self._blend.to_state()}
        state["promise"] = self._promise and self._promise.to_state()
        state["profile"] = self._profile.to_state()
        state["lines"] = self._lines if self._blend.stores_rows else self._lines[:0]
        with replacing(Path(path)) as [draft]:
            write_model_file(state, draft)

    @cached_property
    def _profile(self) -> Profile:
        return self._stored_profile or Profile.of(self._blend, self._groups)

    @property
    def _ranking(self) -> list[str]:
        """The columns, most important first if that is known."""
        return self._promise.ranking if self._promise else [c.name for c in self._schema.columns]

    def _drift_watch(self) -> DriftWatch:
        return DriftWatch(self._blend.encoders, self._profile.histograms, self._ranking)

    def _read(self, table: Any, options: Params, *, watch_drift: bool = True) -> Floats:
        reader = NewRows(self._schema, make_options(ReadOptions, options, "predict"))
        X = np.vstack([self._blend.encoders.encode(part) for _, part in reader.chunks(table)])
        caveats = list(reader.caveats())
        if watch_drift and len(X) >= FEWEST_TO_WARN:
            (watch := self._drift_watch()).add(X)
            caveats += watch.caveats()
        for caveat in caveats:
            warnings.warn(str(caveat), stacklevel=3)
        return X

    @cached_property
    def _reasons(self) -> Reasons:
        return Reasons(self._blend, self._profile.background)

    def _reasons_for(self, prediction: Prediction) -> Floats:
        explained = prediction.values if self.classes else np.zeros(len(prediction.X), int)
        if decision := self._blend.decision:
            explained = np.full_like(explained, decision.positive)
        return self._reasons.of(prediction.X, prediction.outputs, explained)

    def _labels(self, prediction: Prediction, threshold: float | None) -> Array:
        if threshold is None:
            return labels_of(prediction.values, self.classes)
        if self._blend.decision is None:
            raise InputError(
                f"{spell('threshold')} decides between two classes, for a model from `train`. "
                "This model has no threshold."
            )
        moved = replace(self._blend.decision, threshold=check_between("threshold", threshold, 0, 1))
        return labels_of(moved(prediction.outputs), self.classes)

    def _probabilities(self, prediction: Prediction) -> Floats:
        if not self.classes:
            raise InputError(
                f"This model predicts the number {self.target!r}, so it has no class probabilities."
            )
        return prediction.outputs

    def _ranges(self, prediction: Prediction, level: float) -> Floats:
        if self.classes:
            probabilities = in_callers_terms(command="--proba", python="predict_proba")
            raise InputError(
                f"This model predicts the class {self.target!r}, so it has no ranges. "
                f"{probabilities} tells how sure it is."
            )
        if self._blend.is_bare:
            train = in_callers_terms(
                command="`kinfold train --model knn`", python="kinfold.train(model='knn')"
            )
            raise InputError(f"A model from `tune` has no ranges. One from {train} has.")
        return self._blend.range_of(prediction, level)

    def _ranges_if_any(self, prediction: Prediction, level: float) -> Floats:
        if self._blend.ranges and self._blend.ranges.covers(level):
            return self._blend.range_of(prediction, level)
        return np.full((len(prediction.X), 2), np.nan)

    def _explain(self, X: Floats, limit: int | None) -> tuple[pd.DataFrame, Floats, Ints]:
        """The training rows behind the predictions, their features, and how many there are for
        each prediction with those unlisted."""
        found = self._blend.influences(X, limit)
        assert self._blend.rows is not None
        listed = {
            "row": found.queries,
            "training_line": self._lines[found.rows],
            "target": labels_of(self._blend.rows.targets.y[found.rows], self.classes),
            "distance": found.distances,
            "weight": found.weights,
        }
        return pd.DataFrame(listed), self._blend.rows.X[found.rows], found.counts


def index_of(table: Any) -> pd.Index | None:
    """A pandas frame's, or the name of a Series, which is one row."""
    if isinstance(table, pd.Series):
        return None if table.name is None else pd.Index([table.name])
    return table.index if isinstance(table, pd.DataFrame) else None


def labels_of(y: Array, classes: list[Any]) -> Array:
    """Targets as the table had them, from numbers or from places among the classes."""
    return np.array(classes, object if isinstance(classes[0], str) else None)[y] if classes else y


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
    return read_model_file(path / MODEL_FILE if path.is_dir() else path, _restore)


def _restore(state: Params) -> Model:
    schema = Schema.from_state(state["schema"])
    return Model(
        schema,
        Blend.from_state(state["blend"], schema.columns),
        state["lines"],
        promise=state["promise"] and Promise.from_state(state["promise"], schema.classes),
        profile=state["profile"] and Profile.from_state(state["profile"]),
    )
