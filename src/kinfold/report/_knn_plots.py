"""Plots of how k-NN was tuned."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from kinfold._checks import check_option
from kinfold._errors import InputError
from kinfold.jobs import Tuned
from kinfold.report._style import BLUE, GREEN, GREY, ORANGE, axes, legend, require, score_label

_COLOURS = {"uniform": BLUE, "distance": ORANGE, "gaussian": GREEN}
_WEIGHTS = {"uniform": "equal", "distance": "1/distance", "gaussian": "Gaussian"}


def plot_validation_curve(
    result: Tuned, distance: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the validation and training score against k, for each weighting.

    Parameters
    ----------
    result : Tuned
    distance : str, optional
        One of those tuned; by default, the chosen one.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import kinfold
    >>> from sklearn.datasets import load_iris
    >>> result = kinfold.tune(load_iris(as_frame=True).frame, "target", repeats=1)
    >>> kinfold.plot_validation_curve(result).get_xlabel()
    'k (neighbours)'
    """
    require(result, Tuned)
    sign = result.job.metric.sign
    curves, ax = _curves(result, distance), axes(ax)
    handles = []
    for weights, curve in curves.groupby("weights", sort=False):
        name = _WEIGHTS[weights]
        if weights == "gaussian":
            sigma = curve.loc[curve["validation"].idxmax(), "sigma"]
            curve, name = curve[curve["sigma"] == sigma], f"{name}, σ = {sigma:g}"
        for column, style in (("training", ":"), ("validation", ".-")):
            scores = sign * curve[column]
            [line] = ax.plot(
                curve["n_neighbors"], scores, style, color=_COLOURS[weights], label=name
            )
        handles.append(line)
    handles.append(Line2D([], [], linestyle=":", color=GREY, label="on training rows"))
    if curves["metric"].iloc[0] == result.best_params["metric"]:
        k = result.best_params["n_neighbors"]
        handles.append(ax.axvline(k, color=GREY, linewidth=0.8, label=f"chosen: k = {k}"))
    _k_axis(ax)
    ax.set_ylabel(score_label(result))
    legend(ax, handles)
    return ax


def plot_sigma(result: Tuned, distance: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot the validation score of Gaussian weights over k and σ.

    Parameters
    ----------
    result : Tuned
    distance : str, optional
        One of those tuned; by default, the chosen one.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import kinfold
    >>> from sklearn.datasets import load_iris
    >>> result = kinfold.tune(load_iris(as_frame=True).frame, "target", repeats=1)
    >>> kinfold.plot_sigma(result).get_ylabel()
    'σ'
    """
    require(result, Tuned)
    sign = result.job.metric.sign
    curves, ax = _curves(result, distance), axes(ax)
    if "sigma" not in curves:
        raise InputError("Gaussian weights were not among those tuned, so there is no σ to plot.")
    grid = curves.dropna(subset="sigma").pivot(
        index="sigma", columns="n_neighbors", values="validation"
    )
    # The few worst settings would otherwise use up the whole range of colour.
    limits = np.sort(sign * np.nanquantile(grid, [0.15, 1]))
    image = ax.imshow(
        sign * grid.to_numpy(),
        aspect="auto",
        origin="lower",
        cmap="viridis" if sign > 0 else "viridis_r",
        vmin=limits[0],
        vmax=limits[1],
    )
    ticks = np.unique(np.linspace(0, grid.shape[1] - 1, 8).round().astype(int))
    ax.set_xticks(ticks, [str(k) for k in grid.columns[ticks]])
    ax.set_yticks(range(len(grid)), [f"{sigma:g}" for sigma in grid.index])
    ax.set(xlabel="k", ylabel="σ")
    ax.figure.colorbar(image, ax=ax, label=score_label(result), extend="min" if sign > 0 else "max")
    return ax


def plot_choices(result: Tuned, ax: Axes | None = None) -> Axes:
    """Plot the settings that each outer split chose. A larger dot stands for more splits.

    Parameters
    ----------
    result : Tuned
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import kinfold
    >>> from sklearn.datasets import load_iris
    >>> result = kinfold.tune(load_iris(as_frame=True).frame, "target", repeats=1)
    >>> kinfold.plot_choices(result).get_xlabel()
    'k (neighbours)'
    """
    require(result, Tuned)
    ax, chosen = axes(ax), result.evaluation.chosen_params
    counts = Counter(((p["metric"], p["weights"]), p["n_neighbors"]) for p in chosen)
    kinds = sorted({kind for kind, _ in counts})
    for (kind, k), count in counts.items():
        size = 15 + 500 * count / max(len(chosen), 10)
        ax.scatter(k, kinds.index(kind), size, _COLOURS[kind[1]], alpha=0.6, linewidths=0)
    ax.set_yticks(
        range(len(kinds)), [f"{metric.capitalize()},\n{_WEIGHTS[w]}" for metric, w in kinds]
    )
    _k_axis(ax)
    ax.set(xlim=(0.8, 1.3 * result.curves["n_neighbors"].max()), ylim=(-0.6, len(kinds) - 0.4))
    return ax


def _curves(result: Tuned, distance: str | None) -> Any:
    distance = distance or result.best_params["metric"]
    check_option("distance", distance, list(result.curves["metric"].unique()))
    return result.curves[result.curves["metric"] == distance]


def _k_axis(ax: Axes) -> None:
    ax.set(xscale="log", xlabel="k (neighbours)")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda k, _: f"{k:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
