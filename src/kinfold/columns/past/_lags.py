"""What a series' values up to a forecast's start say of a later step.

Each row gets a *centre*, which is a plain seasonal forecast, and a *unit*, which is the size of
the series' recent changes. Other plain forecasts are given as offsets from the centre. In those
units one model serves series of any size or sign, and follows their growth.

Saved models were fitted to these definitions, so a change needs a new version of the model file.
"""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from kinfold._types import Array, Floats, Ints
from kinfold.columns.past._calendar import Calendar
from kinfold.columns.past._history import SeriesHistory

# Places in a row. The first offsets are the naive forecasts, and the last is the drift.
CENTRE, UNIT, AHEAD, _DAY, FIRST_OFFSET = range(5)
_SHAPE_SEASONS, _USUAL_SEASONS = 8, 5  # that a season's shape, and a usual value, are taken from
_NO_SEASON = 4  # steps, that stand in for a cycle
_FIRST_UNIT = 0.1  # of a series' size. It counts as one change, so that a new series has a unit
_CELLS_AT_ONCE = 500_000


def steps_read(calendar: Calendar) -> int:
    """The most that a forecast looks back."""
    return (_SHAPE_SEASONS + 3) * max([_NO_SEASON, *calendar.seasons.values()])


def lag_names(calendar: Calendar) -> list[str]:
    return _names(tuple(calendar.seasons.items()), calendar.cycle)


def seen_from(
    history: SeriesHistory,
    calendar: Calendar,
    horizon: int,
    series: Ints,
    steps: Ints,
    starts: Ints,
) -> Floats:
    """As (rows, lags), from each row's series up to its start. NaN for the series -1."""
    found = np.full((len(series), len(lag_names(calendar))), np.nan)
    order = np.argsort(series, kind="stable")
    asked, firsts = np.unique(series[order], return_index=True)
    ends, at_once = np.append(firsts, len(order)), _CELLS_AT_ONCE // history.values.shape[1] or 1
    for first in range(np.count_nonzero(asked < 0), len(asked), at_once):
        own = asked[first : first + at_once]
        rows = order[ends[first] : ends[first + len(own)]]
        view = _View(
            history.values[own],
            np.searchsorted(own, series[rows]),
            steps[rows] - history.first,
            np.minimum(starts[rows], history.last) - history.first,
        )
        lags = _lags(view, calendar.seasons, calendar.cycle, horizon)
        found[rows] = np.transpose(list(lags.values()))
    found[:, _DAY] = calendar.days_of_year(steps)
    return found


@cache
def _names(seasons: tuple[tuple[str, int], ...], cycle: int | None) -> list[str]:
    nothing = np.empty(0, int)
    return list(_lags(_View(np.empty((0, 1)), nothing, nothing, nothing), dict(seasons), cycle, 1))


