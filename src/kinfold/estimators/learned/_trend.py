"""The trend: an additive model of the pieces, which corrects for where a query lies.

A prediction is trend(query) + Σ weight · (target − trend)(neighbour). So the trend is a ridge
regression of the neighbours' errors on the query's pieces less the neighbours' mean pieces.
"""

import numpy as np
from scipy import linalg, sparse

from kinfold._compiled import lean
from kinfold._threads import blocks
from kinfold._types import Array, Floats, Ints
from kinfold.estimators.learned._examples import Examples
from kinfold.estimators.learned._pieces import Pieces, Placed

_MAX_TERMS = 384
_PENALTIES = (15000.0, 3000.0, 600.0, 120.0, 25.0, 5.0, 1.0, 0.2)  # tried until one does no better
_BLOCK_CELLS = 1 << 18


def trend_values(pieces: Pieces, placed: Placed, slopes: Floats) -> Floats:
    """The trend at each row, as (rows, outputs)."""
    return np.column_stack([pieces.values(placed, each).sum(axis=1) for each in slopes])


class TrendFitter:
    """Fits trends on the rows `queries`, with the penalty chosen by cross-validation."""

    def __init__(self, pieces: Pieces, examples: Examples, weights: Floats, queries: Ints) -> None:
        self._pieces, self._placed, self._queries = pieces, examples.placed, queries
        self._terms = _choose_terms(pieces, examples.placed, weights)
        asked = examples.take(queries)
        self._roots, self._folds = np.sqrt(asked.weights)[:, None], asked.folds()
        everyone = np.arange(len(examples.y))[None]
        self._mean = self._sums(everyone, examples.weights[None] / examples.weights.sum())
        self._own = self._sums(queries[:, None], np.ones((len(queries), 1))) - self._mean

    def fit(self, rows: Ints, weights: Floats, errors: Floats) -> Floats:
        """The slopes, as (outputs, pieces). They are all 0 if no penalty lowers the error.

        `errors` are those of predicting each query by its `rows` under `weights`.
        """
        near = self._sums(rows, weights) - weights.sum(axis=1, keepdims=True) * self._mean
        design, wanted = (self._own - near) * self._roots, errors * self._roots
        gram, moments = design.T @ design, design.T @ wanted
        folds = []
        for train, test in self._folds:
            unused = design[~train]
            sums = gram - unused.T @ unused, moments - unused.T @ wanted[~train]
            folds.append((sums, design[test], wanted[test]))
        best, least = None, sum((truth**2).sum() for _, _, truth in folds)
        for penalty in _PENALTIES:
            error = sum(
                ((truth - tested @ _ridge(*sums, penalty)) ** 2).sum()
                for sums, tested, truth in folds
            )
            if error < least:
                best, least = penalty, error
            else:
                break
        coefficients = np.zeros_like(moments) if best is None else _ridge(gram, moments, best)
        return (self._terms @ coefficients).T

    def _sums(self, rows: Ints, weights: Floats) -> Floats:
        """For each line of `rows`, their terms summed under `weights`."""
        n_pieces, sums = len(self._pieces.start), []
        for block in blocks(len(rows), _BLOCK_CELLS // n_pieces):
            reached, partly = np.zeros((2, len(rows[block]), n_pieces))
            _add_pieces(*self._placed, rows[block], weights[block], reached, partly)
            sums.append((self._pieces.above(reached) + partly) @ self._terms)
        return np.concatenate(sums)


def _choose_terms(pieces: Pieces, placed: Placed, weights: Floats) -> Array:
    """Single pieces and whole axes, as a sparse matrix of (pieces, terms).

    A part that learning has stretched gets larger terms, which the penalty shrinks less.
    """
    part_of, start, variances = pieces.part_of, pieces.start, pieces.variances(placed)
    before = np.bincount(part_of, start * variances)
    stretch = np.bincount(part_of, weights * variances) / before
    sizes = (stretch / stretch.mean())[part_of]
    ramps = np.flatnonzero(pieces.is_ramp)
    axes = sparse.csc_array(
        ((sizes * start)[ramps], (ramps, part_of[ramps])), (len(start), pieces.n_axes)
    )
    terms = sparse.hstack([sparse.diags_array(sizes), axes], format="csc")
    spreads = np.sqrt(variances) @ terms
    return terms[:, np.argsort(-spreads, kind="stable")[:_MAX_TERMS]]


def _ridge(gram: Floats, moments: Floats, penalty: float) -> Floats:
    penalised = gram + penalty * np.eye(len(gram))
    factor = linalg.cho_factor(penalised.T, lower=True, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, moments, check_finite=False)


@lean
def _add_pieces(
    piece: Array, along: Floats, rows: Ints, weights: Floats, reached: Floats, partly: Floats
) -> None:
    for query in range(len(rows)):
        for i in range(weights.shape[1]):
            row, weight = np.uint64(rows[query, i]), weights[query, i]
            for part in range(piece.shape[1]):
                reached[query, piece[row, part]] += weight
                partly[query, piece[row, part]] += weight * along[row, part]
