"""Why a row got its prediction: each column's Shapley value, against a background of usual rows.

A *walk* starts at a background row and swaps in the row's own columns, one at a time. A column's
Shapley value is the mean change at its step, over all starts and all orders. A row can afford only
a few walks through the model. So those fit a *sketch* of it, in which the columns' parts add up in
logs or in log odds. The sketch is cheap to walk many times, and the model's walks then correct it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit
from scipy.stats import rankdata

from kinfold._threads import blocks
from kinfold._types import Floats, Ints
from kinfold.blend import Blend
from kinfold.columns import Encoders

_N_BACKGROUND = 32
_LEAST_GROUP = 4  # training rows behind a background row
_DRAWN = 3  # of those, for each column. Fewer would weaken correlations, and more invent them
_SAMPLED = 2048  # training rows that the groups are made from
_PREDICTIONS = 320  # about, for each row
_SKETCH_ORDERS = 8  # for each background row
_CELLS_AT_ONCE = 2_000_000
_MARGIN = 0.001  # that keeps log odds finite


def make_background(X: Floats, encoders: Encoders) -> Floats:
    """A few made-up rows that are spread as the training rows are.

    Each column holds evenly spaced quantiles. They are dealt out to groups of similar rows by the
    values of a few members, drawn afresh for each column, so columns that go together still do.
    """
    rng = np.random.default_rng(0)
    ranks = rankdata(np.nan_to_num(X[rng.permutation(len(X))[:_SAMPLED]], nan=np.inf), axis=0)
    groups = [ranks]
    while len(groups) < _N_BACKGROUND and len(ranks) >= 2 * len(groups) * _LEAST_GROUP:
        groups = [half for group in groups for half in _halves(group, rng)]
    background = np.empty((len(groups), X.shape[1]))
    quantiles = ((np.arange(len(groups)) + 0.5) / len(groups) * len(X)).astype(int)
    for places in filter(None, (encoders.places_of(column.name) for column in encoders.columns)):
        drawn = [
            rng.choice(group[:, places[0]], _DRAWN).mean() + rng.random() / 9 for group in groups
        ]
        donors = np.argsort(X[:, places[0]], kind="stable")[quantiles]
        background[np.argsort(drawn)[:, None], places] = X[donors[:, None], places]
    return background


def _halves(rows: Floats, rng: np.random.Generator) -> list[Floats]:
    """Cut across the direction in which they vary most, which the power method finds."""
    centred, along = rows - rows.mean(axis=0), rng.normal(size=len(rows))
    for _ in range(10):
        along = centred @ (along @ centred)
        along /= np.abs(along).max() or 1
    return np.array_split(rows[np.argsort(along, kind="stable")], 2)


class _AdditiveScale(NamedTuple):
    """To and from the scale on which a model is nearly a sum of its columns' parts."""

    forth: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]


def _links(outputs: Floats) -> list[_AdditiveScale]:
    """Those worth trying for a model that gives these outputs."""
    if outputs.shape[-1] > 1:
        span = 1 - 2 * _MARGIN
        return [
            _AdditiveScale(
                lambda p: logit(_MARGIN + span * p), lambda s: (expit(s) - _MARGIN) / span
            )
        ]
    unit = float(np.abs(outputs).mean()) / 10 or 1.0  # above which arcsinh is a log
    logs = _AdditiveScale(lambda y: np.arcsinh(y / unit), lambda s: unit * np.sinh(s.clip(-50, 50)))
    return [_AdditiveScale(np.asarray, np.asarray), logs]


