"""The one implementation of weights, ties and votes, used by tuning and prediction alike.

One walk along a query's neighbours keeps running sums, which give the prediction for every k.
With shared ties, the rows from `first` up to `last` that tie across the k-th place each count
for (k - first) / (last - first) of a neighbour. A stand-in counts as the rows that it stands for.
"""

from typing import NamedTuple

import numpy as np

from kinfold._compiled import compiled, lean
from kinfold._types import Bools, Floats, Ints
from kinfold.neighbors import TIE_TOLERANCE, Neighbours

UNIFORM, INVERSE, GAUSSIAN, GIVEN = range(4)


class Ballot(NamedTuple):
    """Rules in runs. A run has one weighting and one way with ties, and its k ascend."""

    kinds: Ints
    sigmas: Floats
    shares: Bools
    starts: Ints  # run r is rules starts[r] up to starts[r + 1]
    ks: Ints
    nearest: Bools
    columns: Ints  # where each rule's prediction goes
    skips_unreachable: bool  # or else a row at no finite distance spoils the prediction


@lean
def weigh(
    distances: Floats, kind: int, sigma: float, given: Floats, q: int, share: bool, out: Floats
) -> None:
    """Weights relative to the nearest row's, so that they cannot all underflow."""
    count, nearest = len(distances), distances[0]
    if kind == UNIFORM:
        for i in range(count):
            out[i] = 1.0
    elif kind == INVERSE:
        for i in range(count):
            out[i] = 1.0 if distances[i] == nearest else nearest / distances[i]
    elif kind == GAUSSIAN:
        for i in range(count):
            exponent = (distances[i] - nearest) / sigma * ((distances[i] + nearest) / sigma)
            out[i] = 1.0 if distances[i] == nearest else np.exp(-0.5 * exponent)
    else:
        # A callable may weigh by position, so rows that share places share those places' weights.
        k, first = given.shape[1], 0
        while first < min(k, count):
            last = _tie_end(distances, first + 1) if share else first + 1
            total = 0.0
            for i in range(first, min(last, k)):
                total += given[q, i]
            for i in range(first, last):
                out[i] = total / (min(last, k) - first)
            first = last


@lean
def _tie_end(distances: Floats, k: int) -> int:
    while k < len(distances) and distances[k] == distances[k - 1]:
        k += 1
    return k


@lean
def _tie_start(distances: Floats, k: int) -> int:
    while k and distances[k - 1] == distances[k]:
        k -= 1
    return k


@lean
def _headcount(rows: Ints, copies: Ints, first: int, last: int) -> int:
    count = last - first
    for i in range(first, last if len(copies) else first):
        count += copies[rows[i]] - 1
    return count


@lean
def _reachable(distances: Floats, count: int) -> int:
    while count and distances[count - 1] == np.inf:
        count -= 1
    return count


@lean
def _places(ballot: Ballot, k: int, n_found: int, n_reachable: int) -> int:
    """k, less any places that unreachable rows would take."""
    skips = ballot.skips_unreachable and 0 < n_reachable < k <= n_found
    return n_reachable if skips else k


@lean
def average(
    found: Neighbours,
    ballot: Ballot,
    given: Floats,
    targets: Floats,
    row_weights: Floats,
    copies: Ints,
    spare: Floats,
    out: Floats,
) -> None:
    """`spare` is five rows of zeros, each one longer than the neighbour lists."""
    weights, masses, values, totals, sums = spare[0], spare[1], spare[2], spare[3], spare[4]
    for q in range(len(found.counts)):
        count = _reachable(found.distances[q], found.counts[q])
        distances = found.distances[q, :count]
        for output in range(len(targets)):
            for i in range(count):
                row = np.uint32(found.rows[q, i])
                masses[i], values[i] = row_weights[row], targets[output, row]
            predictions = out[q, output]
            for run in range(len(ballot.kinds)):
                rules = slice(ballot.starts[run], ballot.starts[run + 1])
                ks, columns, share = ballot.ks[rules], ballot.columns[rules], ballot.shares[run]
                used = min(ks[-1], count)
                if share and used:
                    used = _tie_end(distances, used)
                kind, sigma = ballot.kinds[run], ballot.sigmas[run]
                weigh(distances[:used], kind, sigma, given, q, share, weights)
                total = weighted = 0.0
                for i in range(used):
                    weight = weights[i] * masses[i]
                    total += weight
                    weighted += weight * values[i]
                    totals[i + 1], sums[i + 1] = total, weighted
                first = last = heads = 0
                for rule in range(len(ks)):
                    k = _places(ballot, ks[rule], found.counts[q], count)
                    total, weighted = np.nan, np.nan
                    if share and k < used and distances[k] == distances[k - 1]:
                        if k >= last:
                            first, last = _tie_start(distances, k), _tie_end(distances, k)
                            heads = _headcount(found.rows[q], copies, first, last)
                        part = (k - first) / heads
                        total = totals[first] + part * (totals[last] - totals[first])
                        weighted = sums[first] + part * (sums[last] - sums[first])
                    elif k <= used:
                        total, weighted = totals[np.uint64(k)], sums[np.uint64(k)]
                    predictions[np.uint64(columns[rule])] = weighted / total


