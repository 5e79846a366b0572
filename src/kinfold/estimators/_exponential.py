"""The exponential of sixteen float64 at a time, to within two units in the last place."""

from math import factorial

from kinfold._compiled import helper
from kinfold._types import Floats
from kinfold.neighbors import lanes

_LOWEST = -746.0  # the exponential of anything lower rounds to 0
_LOG2_E = 1.4426950408889634
# ln 2 in two parts. The first has so few bits that its whole multiples are exact.
_LN2_HEAD, _LN2_TAIL = 0.693145751953125, 1.4286068203094173e-06
# Adding this rounds to a whole n, and leaves in the low bits the biased exponent of 2ⁿ⁺⁶⁴.
_ROUNDER = 1.5 * 2.0**52 + 1023 + 64
_TAYLOR = tuple(1 / factorial(order) for order in range(12, -1, -1))


@helper
def exponentiate(values: Floats, count: int) -> None:
    """In place, for values up to 0. NaN counts as 0. Whole sixteens are written."""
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
