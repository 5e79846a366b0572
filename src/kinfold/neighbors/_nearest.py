"""The buffer that collects a query's nearest rows.

A key holds a row's float32 sum in its high half and the row in its low half, so keys sort by sum.
"""

from typing import Any

import numpy as np

from kinfold._compiled import helper, inlined
from kinfold._types import Array, Floats, Ints
from kinfold.neighbors import _lanes as lanes
from kinfold.neighbors._shortlists import Frame, Shortlists

WIDTH = lanes.WIDTH
WORD = 4 * WIDTH  # rows whose comparisons fit in one integer
EMPTY = int(np.float32("inf").view(np.int32)) << 32  # a key whose sum is infinite
_LEAST_NORMAL = 1 << 23  # as float32 bits; some libraries make the processor read less as 0
FEW = 16  # up to this depth, keeping keys sorted costs less than discarding them in bulk


def buffers(n_queries: int, depth: int) -> Ints:
    return np.empty((n_queries, 2 * depth + 3 * WIDTH), np.int64)


def sort_keys(keys: Ints, depth: int, in_order: bool = False) -> tuple[Ints, Floats]:
    """Each query's nearest rows, and their sums."""
    if not in_order:
        keys.sort(axis=1)
    halves = keys.view(np.int32)[:, : 2 * depth]
    return halves[:, ::2].copy(), halves[:, 1::2].view(np.float32).astype(np.float64)


def to_shortlists(
    rows: Ints, sums: Floats, power: float, frame: Frame, placed: Array
) -> Shortlists:
    if 1 < power < np.inf:
        sums **= 1 / power
    return Shortlists(rows, frame.floors(sums, placed))


@helper
def pad(keys: Ints, counts: Ints) -> int:
    """Fill each buffer up to the length of the longest, and return that length."""
    used = 0
    for query in range(len(counts)):
        used = max(used, counts[query])
    for query in range(len(counts)):
        for i in range(counts[query], used):
            keys[query, i] = EMPTY
    return used


@helper
def _cutoff(values: Array, depth: int) -> int:
    """A non-negative value that `depth` of the values, and few more, do not exceed."""
    same_type = values.dtype.type  # Numba would widen int32, and so halve the lanes
    least, most, kept = values[0], same_type(0), len(values)
    for i in range(len(values)):
        least, most = min(least, values[i]), max(most, values[i])
    low, high = int(max(least, 0)), int(most)
    # Counting vectorises and has no branch to mispredict, so bisection beats quickselect.
    while kept > depth + depth // 8 and low < high:
        middle, within = same_type(low + (high - low) // 2), same_type(0)
        for i in range(len(values)):
            within = same_type(within + (values[i] <= middle))
        if within >= depth:
            high, kept = middle, within
        else:
            low = middle + 1
    return high


@helper
def discard_far(keys: Ints, count: int, depth: int) -> tuple[int, float]:
    """Keep the `depth` smallest keys and a few more. Return how many, and the largest sum."""
    high, kept = _cutoff(keys[:count], depth), 0
    for i in range(count):
        key = keys[i]
        keys[np.uint64(kept)] = key
        kept += key <= high
    return kept, float(np.int32(high >> 32).view(np.float32))


@inlined
def append(keys: Ints, query: int, count: int, sums: Any, hits: int, order: Ints, at: int) -> int:
    while hits:
        lane = lanes.lowest_bit(hits)
        keys[query, count] = lanes.lane_bits(sums, lane) << 32 | order[np.uint64(at + lane)]
        count += 1
        hits &= hits - 1
    return count


@inlined
def insert(keys: Ints, query: int, depth: int, sums: Any, hits: int, order: Ints, at: int) -> float:
    """Like `append`, into `depth` keys that stay sorted. Returns the last one's sum."""
    while hits:
        lane = lanes.lowest_bit(hits)
        key = lanes.lane_bits(sums, lane) << 32 | order[np.uint64(at + lane)]
        for i in range(depth):
            keys[query, i], key = min(keys[query, i], key), max(keys[query, i], key)
        hits &= hits - 1
    return float(np.int32(keys[query, depth - 1] >> 32).view(np.float32))


@helper
def collect(
    sums: Array, rows: Ints, keys: Ints, count: int, limit: float, depth: int, spare: Any
) -> tuple[int, float]:
    """Add the rows whose sums are below the limit, and return the new count and limit.

    Few rows pass, at places that cannot be predicted, so no branch depends on a single row.
    """
    minima, (words, starts) = spare[0], (spare[1][0], spare[1][1])
    n_sets = (4 * depth // WORD + 1) * WORD
    if limit == np.inf and n_sets < len(sums):
        # If `depth` sets of rows each hold a sum within some limit, so do `depth` rows.
        for first in range(0, n_sets, WIDTH):
            least = lanes.load(sums, first)
            for start in range(first + n_sets, len(sums), n_sets):
                least = lanes.smaller(least, lanes.load(sums, start))
            lanes.store(minima, first, least)
        bits = _cutoff(minima[:n_sets].view(np.int32), depth)
        limit = float(np.int32(max(bits + 1, _LEAST_NORMAL)).view(np.float32))

    bar, n_words = lanes.spread(limit), len(sums) // WORD
    for i in range(n_words):
        word = 0
        for tile in range(0, WORD, WIDTH):
            word |= lanes.below(lanes.load(sums, i * WORD + tile), bar) << tile
        words[i] = word
    live = 0
    for i in range(n_words):
        word = words[i]
        words[np.uint64(live)], starts[np.uint64(live)] = word, i * WORD
        live += word != 0
    patterns = sums.view(np.int32)
    while live:
        waiting, live = live, 0
        for i in range(waiting):
            word, start = words[i], starts[i]
            at = np.uint64(start + lanes.lowest_bit(word))
            keys[np.uint64(count)] = max(patterns[at], 0) << 32 | rows[at]
            count += sums[at] < limit
            if count == len(keys):
                count, limit = discard_far(keys, count, depth)
            word &= word - 1
            words[np.uint64(live)], starts[np.uint64(live)] = word, start
            live += word != 0
    return count, limit
