"""How neighbours become a prediction, for one estimator or for a whole grid at once."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from kinfold._checks import check_between, check_count, check_option
from kinfold._types import Floats, Ints
from kinfold.estimators import _votes
from kinfold.estimators._voters import Voters
from kinfold.estimators._votes import Ballot
from kinfold.neighbors import Neighbours

_KINDS = {"uniform": _votes.UNIFORM, "distance": _votes.INVERSE, "gaussian": _votes.GAUSSIAN}
_NOT_GIVEN = np.empty((0, 0))


class Rule(NamedTuple):
    k: int
    weights: str | Callable[[Floats], Any]
    sigma: float
    share: bool
    nearest: bool
    skips_unreachable: bool


def make_rule(
    n_neighbors: Any,
    weights: Any,
    sigma: Any = 1.0,
    ties: Any = "first",
    vote_ties: Any = "first",
    metric: Any = None,
) -> Rule:
    """Check an estimator's arguments. The defaults are how scikit-learn's classes are read."""
    k = check_count("n_neighbors", n_neighbors)
    if weights is not None and not callable(weights):
        check_option("weights", weights, _KINDS, besides="a callable")
    sigma = check_between("sigma", sigma, 0)
    check_option("ties", ties, ("share", "first"))
    check_option("vote_ties", vote_ties, ("first", "nearest"))
    return Rule(
        k=k,
        weights="uniform" if weights is None else weights,
        sigma=sigma if weights == "gaussian" else 1.0,
        share=ties == "share",
        nearest=vote_ties == "nearest",
        skips_unreachable=metric == "nan_euclidean",  # rows that share no column with the query
    )


class Rules:
    """Several rules, arranged so that those with one weighting share their running sums.

    A prediction that does not exist (too few neighbours, or no weight on any) is NaN, or -1 for
    a label.
    """

    def __init__(self, rules: Sequence[Rule], queries_apart: bool = False) -> None:
        """With `queries_apart`, a weights function is called for one query at a time."""
        self._rules, self._queries_apart = rules, queries_apart
        named = [i for i, rule in enumerate(rules) if not callable(rule.weights)]
        self._named = self._ballot(named) if named else None
        # A callable sees exactly k distances, so its weights cannot serve another k.
        self._custom = [
            (rule, self._ballot([i])) for i, rule in enumerate(rules) if callable(rule.weights)
        ]

    def __len__(self) -> int:
        return len(self._rules)

    def average(self, found: Neighbours, voters: Voters) -> Floats:
        """Predictions as (queries, outputs, rules)."""
        out = np.empty((len(found.counts), len(voters.answers), len(self)))
        spare = np.zeros((5, found.rows.shape[1] + 1))
        for ballot, given in self._ballots(found):
            _votes.average(
                found, ballot, given, voters.answers, voters.weights, voters.copies, spare, out
            )
        return out

    def vote(
        self, found: Neighbours, voters: Voters, factors: Floats, proba: bool, output: int = 0
    ) -> tuple[Ints, Floats]:
        """Winners as (queries, rules) and, if asked, probabilities as (queries, rules, classes).

        `factors` are class weights, in one row for all queries or one row for each.
        """
        shape = (len(found.counts), len(self))
        winners = np.empty(shape, np.int64)
        probabilities = np.zeros((*shape, factors.shape[1] if proba else 0))
        says = voters.answers[output], voters.weights, voters.copies
        for ballot, given in self._ballots(found):
            _votes.vote(found, ballot, given, *says, factors, winners, probabilities)
        return winners, probabilities

    def _ballots(self, found: Neighbours) -> Iterator[tuple[Ballot, Floats]]:
        if self._named is not None:
            yield self._named, _NOT_GIVEN
        for rule, ballot in self._custom:
            if self._queries_apart:
                singly = (found.take(slice(i, i + 1)) for i in range(len(found.counts)))
                yield ballot, np.vstack([_call_weights(rule, one) for one in singly])
            else:
                yield ballot, _call_weights(rule, found)

    def _ballot(self, columns: list[int]) -> Ballot:
        def weighting(column: int) -> tuple[int, float, bool]:
            rule = self._rules[column]
            kind = _votes.GIVEN if callable(rule.weights) else _KINDS[rule.weights]
            return kind, rule.sigma, rule.share

        columns = sorted(columns, key=lambda column: (weighting(column), self._rules[column].k))
        runs = [(*key, len(list(run))) for key, run in groupby(columns, weighting)]
        kinds, sigmas, shares, lengths = map(np.array, zip(*runs, strict=True))
        return Ballot(
            kinds=kinds,
            sigmas=sigmas,
            shares=shares,
            starts=np.cumsum([0, *lengths]),
            ks=np.array([self._rules[column].k for column in columns]),
            nearest=np.array([self._rules[column].nearest for column in columns]),
            columns=np.array(columns),
            skips_unreachable=self._rules[0].skips_unreachable,
        )


def influences(rule: Rule, found: Neighbours, query: int) -> Floats:
    """Each of one query's neighbours' fraction of the say, for named weights and equal rows."""
    assert not callable(rule.weights)
    distances = found.distances[query, : found.counts[query] if rule.share else rule.k]
    reachable = np.count_nonzero(distances < np.inf)
    distances, weights = distances[:reachable], np.zeros(len(distances))
    _votes.weigh(
        distances, _KINDS[rule.weights], rule.sigma, _NOT_GIVEN, query, rule.share, weights
    )
    tied = np.flatnonzero(distances == distances[-1])
    weights[tied] *= (min(rule.k, reachable) - tied[0]) / len(tied)
    return weights / weights.sum()


def _call_weights(rule: Rule, found: Neighbours) -> Floats:
    assert callable(rule.weights)
    given = np.zeros((len(found.counts), rule.k))
    enough = found.counts >= rule.k
    if enough.any():
        distances = found.distances[enough, : rule.k]
        weights = np.asarray(rule.weights(distances), np.float64)
        if weights.shape != distances.shape:
            raise ValueError(
                f"The weights function returned shape {weights.shape} for distances of shape "
                f"{distances.shape}. It must return one weight for each distance."
            )
        given[enough] = weights
    return given
