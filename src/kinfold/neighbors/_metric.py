"""scikit-learn's ways to name a distance, reduced to one description."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.metrics import DistanceMetric
from sklearn.neighbors import VALID_METRICS

from kinfold._checks import check_option
from kinfold._types import Floats, Params

_POWERS = {"manhattan": 1.0, "euclidean": 2.0, "chebyshev": np.inf}
_ALIASES = {
    "cityblock": "manhattan",
    "l1": "manhattan",
    "l2": "euclidean",
    "infinity": "chebyshev",
    "p": "minkowski",
}
_NAMES = sorted({name for names in VALID_METRICS.values() for name in names})
_REQUIRED_PARAMS = {"seuclidean": ["V"], "mahalanobis": ["VI", "V"], "pyfunc": ["func"]}


@dataclass(frozen=True, eq=False)
class Distance:
    """What scikit-learn's k-NN calls its `metric`."""

    name: Any  # a canonical name, a callable or a DistanceMetric
    params: Params
    # The Minkowski exponent that the compiled kernels use, or None where they do not apply.
    power: float | None

    @property
    def is_minkowski(self) -> bool:
        return self.power is not None and self.name != "cosine"

    @property
    def grain(self) -> float:
        """Absolute rounding error of a metric that is computed from unit vectors."""
        return 1e-14 if self.name in ("cosine", "correlation") else 0.0


def resolve_metric(metric: Any, p: Any = 2, metric_params: Params | None = None) -> Distance:
    if not isinstance(metric_params, dict | None):
        raise ValueError(f"metric_params={metric_params!r} is not valid. Use a dict or None.")
    params = dict(metric_params or {})
    if callable(metric) or isinstance(metric, DistanceMetric):
        return Distance(metric, params, None)
    check_option("metric", metric, _NAMES, besides="a callable")
    name = _ALIASES.get(metric, metric)
    if name == "minkowski":
        return _minkowski(params.get("p", p), params.get("w"))
    needed = _REQUIRED_PARAMS.get(name)
    if needed and not any(key in params for key in needed):
        raise ValueError(f"metric={name!r} needs metric_params={{{needed[0]!r}: ...}}.")
    if name == "pyfunc":
        return Distance(params.pop("func"), params, None)
    if name == "mahalanobis" and "VI" not in params:
        params["VI"] = np.linalg.inv(params.pop("V"))
    power = 2.0 if name == "cosine" else _POWERS.get(name)
    return Distance(name, params, None if params else power)


def doubts_about_p(
    metric: Any, p: Any, metric_params: Params | None
) -> Iterator[tuple[str, type[Warning]]]:
    """Warnings about valid settings, of the categories that scikit-learn gives them."""
    if p is not None and "p" in (metric_params or {}):
        yield (
            "Parameter p is found in metric_params, so the other p is ignored.",
            SyntaxWarning,
        )
    resolved = resolve_metric(metric, p, metric_params)
    if resolved.name == "minkowski" and resolved.params["p"] < 1:
        message = (
            "Mind that for 0 < p < 1, Minkowski metrics are not distance metrics: they break the "
            "triangle inequality, so the search is by slow brute force."
        )
        yield message, UserWarning


def _minkowski(p: Any, weights: Any) -> Distance:
    if not isinstance(p, Real) or not float(p) > 0:
        raise ValueError(f"p={p!r} is not valid. Use a number above 0, such as 1 or 2.")
    if weights is None:
        for name, power in _POWERS.items():
            if float(p) == power:
                return Distance(name, {}, power)
    # The kernels' error bounds need the triangle inequality, which fails below p = 1.
    compiled = weights is None and float(p) >= 1
    return Distance("minkowski", {"p": p, "w": weights}, float(p) if compiled else None)


def to_unit_sphere(points: Floats, spare_axis: int) -> Floats:
    """Normalise rows. A zero row goes to a spare axis, at cosine distance 1 from all others."""
    sizes = np.abs(points).max(axis=1)
    unit = np.zeros((len(points), points.shape[1] + 2))
    unit[:, :-2] = points / np.where(sizes > 0, sizes, 1)[:, None]
    unit[sizes == 0, spare_axis - 2] = 1
    return unit / np.linalg.norm(unit, axis=1, keepdims=True)
