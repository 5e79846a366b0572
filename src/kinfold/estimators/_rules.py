"""How neighbours become a prediction, for one estimator or for a whole grid at once."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from kinfold._checks import check_between, check_count, check_option
from kinfold._threads import blocks
from kinfold._types import Floats, Ints
from kinfold.estimators import _plain_votes, _votes
from kinfold.estimators._plain_votes import reached_distances, tie_spans, weigh
from kinfold.estimators._voters import Voters
from kinfold.estimators._votes import FIXED, GAUSSIAN, GIVEN, QUAD, Panel, Tally, weight_space
from kinfold.neighbors import Neighbours

_WEIGHTS = ("uniform", "distance", "gaussian")
_NOT_GIVEN = np.empty((0, 0))


class Rule(NamedTuple):
    k: int
    weights: str | Callable[[Floats], Any]
    sigma: float
    share: bool
    nearest: bool
    skips_unreachable: bool

    @property
    def kind(self) -> int:
        return (
            GIVEN if callable(self.weights) else GAUSSIAN if self.weights == "gaussian" else FIXED
        )

    @property
    def setting(self) -> float:
        """What tells its weighting from the others of its kind."""
        return 1 / self.sigma if self.kind == GAUSSIAN else float(self.weights == "distance")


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
        check_option("weights", weights, _WEIGHTS, besides="a callable")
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


class RuleSet:
    """Several rules, arranged so that those with one weighting share their running sums.

    A prediction that does not exist (too few neighbours, or no weight on any) is NaN, or -1 for
    a label.
    """

    def __init__(self, rules: Sequence[Rule], queries_apart: bool = False) -> None:
        """With `queries_apart`, a weights function is called for one query at a time."""
        self._rules, self._queries_apart = rules, queries_apart
        alike: dict[tuple[int, bool, bool], dict[float, list[int]]] = {}
        # A callable sees exactly k distances, so its weights cannot serve another k.
        self._custom = []
        for column, rule in enumerate(rules):
            if rule.kind == GIVEN:
                self._custom.append((rule, self._panel([[column]])))
            else:
                key = rule.kind, rule.share, rule.nearest
                alike.setdefault(key, defaultdict(list))[rule.setting].append(column)
        self._named = [
            self._panel(list(weightings.values())[four])
            for weightings in alike.values()
            for four in blocks(len(weightings), QUAD)
        ]

    def __len__(self) -> int:
        return len(self._rules)

    def average(self, found: Neighbours, voters: Voters) -> Floats:
        """Predictions as (queries, outputs, rules)."""
        out = np.empty((len(found.counts), len(voters.answers), len(self)))
        says = voters.answers, voters.weights, voters.copies
        for panel, given in self._panels(found):
            if voters.small:
                _plain_votes.average(found, panel, given, voters, out)
            else:
                spare = weight_space(found), np.empty(len(panel.ks) * QUAD)
                _votes.average(found, panel, given, *says, *spare, out)
        return out

    def vote(
        self, found: Neighbours, voters: Voters, factors: Floats, proba: bool, output: int = 0
    ) -> tuple[Ints, Floats]:
        """Winners as (queries, rules) and, if asked, probabilities as (queries, rules, classes).

        `factors` are class weights, in one row for all queries or one row for each.
        """
        shape, n_classes = (len(found.counts), len(self)), factors.shape[1]
        out = np.empty(shape, np.int64), np.zeros((*shape, n_classes if proba else 0))
        says = voters.answers[output], voters.weights
        for panel, given in self._panels(found):
            if voters.small:
                _plain_votes.vote(found, panel, given, *says, factors, *out)
            else:
                spare = weight_space(found), Tally.blank(n_classes)
                _votes.vote(found, panel, given, *says, voters.copies, factors, *spare, *out)
        return out

    def _panels(self, found: Neighbours) -> Iterator[tuple[Panel, Floats]]:
        for panel in self._named:
            yield panel, _NOT_GIVEN
        for rule, panel in self._custom:
            if self._queries_apart:
                singly = (found.take(slice(i, i + 1)) for i in range(len(found.counts)))
                given = np.vstack([_call_weights(rule, one) for one in singly])
            else:
                given = _call_weights(rule, found)
            yield panel, _for_each_neighbour(given, found, rule.share)

    def _panel(self, columns_by_lane: list[list[int]]) -> Panel:
        entries = sorted(
            (self._rules[column].k, lane, column)
            for lane, columns in enumerate(columns_by_lane)
            for column in columns
        )
        ks, lanes, columns = map(np.array, zip(*entries, strict=True))
        ks, starts, places = np.unique(ks, return_index=True, return_inverse=True)
        leaders = [self._rules[columns[0]] for columns in columns_by_lane]
        return Panel(
            kind=leaders[0].kind,
            settings=np.resize([rule.setting for rule in leaders], QUAD),
            share=leaders[0].share,
            nearest=leaders[0].nearest,
            skips_unreachable=leaders[0].skips_unreachable,
            ks=ks,
            n_consecutive=int(np.count_nonzero(ks == np.arange(1, len(ks) + 1))),
            starts=np.append(starts, len(entries)),
            sources=(places * QUAD + lanes).astype(np.uint64),
            columns=columns.astype(np.uint64),
        )


def influences(rule: Rule, found: Neighbours, query: int) -> Floats:
    """Each of one query's neighbours' fraction of the say, for named weights and equal rows."""
    assert rule.kind != GIVEN
    distances = found.distances[query, : found.counts[query] if rule.share else rule.k]
    [weights] = weigh(distances[None], rule.kind, rule.setting)
    reachable = np.count_nonzero(distances < np.inf)
    tied = np.flatnonzero(distances == distances[reachable - 1])
    weights[tied] *= (min(rule.k, reachable) - tied[0]) / len(tied)
    return weights / weights.sum()


def _for_each_neighbour(given: Floats, found: Neighbours, share: bool) -> Floats:
    """From a weight for each of k places. Rows that share places share those places' weights."""
    k, width = given.shape[1], found.rows.shape[1]
    weights = np.zeros((len(given), width))
    weights[:, :k] = given[:, :width]
    if not share:
        return weights
    first, last = tie_spans(reached_distances(found))
    ties = (first + width * np.arange(len(given))[:, None]).ravel()
    totals = np.bincount(ties, weights.ravel())[ties].reshape(weights.shape)
    return totals / np.maximum(np.minimum(last, k) - first, 1)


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
