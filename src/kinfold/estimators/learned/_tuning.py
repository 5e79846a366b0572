"""Choose the blend and fit the trend, by predicting training rows from the rows they may use."""

import numpy as np

from kinfold._threads import blocks, map_in_order
from kinfold._types import Floats, Ints
from kinfold.estimators.learned import _kernels as kernels
from kinfold.estimators.learned._blend import N_KRIGED, Blend, Known, Neighbourhoods, weighted_sums
from kinfold.estimators.learned._examples import Examples, as_outputs
from kinfold.estimators.learned._learning import draw_sample
from kinfold.estimators.learned._pieces import Pieces
from kinfold.estimators.learned._trend import TrendFitter, trend_values

_WIDTHS = (0.35, 0.5, 0.7, 1.0, 1.4, 2.0)
_REACHES = (6.0,)
_NOISES = [0.02, 0.1, 0.5]
_FIRST_WIDTH = 1.0
_MAX_QUERIES = 4096
_BLOCK_CELLS = 1 << 19
UNTUNED = Blend(width=1.0, fading_share=1.0, reach=1.0, noise=1.0, kriging_share=0.0)


def tune(
    pieces: Pieces, examples: Examples, weights: Floats, k: int, threads: int
) -> tuple[Blend, Floats]:
    """The blend, and the trend's slopes. The rows are in random order, so the first will do."""
    outputs = _centred_outputs(examples)
    queries, near = _neighbourhoods(pieces, examples, weights, k, threads)
    if near is None:
        return UNTUNED, np.zeros((outputs.shape[1], len(weights)))
    fitter = TrendFitter(pieces, examples, weights, queries)
    roots = np.sqrt(examples.weights[queries])[:, None]

    def errors(say: Floats, targets: Floats) -> Floats:
        return targets[queries] - weighted_sums(say, near.rows, targets)

    say = near.fading(_FIRST_WIDTH)
    rough = fitter.fit(near.rows, say, errors(say, outputs))
    rest = outputs - trend_values(pieces, examples.placed, rough.slopes)
    rest -= np.average(rest, axis=0, weights=examples.weights)

    def size(say: Floats) -> float:
        return float(((errors(say, rest) * roots) ** 2).sum())

    width = min(_WIDTHS, key=lambda width: size(near.fading(width)))
    _, reach, noise, kriged = min(
        (size(say), reach, noise, say)
        for reach in _REACHES
        for noise, say in zip(_NOISES, near.kriged(reach, _NOISES), strict=True)
    )
    blend = Blend(width, 0.5, reach, noise, 0.5)
    say = 0.5 * near.fading(width)
    say[:, :N_KRIGED] += 0.5 * kriged
    return blend, fitter.fit(near.rows, say, errors(say, outputs)).slopes


def tune_width(pieces: Pieces, examples: Examples, weights: Floats, k: int) -> Blend:
    """For tables too small to choose more."""
    outputs = _centred_outputs(examples)
    queries, near = _neighbourhoods(pieces, examples, weights, k, threads=1)
    if near is None:
        return UNTUNED

    def size(width: float) -> float:
        errors = outputs[queries] - weighted_sums(near.fading(width), near.rows, outputs)
        return float(examples.weights[queries] @ (errors**2).sum(axis=1))

    return UNTUNED._replace(width=min(_WIDTHS, key=size))


def _centred_outputs(examples: Examples) -> Floats:
    outputs = as_outputs(examples.y, examples.n_classes)
    return outputs - np.average(outputs, axis=0, weights=examples.weights)


def _neighbourhoods(
    pieces: Pieces, examples: Examples, weights: Floats, k: int, threads: int
) -> tuple[Ints, Neighbourhoods | None]:
    """Of the first rows, those that may use any other, and the nearest that they may use."""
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
