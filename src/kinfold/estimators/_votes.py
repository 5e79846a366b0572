"""The running sums that give every k's prediction, for tuning and the fitted model alike.

One walk along a query's neighbours serves four weightings, each in a lane of a quad. With shared
ties, the rows from `first` up to `last` that tie across the k-th place each count for
(k - first) / (last - first) of a neighbour. A stand-in counts as the rows that it stands for.
`_plain_votes.py` says the same in NumPy, and is the easier one to read.
"""

from math import factorial
from typing import Any, NamedTuple

import numpy as np

from kinfold._compiled import helper, inlined, lean
from kinfold._types import Floats, Ints
from kinfold.neighbors import TIE_TOLERANCE, Neighbours, lanes

QUAD = lanes.QUAD
FIXED, GAUSSIAN, GIVEN = range(3)  # kinds of weighting; the first is uniform or inverse distance
_CLASS_BITS = 31
_LOWEST = -746.0  # the exponential of anything lower rounds to 0
_LOG2_E = 1.4426950408889634
# ln 2 in two parts. The first has so few bits that its whole multiples are exact.
_LN2_HEAD, _LN2_TAIL = 0.693145751953125, 1.4286068203094173e-06
# Adding this rounds to a whole n, and leaves in the low bits the biased exponent of 2ⁿ⁺⁶⁴.
_ROUNDER = 1.5 * 2.0**52 + 1023 + 64
_TAYLOR = tuple(1 / factorial(order) for order in range(12, -1, -1))


class Panel(NamedTuple):
    """Rules that one walk serves: up to four weightings of one kind, with one way with ties."""

    kind: int
    settings: Floats  # for each lane: 1 / σ, or for fixed weights whether they are inverse
    share: bool
    nearest: bool
    skips_unreachable: bool  # or else a row at no finite distance spoils the prediction
    ks: Ints  # ascending
    n_consecutive: int  # how many of them run 1, 2, 3 and so on
    starts: Ints  # the rules of ks[i] are those from starts[i] up to starts[i + 1]
    sources: Ints  # uint64: for each rule, its lane plus four times its place among the ks
    columns: Ints  # uint64: where each rule's prediction goes


class Tally(NamedTuple):
    """Working space for `vote`. Classes get *slots* in the order in which a query meets them."""

    slot_of: Ints  # for each class, or -1
    classes: Ints  # for each slot
    precedence: Floats  # the lowest wins a tied vote; its low bits are the class
    factors: Floats
    whole: Floats  # a quad for each slot, as the next two have
    tied: Floats
    votes: Floats

    @staticmethod
    def blank(n_classes: int) -> "Tally":
        numbers, quads = np.full((2, n_classes), -1), np.zeros((3, n_classes * QUAD))
        return Tally(*numbers, *np.zeros((2, n_classes)), *quads)


def weight_space(found: Neighbours) -> Floats:
    return np.zeros(found.rows.shape[1] * (QUAD + 1) + lanes.WIDTH)


@lean
def average(
    found: Neighbours,
    panel: Panel,
    given: Floats,
    targets: Floats,
    row_weights: Floats,
    copies: Ints,
    weights: Floats,
    means: Floats,
    out: Floats,
) -> None:
    """`means` is working space, with a quad for each k."""
    zero = lanes.spread_quad(0.0)
    for q in range(len(found.counts)):
        distances, count = _weigh(found, q, panel, given, weights)
        rows, used = found.rows[q], len(distances)
        for output in range(len(targets)):
            values, predictions = targets[output], out[q, output]
            total = weighted = tied_total = tied_weighted = zero
            added = first = last = heads = place = 0
            # The usual start: k is 1, 2, 3 and so on, and nothing ties.
            n_consecutive = min(panel.n_consecutive, used)
            while place < n_consecutive and not (
                panel.share and place + 1 < used and _is_tied(distances, place + 1)
            ):
                say, row = _say(weights, row_weights, rows, place)
                total, weighted = lanes.add(total, say), _add_times(weighted, say, values[row])
                lanes.store(means, place * QUAD, lanes.divide(weighted, total))
                added = place = place + 1
            for place in range(added, len(panel.ks)):
                k = _places(panel, panel.ks[place], found.counts[q], count)
                straddled = panel.share and k < used and _is_tied(distances, k)
                if straddled and k >= last:
                    first, last = _tie_start(distances, k), _tie_end(distances, k)
                    heads = _headcount(rows, copies, first, last)
                    tied_total = tied_weighted = zero
                    for i in range(first, last):
                        say, row = _say(weights, row_weights, rows, i)
                        tied_total = lanes.add(tied_total, say)
                        tied_weighted = _add_times(tied_weighted, say, values[row])
                while added < (first if straddled else min(k, used)):
                    say, row = _say(weights, row_weights, rows, added)
                    total, weighted = lanes.add(total, say), _add_times(weighted, say, values[row])
                    added += 1
                if straddled:
                    part = (k - first) / heads
                    mean = lanes.divide(
                        _add_times(weighted, tied_weighted, part),
                        _add_times(total, tied_total, part),
                    )
                else:
                    mean = lanes.divide(weighted, total) if k <= used else lanes.spread_quad(np.nan)
                lanes.store(means, place * QUAD, mean)
            for rule in range(len(panel.columns)):
                predictions[panel.columns[rule]] = means[panel.sources[rule]]


