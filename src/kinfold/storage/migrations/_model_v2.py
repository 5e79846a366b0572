"""Model file version 2, which `train` wrote, to version 3.

Version 2 left out whatever could be fitted again from its rows. That is fitted here, by the rules
of that version, so that today's rules are free to change.
"""

import json

import numpy as np
from sklearn import preprocessing
from sklearn.impute import SimpleImputer

from kinfold._types import Array, Bools, Floats, Ints, Params
from kinfold.storage.migrations._schema_v1 import migrate_schema

_MOST_LEVELS = 40


def migrate(description: Params, arrays: dict[str, Array]) -> Params:
    state, old = without_families(description["schema"], arrays), description["blend"]
    blend, categorical = state["blend"], categorical_features(description["schema"])
    X, y, n_classes = blend["rows"]["features"], arrays["target"], blend["n_classes"]

    def part(name: str) -> Params:
        own = {key: array for key, array in arrays.items() if key.startswith(f"{name}/")}
        return {key.partition("/")[2]: a.item() if a.ndim == 0 else a for key, a in own.items()}

    for name, saved in old["families"].items():
        params, fitted = dict(saved), part(name)
        if name == "learned-knn":
            fitted = {"description": json.loads(fitted.pop("json").tobytes()), "arrays": fitted}
        elif name == "boosting":
            centre, spread = (0.0, 1.0) if n_classes else (y.mean(), y.std() or 1.0)
            fitted |= {"categorical": categorical, "n_classes": n_classes}
            fitted |= {"centre": centre, "spread": spread, "factors": np.ones(X.shape[1])}
        else:
            fitted["preparation"] = preparation(X, categorical, "standard", _MOST_LEVELS)
        if name == "linear" and n_classes:
            fitted |= _for_every_class(fitted["slopes"], fitted["offsets"], np.unique(y), n_classes)
        blend["families"][name] = member(params.pop("share"), params, fitted)
    blend |= {key: old[key] for key in ("losses", "failures", "decision")}
    blend |= {key: part(key) or None for key in ("ranges", "calibration")}
    if blend["ranges"]:
        blend["ranges"] |= {"sides": np.ones(2)}
    return state


def member(share: float, params: Params, fitted: Params) -> Params:
    return {"share": share, "params": params, "target": None, "fitted": fitted}


def without_families(schema: Params, arrays: dict[str, Array]) -> Params:
    """The state of what versions 1 and 2 have in common."""
    X = arrays["features"].astype(np.float64)
    schema_state, encoders = migrate_schema(schema, X)
    blend = {
        "encoders": encoders,
        "n_classes": len(schema["classes"]),
        "rows": {"features": X, "target": arrays["target"], "weights": None},
        "keep_rows": True,
        "families": {},
        "leashes": {},
        "losses": {},
        "failures": {},
    }
    blend |= dict.fromkeys(("guard", "ranges", "calibration", "decision"))
    unknown = dict.fromkeys(("promise", "profile"))  # a profile is made from the rows when needed
    return {"schema": schema_state, "blend": blend, "lines": arrays["lines"]} | unknown


def categorical_features(schema: Params) -> Bools:
    return np.array([feature["kind"] == "category" for feature in schema["features"]])


def preparation(X: Floats, categorical: Bools, scaling: str, most_levels: int | None) -> Params:
    fills = centres = np.zeros(np.count_nonzero(~categorical))
    scales = centres + 1
    if len(fills):
        imputer = SimpleImputer(strategy="median", keep_empty_features=True)
        numbers, fills = imputer.fit_transform(X[:, ~categorical]), imputer.statistics_
        if scaling == "standard":
            scaler = preprocessing.StandardScaler().fit(numbers)
            centres, scales = scaler.mean_, scaler.scale_
        elif scaling == "robust":
            scaler = preprocessing.RobustScaler().fit(numbers)
            centres, scales = scaler.center_, scaler.scale_
        elif scaling == "minmax":
            scaler = preprocessing.MinMaxScaler().fit(numbers)
            centres, scales = scaler.data_min_, 1 / scaler.scale_
        elif scaling == "maxabs":
            scales = preprocessing.MaxAbsScaler().fit(numbers).scale_
        elif scaling != "none":
            raise ValueError("it names an unknown scaling")
    return {
        "categorical": categorical,
        "fills": fills,
        "centres": centres,
        "scales": scales,
        "axes": [_axes(codes, most_levels) for codes in X[:, categorical].T],
    }


def _axes(codes: Floats, most_levels: int | None) -> Ints:
    """By code from −2 up, the indicator that scikit-learn's encoder sets, or −1."""
    encoder = preprocessing.OneHotEncoder(handle_unknown="ignore", max_categories=most_levels)
    found = encoder.fit(codes[:, None]).transform(np.arange(-2, codes.max() + 1)[:, None]).tocoo()
    axes = np.full(found.shape[0], -1)
    axes[found.row] = found.col
    return axes


def _for_every_class(slopes: Floats, offsets: Floats, present: Ints, n_classes: int) -> Params:
    """Version 2 had a sum for each class among its rows or, of two, only for the second."""
    all_slopes, all_offsets = np.zeros((n_classes, slopes.shape[1])), np.full(n_classes, -np.inf)
    all_offsets[present] = 0
    all_slopes[present[-len(slopes) :]], all_offsets[present[-len(slopes) :]] = slopes, offsets
    return {"slopes": all_slopes, "offsets": all_offsets}
