"""Resampling whole rows or groups of predictions."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from kinfold._errors import InputError
from kinfold._types import Floats, Ints
from kinfold.inference._scores import Scores

DRAWS = 999
_CELLS_AT_ONCE = 1 << 16


def draw_counts(units: Ints, seed: int) -> Iterator[Ints]:
    """For each bootstrap draw, how often each cell's unit was drawn."""
    distinct, places = np.unique(units, return_inverse=True)
    if len(distinct) < 2:
        raise InputError("One tested row or group is too few for an interval. Test on more.")
    rng, n = np.random.default_rng(seed), len(distinct)
    for _ in range(DRAWS):
        yield np.bincount(rng.integers(n, size=n), minlength=n)[places]


def bootstrap_scores(scores: Scores, units: Ints, seed: int) -> Floats:
    """The metric on each draw, less those on which it is undefined, such as AUC on one class."""
    assert scores.rescore is not None
    cells = np.arange(len(units))
    draws = (np.repeat(cells, counts) for counts in draw_counts(units, seed))
    found = []
    while batch := list(islice(draws, max(1, _CELLS_AT_ONCE // len(cells)))):
        found.append(scores.rescore(batch))
    return defined_only(np.concatenate(found))


def defined_only(scores: Floats) -> Floats:
    scores = scores[np.isfinite(scores)]
    if len(scores) < DRAWS // 4:
        raise InputError(
            "The metric is undefined on most bootstrap draws: there are too few rows, or too few "
            "of some class. Use more rows, or a metric such as accuracy or MSE."
        )
    return scores
