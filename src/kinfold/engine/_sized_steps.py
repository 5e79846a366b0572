"""Preprocessing steps whose one fit serves every size: column selectors and a full PCA."""

from copy import copy
from numbers import Integral, Real

from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, SelectPercentile

from kinfold._types import Data, Estimator

SIZE_PARAMETERS = {SelectKBest: "k", SelectPercentile: "percentile", PCA: "n_components"}
_FULL_SIZES = {SelectKBest: "all", SelectPercentile: 100, PCA: None}


def can_be_cut(step: Estimator, X: Data) -> bool:
    """Whether this step, fitted on X, equals its full-sized fit cut down."""
    if len(getattr(X, "shape", ())) != 2:
        return False
    size = getattr(step, SIZE_PARAMETERS[type(step)])
    if type(step) is SelectPercentile:
        return isinstance(size, Real) and 0 <= float(size) <= 100
    if not isinstance(size, Integral):
        return False
    if type(step) is SelectKBest:
        return bool(0 <= int(size) <= X.shape[1])
    return 1 <= int(size) <= min(X.shape) and _decomposes_fully(step, X)


def at_full_size(step: Estimator) -> Estimator:
    return clone(step).set_params(**{SIZE_PARAMETERS[type(step)]: _FULL_SIZES[type(step)]})


def cut_down(
    full: Estimator, transformed: Data, like: Estimator, X: Data
) -> tuple[Estimator, Data]:
    """`like` as if fitted on X, and its output, given the full-sized fit and that one's output."""
    parameter = SIZE_PARAMETERS[type(full)]
    step, size = copy(full), getattr(like, parameter)
    setattr(step, parameter, size)
    if type(step) is not PCA:
        return step, step.transform(X)
    for name in ("components_", "explained_variance_", "explained_variance_ratio_"):
        setattr(step, name, getattr(full, name)[:size].copy())
    step.singular_values_, step.n_components_ = full.singular_values_[:size].copy(), size
    unexplained = full.explained_variance_[size : min(X.shape)]
    step.noise_variance_ = unexplained.mean() if len(unexplained) else 0.0
    by_place = transformed.iloc if hasattr(transformed, "iloc") else transformed
    return step, by_place[:, :size]


def _decomposes_fully(pca: PCA, X: Data) -> bool:
    """The other solvers iterate, and their first components depend on how many are asked for."""
    if sparse.issparse(X) or not pca.copy:
        return False
    if pca.svd_solver != "auto":
        return pca.svd_solver in ("full", "covariance_eigh")
    n_rows, n_columns = X.shape  # the shapes for which "auto" is documented to take one of those
    return bool(max(n_rows, n_columns) <= 500 or (n_columns < 1000 and n_rows > 10 * n_columns))
