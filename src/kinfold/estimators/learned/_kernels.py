"""The inner loops of learning, in float32, sixteen rows at a time.

On an axis, two rows are as far apart as their values. In a category they are at 0 if their codes
agree, and otherwise at the sum of their values.
"""

from typing import Any, NamedTuple

import numpy as np

from kinfold._compiled import helper, inlined, lean
from kinfold._types import Array, Floats, Ints
from kinfold.neighbors import lanes

WIDTH = lanes.WIDTH
STRIDE = 2 * WIDTH
FAR = 1e30  # the distance to a row that may not be used
PROBABILITY_FLOOR = 0.02  # added inside the logarithm, so that a mislabelled row has a bounded say


class Sample(NamedTuple):
    """Rows side by side, padded to a multiple of STRIDE. Every array is float32."""

    values: Array  # (parts, rows)
    codes: Array  # (categories, rows), for the last parts
    handicaps: Array  # added to each row's distance: −log of its weight, or FAR for padding
    groups: Array
    since: Array  # a row may be used by the queries whose `until` is above its `since`
    until: Array


@lean
def gather(
    piece: Array, along: Floats, rows: Ints, below: Floats, weights: Floats, sample: Sample
) -> None:
    """Fill in the sample's values and codes, as `Pieces.values` gives them for `rows`."""
    n_axes = len(sample.values) - len(sample.codes)
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        for part in range(len(sample.values)):
            at = piece[row, part]
            sample.values[part, i] = below[at] + along[row, part] * weights[at]
        for category in range(len(sample.codes)):
            sample.codes[category, i] = piece[row, n_axes + category]


@lean
def scatter(piece: Array, along: Floats, rows: Ints, slopes: Array, out: Floats) -> None:
    """The transpose of `gather`: slopes by value to slopes by `below` and by `weights`."""
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        for part in range(len(slopes)):
            at = piece[row, part]
            out[0, at] += slopes[part, i]
            out[1, at] += slopes[part, i] * along[row, part]


@lean
def measure(sample: Sample, query: int, distances: Array) -> None:
    """Each row's distance from the query plus its handicap, or FAR if it may not be used."""
    values, codes = sample.values, sample.codes
    n_rows, n_axes = values.shape[1], len(values) - len(codes)
    group, until = lanes.spread(sample.groups[query]), lanes.spread(sample.until[query])
    far, back = lanes.spread(FAR), lanes.spread(-FAR)
    for row in range(0, n_rows, STRIDE):
        a, b = lanes.load(sample.handicaps, row), lanes.load(sample.handicaps, row + WIDTH)
        for axis in range(n_axes):
            own, at = lanes.spread(values[axis, query]), axis * n_rows + row
            a = lanes.add(a, lanes.absolute(lanes.subtract(lanes.load(values, at), own)))
            b = lanes.add(b, lanes.absolute(lanes.subtract(lanes.load(values, at + WIDTH), own)))
        lanes.store(distances, row, a)
        lanes.store(distances, row + WIDTH, b)
    for category in range(len(codes)):
        own = lanes.spread(values[n_axes + category, query])
        code = lanes.spread(codes[category, query])
        for row in range(0, n_rows, WIDTH):
            gaps = lanes.add(own, lanes.load(values, (n_axes + category) * n_rows + row))
            others = lanes.load(codes, category * n_rows + row)
            sums = lanes.add_where_unequal(lanes.load(distances, row), gaps, code, others)
            lanes.store(distances, row, sums)
    for row in range(0, n_rows, WIDTH):
        same = lanes.add_where_unequal(far, back, group, lanes.load(sample.groups, row))
        later = lanes.add_where_below(far, back, lanes.load(sample.since, row), until)
        lanes.store(distances, row, lanes.add(lanes.load(distances, row), lanes.add(same, later)))


@lean
def measure_each(sample: Sample, first: int, distances: Array) -> None:
    for i in range(len(distances)):
        measure(sample, first + i, distances[i])


