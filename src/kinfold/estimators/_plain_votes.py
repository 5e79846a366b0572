"""Weights, ties and votes in NumPy, for small jobs. A cumulative sum serves every k."""

from collections.abc import Iterator

import numpy as np

from kinfold._types import Bools, Floats, Ints
from kinfold.estimators._voters import Voters
from kinfold.estimators._votes import GAUSSIAN, GIVEN, QUAD, Panel
from kinfold.neighbors import TIE_TOLERANCE, Neighbours


def average(found: Neighbours, panel: Panel, given: Floats, voters: Voters, out: Floats) -> None:
    rows = _rows(found)
    ones_and_targets = np.concatenate([np.ones((1, *rows.shape)), voters.answers[:, rows]])
    for columns, sums in _sums(found, panel, given, ones_and_targets * voters.weights[rows]):
        with np.errstate(all="ignore"):
            out[:, :, columns] = (sums[1:] / sums[0]).transpose(1, 0, 2)


def vote(
    found: Neighbours,
    panel: Panel,
    given: Floats,
    labels: Ints,
    row_weights: Floats,
    factors: Floats,
    winners: Ints,
    probabilities: Floats,
) -> None:
    rows = _rows(found)
    of_class = labels[rows] == np.arange(factors.shape[1])[:, None, None]
    closest = np.where(of_class, reached_distances(found), np.inf).min(axis=2, keepdims=True)
    for columns, sums in _sums(found, panel, given, of_class * row_weights[rows]):
        votes = sums * factors.T[:, :, None]  # (classes, queries, rules)
        leading = votes >= votes.max(axis=0) * (1 - TIE_TOLERANCE)
        if panel.nearest:
            leading &= closest == np.where(leading, closest, np.inf).min(axis=0)
        total = votes.sum(axis=0)
        exists = (total > 0) & (total < np.inf)
        winners[:, columns] = np.where(exists, leading.argmax(axis=0), -1)
        if probabilities.shape[2]:
            shares = np.divide(votes, total, out=np.zeros_like(votes), where=exists)
            probabilities[:, columns] = shares.transpose(1, 2, 0)


def reached_distances(found: Neighbours) -> Floats:
    """Infinite past the end of each query's list."""
    return np.where(_in_use(found), found.distances, np.inf)


def tie_spans(distances: Floats) -> tuple[Ints, Ints]:
    """For each entry, the place where its tie starts, and the place after its end."""
    width = distances.shape[1]
    starts, ends = np.ones((2, *distances.shape), bool)
    starts[:, 1:] = ends[:, :-1] = distances[:, 1:] != distances[:, :-1]
    first = np.maximum.accumulate(np.where(starts, np.arange(width), 0), axis=1)
    last = np.where(ends, np.arange(1, width + 1), width)
    return first, np.minimum.accumulate(last[:, ::-1], axis=1)[:, ::-1]


def weigh(distances: Floats, kind: int, setting: float) -> Floats:
    """Relative to the nearest row's weight, so that they cannot all underflow."""
    nearest = distances[:, :1]
    with np.errstate(all="ignore"):
        if kind == GAUSSIAN:
            weights = np.exp(
                0.5 * (nearest - distances) * setting * ((distances + nearest) * setting)
            )
        else:
            weights = nearest / distances if setting else np.ones_like(distances)
    return np.where(distances == nearest, 1.0, weights) * (distances < np.inf)


def _sums(
    found: Neighbours, panel: Panel, given: Floats, values: Floats
) -> Iterator[tuple[Ints, Floats]]:
    """For each weighting: its rules' columns, and the weighted sums over their k places.

    `values` are (sums, queries, neighbours), and the sums (sums, queries, rules).
    """
    distances = reached_distances(found)
    queries, n_reached = (
        np.arange(len(distances))[:, None],
        (distances < np.inf).sum(axis=1)[:, None],
    )
    starts, ends = tie_spans(distances)
    places, lanes = np.divmod(panel.sources, QUAD)
    for lane in np.unique(lanes).tolist():
        ks = panel.ks[places[lanes == lane]][None]
        if panel.skips_unreachable:
            ks = np.where(ks <= found.counts[:, None], np.clip(n_reached, 1, ks), ks)
        ks, exists = np.minimum(ks, distances.shape[1]), ks <= n_reached
        weights = (
            given if panel.kind == GIVEN else weigh(distances, panel.kind, panel.settings[lane])
        )
        running = np.zeros((*values.shape[:2], values.shape[2] + 1))
        with np.errstate(all="ignore"):
            np.cumsum(weights * values, axis=2, out=running[:, :, 1:])
            sums = running[:, queries, ks]
            if panel.share and (straddled := ends[queries, ks - 1] > ks).any():
                # The rows that tie across the k-th place share the places that are left.
                first, last = starts[queries, ks - 1], ends[queries, ks - 1]
                before = running[:, queries, first]
                shared = (running[:, queries, last] - before) * (ks - first) / (last - first)
                sums = np.where(straddled, before + shared, sums)
        yield panel.columns[lanes == lane], np.where(exists, sums, np.nan)


def _in_use(found: Neighbours) -> Bools:
    return np.arange(found.rows.shape[1]) < found.counts[:, None]


def _rows(found: Neighbours) -> Ints:
    return np.where(_in_use(found), found.rows, 0)
