"""The result of a permutation test."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from kinfold._caveat import Caveat
from kinfold._types import Estimator, Floats, Ints
from kinfold.inference.results._printing import Printable, figures, to_plain


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class PermutationTest(Printable):
    """A procedure's score beside its scores on shuffled targets. Higher is better.

    Attributes
    ----------
    p_value : float
        (1 + permutations that scored at least `score`) / (1 + permutations).
    score : float
        On the true targets, with the same splits as the permutations.
    permutation_scores : ndarray
        NaN where the procedure failed, which counts against the model.
    metric, title, model, protocol : str
    scheme : {"rows", "whole groups", "within groups"}
        How the targets moved.
    estimator, cv
        As they were run: `evaluate` with these gives any of the scores again.
    route_reason : str
        What work the permutations shared.
    warnings : list

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier, permutation_test
    >>> X, y = load_iris(return_X_y=True)
    >>> result = permutation_test(KNeighborsClassifier(), X, y, n_permutations=19)
    >>> sum(sorted(y[rows]) == sorted(y) for rows in result.permutations())
    19
    """

    p_value: float
    score: float
    permutation_scores: Floats
    metric: str
    title: str
    model: str
    protocol: str
    scheme: str
    estimator: Estimator
    cv: Any
    route_reason: str
    warnings: list[Caveat] = field(default_factory=list)
    _units: Ints
    _seed: int

    @property
    def headline(self) -> str:
        """The p-value, and what it is from."""
        moved = self.scheme if self.scheme == "within groups" else f"of {self.scheme}"
        return f"p = {self.p_value:.2g}, from {len(self.permutation_scores):,} permutations {moved}"

    def permutations(self) -> Iterator[Ints]:
        """For each permutation, the rows such that `y[rows]` was its target."""
        return shuffled_rows(self._units, self.scheme, len(self.permutation_scores), self._seed)

    def to_dict(self) -> dict[str, Any]:
        names = ("p_value", "score", "permutation_scores", "metric", "protocol", "scheme")
        values = {name: getattr(self, name) for name in (*names, "route_reason")}
        return to_plain(values | {"warnings": [asdict(warning) for warning in self.warnings]})

    def _lines(self) -> list[tuple[str, str]]:
        usual = np.nanquantile(self.permutation_scores, [0.5, 0.025, 0.975])
        score, *others = figures(self.score, *usual)
        return [
            ("against chance", self.headline),
            (self.metric, score),
            ("when permuted", "{}  (95% lie from {} to {})".format(*others)),
            ("from", self.protocol),
            *(("warning", str(warning)) for warning in self.warnings),
        ]


def shuffled_rows(units: Ints, scheme: str, count: int, seed: int) -> Iterator[Ints]:
    rng = np.random.default_rng([seed, 2])
    first_rows = np.unique(units, return_index=True)[1]
    by_group = np.argsort(units, kind="stable")
    for _ in range(count):
        if scheme == "within groups":
            rows = np.empty_like(by_group)
            rows[by_group] = np.lexsort([rng.random(len(units)), units])
            yield rows
        else:  # without groups, each row is a unit
            yield rng.permutation(first_rows)[units]
