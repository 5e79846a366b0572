"""Resampling whole rows or groups of predictions."""

import warnings
from collections.abc import Iterator

import numpy as np

from kinfold._types import Floats, Ints
from kinfold.inference._scores import Scores

DRAWS = 999


def draw_counts(units: Ints, seed: int) -> Iterator[Ints]:
    """For each bootstrap draw, how often each cell's unit was drawn."""
    distinct, places = np.unique(units, return_inverse=True)
    if len(distinct) < 2:
        raise ValueError("One tested row or group is too few for an interval. Test on more.")
    rng, n = np.random.default_rng(seed), len(distinct)
    for _ in range(DRAWS):
        yield np.bincount(rng.integers(n, size=n), minlength=n)[places]


def bootstrap_scores(measured: Scores, units: Ints, seed: int) -> Floats:
    """The metric on each draw, less those on which it is undefined, such as AUC on one class."""
    assert measured.rescore is not None
    cells, scores = np.arange(len(units)), []
    with warnings.catch_warnings(action="ignore"):
        for counts in draw_counts(units, seed):
            try:
                scores.append(measured.rescore(np.repeat(cells, counts)))
            except ValueError:
                continue
    return defined_only(np.array(scores))


def defined_only(scores: Floats) -> Floats:
    scores = scores[np.isfinite(scores)]
    if len(scores) < DRAWS // 4:
        raise ValueError(
            "The metric is undefined on most bootstrap draws: there are too few rows, or too few "
            "of some class. Use more rows, or a metric such as accuracy or MSE."
        )
    return scores