@lean
def vote(
    found: Neighbours,
    panel: Panel,
    given: Floats,
    labels: Ints,
    row_weights: Floats,
    copies: Ints,
    factors: Floats,
    weights: Floats,
    tally: Tally,
    winners: Ints,
    probabilities: Floats,
) -> None:
    zero = lanes.spread_quad(0.0)
    for q in range(len(found.counts)):
        distances, count = _weigh(found, q, panel, given, weights)
        rows, used = found.rows[q], len(distances)
        class_factors = factors[q if len(factors) > 1 else 0]
        added = first = last = heads = met = 0
        for place in range(len(panel.ks)):
            k = _places(panel, panel.ks[place], found.counts[q], count)
            straddled = panel.share and k < used and _is_tied(distances, k)
            is_new_tie = straddled and k >= last
            if is_new_tie:
                first, last = _tie_start(distances, k), _tie_end(distances, k)
                heads = _headcount(rows, copies, first, last)
                for slot in range(met):
                    lanes.store(tally.tied, slot * QUAD, zero)
            whole = first if straddled else min(k, used)
            for i in range(added, last if is_new_tie else whole):
                say, row = _say(weights, row_weights, rows, i)
                label = np.uint64(labels[row])
                if tally.slot_of[label] < 0:
                    rank = _tie_start(distances, i) if panel.nearest else 0
                    _open_slot(tally, met, labels[row], rank, class_factors[label])
                    met += 1
                sums, at = tally.whole if i < whole else tally.tied, tally.slot_of[label] * QUAD
                lanes.store(sums, at, lanes.add(lanes.load_quad(sums, at), say))
            added = whole

            total, best = _count(tally, met, k - first if straddled else 0, heads)
            for rule in range(np.uint64(panel.starts[place]), np.uint64(panel.starts[place + 1])):
                lane, column = np.int64(panel.sources[rule]) & (QUAD - 1), panel.columns[rule]
                own_total = lanes.lane(total, lane)
                if k > used or not 0 < own_total < np.inf:
                    winners[q, column] = -1
                    continue
                winners[q, column] = int(lanes.lane(best, lane)) & ((1 << _CLASS_BITS) - 1)
                for slot in range(met if probabilities.shape[2] else 0):
                    share = tally.votes[np.uint64(slot * QUAD + lane)] / own_total
                    probabilities[q, column, np.uint64(tally.classes[slot])] = share
        for slot in range(met):
            tally.slot_of[tally.classes[slot]] = -1


@helper
def _weigh(
    found: Neighbours, q: int, panel: Panel, given: Floats, out: Floats
) -> tuple[Floats, int]:
    """A quad of weights for each neighbour, relative to the nearest's so that not all underflow.

    Returns the distances of the neighbours that the panel uses, and how many are within reach.
    """
    distances, count = found.distances[q], found.counts[q]
    while count and distances[count - 1] == np.inf:
        count -= 1
    used = min(panel.ks[-1], count)
    if panel.share and used:
        used = _tie_end(distances[:count], used)
    nearest, settings = distances[0], lanes.load_quad(panel.settings, 0)
    if panel.kind == GAUSSIAN:
        for i in range(used):
            gap = lanes.multiply(lanes.spread_quad(0.5 * (nearest - distances[i])), settings)
            span = lanes.multiply(lanes.spread_quad(distances[i] + nearest), settings)
            lanes.store(out, i * QUAD, lanes.multiply(gap, span))
        exponentiate(out, used * QUAD)
    elif panel.kind == FIXED:
        zero, one = lanes.spread_quad(0.0), lanes.spread_quad(1.0)
        ratios = out[found.rows.shape[1] * QUAD :]
        for i in range(used):  # apart, so that the divisions vectorise
            ratios[i] = nearest / distances[i]
        for i in range(used):
            # A row at distance 0 gives NaN here, which `smaller` turns into 1.
            ratio = lanes.smaller(lanes.spread_quad(ratios[i]), one)
            lanes.store(out, i * QUAD, lanes.where_below(zero, settings, ratio, one))
    else:
        for i in range(used):
            lanes.store(out, i * QUAD, lanes.spread_quad(given[q, i]))
    return distances[:used], count


