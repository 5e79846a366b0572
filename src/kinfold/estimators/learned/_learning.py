"""The weight of each piece, by gradient descent on the leave-one-out error."""

from functools import partial
from typing import NamedTuple

import numpy as np

from kinfold._threads import map_in_order
from kinfold._types import Array, Floats, Ints
from kinfold.estimators.learned import _kernels as kernels
from kinfold.estimators.learned._examples import Examples
from kinfold.estimators.learned._pieces import Pieces

_STEPS, _DRAWN = 100, 768  # up to _SMALL_TABLE rows; a larger table gets more of both
_SMALL_TABLE = 2500
_QUERIES = 128
_RATES = (0.04, 0.12, 0.04)  # for the overall term, the parts' terms and the pieces' terms
_RIDGES = (0.0, 0.1, 5.0)  # likewise. Penalties are divided by the number of independent rows
_LASSO = 3.0  # on how far each part is stretched
_JITTER = 0.4  # of each part's log weight in a batch, so that no fine balance is relied on


class MiniBatch(NamedTuple):
    """One thread's share of a step: the first `n_queries` of `rows` are predicted from them all."""

    rows: Ints
    n_queries: int
    weights: Floats


def starting_weights(pieces: Pieces) -> Floats:
    """Scaled so that the spread of distances is about the same for any number of columns."""
    return pieces.start * 4 / np.sqrt(len(pieces.parts))


def learn_weights(
    pieces: Pieces, examples: Examples, n_steps: int | None, rng: np.random.Generator, threads: int
) -> Floats:
    """A weight is its start times exp(overall term + its part's term + its own term)."""
    n_rows, n_parts, part_of = len(examples.y), len(pieces.parts), pieces.part_of
    growth = np.clip(np.sqrt(n_rows / _SMALL_TABLE), 1, 4)
    n_steps = round(_STEPS * np.sqrt(growth)) if n_steps is None else n_steps
    n_drawn, n_batches = min(n_rows, round(_DRAWN * growth)), round(growth)
    sizes, evidence = [1, n_parts, len(part_of)], examples.n_independent()
    rates, ridges = np.repeat(_RATES, sizes), np.repeat(_RIDGES, sizes) / evidence
    lassos = _LASSO / evidence / np.bincount(part_of, pieces.start)[part_of]
    start, terms, adam = starting_weights(pieces), np.zeros(sum(sizes)), _Adam(sum(sizes))

    def current() -> Floats:
        return start * np.exp(terms[0] + terms[1 + part_of] + terms[1 + n_parts :])

    for step in range(n_steps):
        weights = current()
        batches = [
            MiniBatch(
                rows=rng.choice(n_rows, n_drawn, replace=False),
                n_queries=min(n_rows, _QUERIES),
                weights=weights * np.exp(_JITTER * rng.normal(size=n_parts))[part_of],
            )
            for _ in range(n_batches)
        ]
        results = map_in_order(partial(loss_and_slopes, pieces, examples), batches, threads)
        slopes = sum(slopes for _, slopes in results) / n_batches + lassos * weights
        gradient = np.concatenate([[slopes.sum()], np.bincount(part_of, slopes), slopes])
        slowing = min(1, 2 * (1 - step / n_steps))
        terms -= rates * slowing * adam.direction(gradient + 2 * ridges * terms)
    return current()


def loss_and_slopes(pieces: Pieces, examples: Examples, batch: MiniBatch) -> tuple[float, Floats]:
    """The batch's mean loss, and its derivative by the logarithm of each weight."""
    rows, weights = batch.rows, batch.weights
    sample = draw_sample(pieces, examples, rows, weights)
    slopes = np.zeros_like(sample.values)
    loss = kernels.leave_one_out(
        sample,
        _padded(examples.y[rows]),
        examples.n_classes > 0,
        examples.weights[rows[: batch.n_queries]] / batch.n_queries,
        slopes,
        np.zeros((2, slopes.shape[1]), np.float32),
    )
    by_piece = np.zeros((2, len(weights)))
    kernels.scatter(*examples.placed, rows, slopes, by_piece)
    return loss, (pieces.above(by_piece[0]) + by_piece[1]) * weights


def draw_sample(pieces: Pieces, examples: Examples, rows: Ints, weights: Floats) -> kernels.Sample:
    handicaps = _padded(-np.log(examples.weights[rows]), kernels.FAR)
    n_parts, width = len(pieces.parts), len(handicaps)
    if examples.time is None:
        since, until = np.zeros(width, np.float32), np.ones(width, np.float32)
    else:
        since = until = _padded(examples.time[rows])
    sample = kernels.Sample(
        values=np.zeros((n_parts, width), np.float32),
        codes=np.zeros((n_parts - pieces.n_axes, width), np.float32),
        handicaps=handicaps,
        groups=_padded(examples.groups[rows]),
        since=since,
        until=until,
    )
    kernels.gather(*examples.placed, rows, pieces.below(weights), weights, sample)
    return sample


def _padded(values: Array, padding: float = 0.0) -> Array:
    padded = np.full(len(values) + -len(values) % kernels.STRIDE, padding, np.float32)
    padded[: len(values)] = values
    return padded


class _Adam:
    """Kingma and Ba's method: the running mean of the gradient over its running size.

    Both forget quickly, since a fading weight's gradient fades with it and would stall the steps.
    """

    _MEAN_MEMORY, _SIZE_MEMORY = 0.7, 0.9

    def __init__(self, size: int) -> None:
        self._mean, self._square, self._count = np.zeros(size), np.zeros(size), 0

    def direction(self, gradient: Floats) -> Floats:
        self._count += 1
        self._mean += (1 - self._MEAN_MEMORY) * (gradient - self._mean)
        self._square += (1 - self._SIZE_MEMORY) * (gradient**2 - self._square)
        size = np.sqrt(self._square / (1 - self._SIZE_MEMORY**self._count))
        return self._mean / (1 - self._MEAN_MEMORY**self._count) / (size + 1e-9)