@compiled
def vote(
    found: Neighbours,
    ballot: Ballot,
    given: Floats,
    labels: Ints,
    row_weights: Floats,
    copies: Ints,
    factors: Floats,
    winners: Ints,
    probabilities: Floats,
) -> None:
    width, n_classes = found.rows.shape[1], factors.shape[1]
    weights, masses = np.empty(width), np.empty(width)
    # Classes get slots in order of appearance, so each k looks only at those met so far.
    slots, n_met = np.empty(width, np.uint64), np.empty(width, np.int64)
    slot_of, classes = np.full(n_classes, -1, np.int64), np.empty(n_classes, np.int64)
    closest, factor = np.empty(n_classes), np.empty(n_classes)
    whole, tied, votes = np.empty(n_classes), np.empty(n_classes), np.empty(n_classes)
    for q in range(len(found.counts)):
        count = _reachable(found.distances[q], found.counts[q])
        distances = found.distances[q, :count]
        n_slots = 0
        for i in range(count):
            row = np.uint32(found.rows[q, i])
            label = labels[row]
            if slot_of[label] < 0:
                slot_of[label], classes[n_slots], closest[n_slots] = n_slots, label, distances[i]
                factor[n_slots] = factors[q if len(factors) > 1 else 0, label]
                n_slots += 1
            slots[i], n_met[i], masses[i] = slot_of[label], n_slots, row_weights[row]
        for slot in range(n_slots):
            slot_of[classes[slot]] = -1

        for run in range(len(ballot.kinds)):
            share, stop = ballot.shares[run], ballot.starts[run + 1]
            used = min(ballot.ks[stop - 1], count)
            if share and used:
                used = _tie_end(distances, used)
            weigh(distances[:used], ballot.kinds[run], ballot.sigmas[run], given, q, share, weights)
            for slot in range(n_slots):
                whole[slot] = 0.0
            added = first = last = heads = 0
            for rule in range(ballot.starts[run], stop):
                k = _places(ballot, ballot.ks[rule], found.counts[q], count)
                column = ballot.columns[rule]
                winners[q, column] = -1
                if k > used:
                    continue
                straddled = share and k < used and distances[k] == distances[k - 1]
                if straddled and k >= last:
                    first, last = _tie_start(distances, k), _tie_end(distances, k)
                    heads = _headcount(found.rows[q], copies, first, last)
                    for slot in range(n_slots):
                        tied[slot] = 0.0
                    for i in range(first, last):
                        tied[slots[i]] += weights[i] * masses[i]
                while added < (first if straddled else k):
                    whole[slots[added]] += weights[added] * masses[added]
                    added += 1

                met = n_met[(last if straddled else k) - 1]
                total = most = 0.0
                for slot in range(met):
                    part = (k - first) * tied[slot] / heads if straddled else 0.0
                    votes[slot] = (whole[slot] + part) * factor[slot]
                    total += votes[slot]
                    most = max(most, votes[slot])
                if not 0 < total < np.inf:
                    continue
                winner = -1
                for slot in range(met):
                    if votes[slot] >= most * (1 - TIE_TOLERANCE) and (
                        winner < 0
                        or (
                            classes[slot] < classes[winner]
                            and not (ballot.nearest[rule] and closest[slot] > closest[winner])
                        )
                    ):
                        winner = slot
                winners[q, column] = classes[winner]
                if probabilities.shape[2]:
                    for slot in range(met):
                        probabilities[q, column, classes[slot]] = votes[slot] / total
