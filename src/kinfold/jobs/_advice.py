"""Warnings that only a job can give, since they name its options."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import spell
from kinfold._types import Params
from kinfold.jobs._result import Job


def positive_is_common(job: Job) -> Iterator[Caveat]:
    """A metric of one class flatters a model when that class is the common one."""
    positive, classes = job.metric.positive, job.data.schema.classes
    if positive is not None and (fraction := np.mean(job.data.y == positive)) > 0.6:
        other = classes[1 - positive]
        yield Caveat(
            "positive_is_common",
            f"This is the {job.metric.record.title} for {classes[positive]!r}, which "
            f"{fraction:.0%} of the rows have. If the aim is to find {other!r}, pass "
            f"{spell('positive', other)}.",
        )


def edge_warnings(
    caveats: list[Caveat], chosen: Params, tried: pd.DataFrame, largest_k: int
) -> Iterator[Caveat]:
    """The caveats, with `winner_on_edge` kept only where the saved model is on that edge too."""
    for caveat in caveats:
        if caveat.code != "winner_on_edge":
            yield caveat
        elif "sigma" in caveat.message:
            yield from _on_edge("σ", "sigma", chosen.get("sigma"), tried["sigma"], (0, np.inf))
        else:
            yield from _on_edge(
                "k", "k", chosen["n_neighbors"], tried["n_neighbors"], (1, largest_k)
            )


def _on_edge(
    symbol: str, keyword: str, value: float | None, tried: pd.Series, usable: tuple[float, float]
) -> Iterator[Caveat]:
    if value is None or value in usable or tried.min() < value < tried.max():
        return
    if value >= tried.max():
        end, wider = "largest", [value, min(2 * value, usable[1]), min(4 * value, usable[1])]
    else:
        end, wider = "smallest", [max(value / 4, usable[0]), max(value / 2, usable[0]), value]
    values = sorted({round(item) if keyword == "k" else float(f"{item:.2g}") for item in wider})
    yield Caveat(
        "winner_on_edge",
        f"The chosen {symbol} = {value:g} is the {end} tried, and a better one may lie beyond it. "
        f"Try {spell(keyword, values)}.",
    )
