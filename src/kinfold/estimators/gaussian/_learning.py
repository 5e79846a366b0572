"""The similarity and the link, by gradient descent on batches' held-out loss, under a prior."""

from collections.abc import Iterator
from math import prod, sqrt
from typing import NamedTuple

import numpy as np

from kinfold._types import Floats, Ints
from kinfold.estimators.gaussian import _kernels as kernels
from kinfold.estimators.gaussian._loss import OutputLink, Slopes, loss_and_slopes
from kinfold.estimators.gaussian._similarity import Similarity, Sizes
from kinfold.estimators.learned import Examples, Pieces, as_outputs

_STEPS, _BATCH = 40, 256
_SMALL_TABLE = 4000  # rows. A longer table gets up to three times the steps
_RATE = 0.2
_MEAN_MEMORY, _SIZE_MEMORY = 0.8, 0.95  # Adam's
_BATCHES_PER_SEARCH, _SEARCHED_CELLS = 8, 500_000
_LOCALITY = 2.0  # half the batches come from the largest pool
_MOST_MIXED = 100  # axes. With more, none mix
_MIXING = 0.7  # how far terms of size 1 move an axis, beside its own length
_STRETCH = 0.5  # of the distances at the start
_FIRST_SIZES = Sizes(rough=0.6, smooth=0.6, close=0.05, group_noise=0.1, noise=0.14)
_FIRST_SHARPNESS = 4.0
# The prior's precisions: for a term that both distances share, and for each one's own.
_PART_PRECISIONS, _PIECE_PRECISIONS, _MIXING_PRECISION = (0.5, 1.0, 1.0), (8.0, 12.0, 12.0), 0.5
_CLASS_CAUTION = 2.0  # the held-out loss is noisier than the likelihood, so its prior is tighter
_ROWS_PER_PART = 40  # with fewer, the prior is more than twice as tight
_OPTIMISM = 0.4  # the part of learning's gain that is only fitted noise, as measured on real tables
_GOLDEN = (sqrt(5) - 1) / 2  # its multiples spread evenly between 0 and 1


class Terms(NamedTuple):
    """What is learned, as views of one vector. All are 0 at the start.

    A weight is its start times exp(its distance's term + its part's terms + its piece's terms).
    Of a part's or piece's three terms, the first is in both distances, and then each has its own.
    """

    distances: Floats
    parts: Floats
    pieces: Floats
    mixing: Floats
    sizes: Floats
    sharpness: Floats
    biases: Floats


class Lesson(NamedTuple):
    similarity: Similarity
    link: OutputLink
    optimism: float  # by what part the errors of the rows that taught it fall short of new rows'


def learn(pieces: Pieces, examples: Examples, rng: np.random.Generator) -> Lesson:
    space, n_rows = _TermSpace(pieces, examples), len(examples.y)
    terms, mean, square = np.zeros((3, space.size))
    if not np.ptp(examples.groups) or not np.ptp(examples.y):
        return Lesson(*space.model(terms), 0.0)
    precisions = space.precisions(examples.n_independent())
    # With more parts than rows, the prior leaves little to learn.
    growth = np.clip(sqrt(n_rows / _SMALL_TABLE), 1, 3) * np.clip(
        n_rows / len(pieces.parts), 0.4, 1
    )
    n_steps = round(_STEPS * growth)
    batches: Iterator[Ints] = iter(())
    for step in range(n_steps):
        similarity, link = space.model(terms)
        if step % _BATCHES_PER_SEARCH == 0:
            batches = _batches(similarity, examples, step, rng)
        _, slopes = loss_and_slopes(similarity, link, examples.take(next(batches)))
        gradient = space.gradient(slopes)
        mean += (1 - _MEAN_MEMORY) * (gradient - mean)
        square += (1 - _SIZE_MEMORY) * (gradient**2 - square)
        size = np.sqrt(square / (1 - _SIZE_MEMORY ** (step + 1))) + 1e-7
        rates = _RATE * min(1, 0.1 + 1.8 * (1 - step / n_steps)) / size
        # Adam's step, with the prior taken implicitly, so that a tight one cannot overshoot.
        terms = (terms - rates * mean / (1 - _MEAN_MEMORY ** (step + 1))) / (1 + rates * precisions)
    # At the optimum this is the gradient times the terms: to first order, the loss that learning
    # removed. Where it fitted only noise, new rows see none of that gain.
    gain = float(precisions @ terms**2)
    return Lesson(*space.model(terms), min(1.0, _OPTIMISM * gain))


