"""Recognise preprocessing that only fills and rescales each column.

Fitted on any training rows, such preprocessing is two numbers per column, which is what lets
one graph serve every split. Only exact classes count: a subclass may do anything.
"""

from dataclasses import dataclass, replace
from typing import Any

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
    RobustScaler,
    StandardScaler,
)
from sklearn.utils import check_array

from kinfold._types import Data, Estimator, Floats
from kinfold.engine.routes.knn import _column_fits as fits
from kinfold.engine.routes.knn._column_fits import Recipe

_MAX_ONE_HOT_VALUES = 1 << 27  # a gigabyte
_IMPUTERS = {"mean": fits.MEAN, "median": fits.MEDIAN, "constant": fits.CONSTANT}


class NotColumnwise(Exception):
    """Its message says why the preprocessing cannot use the shared graph."""


@dataclass(frozen=True)
class Column:
    values: Floats
    recipe: Recipe = Recipe()  # noqa: RUF009
    # Rounding in a scaler is relative to the scaled value plus this; None if nothing rounds.
    offset: float | None = None


def read_columns(steps: list[Estimator], X: Data) -> list[Column]:
    columns = _numeric(_apply_all(steps, X))
    for column in columns:
        if np.isinf(column.values).any() or (
            column.recipe.imputer == fits.NONE and np.isnan(column.values).any()
        ):
            raise NotColumnwise("some values are not finite")
    if not columns:
        raise NotColumnwise("the preprocessing keeps no column")
    return columns


class _Columns(list[Column]):
    """Tells columns already read from a user's table, which may be a list too."""


def _apply_all(steps: list[Estimator], data: Data) -> Data:
    for step in steps:
        data = _apply(step, data)
    return data


def _apply(step: Estimator, data: Data) -> Data:
    kind, raw = type(step), not isinstance(data, _Columns)
    if step is None or step == "passthrough":
        return data
    if kind is Pipeline:
        return _apply_all([inner for _, inner in step.steps], data)
    if kind is ColumnTransformer and raw:
        return _branches(step, data)
    if kind is OneHotEncoder and raw:
        return _one_hot(step, data)
    if kind is SimpleImputer:
        return _impute(step, data)
    if kind in (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler):
        return _scale(step, _numeric(data))
    raise NotColumnwise(f"{kind.__name__} does more than fill and rescale each column")


def _numeric(data: Data) -> _Columns:
    if isinstance(data, _Columns):
        return data
    if sparse.issparse(data):
        raise NotColumnwise("the input is sparse")
    floats = (np.float64, np.float32, np.float16)
    table = check_array(data, dtype=floats, ensure_all_finite=False, ensure_min_features=0)
    if table.dtype != np.float64:
        raise NotColumnwise(f"the preprocessing rounds to {table.dtype}")
    return _Columns(Column(values) for values in table.T)


def _branches(step: ColumnTransformer, table: Data) -> _Columns:
    if step.transformer_weights:
        raise NotColumnwise("the ColumnTransformer weights its branches")
    for _, _, selector in step.transformers:
        if callable(selector) and not isinstance(selector, make_column_selector):
            raise NotColumnwise("a function chooses the columns")
    # Fitting a copy that drops every branch resolves the selectors and the remainder.
    dropping = [(name, "drop", selector) for name, _, selector in step.transformers]
    resolved = ColumnTransformer(dropping).fit(table).transformers_
    branches = {name: branch for name, branch, _ in step.transformers}
    columns = _Columns()
    for name, _, selector in resolved:
        branch = branches.get(name, step.remainder)
        part = _take_columns(table, selector)
        if branch != "drop" and part.shape[1]:
            columns += _numeric(_apply(branch, part))
    return columns


def _take_columns(table: Data, selector: Any) -> Data:
    if np.isscalar(selector):
        raise NotColumnwise("a branch takes one column as a vector")
    if not hasattr(table, "iloc"):
        return (table if hasattr(table, "shape") else np.asarray(table, object))[:, selector]
    keys = [selector.start, selector.stop] if isinstance(selector, slice) else selector
    by_name = any(isinstance(key, str) for key in keys)
    return table.loc[:, selector] if by_name else table.iloc[:, selector]


def _one_hot(step: OneHotEncoder, table: Data) -> _Columns:
    if step.drop is not None or step.min_frequency or step.max_categories:
        raise NotColumnwise("the OneHotEncoder drops or merges categories")
    encoded = sparse.csc_array(
        clone(step)
        .set_params(sparse_output=True)
        .set_output(transform="default")
        .fit_transform(table)
    )
    if np.prod(encoded.shape) > _MAX_ONE_HOT_VALUES or np.dtype(step.dtype) != np.float64:
        raise NotColumnwise("the one-hot columns are too many, or not float64")
    unseen = fits.KEEP
    if isinstance(step.categories, str):
        unseen = fits.REFUSE if step.handle_unknown == "error" else fits.DROP
    return _Columns(Column(values, Recipe(unseen=unseen)) for values in encoded.toarray().T)


def _impute(step: SimpleImputer, data: Data) -> Data:
    marker = step.missing_values
    if step.add_indicator or not (isinstance(marker, float) and np.isnan(marker)):
        raise NotColumnwise("the SimpleImputer adds columns or has its own missing value")
    if not isinstance(data, _Columns):
        cells = np.asarray(data)
        if cells.dtype.kind not in "biuf" and step.strategy in ("constant", "most_frequent"):
            gaps = cells != cells
            if not gaps.any() or (step.strategy == "constant" and step.keep_empty_features):
                return clone(step).fit_transform(data)  # learns nothing from the rows
            raise NotColumnwise("which text fills a gap depends on the training rows")
    columns = _Columns()
    for column in _numeric(data):
        if column.recipe.imputer == fits.NONE and np.isnan(column.values).any():
            if column.offset is not None or step.strategy not in _IMPUTERS:
                raise NotColumnwise("imputation is after scaling, or by the most frequent value")
            constant = float(step.fill_value or 0) if step.strategy == "constant" else 0.0
            recipe = column.recipe._replace(imputer=_IMPUTERS[step.strategy], constant=constant)
            column = replace(column, recipe=recipe)
        columns.append(column)
    return columns


def _scale(step: Estimator, columns: _Columns) -> _Columns:
    if getattr(step, "clip", False):
        raise NotColumnwise("the scaler clips")
    if any(column.offset is not None for column in columns):
        raise NotColumnwise("a column is scaled twice")
    settings: dict[str, Any] = {"scaler": fits.MAX_ABS}
    offset = 0.0
    if type(step) is StandardScaler:
        settings = {"scaler": fits.STANDARD, "scales": step.with_std, "centres": step.with_mean}
    elif type(step) is MinMaxScaler:
        low, high = step.feature_range
        settings = {"scaler": fits.MIN_MAX, "factor": float(high - low)}
        offset = float(max(abs(low), abs(high)))
    elif type(step) is RobustScaler:
        low, high = (percent / 100 for percent in step.quantile_range)
        widened = step.unit_variance and step.with_scaling
        settings = {
            "scaler": fits.ROBUST,
            "scales": step.with_scaling,
            "centres": step.with_centering,
            "low": low,
            "high": high,
            "factor": float(ndtri(high) - ndtri(low)) if widened else 1.0,
        }
    return _Columns(Column(c.values, c.recipe._replace(**settings), offset) for c in columns)
