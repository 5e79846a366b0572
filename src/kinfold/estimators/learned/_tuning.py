"""Choose the weighting and fit the trend, by predicting training rows from other training rows."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.linalg import norm

from kinfold._threads import blocks, map_in_order
from kinfold._types import Floats, Ints
from kinfold.estimators.learned import _kernels as kernels
from kinfold.estimators.learned._examples import Examples, as_outputs
from kinfold.estimators.learned._learning import draw_sample
from kinfold.estimators.learned._pieces import Pieces
from kinfold.estimators.learned._trend import TrendFitter, trend_values
from kinfold.estimators.learned._weighting import (
    N_KRIGED,
    Known,
    Neighbourhoods,
    Weighting,
    weighted_sums,
)

_WIDTHS = (0.35, 0.5, 0.7, 1.0, 1.4, 2.0)
_REACH, _NOISES = 15.0, [0.01, 0.05, 0.25]
_USUAL_SHARES = (0.5, 0.5, 0.0)  # of fading, kriging and the mean of all rows
_PULL = 30.0  # towards the usual shares; it counts for less as the rows grow
_MAX_QUERIES = 4096
_BLOCK_CELLS = 1 << 19
UNTUNED = Weighting(width=1.0, fading_share=1.0, reach=_REACH, noise=1.0, kriging_share=0.0)


def tune(
    pieces: Pieces, examples: Examples, weights: Floats, k: int, threads: int
) -> tuple[Weighting, Floats]:
    """The weighting, and the trend's slopes.

    The best weighting depends on the trend and the reverse. So a rough trend comes first, the
    weighting is chosen on what it leaves, and then the trend is fitted again.
    """
    outputs = _centred(as_outputs(examples.y, examples.n_classes), examples)
    queries, near = find_neighbourhoods(pieces, examples, weights, k, threads)
    if near is None:
        return UNTUNED, np.zeros((outputs.shape[1], len(weights)))
    fitter = TrendFitter(pieces, examples, weights, queries)
    roots = np.sqrt(examples.weights[queries])[:, None]

    def fit_trend(say: Floats) -> Floats:
        return fitter.fit(near.rows, say, outputs[queries] - weighted_sums(say, near.rows, outputs))

    rough = trend_values(pieces, examples.placed, fit_trend(near.fading(UNTUNED.width)))
    rest = _centred(outputs - rough, examples)

    def errors(say: Floats) -> Floats:
        return ((rest[queries] - weighted_sums(say, near.rows, rest)) * roots).ravel()

    def best(settings: Sequence[float], says: Iterable[Floats]) -> tuple[float, Floats]:
        return min(zip(settings, says, strict=True), key=lambda pair: norm(errors(pair[1])))

    width, fading = best(_WIDTHS, map(near.fading, _WIDTHS))
    noise, kriged = best(_NOISES, near.kriged(_REACH, _NOISES))
    alone = np.array([errors(fading), errors(kriged), (rest[queries] * roots).ravel()])
    fading_share, kriging_share, _ = _shares(alone, len(queries))
    say = fading_share * fading
    say[:, :N_KRIGED] += kriging_share * kriged
    return Weighting(width, fading_share, _REACH, noise, kriging_share), fit_trend(say)


def _shares(errors: Floats, n_queries: int) -> list[float]:
    """The mix of three predictors whose error is least, in steps of 5%."""
    products = errors @ errors.T
    products /= max(products.diagonal().min(), 1e-12)
    mixes = np.array([(a, b, 20 - a - b) for a in range(21) for b in range(21 - a)]) / 20
    costs = ((mixes @ products) * mixes).sum(axis=1)
    costs += _PULL / n_queries * ((mixes - _USUAL_SHARES) ** 2).sum(axis=1)
    return mixes[costs.argmin()].tolist()


def tune_width(pieces: Pieces, examples: Examples, weights: Floats, k: int) -> Weighting:
    """For tables too small to choose more."""
    outputs = _centred(as_outputs(examples.y, examples.n_classes), examples)
    queries, near = find_neighbourhoods(pieces, examples, weights, k, threads=1)
    if near is None:
        return UNTUNED

    def size(width: float) -> float:
        errors = outputs[queries] - weighted_sums(near.fading(width), near.rows, outputs)
        return float(examples.weights[queries] @ (errors**2).sum(axis=1))

    return UNTUNED._replace(width=min(_WIDTHS, key=size))


def _centred(outputs: Floats, examples: Examples) -> Floats:
    return outputs - np.average(outputs, axis=0, weights=examples.weights)


def find_neighbourhoods(
    pieces: Pieces, examples: Examples, weights: Floats, k: int, threads: int
) -> tuple[Ints, Neighbourhoods | None]:
    """Of the first rows, those that may use any other, and the nearest that they may use.

    The rows are in random order. The exact search cannot hide a group or the future from a query,
    so every distance is measured, for a block of queries at a time.
    """
    n_rows = len(examples.y)
    unweighted = examples._replace(weights=np.ones(n_rows))
    sample = draw_sample(pieces, unweighted, np.arange(n_rows), weights)
    k, width = min(k, n_rows), len(sample.groups)

    def nearest(block: slice) -> tuple[Ints, Floats]:
        distances = np.empty((block.stop - block.start, width), np.float32)
        kernels.measure_each(sample, block.start, distances)
        # Floats that are not negative sort as their bits do, and the low bits carry the row.
        keys = distances[:, :n_rows].view(np.int32).astype(np.int64) << 32
        keys |= np.arange(n_rows)
        keys.partition(k - 1)
        keys = np.sort(keys[:, :k])
        return keys & 0xFFFFFFFF, (keys >> 32).astype(np.int32).view(np.float32).astype(float)

    found = map_in_order(nearest, blocks(min(n_rows, _MAX_QUERIES), _BLOCK_CELLS // width), threads)
    rows, distances = map(np.concatenate, zip(*found, strict=True))
    distances[distances > kernels.FAR / 2] = np.inf
    queries = np.flatnonzero(np.isfinite(distances[:, 0]))
    if not len(queries):
        return queries, None
    placed = examples.placed
    known = Known(pieces.values(placed, weights), placed.piece, pieces.n_axes, examples.weights)
    return queries, Neighbourhoods(known, rows[queries], distances[queries])
