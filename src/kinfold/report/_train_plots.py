"""Plots of what `train` found: the columns that matter, their effects, and the ranges."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kinfold._checks import check_option
from kinfold._errors import InputError
from kinfold.jobs import Effect, Trained
from kinfold.report._style import (
    BLUE,
    GREY,
    ORANGE,
    PALETTE,
    axes,
    label,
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
    ax.set_yticks(places, [label(name, 22) for name in shown["column"]], parse_math=False)
    ax.set(xlabel=f"rise in {result.importance_loss} when shuffled", ylim=(len(shown) - 0.5, -0.5))
    plain_numbers(ax.xaxis)
    return ax


def plot_effect(result: Trained, column: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot the mean prediction when every row is given the same value of one column.

    It shows what the model does, and not what would happen if the value were changed.

    Parameters
    ----------
    result : Trained
    column : str, optional
        One of the first six that are shown to matter; by default, the first.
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
    x = effect.values if names is None else np.arange(len(names))
    unordered = effect.feature.kind in ("category", "boolean")
    lines = [
        ax.plot(x, effect.means[:, output], "o" if unordered else ".-", color=colour)[0]
        for output, colour in zip(outputs, PALETTE, strict=False)
    ]
    _label_values(ax, effect, names)
    _share_scale(ax, result)
    if not classes:
        ax.set_ylabel(f"mean predicted {label(result.model.target, 24)}", parse_math=False)
        plain_numbers(ax.yaxis)
        return ax
    of = f" of “{label(as_text(result.positive), 16)}”" if len(classes) == 2 else ""
    ax.set_ylabel(f"mean probability{of}", parse_math=False)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_ylim(bottom=0)
    if len(classes) > 2:
        legend(ax, lines, [label(as_text(classes[output]), 18) for output in outputs])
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


def _share_scale(ax: Axes, result: Trained) -> None:
    """All the effects get one scale, so that a small one looks small."""
    means = np.concatenate([e.means[:, _outputs_shown(result, e)].ravel() for e in result.effects])
    ax.update_datalim([(0, means.min()), (0, means.max())], updatex=False)
    ax.autoscale_view(scalex=False)


def _outputs_shown(result: Trained, effect: Effect) -> list[int]:
    """Of many classes, those that the column moves most."""
    if effect.means.shape[1] <= 2:
        return [result.job.positive or 0]
    moved = np.argsort(-np.ptp(effect.means, axis=0), kind="stable")
    return sorted(moved[: len(PALETTE)].tolist())


def _value_names(effect: Effect) -> list[str] | None:
    feature, codes = effect.feature, effect.values.astype(int)
    if feature.kind in ("category", "ordered"):
        return [label(feature.levels[code], 16) if code >= 0 else "(missing)" for code in codes]
    if feature.kind == "boolean":
        return ["yes" if code else "no" for code in codes]
    return [_WEEKDAYS[code] for code in codes] if feature.part == "weekday" else None


def _label_values(ax: Axes, effect: Effect, names: list[str] | None) -> None:
    ax.set_xlabel(label(effect.feature.name, 40), parse_math=False)
    if names is not None:
        slanted = len(names) * max(map(len, names)) > 36
        slant = {"rotation": 45, "ha": "right"} if slanted else {}
        ax.set_xticks(range(len(names)), names, parse_math=False, **slant)  # type: ignore[arg-type]
        ax.set_xlim(-0.5, len(names) - 0.5)
    elif effect.feature.kind == "date":  # days since 1970, as Matplotlib counts them too
        ax.xaxis.set_major_locator(locator := AutoDateLocator(maxticks=6))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        plain_numbers(ax.xaxis)
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=not (effect.values % 1).any()))
