"""Recognise column-wise preprocessing. Only exact classes count: a subclass may do anything."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils import check_array

from kinfold._types import Bools, Data, Estimator, Floats, Ints
from kinfold.engine.routes.columnwise import _column_fits as fits
from kinfold.engine.routes.columnwise._column_fits import ColumnSteps
from kinfold.scoring import Splits

_MAX_ONE_HOT_VALUES = 1 << 27  # a gigabyte
_ENCODERS = (OneHotEncoder, OrdinalEncoder)
_SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)
_IMPUTERS = {
    "mean": fits.MEAN,
    "median": fits.MEDIAN,
    "constant": fits.CONSTANT,
    "most_frequent": fits.MODE,
}


class NotColumnwise(Exception):
    """Its message says what else the preprocessing does."""


@dataclass(frozen=True)
class PreparedColumn:
    values: Floats
    steps: ColumnSteps = ColumnSteps()  # noqa: RUF009
    # Rounding in a scaler is relative to the scaled value plus this; None if nothing rounds.
    offset: float | None = None


class Condition(NamedTuple):
    """What a split's training rows must hold for a step to learn what it does from all the rows."""

    codes: Ints  # each row's category, in sorted order; -1 for one that does not count
    same_mode: bool  # or else: every category

    def holds(self, splits: Splits) -> Bools:
        n_codes, ones = self.codes.max() + 2, np.ones(len(self.codes))
        counts = splits.train_totals(self.codes + 1, n_codes, ones)[:, 1:]
        if not self.same_mode:
            return np.asarray(counts.all(axis=1))
        mode = np.bincount(self.codes + 1)[1:].argmax()  # of several, the first, as the imputer's
        return np.asarray((counts.argmax(axis=1) == mode) & (counts[:, mode] > 0))


class _PreparedColumns(list[PreparedColumn]):
    """A type of its own, to tell these from a user's table that is a list."""


class ColumnReader:
    def __init__(self) -> None:
        self.conditions: list[Condition] = []
        self.only_scales = True

    def read(self, steps: list[Estimator], X: Data) -> list[PreparedColumn]:
        columns = _numeric(self._apply_all(steps, X))
        for column in columns:
            unfilled = column.steps.imputer == fits.NONE and np.isnan(column.values).any()
            if unfilled or np.isinf(column.values).any():
                raise NotColumnwise("some values are not finite")
        if not columns:
            raise NotColumnwise("the preprocessing keeps no column")
        return columns

    def _apply_all(self, steps: list[Estimator], data: Data) -> Data:
        for step, following in zip(steps, [*steps[1:], None], strict=False):
            data = self._apply(step, data, before_encoder=type(following) in _ENCODERS)
        return data

    def _apply(self, step: Estimator, data: Data, before_encoder: bool = False) -> Data:
        kind, raw = type(step), not isinstance(data, _PreparedColumns)
        if step is None or step == "passthrough":
            return data
        if kind is Pipeline:
            return self._apply_all([inner for _, inner in step.steps], data)
        self.only_scales &= kind in _SCALERS
        if kind is ColumnTransformer and raw:
            return self._branches(step, data)
        if kind in _ENCODERS and raw:
            return self._encode(step, data)
        if kind is SimpleImputer:
            marker = step.missing_values
            if step.add_indicator or not (isinstance(marker, float) and np.isnan(marker)):
                raise NotColumnwise("the SimpleImputer adds columns or has its own missing value")
            is_text = raw and np.asarray(data).dtype.kind not in "biuf"
            if (is_text or (raw and before_encoder)) and step.strategy in (
                "constant",
                "most_frequent",
            ):
                return self._impute_categories(step, data)
            return self._impute_numbers(step, _numeric(data))
        if kind in _SCALERS:
            return _scale(step, _numeric(data))
        raise NotColumnwise(f"{kind.__name__} does more than fill and rescale each column")

    def _branches(self, step: ColumnTransformer, table: Data) -> _PreparedColumns:
        if step.transformer_weights:
            raise NotColumnwise("the ColumnTransformer weights its branches")
        for _, _, selector in step.transformers:
            if callable(selector) and not isinstance(selector, make_column_selector):
                raise NotColumnwise("a function chooses the columns")
        # Fitting a copy that drops every branch resolves the selectors and the remainder.
        dropping = [(name, "drop", selector) for name, _, selector in step.transformers]
        resolved = ColumnTransformer(dropping).fit(table).transformers_
        branches = {name: branch for name, branch, _ in step.transformers}
        columns = _PreparedColumns()
        for name, _, selector in resolved:
            branch = branches.get(name, step.remainder)
            part = _take_columns(table, selector)
            if branch != "drop" and part.shape[1]:
                columns += _numeric(self._apply(branch, part))
        return columns

    def _encode(self, step: OneHotEncoder | OrdinalEncoder, table: Data) -> _PreparedColumns:
        if step.min_frequency or step.max_categories:
            raise NotColumnwise(f"the {type(step).__name__} merges rare categories")
        if np.dtype(step.dtype) != np.float64:
            raise NotColumnwise("the encoded columns are not float64")
        encoder = clone(step).set_output(transform="default")
        learns = isinstance(step.categories, str)
        if learns and (type(step) is OrdinalEncoder or step.drop is not None):
            # Without one category, the others would be numbered or dropped differently.
            self.conditions += [Condition(codes, False) for codes in _codes(table, True)]
        if type(step) is OrdinalEncoder:
            return _numeric(encoder.fit_transform(table))
        encoded = sparse.csc_array(encoder.set_params(sparse_output=True).fit_transform(table))
        if np.prod(encoded.shape) > _MAX_ONE_HOT_VALUES:
            raise NotColumnwise("the one-hot columns are too many")
        unseen = fits.KEEP
        if learns:
            unseen = fits.REFUSE if step.handle_unknown == "error" else fits.DROP
        return _PreparedColumns(
            PreparedColumn(values, ColumnSteps(unseen=unseen)) for values in encoded.toarray().T
        )

    def _impute_categories(self, step: SimpleImputer, table: Data) -> Data:
        values = np.asarray(table)
        incomplete = (values != values).any(axis=0)
        if incomplete.any() and not (step.strategy == "constant" and step.keep_empty_features):
            for codes in _codes(values[:, incomplete], False):
                if step.strategy == "constant":  # a column is kept if it has any value at all
                    codes = np.minimum(codes, 0)
                self.conditions.append(Condition(codes, same_mode=True))
        return clone(step).fit_transform(table)

    def _impute_numbers(self, step: SimpleImputer, columns: _PreparedColumns) -> _PreparedColumns:
        filled = _PreparedColumns()
        for column in columns:
            if column.steps.imputer == fits.NONE and np.isnan(column.values).any():
                if column.offset is not None or step.strategy not in _IMPUTERS:
                    raise NotColumnwise("imputation is after scaling, or by a function")
                constant = float(step.fill_value or 0) if step.strategy == "constant" else 0.0
                steps = column.steps._replace(imputer=_IMPUTERS[step.strategy], constant=constant)
                column = replace(column, steps=steps)
            filled.append(column)
        return filled