class Reasons:
    """A row's reasons do not depend on the other rows that are asked for with it."""

    def __init__(self, blend: Blend, background: Floats) -> None:
        self._blend, self._background = blend, background
        names = [column.name for column in blend.encoders.columns]
        self._owners = np.array([names.index(f.column) for f in blend.encoders.features])
        self._outputs = blend.predict(background).outputs
        n_starts, n_columns, rng = len(background), len(names), np.random.default_rng(0)

        def turns(n_walks: int) -> Ints:
            """As (walks, columns): the step at which each is swapped in. An order is followed by
            its reverse, which makes the two exact for pairs of columns that act together."""
            half = rng.permuted(np.tile(np.arange(n_columns), ((n_walks + 1) // 2, 1)), axis=1)
            return np.stack([half, n_columns - 1 - half], axis=1).reshape(-1, n_columns)[:n_walks]

        # At most an order and its reverse from each start.
        n_walks = int(np.clip(2 ** np.round(np.log2(_PREDICTIONS / n_columns)), 2, 2 * n_starts))
        self._turns = turns(n_walks)
        self._sketch_turns = turns(n_starts * _SKETCH_ORDERS)
        self._link, self._parts = self._fit_background(turns(n_starts * n_starts))
        # Evenly spread from the lowest output to the highest.
        ranked = np.argsort(self._outputs[:, -1], kind="stable")
        self._starts = ranked[((np.arange(n_walks) + 0.5) / n_walks * n_starts).astype(int)]

    def of(self, X: Floats, outputs: Floats, explained: Ints) -> Floats:
        """As (rows, 1 + columns): the base, and then the columns' parts. `explained` is the place
        of the output that each row's are to add up to."""
        per_row = self._turns.size * (X.shape[1] + outputs.shape[1]) + self._sketch_turns.size
        parts = [
            self._shapley(X[rows], outputs[rows], explained[rows])
            for rows in blocks(len(X), _CELLS_AT_ONCE // per_row)
        ]
        return np.column_stack([self._outputs.mean(axis=0)[explained], np.vstack(parts)])

    def _shapley(self, X: Floats, outputs: Floats, explained: Ints) -> Floats:
        (n_walks, n_columns), link, rows = self._turns.shape, self._link, np.arange(len(X))
        ends, turns = np.repeat(rows, n_walks), np.tile(self._turns, (len(X), 1))
        paths = self._walk(np.tile(self._starts, len(X)), X[ends], outputs[ends], turns)
        paths = paths.reshape(len(X), n_walks, n_columns + 1, -1)[rows, :, :, explained]

        theirs = self._parts.transpose(2, 0, 1)[explained]  # as (rows, background, columns)
        own = (_changes(link.forth(paths), self._turns) + theirs[:, self._starts]).mean(axis=1)
        origins = link.forth(self._outputs).T[explained]

        def sketched(starts: Ints, turns: Ints) -> Floats:
            steps = np.take_along_axis(own[:, None] - theirs[:, starts], turns.argsort()[None], 2)
            sums = np.concatenate([origins[:, starts, None], steps], axis=2).cumsum(axis=2)
            return _changes(link.back(sums), turns).mean(axis=1)

        everywhere = np.repeat(np.arange(len(self._background)), _SKETCH_ORDERS)
        correction = _changes(paths, self._turns).mean(axis=1) - sketched(self._starts, self._turns)
        return sketched(everywhere, self._sketch_turns) + correction

    def _fit_background(self, turns: Ints) -> tuple[_AdditiveScale, Floats]:
        """The link that fits best, and the background's own parts on its scale, as (background,
        columns, outputs). A walk between two rows, read backwards, serves the other row too."""
        n_starts = len(self._background)
        starts, ends = np.triu_indices(n_starts, 1)
        turns = turns[: len(starts)]
        paths = self._walk(starts, self._background[ends], self._outputs[ends], turns)
        fits = []
        for link in _links(self._outputs):
            changes = _changes(link.forth(paths).transpose(2, 0, 1), turns).transpose(1, 2, 0)
            parts = np.zeros((n_starts, *changes.shape[1:]))
            np.add.at(parts, ends, changes / n_starts)
            np.subtract.at(parts, starts, changes / n_starts)
            misfit = np.linalg.norm(changes - parts[ends] + parts[starts])
            fits.append((misfit / (np.linalg.norm(changes) or 1), link, parts))
        return min(fits, key=lambda fit: fit[0])[1:]

    def _walk(self, starts: Ints, ends: Floats, at_ends: Floats, turns: Ints) -> Floats:
        """The model's outputs along some walks, as (walks, 1 + columns, outputs)."""
        n_columns, origins = turns.shape[1], self._background[starts]
        paths = np.empty((len(starts), n_columns + 1, at_ends.shape[1]))
        paths[:, 0], paths[:, 1:] = self._outputs[starts], at_ends[:, None]
        # Swapping in an equal value moves nothing, and the last move reaches the end.
        differs = (origins != ends) & ~(np.isnan(origins) & np.isnan(ends))
        steps, (walks, features) = turns[:, self._owners], np.nonzero(differs)
        moves = np.zeros((len(starts), n_columns + 1), bool)
        moves[walks, steps[walks, features] + 1] = True
        walks, places = np.nonzero(moves & (moves.cumsum(axis=1) < moves.sum(axis=1)[:, None]))
        for block in blocks(len(walks), _CELLS_AT_ONCE // ends.shape[1]):
            some, place = walks[block], places[block]
            mixed = np.where(steps[some] < place[:, None], ends[some], origins[some])
            paths[some, place] = self._blend.predict(mixed).outputs
        last_move = np.maximum.accumulate(moves * np.arange(n_columns + 1), axis=1)
        return np.take_along_axis(paths, last_move[..., None], axis=1)


def _changes(paths: Floats, turns: Ints) -> Floats:
    """From (any, walks, 1 + columns) to the change at each column's step."""
    return np.take_along_axis(np.diff(paths, axis=2), turns[None], axis=2)
