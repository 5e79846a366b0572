"""The words of a text column that push the prediction each way."""

import pandas as pd

from kinfold.blend import Blend
from kinfold.columns import TextEncoder
from kinfold.tables import Dataset

_LISTED = 12


def telling_words(blend: Blend, data: Dataset, importance: pd.DataFrame) -> pd.DataFrame:
    """Of the columns that are shown to matter. The words come from the rows, not from the model."""
    classes, found = data.schema.classes, []
    for name in importance[importance["low"] > 0]["column"]:
        encoder = blend.encoders.of(name)
        if not isinstance(encoder, TextEncoder):
            continue
        pushes = encoder.pushes(data.table.values(name))
        if len(classes) > 2:
            ways = [(classes[place], pushes[place]) for place in pushes]
        else:
            down, up = classes or ["lower", "higher"]
            ways = [(up, pushes.iloc[:, 0]), (down, -pushes.iloc[:, 0])]
        for way, sizes in ways:
            found += [(name, way, *pair) for pair in sizes[sizes > 0].nlargest(_LISTED).items()]
    return pd.DataFrame(found, columns=["column", "towards", "word", "push"])