def _codes(table: Data, missing_counts: bool) -> list[Ints]:
    """Each column's categories as scikit-learn tells them apart and sorts them."""
    encoder = OrdinalEncoder(encoded_missing_value=-1).set_output(transform="default")
    columns = list(encoder.fit_transform(table).astype(np.int64).T)
    if any(codes.max() < 0 for codes in columns):
        raise NotColumnwise("a column is empty")
    return [codes - codes.min() if missing_counts else codes for codes in columns]


def _numeric(data: Data) -> _PreparedColumns:
    if isinstance(data, _PreparedColumns):
        return data
    if sparse.issparse(data):
        raise NotColumnwise("the input is sparse")
    floats = (np.float64, np.float32, np.float16)
    table = check_array(data, dtype=floats, ensure_all_finite=False, ensure_min_features=0)
    if table.dtype != np.float64:
        raise NotColumnwise(f"the preprocessing rounds to {table.dtype}")
    return _PreparedColumns(PreparedColumn(values) for values in table.T)


def _take_columns(table: Data, selector: Any) -> Data:
    if np.isscalar(selector):
        raise NotColumnwise("a branch takes one column as a vector")
    if not hasattr(table, "iloc"):
        return (table if hasattr(table, "shape") else np.asarray(table, object))[:, selector]
    keys = [selector.start, selector.stop] if isinstance(selector, slice) else selector
    by_name = any(isinstance(key, str) for key in keys)
    return table.loc[:, selector] if by_name else table.iloc[:, selector]


def _scale(step: Estimator, columns: _PreparedColumns) -> _PreparedColumns:
    if getattr(step, "clip", False):
        raise NotColumnwise("the scaler clips")
    if any(column.offset is not None for column in columns):
        raise NotColumnwise("a column is scaled twice")
    settings: dict[str, Any] = {"scaler": fits.MAX_ABS}
    offset = 0.0
    if type(step) is StandardScaler:
        settings = {
            "scaler": fits.STANDARD,
            "scales": bool(step.with_std),
            "centres": bool(step.with_mean),
        }
    elif type(step) is MinMaxScaler:
        low, high = step.feature_range
        settings = {"scaler": fits.MIN_MAX, "factor": float(high - low)}
        offset = float(max(abs(low), abs(high)))
    elif type(step) is RobustScaler:
        low, high = (percent / 100 for percent in step.quantile_range)
        widened = step.unit_variance and step.with_scaling
        settings = {
            "scaler": fits.ROBUST,
            "scales": bool(step.with_scaling),
            "centres": bool(step.with_centering),
            "low": low,
            "high": high,
            "factor": float(ndtri(high) - ndtri(low)) if widened else 1.0,
        }
    return _PreparedColumns(
        PreparedColumn(c.values, c.steps._replace(**settings), offset) for c in columns
    )
