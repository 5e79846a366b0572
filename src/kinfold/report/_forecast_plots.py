"""Plots of a model of series: its forecasts, and its error by steps ahead."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from kinfold._errors import InputError, spell
from kinfold._types import Floats, Ints
from kinfold.columns import Key, as_text
from kinfold.jobs import Forecasts, Trained
from kinfold.report._style import BLUE, GREY, ORANGE, axes, label, legend, plain_numbers, require

_HORIZONS_DRAWN, _FEWEST_DRAWN = 3, 12  # of past forecasts: so many horizons, or else steps
_BAND: dict[str, Any] = {"alpha": 0.2, "lw": 0, "label": "90% range"}


def plot_forecast(result: Trained, series: Any = None, ax: Axes | None = None) -> Axes:
    """Plot a series' recent history, its last held-out forecasts, and the next with its 90% range.

    A model that needs columns to be known in advance has no next forecast to draw, so the ranges
    are those of the past ones.

    Parameters
    ----------
    result : Trained
        Of a table of series.
    series : label or tuple of labels, optional
        Its value in each column that tells series apart. By default, the largest series.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import kinfold, numpy as np, pandas as pd
    >>> months = pd.date_range("2010", periods=120, freq="MS")
    >>> sales = 50 + np.arange(120) + 9 * (months.month == 12) + np.sin(np.arange(120) ** 2)
    >>> table = pd.DataFrame({"month": months, "sales": sales})
    >>> result = kinfold.train(table, "sales", horizon=6, model="linear")
    >>> kinfold.plot_forecast(result).get_ylabel()
    'sales'
    """
    forecasts = _forecasts_of(result)
    past, history, ax = forecasts.past, forecasts.past.recent, axes(ax)
    place = _place_of(forecasts, series)
    n_drawn = max(_HORIZONS_DRAWN, -(-_FEWEST_DRAWN // past.horizon)) * past.horizon
    rows = forecasts.rows[(forecasts.rows["series"] == place) & (forecasts.rows["step"] > -n_drawn)]
    steps = np.arange(max(history.first, 1 - n_drawn * 4 // 3), 1)

    def times(steps: Ints) -> Floats:
        return past.calendar.clock_times_of(np.asarray(steps))

    ax.plot(times(steps), history.values[place, -len(steps) :], color=GREY, lw=1, label="actual")
    style: dict[str, Any] = {
        "lw": 1.3,
        "marker": "." if past.horizon <= 12 else "",
        "markersize": 4,
    }
    by_start = rows.sort_values("step").groupby(past.starts_of(rows["step"]))
    for number, (_, own) in enumerate(by_start):
        name = "past forecasts" if not number else None
        ax.plot(times(own["step"]), own["prediction"], color=ORANGE, label=name, **style)
    if forecasts.known_in_advance:
        own = rows.sort_values("step")
        ax.fill_between(times(own["step"]), own["low"], own["high"], color=ORANGE, **_BAND)
    else:
        coming = result._next_forecast[place * past.horizon :][: past.horizon]
        at = times(1 + np.arange(past.horizon))
        ax.plot(at, coming["prediction"], color=BLUE, label="forecast", **style)
        if past.horizon == 1:
            ax.vlines(at, coming["low"], coming["high"], BLUE, lw=6, alpha=0.2, label="90% range")
        else:
            ax.fill_between(at, coming["low"], coming["high"], color=BLUE, **_BAND)
    if past.calendar.unit in ("year", "number"):
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=past.calendar.size >= 1))
    else:  # days since 1970, as Matplotlib counts them too
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    ax.set_ylabel(label(result.model.target, 30), parse_math=False)
    ax.set_xlabel(label(", ".join(history.keys[place]), 50), parse_math=False)
    plain_numbers(ax.yaxis)
    legend(ax)
    return ax


def plot_error_ahead(result: Trained, ax: Axes | None = None) -> Axes:
    """Plot the mean absolute error by steps ahead, of the model and of the best naive forecast.

    Parameters
    ----------
    result : Trained
        Of a table of series.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import kinfold, numpy as np, pandas as pd
    >>> table = pd.DataFrame({"year": range(1940, 2020), "height": np.sin(np.arange(80) / 5)})
    >>> result = kinfold.train(table, "height", time="year", model="linear")
    >>> kinfold.plot_error_ahead(result).get_xlabel()
    'years ahead'
    """
    forecasts = _forecasts_of(result)
    errors, ax, style = forecasts.by_ahead, axes(ax), ".-" if forecasts.horizon <= 31 else "-"
    ax.plot(errors["ahead"], errors["model"], style, color=BLUE, label="the model")
    ax.plot(errors["ahead"], errors["naive"], style, color=GREY, label=forecasts.best)
    steps = forecasts.past.calendar.count(2).removeprefix("2 ")
    ax.set(xlabel=f"{steps} ahead", ylabel="mean absolute error", ylim=(0, None))
    plain_numbers(ax.xaxis, whole=True)
    plain_numbers(ax.yaxis)
    legend(ax)
    return ax


def series_by_size(forecasts: Forecasts) -> list[Key]:
    """The largest first, in the latest horizons."""
    history = forecasts.past.recent
    recent = np.nan_to_num(history.values[:, -_HORIZONS_DRAWN * forecasts.horizon :])
    return [history.keys[place] for place in np.argsort(-np.abs(recent).sum(1), kind="stable")]


def _forecasts_of(result: Trained) -> Forecasts:
    require(result, Trained)
    if result.forecasts is None:
        raise InputError(f"These rows were not taken for series. {spell('horizon')} asks for that.")
    return result.forecasts


def _place_of(forecasts: Forecasts, series: Any) -> int:
    keys = series_by_size(forecasts)
    key = tuple(map(as_text, series if isinstance(series, tuple | list) else [series]))
    if series is not None and key not in keys:
        example = keys[0][0] if len(keys[0]) == 1 else keys[0]
        raise InputError(f"There is no series {series!r}. One is {example!r}.")
    return int(forecasts.past.recent.places_of([keys[0] if series is None else key])[0])