class _View:
    """Some series as some rows see them. A *grid* is an array as (series, steps).

    No grid's value depends on a later step, and none is read after `origins`.
    """

    def __init__(self, values: Floats, series: Ints, steps: Ints, starts: Ints) -> None:
        self.values, self._series, self.steps = values, series, steps
        places = np.where(np.isnan(values), np.nan, np.arange(values.shape[1]))
        # The latest value that is known, which is before the start if there is a gap.
        self.origins = np.nan_to_num(self.at(_latest(places), starts), nan=-1).astype(int)
        self.ahead = np.maximum(steps - self.origins, 1)
        self.ages = self.origins - np.isnan(values).argmin(axis=1)[series]

    def at(self, grid: Floats, steps: Ints) -> Floats:
        return np.where(steps >= 0, grid[self._series, steps.clip(0)], np.nan)

    def now(self, grid: Floats, earlier: Ints | int = 0) -> Floats:
        return self.at(grid, self.origins - earlier)

    def whole_seasons(self, length: int) -> Ints:
        """In steps, the fewest that lead from a row back to its origin or beyond."""
        return -(-self.ahead // length) * length


def _lags(
    view: _View, seasons: dict[str, int], cycle: int | None, horizon: int
) -> dict[str, Floats]:
    values, span = view.values, cycle or _NO_SEASON
    last = view.now(values)
    forecasts = {"last value": last}
    for name, length in seasons.items():
        seen = view.at(_latest(values, length), view.steps - view.whole_seasons(length))
        forecasts[f"last {name}"] = np.where(np.isnan(seen), last, seen)
    widths = {3, span, 2 * span, 4 * span, *(n for n in seasons.values() if n < span)}
    forecasts |= {f"mean of {width}": view.now(_mean(values, width)) for width in sorted(widths)}
    centre = last
    for name, length in seasons.items():
        adjusted = dict(_adjusted(view, name, length))
        forecasts |= adjusted | dict(_repeated(view, name, length))
        if length == cycle:
            mean = _ignoring_gaps(np.nanmean, list(adjusted.values()))
            centre = np.where(np.isnan(mean), last, mean)

    level, reach = _mean(values, span), np.minimum(view.ahead, span) + span / 4
    offsets = {name: forecast - centre for name, forecast in forecasts.items()}
    for width in (span, 3 * span):
        offsets[f"trend of {width}"] = (view.now(level) - view.now(level, width)) / width * reach
    # From the series' first whole cycle, or from as far back as a season's shape is taken.
    far = np.minimum(view.ages - span + 1, _SHAPE_SEASONS * max([span, *seasons.values()]))
    slope = (view.now(level) - view.now(level, far.clip(0))) / np.where(far > 0, far, np.nan)
    drift = slope * np.minimum(view.ahead, horizon)

    width, size = max(2 * span, 12), view.now(_mean(np.abs(values), span))
    changes = np.abs(values - _shifted(_latest(values), 1))
    n_changes = view.now(_sum(~np.isnan(changes), width))
    by_step = np.nan_to_num(view.now(_mean(changes, width)))
    by_cycle = view.now(_mean(np.abs(values - _shifted(values, cycle or 1)), width))
    change = np.where(np.isnan(by_cycle), by_step, (by_step + by_cycle) / 2)
    unit = (n_changes * change + _FIRST_UNIT * size) / (n_changes + 1)
    ahead = np.where(np.isnan(last), np.nan, view.ahead)
    own = {"centre": centre, "unit": unit, "ahead": ahead, "day of the year": np.nan * ahead}
    return own | offsets | {"change": by_step, "drift": drift}


def _adjusted(view: _View, name: str, length: int) -> Iterator[tuple[str, Floats]]:
    """Recent means with the season's shape taken out, and put back as it is at the row's step."""
    values, level, size = view.values, _mean(view.values, length), _mean(abs(view.values), length)
    usable = (size > 0) & ~np.isnan(_shifted(level, length // 2))
    swings = (values - level) / np.where(usable, size, np.nan)
    shape = _mean(swings, _SHAPE_SEASONS, length)
    plain = values - _shifted(shape, length) * size
    swing = view.at(shape, view.steps - view.whole_seasons(length)) * view.now(size)
    for width in sorted({1, 3, max(3, length // 4), length}):
        yield f"{name}-adjusted mean of {width}", view.now(_mean(plain, width)) + swing


def _repeated(view: _View, name: str, length: int) -> Iterator[tuple[str, Floats]]:
    """From the same point of earlier seasons."""
    back = view.whole_seasons(length)
    seen = [view.at(view.values, view.steps - back - n * length) for n in range(_USUAL_SEASONS)]
    yield f"mean {name}", _ignoring_gaps(np.nanmean, seen)
    yield f"median {name}", _ignoring_gaps(np.nanmedian, seen)
    for width in (1, max(3, length // 4)):
        means = _mean(view.values, width)
        yield (
            f"last {name} and growth of {width}",
            seen[0] + view.now(means) - view.now(means, back),
        )


def _ignoring_gaps(summary: Callable[..., Floats], arrays: list[Floats]) -> Floats:
    """NaN where all are, without NumPy's warning."""
    stacked = np.array(arrays)
    empty = np.isnan(stacked).all(axis=0)
    return np.where(empty, np.nan, summary(np.where(empty, 0, stacked), axis=0))


def _shifted(grid: Floats, n_steps: int) -> Floats:
    return np.pad(grid, [(0, 0), (n_steps, 0)], constant_values=np.nan)[:, : grid.shape[1]]


def _folded(grid: Array, stride: int) -> Array:
    """As (series, seasons, steps in a season)."""
    n_seasons = -(-grid.shape[1] // stride)
    padded = np.pad(grid, [(0, 0), (0, n_seasons * stride - grid.shape[1])])
    return padded.reshape(len(grid), n_seasons, stride)


def _unfolded(folded: Array, like: Array) -> Array:
    return folded.reshape(len(like), folded.shape[1] * folded.shape[2])[:, : like.shape[1]]


def _latest(grid: Floats, stride: int = 1) -> Floats:
    """Gaps filled from the latest value a whole number of strides before."""
    folded = _folded(grid, stride)
    places = np.where(np.isnan(folded), 0, np.arange(folded.shape[1])[:, None])
    return _unfolded(np.take_along_axis(folded, np.maximum.accumulate(places, 1), 1), grid)


def _sum(grid: Array, width: int, stride: int = 1) -> Array:
    """Of a step and those before it, a stride apart."""
    sums = _folded(grid, stride).cumsum(axis=1)
    sums[:, width:] -= sums[:, :-width].copy()
    return _unfolded(sums, grid)


def _mean(grid: Floats, width: int, stride: int = 1) -> Floats:
    present = ~np.isnan(grid)
    counts = _sum(present, width, stride)
    return _sum(np.where(present, grid, 0), width, stride) / np.where(counts, counts, np.nan)
