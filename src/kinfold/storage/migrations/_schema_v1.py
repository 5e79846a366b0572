"""The schema of model files of versions 1 and 2, which listed features, as today's states."""

import numpy as np

from kinfold._types import Floats, Params

# The years 1 and 9999, in days. These files did not store the range of a column used as the time.
_ANY_DATE = {"low": -719162.0, "high": 2932896.0}


def migrate_schema(old: Params, features: Floats) -> tuple[Params, list[Params]]:
    """The state of the schema, and those of its encoders.

    `old` is the file's `schema`, and `features` its features.npy.
    """
    if features.ndim != 2 or features.shape[1] != len(old["features"]) or not len(features):
        raise ValueError("its rows do not match the rest of it")
    columns: dict[str, Params] = {}
    for feature, values in zip(old["features"], features.T, strict=True):
        name, part = feature.get("column") or feature["name"], feature.get("part")
        kind = "date" if part else feature["kind"]
        if name in columns and not part:
            raise ValueError("its features do not match the rest of it")
        column = columns.setdefault(name, {"name": name, "kind": kind, "is_time": False})
        if kind in ("category", "ordered"):
            column["levels"] = feature["categories"]
            column["any_spelling"] = old.get("merge_spellings", False)
        elif not part:
            column["low"], column["high"] = (float(f.reduce(values)) for f in (np.fmin, np.fmax))
        elif "low" not in column:
            column |= _ANY_DATE
        if kind == "date":
            column["zone"] = None
            column.setdefault("features", {})[part or "day"] = feature["name"]
    schema = {
        "target": old["target"],
        "task": old["task"],
        "classes": old["classes"],
        "columns": list(columns.values()),
        "source": {
            "names": old["columns"],
            "header": old["header"],
            "missing": old["missing"],
            "decimal": old["decimal"],
            "dates": old["dates"],
            "encoding": old.get("encoding"),
            "separator": old.get("separator"),
        },
    }
    encoders = [
        {"parts": list(column["features"])} if column["kind"] == "date" else {}
        for column in columns.values()
    ]
    return schema, encoders
