"""The exact solution for some training rows, from one factorisation of their covariance."""

from functools import cached_property

import numpy as np

from kinfold._threads import blocks
from kinfold._types import Array, Ints
from kinfold.estimators.gaussian import _kernels as kernels
from kinfold.estimators.gaussian._lapack import factorise, invert, solve
from kinfold.estimators.gaussian._similarity import Similarity
from kinfold.estimators.learned import Examples

_STRIP = 512  # rows of the inverse factor that are copied at a time


class ExactSolution:
    def __init__(self, similarity: Similarity, examples: Examples, y: Array) -> None:
        """`y` is the centred outputs."""
        points = similarity.points(examples.placed)
        self._factor = similarity.factor(examples, points, kernels.tiled(points))
        self.coefficients = self.solve(y)  # a prediction is the similarities times these

    def solve(self, amounts: Array) -> Array:
        """The inverse of the covariance, times `amounts`. Only until `errors_without` is used."""
        return solve(self._factor, amounts)

    def errors_without(self, rows: Ints) -> Array:
        """These rising rows' errors when only the others are known, if they share no group.

        With A the inverse of the covariance, they are A[rows, rows]⁻¹ coefficients[rows].
        """
        block = np.zeros((len(rows), len(rows)), np.float32)
        for strip in blocks(len(self.coefficients), _STRIP):
            n = np.searchsorted(rows, strip.stop)  # the later columns are 0 in this strip
            columns = self._inverse_factor[strip].take(rows[:n], axis=1)
            block[:n, :n] += columns.T @ columns
        if not factorise(block):
            raise ArithmeticError("the held-out rows' covariance cannot be factorised")
        return solve(block, self.coefficients[rows])

    @cached_property
    def _inverse_factor(self) -> Array:
        """It takes the factor's memory."""
        factor = self._factor
        del self._factor
        invert(factor)
        return factor
