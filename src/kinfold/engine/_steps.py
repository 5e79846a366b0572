"""An estimator as a chain of steps, so that candidates can share the steps they agree on.

Column selectors and a full PCA are shared even across sizes: their largest fit is cut down.
"""

import sys
from collections.abc import Hashable
from copy import copy
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

from scipy import sparse
from sklearn import get_config
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, SelectPercentile
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import process_routing

from kinfold._types import Data, Estimator, Params
from kinfold.engine._callbacks import has_callbacks

SIZE_PARAMETERS = {SelectKBest: "k", SelectPercentile: "percentile", PCA: "n_components"}
_FULL_SIZES = {SelectKBest: "all", SelectPercentile: 100, PCA: None}


class Step(NamedTuple):
    estimator: Estimator
    fit_params: Params
    path: str  # what the names of its parameters start with, such as "scale__"
    key: Hashable  # steps of two candidates with one key are the same step
    unsized_key: Hashable  # and with one of these, they differ at most in their size
    # What it changes: the columns, the training rows or the target. The last step is the model.
    changes: Literal["columns", "rows", "target"] = "columns"
    why_whole: str = ""  # if it is a pipeline that cannot be taken apart


def fingerprint(value: Any) -> Hashable:
    """Equal for parameter values that are surely the same. Others go by identity."""
    if type(value) is int or type(value) is str:  # nearly all of a large grid
        return value
    if isinstance(value, dict):
        return frozenset(zip(value, map(fingerprint, value.values()), strict=True))
    if isinstance(value, list | tuple):
        return type(value), tuple(fingerprint(item) for item in value)
    try:
        hash(value)
    except TypeError:
        return "id", id(value)
    return type(value).__name__, value


def configure(estimator: Estimator, params: Params) -> Estimator:
    model = clone(estimator)  # a frozen estimator's set_params returns nothing
    return model.set_params(**clone(params, safe=False)) if params else model


def imported(module: str, *names: str) -> tuple[type, ...]:
    """Classes of an optional library. Until it is imported, nobody can be using them."""
    found = sys.modules.get(module)
    return tuple(getattr(found, name) for name in names) if found else ()


def whole_step(estimator: Estimator, params: Params, fit_params: Params, path: str = "") -> Step:
    """`params` are all the candidate's. Those that bear on this step make its key."""
    own = {
        name: value
        for name, value in params.items()
        if name.startswith(path) or path.startswith(f"{name}__")
    }
    size = path + SIZE_PARAMETERS.get(type(estimator), "")
    unsized = {name: value for name, value in own.items() if name != size}
    return Step(estimator, fit_params, path, (path, fingerprint(own)), (path, fingerprint(unsized)))


def take_apart(
    estimator: Estimator, params: Params, fit_params: Params, *, unwrap: bool, path: str = ""
) -> list[Step]:
    """The steps of an estimator that has `params` set. What cannot safely be is a single step.

    Without `unwrap`, only scikit-learn's own Pipeline is opened, one level deep, and `reassemble`
    can put it together again.
    """
    whole = whole_step(estimator, params, fit_params, path)
    if unwrap and type(estimator) is TransformedTargetRegressor:
        return _target_steps(whole, params)
    kinds = (Pipeline, *imported("imblearn.pipeline", "Pipeline")) if unwrap else (Pipeline,)
    if type(estimator) not in kinds:
        return [whole]
    reason = _why_whole(whole, params)
    routed = None if reason else _fit_params_by_step(estimator, fit_params)
    if routed is None:
        return [whole._replace(why_whole=reason or "its fit parameters are for it to hand out")]

    *first, (last_name, last) = estimator.steps
    steps = [
        whole_step(step, params, routed[name], f"{path}{name}__")._replace(
            changes="rows" if _resamples(estimator, step) else "columns"
        )
        for name, step in first
        if not _skipped(step)
    ]
    last_path = f"{path}{last_name}__"
    if not unwrap:
        return [*steps, whole_step(last, params, routed[last_name], last_path)]
    return steps + take_apart(last, params, routed[last_name], unwrap=True, path=last_path)


def reassemble(estimator: Estimator, fitted: dict[str, Estimator]) -> Estimator:
    """The estimator that was taken apart, with its fitted steps by path."""
    if "" in fitted:
        return fitted[""]
    pipeline = copy(estimator)
    pipeline.steps = [(name, fitted.get(f"{name}__", step)) for name, step in estimator.steps]
    return pipeline


def _target_steps(whole: Step, params: Params) -> list[Step]:
    wrapper, path = whole.estimator, f"{whole.path}regressor__"
    if wrapper.regressor is None or (whole.fit_params and _routing_is_on()):
        return [whole]
    own = {name: value for name, value in params.items() if not f"{name}__".startswith(path)}
    target = whole_step(wrapper, own, {}, whole.path)._replace(changes="target")
    inner = take_apart(wrapper.regressor, params, whole.fit_params, unwrap=True, path=path)
    return [target, *inner]


def _why_whole(whole: Step, params: Params) -> str:
    pipeline = whole.estimator
    names = [name for name, _ in pipeline.steps]
    first = [step for _, step in pipeline.steps[:-1] if not _skipped(step)]
    given = [name.removeprefix(whole.path) for name in params if name.startswith(whole.path)]
    if pipeline.verbose or has_callbacks(pipeline):
        return "it reports on its own fit"
    if any(name.partition("__")[0] not in names for name in given):
        return "its own parameters are searched"
    if _transforms_fit_params(pipeline, whole.fit_params):
        return "it transforms fit parameters"
    if whole.fit_params and any(_resamples(pipeline, step) for step in first):
        return "it resamples rows that have fit parameters"
    # A step must do one or the other.
    usable = all(hasattr(step, "transform") != _resamples(pipeline, step) for step in first)
    if not usable or _skipped(pipeline.steps[-1][1]) or len(set(names)) < len(names):
        return "its steps are not transformers and then a model"
    return ""


def _transforms_fit_params(pipeline: Pipeline, fit_params: Params) -> bool:
    """Or is set up to, which it may refuse. The default setting differs between versions."""
    names = getattr(pipeline, "transform_input", None) or ()
    if names and names != Pipeline([]).transform_input:
        return True
    return any(key.rpartition("__")[2] in names for key in fit_params)


def _skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def _resamples(pipeline: Pipeline, step: Estimator) -> bool:
    return type(pipeline) is not Pipeline and hasattr(step, "fit_resample")


def _routing_is_on() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def _fit_params_by_step(pipeline: Pipeline, fit_params: Params) -> dict[str, Params] | None:
    """None if they are best left to the pipeline."""
    by_step: dict[str, Params] = {name: {} for name, _ in pipeline.steps}
    if fit_params and _routing_is_on():
        requests = process_routing(pipeline, "fit", **fit_params)
        for name in by_step.keys() & requests.keys():
            methods = requests[name]
            if methods.get("transform"):
                return None
            by_step[name] = dict(methods.get("fit_transform") or methods.get("fit") or {})
        return by_step
    for key, value in fit_params.items():
        name, _, param = key.partition("__")
        if name not in by_step or not param:
            return None
        by_step[name][param] = value
    return by_step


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
