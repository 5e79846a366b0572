"""How badly a similarity explains a batch of rows, in nats for each row, and the gradient of that.

Independent numbers are judged by their marginal likelihood. Classes are far from normal, and a
group's rows say little about a new group, so those are judged by predicting each group from the
others: by the log loss, or by half the log of the mean squared error.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lu_factor, lu_solve
from scipy.special import log_softmax

from kinfold._types import Array, Bools, Floats, Ints
from kinfold.estimators.gaussian import _kernels as kernels
from kinfold.estimators.gaussian._lapack import invert
from kinfold.estimators.gaussian._similarity import NOISE_FLOORS, Similarity
from kinfold.estimators.learned import Examples, Pieces, Placed, as_outputs

_LEAST_ERROR = 1e-6  # squared, of targets whose variance is 1


class OutputLink(NamedTuple):
    """The process models outputs less their `means`. For classes, a softmax follows."""

    means: Floats
    sharpness: float
    biases: Floats

    def centred(self, examples: Examples) -> Array:
        return (as_outputs(examples.y, examples.n_classes) - self.means).astype(np.float32)

    def log_probabilities(self, sums: Array) -> Floats:
        return log_softmax(self.sharpness * sums.astype(float) + self.biases, axis=1)


class Slopes(NamedTuple):
    """Derivatives by the logarithms of what must be positive, and by the rest as it is."""

    weights: Floats
    mixing: Floats
    sizes: Floats
    sharpness: float
    biases: Floats


class _Verdict(NamedTuple):
    """A loss and its derivatives. That by the covariance is the symmetric part of `by_pair`."""

    loss: float
    by_pair: Array
    by_sharpness: float = 0.0
    by_biases: Floats = np.zeros(1)


def loss_and_slopes(
    similarity: Similarity, link: OutputLink, batch: Examples
) -> tuple[float, Slopes]:
    points = similarity.points(batch.placed)
    tiles = kernels.tiled(points)
    factor = similarity.factor(batch, points, tiles)
    invert(factor)
    together = batch.groups[:, None] == batch.groups if similarity.sizes.group_noise else None
    if batch.n_classes or together is not None:
        verdict = _by_holding_out(factor.T @ factor, link, batch, together)
    else:
        verdict = _by_likelihood(factor, link.centred(batch)[:, 0])

    by_pair = verdict.by_pair
    by_weights, by_mixing, by_terms = _by_distances(similarity, batch, points, tiles, by_pair)
    by_group_noise = 0.0 if together is None else by_pair[together].sum()
    by_variances = np.array([*by_terms, by_group_noise]) + NOISE_FLOORS[0] * by_pair.trace()
    by_noise = (by_pair.diagonal() / batch.weights).sum()
    by_sizes = np.append(by_variances, by_noise) * similarity.sizes
    return verdict.loss, Slopes(
        by_weights, by_mixing, by_sizes, verdict.by_sharpness, verdict.by_biases
    )


def _by_likelihood(inverse_factor: Array, y: Array) -> _Verdict:
    """With the covariance times whichever factor is likeliest."""
    inverse = inverse_factor.T @ inverse_factor
    coefficients = inverse @ y
    factor = float(((inverse_factor @ y) ** 2).mean()) + _LEAST_ERROR
    loss = np.log(factor) / 2 - np.log(inverse_factor.diagonal()).mean()
    inverse -= np.outer(coefficients, coefficients / factor)
    return _Verdict(loss, inverse / (2 * len(y)))


def _by_holding_out(
    inverse: Array, link: OutputLink, batch: Examples, together: Bools | None
) -> _Verdict:
    """With D the part of the inverse that lies within groups, the errors are D⁻¹ inverse y."""

    def over_d(amounts: Array) -> Array:
        if together is None:
            return amounts / inverse.diagonal()[:, None]
        return lu_solve(within, amounts, check_finite=False)

    within = None if together is None else lu_factor(inverse * together, check_finite=False)
    y, shares = link.centred(batch), (batch.weights / batch.weights.sum())[:, None]
    coefficients = inverse @ y
    errors = over_d(coefficients)
    if batch.n_classes:
        ideal, logs = as_outputs(batch.y, batch.n_classes), link.log_probabilities(y - errors)
        by_logits = shares * (np.exp(logs) - ideal)
        loss, by_errors = -(shares * ideal * logs).sum(), -link.sharpness * by_logits
        by_link = (by_errors * (errors - y)).sum(), by_logits.sum(axis=0)
    else:
        square = (shares * errors**2).sum() + _LEAST_ERROR
        loss, by_errors, by_link = np.log(square) / 2, shares * errors / square, (0.0, np.zeros(1))
    # The derivative by the inverse is u yᵀ, less the part of u errorsᵀ that lies within groups.
    u = over_d(by_errors.astype(np.float32))
    if together is None:
        left = inverse * (u * errors).sum(axis=1)
    else:
        left = inverse @ (np.dot(u, errors.T) * together)
    return _Verdict(loss, left @ inverse - np.dot(inverse @ u, coefficients.T), *by_link)


def _by_distances(
    similarity: Similarity, batch: Examples, points: Array, tiles: Array, by_pair: Array
) -> tuple[Floats, Floats, tuple[float, ...]]:
    """From the derivative by each similarity to those by the weights, mixing and terms' sizes."""
    pieces, mixing, sizes = similarity.pieces, similarity.mixing, similarity.sizes
    n_parts, n_mixed = len(pieces.parts), len(mixing)
    symmetric = np.zeros((len(points), len(tiles) * kernels.TILE), np.float32)
    np.add(by_pair, by_pair.T, out=symmetric[:, : len(points)])
    symmetric /= 2
    pulls, slopes = np.empty((2, len(points), kernels.TILE), np.float32), np.zeros_like(tiles)
    by_terms = kernels.pull(
        points, tiles, pieces.n_axes, n_parts, sizes[:3], symmetric, pulls, slopes
    )
    slopes = slopes.transpose(0, 2, 1).reshape(-1, tiles.shape[1])[: len(points)].astype(float)
    by_rough = 2 * slopes[:, :n_parts]
    by_smooth = 2 * slopes[:, n_parts : 2 * n_parts]
    unmixed = pieces.values(batch.placed, similarity.weights[1])[:, :n_mixed]
    by_mixing = unmixed.T @ by_smooth[:, :n_mixed]
    by_smooth[:, :n_mixed] = by_smooth[:, :n_mixed] @ mixing.T
    by_weights = np.array([_by_pieces(pieces, batch.placed, by) for by in (by_rough, by_smooth)])
    by_weights[1] *= np.where(pieces.is_ramp, 1, 2 * similarity.weights[1])
    return by_weights * similarity.weights, by_mixing, by_terms


def _by_pieces(pieces: Pieces, placed: Placed, by_values: Floats) -> Floats:
    """The transpose of `Pieces.values`."""
    piece: Ints = placed.piece.ravel().astype(np.intp)
    whole = np.bincount(piece, by_values.ravel(), len(pieces.start))
    partly = np.bincount(piece, (by_values * placed.along).ravel(), len(pieces.start))
    return pieces.above(whole.astype(float)) + partly
