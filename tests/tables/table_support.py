"""Reading as the command does it, so that messages name flags."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from kinfold._errors import called_from_command
from kinfold.columns import Encoders
from kinfold.tables import ColumnOptions, NewRows, ReadOptions, Schema, make_dataset, read_table


@called_from_command()
def read(source, target="size", **settings):
    """A dataset, with the `encoders`, `features` and `X` of all its rows."""
    options = ColumnOptions(**settings)
    data = make_dataset(read_table(source, options, target), target, options)
    data.encoders, data.X = Encoders.fit(data.table, data.targets)
    data.features = data.encoders.features
    return data


@called_from_command()
def read_new(data, source, **settings):
    """The features of new rows, and the codes of the warnings about them."""
    reader = NewRows(Schema.from_state(data.schema.to_state()), ReadOptions(**settings))
    X = np.vstack([data.encoders.encode(table) for _, table in reader.chunks(source)])
    return X, [caveat.code for caveat in reader.caveats()]


def assert_same(found, expected):
    assert_allclose(found.X, expected.X)
    assert_array_equal(found.y, expected.y)
    assert found.schema.classes == expected.schema.classes
    assert [(f.kind, f.levels) for f in found.features] == [
        (f.kind, f.levels) for f in expected.features
    ]


def column_of(values, separator=",", name="x"):
    """A file whose column x holds `values`, repeated to 24 rows if they are fewer."""
    values = np.resize(values, max(24, len(values)))
    rows = [f'"{value}"{separator}{i % 2}' for i, value in enumerate(values)]
    return "\n".join([f"{name}{separator}y", *rows])


def warning(data, code):
    [message] = [caveat.message for caveat in data.warnings if caveat.code == code]
    return message


def days(*moments):
    return np.array(moments, "datetime64[s]").astype(int) / 86400
