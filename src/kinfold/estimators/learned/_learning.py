"""The weight of each piece, by gradient descent on the leave-one-out error."""

from functools import partial
from typing import NamedTuple

import numpy as np

from kinfold._threads import map_in_order
from kinfold._types import Array, Floats, Ints
from kinfold.estimators.learned import _kernels as kernels
from kinfold.estimators.learned._examples import Examples
from kinfold.estimators.learned._pieces import Pieces

_START_SCALE = 4.0
_STEPS, _DRAWN, _QUERIES = 100, 768, 128  # for a small table; a large one gets more
_RATES = (0.04, 0.12, 0.04)  # of the overall term, the parts' terms and the pieces' terms
_RIDGES = (0.0, 0.3, 5.0)
_LASSO = 1.5
_JITTER = 0.4


class _Batch(NamedTuple):
    """One thread's share of a step: the first `n_queries` of `rows` are predicted from them all."""

    rows: Ints
    n_queries: int
    weights: Floats


def starting_weights(pieces: Pieces) -> Floats:
    """Scaled so that the spread of distances is about the same for any number of columns."""
    return pieces.start * _START_SCALE / np.sqrt(len(pieces.parts))


def learn_weights(
    pieces: Pieces, examples: Examples, n_steps: int | None, rng: np.random.Generator, threads: int
) -> Floats:
    """A weight is its start times exp(overall term + its part's term + its own term)."""
    n_rows, n_parts, part_of = len(examples.y), len(pieces.parts), pieces.part_of
    growth = np.clip(np.sqrt(n_rows / 2500), 1, 4)
    n_steps = round(_STEPS * np.sqrt(growth)) if n_steps is None else n_steps
    n_drawn, n_batches = min(n_rows, round(_DRAWN * growth)), round(growth)
    n_queries = min(n_rows, _QUERIES)
    sizes = [1, n_parts, len(part_of)]
    rates = np.repeat(_RATES, sizes)
    ridges = np.repeat(_RIDGES, sizes) / n_rows
    start, adam = starting_weights(pieces), _Adam(sum(sizes))
    shares = start / np.maximum(np.bincount(part_of, pieces.start)[part_of], 1e-300)
    terms = np.zeros(sum(sizes))

    def factors() -> Floats:
        return np.exp(terms[0] + terms[1 + part_of] + terms[1 + n_parts :])

    for step in range(n_steps):
        weights = start * factors()
        batches = [
            _Batch(
                rng.choice(n_rows, n_drawn, replace=False),
                n_queries,
                weights * np.exp(_JITTER * rng.normal(size=n_parts))[part_of],
            )
            for _ in range(n_batches)
        ]
        results = map_in_order(partial(loss_and_slopes, pieces, examples), batches, threads)
        slopes = sum(slopes for _, slopes in results) / n_batches
        slopes += _LASSO / n_rows * shares * factors()
        gradient = np.concatenate([[slopes.sum()], np.bincount(part_of, slopes), slopes])
        slowing = min(1, 2 * (1 - step / n_steps))
        terms -= rates * slowing * adam.direction(gradient + 2 * ridges * terms)
    return start * factors()


def loss_and_slopes(pieces: Pieces, examples: Examples, batch: _Batch) -> tuple[float, Floats]:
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
    """Kingma and Ba's method: the running mean of the gradient over its running size."""

    def __init__(self, size: int) -> None:
        self._mean, self._square, self._count = np.zeros(size), np.zeros(size), 0

    def direction(self, gradient: Floats) -> Floats:
        self._count += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.01 * (gradient**2 - self._square)
        size = np.sqrt(self._square / (1 - 0.99**self._count))
        return self._mean / (1 - 0.9**self._count) / (size + 1e-9)