@lean
def leave_one_out(
    sample: Sample, y: Array, classify: bool, query_weights: Floats, slopes: Array, scratch: Array
) -> float:
    """Predict the first rows from the others, with weights exp(−distance).

    Returns their weighted loss, and adds its derivative by each value to `slopes`.
    """
    n_axes, n_rows = len(sample.values) - len(sample.codes), len(y)
    pulls, summed_pulls, loss = scratch[0], scratch[1], 0.0
    for query in range(len(query_weights)):
        measure(sample, query, pulls)
        total = _soften(pulls)
        if total == 0:
            continue
        own, sums = lanes.spread(y[query]), lanes.spread(0.0)
        for row in range(0, n_rows, WIDTH):
            said = _said(lanes.load(y, row), own, classify)
            sums = lanes.add(sums, lanes.multiply(lanes.load(pulls, row), said))
        mean = lanes.total(sums) / total
        if classify:
            loss -= query_weights[query] * np.log(mean + PROBABILITY_FLOOR)
            slope = -1 / (mean + PROBABILITY_FLOOR)
        else:
            loss += query_weights[query] * (mean - y[query]) ** 2
            slope = 2 * (mean - y[query])
        # From here on, `pulls` holds the loss's derivative by each row's distance.
        factor = lanes.spread(query_weights[query] * slope / total)
        for row in range(0, n_rows, WIDTH):
            gap = lanes.subtract(lanes.spread(mean), _said(lanes.load(y, row), own, classify))
            pull = lanes.multiply(lanes.multiply(lanes.load(pulls, row), factor), gap)
            lanes.store(pulls, row, pull)
            lanes.store(summed_pulls, row, lanes.add(lanes.load(summed_pulls, row), pull))
        _pull(sample, query, pulls, slopes)
    # The slope of |a − b| is 2·[a > b] − 1, and `_pull` has counted only the bracket. A query's
    # own −1 terms cancel, since its pulls sum to 0.
    for axis in range(n_axes):
        for row in range(n_rows):
            slopes[axis, row] = 2 * slopes[axis, row] - summed_pulls[row]
    return loss


@helper
def _soften(distances: Array) -> float:
    """Turn distances into exp(nearest − distance), and return their sum: 0 if all are FAR."""
    nearest = lanes.spread(FAR)
    for row in range(0, len(distances), WIDTH):
        nearest = lanes.smaller(nearest, lanes.load(distances, row))
    nearest, total, one = lanes.least(nearest), lanes.spread(0.0), lanes.spread(1.0)
    if not lanes.below(nearest, lanes.spread(FAR)):
        return 0.0
    cutoff = lanes.spread(-24.0)  # beyond it a weight is below float32's rounding, and is 0
    for row in range(0, len(distances), WIDTH):
        exponent = lanes.subtract(nearest, lanes.load(distances, row))
        # exp(x) is exp(x / 32) squared five times, and Taylor's series serves for the latter.
        small, power = lanes.multiply(lanes.larger(exponent, cutoff), lanes.spread(1 / 32)), one
        for order in range(4, 0, -1):
            term = lanes.multiply(small, lanes.spread(1 / order))
            power = lanes.add(one, lanes.multiply(term, power))
        for _ in range(5):
            power = lanes.multiply(power, power)
        power = lanes.add_where_below(lanes.spread(0.0), power, cutoff, exponent)
        lanes.store(distances, row, power)
        total = lanes.add(total, power)
    return lanes.total(total)


@helper
def _pull(sample: Sample, query: int, pulls: Array, slopes: Array) -> None:
    values, codes = sample.values, sample.codes
    n_rows, n_axes = len(pulls), len(values) - len(codes)
    for axis in range(n_axes):
        own, sums = lanes.spread(values[axis, query]), lanes.spread(0.0)
        for row in range(0, n_rows, WIDTH):
            at = axis * n_rows + row
            pull, others = lanes.load(pulls, row), lanes.load(values, at)
            sums = lanes.add_where_below(sums, pull, own, others)
            lanes.store(
                slopes, at, lanes.add_where_below(lanes.load(slopes, at), pull, own, others)
            )
        slopes[axis, query] -= lanes.total(sums)
    for category in range(len(codes)):
        own, sums = lanes.spread(codes[category, query]), lanes.spread(0.0)
        for row in range(0, n_rows, WIDTH):
            at = (n_axes + category) * n_rows + row
            pull, others = lanes.load(pulls, row), lanes.load(codes, category * n_rows + row)
            sums = lanes.add_where_unequal(sums, pull, own, others)
            lanes.store(
                slopes, at, lanes.add_where_unequal(lanes.load(slopes, at), pull, own, others)
            )
        slopes[n_axes + category, query] += lanes.total(sums)


@inlined
def _said(y: Any, own: Any, classify: bool) -> Any:
    """What rows contribute to the mean: their number, or whether they are of the query's class."""
    if classify:
        return lanes.add_where_unequal(lanes.spread(1.0), lanes.spread(-1.0), y, own)
    return y