def _batches(
    similarity: Similarity, examples: Examples, step: int, rng: np.random.Generator
) -> Iterator[Ints]:
    """Each is the rows most like a random one, out of a random pool.

    A large pool gives rows as close together as they are in the final solution, and a small one
    rows from all over. So the similarity suits every scale, though a batch is small.
    """
    n_rows = len(examples.y)
    if n_rows <= _BATCH:
        yield from [np.arange(n_rows)] * _BATCHES_PER_SEARCH
        return
    most = max(_BATCH, _SEARCHED_CELLS // len(similarity.pieces.parts))
    searched = rng.permutation(n_rows)[:most]
    points = similarity.points(examples.placed.take(searched))
    found = similarity.between(points[:_BATCHES_PER_SEARCH], kernels.tiled(points))
    for number, similarities in enumerate(found, step):
        size = _BATCH * (len(searched) / _BATCH) ** min(1, _LOCALITY * (number * _GOLDEN % 1))
        pool = rng.permutation(len(searched))[: round(size)]
        yield searched[pool[np.argsort(-similarities[pool], kind="stable")[:_BATCH]]]


class _TermSpace:
    """Between the vector of terms and the model that it stands for."""

    def __init__(self, pieces: Pieces, examples: Examples) -> None:
        self._pieces, self._classify = pieces, examples.n_classes > 0
        n_parts, n_mixed = len(pieces.parts), pieces.n_axes * (pieces.n_axes <= _MOST_MIXED)
        outputs = as_outputs(examples.y, examples.n_classes)
        self._means = np.average(outputs, axis=0, weights=examples.weights)
        self._biases = np.log(self._means) if self._classify else np.zeros(1)
        # Scaled so that the distances are of about the same size for any number of columns.
        start = np.where(pieces.is_ramp, pieces.start, 0.8)
        self._weights = _STRETCH * np.outer([1 / n_parts, sqrt(3 / n_parts)], start)
        self._mixing_unit = _MIXING / sqrt(max(1, n_mixed))
        grouped = len(np.unique(examples.groups)) < len(examples.groups)
        self._sizes = np.array(_FIRST_SIZES) * [1, 1, 1, grouped, 1]
        self._shapes = (
            (2, 1),
            (3, n_parts),
            (3, len(start)),
            (n_mixed, n_mixed),
            self._sizes.shape,
            (1,),
            self._biases.shape,
        )
        *self._ends, self.size = np.cumsum([prod(shape) for shape in self._shapes])

    def model(self, vector: Floats) -> tuple[Similarity, OutputLink]:
        terms = self._terms(vector)
        logs = terms.parts[:, self._pieces.part_of] + terms.pieces
        similarity = Similarity(
            pieces=self._pieces,
            weights=self._weights * np.exp(terms.distances + logs[0] + logs[1:]),
            mixing=np.eye(len(terms.mixing)) + self._mixing_unit * terms.mixing,
            sizes=Sizes(*(self._sizes * np.exp(terms.sizes)).tolist()),
        )
        sharpness = _FIRST_SHARPNESS * float(np.exp(terms.sharpness[0]))
        return similarity, OutputLink(self._means, sharpness, self._biases + terms.biases)

    def gradient(self, slopes: Slopes) -> Floats:
        by_piece = np.vstack([slopes.weights.sum(axis=0), slopes.weights])
        by_terms = Terms(
            distances=slopes.weights.sum(axis=1),
            parts=np.add.reduceat(by_piece, self._pieces.bounds[:-1], axis=1),
            pieces=by_piece,
            mixing=self._mixing_unit * slopes.mixing,
            sizes=slopes.sizes,
            sharpness=np.array([slopes.sharpness]),
            biases=slopes.biases,
        )
        return np.concatenate(by_terms, axis=None)

    def precisions(self, n_independent: float) -> Floats:
        """The prior's, beside a loss that is a mean over rows."""
        vector = np.zeros(self.size)
        terms = self._terms(vector)
        terms.parts.T[:], terms.pieces.T[:] = _PART_PRECISIONS, _PIECE_PRECISIONS
        terms.mixing[:] = _MIXING_PRECISION
        caution = 1 + _ROWS_PER_PART * len(self._pieces.parts) / n_independent
        return vector * caution * (_CLASS_CAUTION if self._classify else 1) / n_independent

    def _terms(self, vector: Floats) -> Terms:
        return Terms(*map(np.reshape, np.split(vector, self._ends), self._shapes))
