"""Plots of what `train` found: the columns that matter, their effects, and the ranges."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kinfold._checks import check_option
from kinfold._errors import InputError
from kinfold._types import Floats
from kinfold.jobs import Effect, Trained
from kinfold.report._style import (
    BLUE,
    GREY,
    ORANGE,
    PALETTE,
    axes,
    label,
    labels,
    legend,
    plain_numbers,
    require,
)
from kinfold.tables import as_text

_MOST_COLUMNS = 15
_RANGES_DRAWN = 150
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def plot_importance(result: Trained, ax: Axes | None = None) -> Axes:
    """Plot how much the held-out loss rises when a column is shuffled, for the first 15 columns.

    Parameters
    ----------
    result : Trained
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import kinfold
    >>> from sklearn.datasets import load_diabetes
    >>> table = load_diabetes(as_frame=True).frame
    >>> result = kinfold.train(table, "target", model="linear", folds=3)
    >>> kinfold.plot_importance(result).get_xlabel()
    'rise in RMSE when shuffled'
    """
    require(result, Trained)
    ax, shown = axes(ax), result.importance[:_MOST_COLUMNS]
    places, colours = np.arange(len(shown)), np.where(shown["low"] > 0, BLUE, GREY).tolist()
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.hlines(places, shown["low"], shown["high"], colours)
    ax.scatter(shown["estimate"], places, 25, colours)
    ax.set_yticks(places, labels(shown["column"], 26), parse_math=False)
    ax.set(xlabel=f"rise in {result.importance_loss} when shuffled", ylim=(len(shown) - 0.5, -0.5))
    plain_numbers(ax.xaxis)
    return ax


def plot_effect(result: Trained, column: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot the mean prediction, and the true mean, of the rows that have each value of a column.

    Those rows differ in other columns too, so it is not what a change of this one would do.

    Parameters
    ----------
    result : Trained
    column : str, optional
        One of those in the result's `effects`; by default, the first.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import kinfold
    >>> from sklearn.datasets import load_diabetes
    >>> result = kinfold.train(load_diabetes(as_frame=True).frame, "target", model="linear")
    >>> kinfold.plot_effect(result, "bmi").get_xlabel()
    'bmi'
    """
    require(result, Trained)
    effects = {effect.feature.column: effect for effect in result.effects}
    if not effects:
        raise InputError("No column is shown to matter, so there is no effect to plot.")
    column = next(iter(effects)) if column is None else column
    check_option("column", column, effects)
    effect, ax, classes = effects[column], axes(ax), result.model.classes
    names, outputs = _value_names(effect), _outputs_shown(result, effect)
    places = effect.values if names is None else np.arange(len(names))
    unordered = effect.feature.kind in ("category", "boolean")
    lying = effect.feature.kind in ("category", "ordered")  # so that long names have room
    along, across = (ax.yaxis, ax.xaxis) if lying else (ax.xaxis, ax.yaxis)

    def draw(means: Floats, style: str, colour: str, **more: Any) -> Any:
        points = (means, places) if lying else (places, means)
        return ax.plot(*points, style, color=colour, **more)[0]

    lines = [
        draw(effect.means[:, output], "o" if unordered else ".-", colour)
        for output, colour in zip(outputs, PALETTE, strict=False)
    ]
    _label_values(along, effect, names)
    if len(classes) > 2:
        legend(ax, lines, labels([as_text(classes[output]) for output in outputs], 18))
    else:
        actual = draw(effect.actual[:, outputs[0]], "x", ORANGE, markersize=5)
        legend(ax, [*lines, actual], ["predicted", "actual"])
    _share_scale(ax, result, lying)
    if not classes:
        across.set_label_text(f"mean {label(result.model.target, 24)}", parse_math=False)
        plain_numbers(across)
        return ax
    of = f" of “{label(as_text(result.positive), 16)}”" if len(classes) == 2 else ""
    across.set_label_text(f"chance{of}", parse_math=False)
    across.set_major_locator(MaxNLocator(3 if lying else 5, steps=[1, 2, 2.5, 5, 10]))
    across.set_major_formatter(PercentFormatter(1, decimals=None))
    return ax


def plot_ranges(result: Trained, ax: Axes | None = None) -> Axes:
    """Plot some held-out rows' 90% ranges, in the order of their predictions, with the true values.

    Parameters
    ----------
    result : Trained
        Of a regression.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import kinfold
    >>> from sklearn.datasets import load_diabetes
    >>> table = load_diabetes(as_frame=True).frame
    >>> result = kinfold.train(table, "target", model="linear", folds=3)
    >>> kinfold.plot_ranges(result).get_ylabel()
    'target'
    """
    require(result, Trained)
    if result.ranges is None:
        raise InputError("There are no ranges: they take a numeric target, and enough rows.")
    ax, rows = axes(ax), result.predictions
    rows = rows.sample(min(len(rows), _RANGES_DRAWN), random_state=0).sort_values("prediction")
    places, inside = np.arange(len(rows)), rows["actual"].between(rows["low"], rows["high"])
    ax.fill_between(places, rows["low"], rows["high"], step="mid", alpha=0.25, lw=0, label="range")
    ax.scatter(places[inside], rows["actual"][inside], 8, BLUE, label="true value, inside")
    ax.scatter(places[~inside], rows["actual"][~inside], 16, ORANGE, marker="x", label="outside")
    ax.set(xticks=[], xlabel=f"{len(rows)} rows, from the lowest prediction")
    ax.set_ylabel(label(result.model.target, 30), parse_math=False)
    plain_numbers(ax.yaxis)
    legend(ax)
    return ax


def _share_scale(ax: Axes, result: Trained, lying: bool) -> None:
    """All the effects get one scale, so that a small one looks small."""
    shown = [
        each[:, _outputs_shown(result, e)] for e in result.effects for each in (e.means, e.actual)
    ]
    low = 0.0 if result.model.classes else float(min(map(np.min, shown)))
    high = max(map(np.max, shown))
    ax.update_datalim([(low, low), (high, high)], updatex=lying, updatey=not lying)
    ax.autoscale_view(scalex=lying, scaley=not lying)


def _outputs_shown(result: Trained, effect: Effect) -> list[int]:
    """Of many classes, those that the column moves most."""
    if effect.means.shape[1] <= 2:
        return [result.job.positive or 0]
    moved = np.argsort(-np.ptp(effect.means, axis=0), kind="stable")
    return sorted(moved[: len(PALETTE)].tolist())


def _value_names(effect: Effect) -> list[str] | None:
    feature, codes = effect.feature, effect.values.astype(int)
    if feature.kind in ("category", "ordered"):
        return labels([feature.levels[code] if code >= 0 else "(blank)" for code in codes], 20)
    if feature.kind == "boolean":
        return ["yes" if code else "no" for code in codes]
    return (
        [_WEEKDAYS[code] for code in codes]
        if feature.part == "weekday" and effect.is_exact
        else None
    )


def _label_values(axis: Axis, effect: Effect, names: list[str] | None) -> None:
    axis.set_label_text(label(effect.feature.name, 30), parse_math=False)
    if names is not None:
        axis.set_ticks(range(len(names)), names, parse_math=False)
        axis.axes.set(**{f"{axis.axis_name}lim": (-0.5, len(names) - 0.5)})  # type: ignore[attr-defined]
    elif effect.feature.kind == "date":  # days since 1970, as Matplotlib counts them too
        axis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))
        axis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        plain_numbers(axis, whole=not (effect.values % 1).any())