@inlined
def _say(weights: Floats, row_weights: Floats, rows: Ints, i: int) -> tuple[Any, Any]:
    row = np.uint32(rows[np.uint64(i)])
    own = lanes.spread_quad(row_weights[row])
    return lanes.multiply(lanes.load_quad(weights, i * QUAD), own), row


@inlined
def _add_times(sums: Any, terms: Any, factor: float) -> Any:
    return lanes.add(sums, lanes.multiply(terms, lanes.spread_quad(factor)))


@inlined
def _open_slot(tally: Tally, slot: int, label: int, rank: int, factor: float) -> None:
    tally.slot_of[label], tally.classes[slot], tally.factors[slot] = slot, label, factor
    tally.precedence[slot] = rank << _CLASS_BITS | label
    lanes.store(tally.whole, slot * QUAD, lanes.spread_quad(0.0))
    lanes.store(tally.tied, slot * QUAD, lanes.spread_quad(0.0))


@inlined
def _count(tally: Tally, met: int, places: int, heads: int) -> tuple[Any, Any]:
    """The sum of the votes, and the winner's precedence. The tied rows share `places`."""
    total = most = lanes.spread_quad(0.0)
    for slot in range(met):
        votes = lanes.load_quad(tally.whole, slot * QUAD)
        if places:
            tied = lanes.multiply(
                lanes.load_quad(tally.tied, slot * QUAD), lanes.spread_quad(places)
            )
            votes = lanes.add(votes, lanes.divide(tied, lanes.spread_quad(heads)))
        votes = lanes.multiply(votes, lanes.spread_quad(tally.factors[slot]))
        lanes.store(tally.votes, slot * QUAD, votes)
        total, most = lanes.add(total, votes), lanes.larger(most, votes)
    bar = lanes.multiply(most, lanes.spread_quad(1 - TIE_TOLERANCE))
    best = nobody = lanes.spread_quad(2.0**62)
    for slot in range(met):
        votes, own = lanes.load_quad(tally.votes, slot * QUAD), tally.precedence[slot]
        best = lanes.smaller(best, lanes.where_below(votes, bar, nobody, lanes.spread_quad(own)))
    return total, best


@inlined
def _is_tied(distances: Floats, i: int) -> bool:
    """With the row before."""
    return distances[np.uint64(i)] == distances[np.uint64(i - 1)]


@helper
def _tie_end(distances: Floats, k: int) -> int:
    while k < len(distances) and _is_tied(distances, k):
        k += 1
    return k


@helper
def _tie_start(distances: Floats, k: int) -> int:
    while k and _is_tied(distances, k):
        k -= 1
    return k


@helper
def _headcount(rows: Ints, copies: Ints, first: int, last: int) -> int:
    count = last - first
    for i in range(first, last if len(copies) else first):
        count += copies[rows[i]] - 1
    return count


@inlined
def _places(panel: Panel, k: int, n_found: int, n_reachable: int) -> int:
    """k, less any places that unreachable rows would take."""
    skips = panel.skips_unreachable and 0 < n_reachable < k <= n_found
    return n_reachable if skips else k


@helper
def exponentiate(values: Floats, count: int) -> None:
    """In place, to within two units in the last place, for values up to 0. NaN counts as 0.

    It writes sixteen values at a time, so there must be room past `count`.
    """
    zero, lowest, rounder = lanes.spread64(0.0), lanes.spread64(_LOWEST), lanes.spread64(_ROUNDER)
    for start in range(0, count, lanes.WIDTH):
        given = lanes.smaller(lanes.load(values, start), zero)
        # Some processors are very slow to underflow, so those lanes compute something else.
        x = lanes.where_below(lowest, given, given, zero)
        # exp(x) = 2ⁿ · exp(rest), where |rest| ≤ ln 2 / 2.
        biased = lanes.add(lanes.multiply(x, lanes.spread64(_LOG2_E)), rounder)
        n = lanes.subtract(biased, rounder)
        rest = lanes.subtract(x, lanes.multiply(n, lanes.spread64(_LN2_HEAD)))
        rest = lanes.subtract(rest, lanes.multiply(n, lanes.spread64(_LN2_TAIL)))
        series = lanes.spread64(_TAYLOR[0])
        for order in range(1, 13):
            series = lanes.add(lanes.multiply(series, rest), lanes.spread64(_TAYLOR[order]))
        scaled = lanes.multiply(series, lanes.shift_left(biased, 52))
        result = lanes.multiply(scaled, lanes.spread64(2.0**-64))
        lanes.store(values, start, lanes.where_below(lowest, given, result, zero))
