"""Plots of a `Tuned` result. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from kinfold._checks import check_option
from kinfold._text import printable
from kinfold._types import Array
from kinfold.jobs import KNN, Tuned

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = {"uniform": "#0072B2", "distance": "#D55E00", "gaussian": "#009E73"}
_WEIGHTS = {"uniform": "equal", "distance": "1/distance", "gaussian": "Gaussian"}
_MAIN, _GREY = _COLOURS["uniform"], "#666666"
_MAX_CLASSES = 30
_MAX_POINTS = 3000


def plot_validation_curve(
    result: Tuned, distance: str | None = None, ax: Axes | None = None
) -> Axes:
    """Validation and training score against k, by weighting; by default the chosen distance."""
    curves, ax = _curves(result, distance), _axes(ax)
    handles = []
    for weights, curve in curves.groupby("weights", sort=False):
        label = _WEIGHTS[weights]
        if weights == "gaussian":
            sigma = curve.loc[curve["validation"].idxmax(), "sigma"]
            curve, label = curve[curve["sigma"] == sigma], f"{label}, σ = {sigma:g}"
        for column, style in (("training", ":"), ("validation", ".-")):
            scores = result._sign * curve[column]
            [line] = ax.plot(
                curve["n_neighbors"], scores, style, color=_COLOURS[weights], label=label
            )
        handles.append(line)
    handles.append(Line2D([], [], linestyle=":", color=_GREY, label="on training rows"))
    if curves["metric"].iloc[0] == result.best_params["metric"]:
        k = result.best_params["n_neighbors"]
        handles.append(ax.axvline(k, color=_GREY, linewidth=0.8, label=f"chosen: k = {k}"))
    _k_axis(ax)
    ax.set_ylabel(_score_label(result))
    _legend(ax, handles)
    return ax


def plot_sigma(result: Tuned, distance: str | None = None, ax: Axes | None = None) -> Axes:
    """Validation score of Gaussian weights over k and σ."""
    curves, ax = _curves(result, distance), _axes(ax)
    if "sigma" not in curves:
        raise ValueError("Gaussian weights were not among those tuned, so there is no σ to plot.")
    grid = curves.dropna(subset="sigma").pivot(
        index="sigma", columns="n_neighbors", values="validation"
    )
    # The few worst settings would otherwise use up the whole range of colour.
    limits = np.sort(result._sign * np.nanquantile(grid, [0.15, 1]))
    image = ax.imshow(
        result._sign * grid.to_numpy(),
        aspect="auto",
        origin="lower",
        cmap="viridis" if result._sign > 0 else "viridis_r",
        vmin=limits[0],
        vmax=limits[1],
    )
    ticks = np.unique(np.linspace(0, grid.shape[1] - 1, 8).round().astype(int))
    ax.set_xticks(ticks, [str(k) for k in grid.columns[ticks]])
    ax.set_yticks(range(len(grid)), [f"{sigma:g}" for sigma in grid.index])
    ax.set(xlabel="k", ylabel="σ")
    ax.figure.colorbar(
        image, ax=ax, label=_score_label(result), extend="min" if result._sign > 0 else "max"
    )
    return ax


def plot_splits(result: Tuned, ax: Axes | None = None) -> Axes:
    """The outer splits' scores, with the estimate, its interval and the constant guess."""
    evaluation, ax = result.evaluation, _axes(ax)
    scores = result._sign * evaluation.split_scores
    ax.axhspan(
        result.low,
        result.high,
        color=_MAIN,
        alpha=0.15,
        linewidth=0,
        label=f"{evaluation.level * 100:g}% interval",
    )
    ax.axhline(result.estimate, color=_MAIN, label="estimate")
    if evaluation.pooled:
        ax.set(xticks=[], xlabel="all splits' predictions, scored together")
    else:
        ax.plot(np.arange(1, len(scores) + 1), scores, ".", color="black", label="one split")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set_xlabel("outer split")
    if evaluation.baseline is not None:
        ax.axhline(
            result._sign * evaluation.baseline,
            color=_COLOURS["distance"],
            linestyle="--",
            label="constant guess",
        )
    ax.set_ylabel(_score_label(result))
    _legend(ax, ax.get_legend_handles_labels()[0])
    return ax


def plot_choices(result: Tuned, ax: Axes | None = None) -> Axes:
    """The settings that each outer split chose. A larger dot stands for more splits."""
    ax, chosen = _axes(ax), result.evaluation.chosen_params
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


def plot_predictions(result: Tuned, ax: Axes | None = None) -> Axes:
    """Out-of-fold predictions: a confusion matrix, or predicted against actual."""
    ax, once = _axes(ax), result.evaluation.predictions.drop_duplicates("row")
    actual, predicted = result._data.y[once["row"]], once["prediction"].to_numpy()
    if result.model.classes:
        _confusion(ax, actual, predicted, result.model.classes)
    else:
        shown = np.random.default_rng(0).permutation(len(actual))[:_MAX_POINTS]
        alpha = 0.6 if len(shown) < 500 else 0.25
        ax.scatter(
            actual[shown], predicted[shown], 10, _MAIN, alpha=alpha, linewidths=0, rasterized=True
        )
        ax.axline((actual.mean(), actual.mean()), slope=1, color=_GREY, linewidth=0.8)
        target = _label(result.model.target, 30)
        ax.set_xlabel(f"actual {target}", parse_math=False)
        ax.set_ylabel(f"predicted {target}", parse_math=False)
    return ax


def plot_comparison(result: Tuned, ax: Axes | None = None) -> Axes:
    """Each compared model's score with its interval."""
    if result.comparison is None:
        raise ValueError("Nothing was compared. Use kinfold.tune(..., compare=True).")
    ax, evaluations = _axes(ax), result.comparison.evaluations
    for place, (name, evaluation) in enumerate(evaluations.items()):
        estimate, low, high = result._shown(evaluation)
        colour = _MAIN if name == KNN else _GREY
        ax.errorbar(
            estimate, place, xerr=[[estimate - low], [high - estimate]], fmt="o", color=colour
        )
    ax.set_yticks(range(len(evaluations)), list(evaluations))
    ax.set(xlabel=_score_label(result), ylim=(len(evaluations) - 0.5, -0.5))
    return ax


def _confusion(ax: Axes, actual: Array, predicted: Array, classes: list[Any]) -> None:
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (actual, predicted), 1)
    totals = counts.sum(axis=1, keepdims=True)
    shown = np.sort(np.argsort(-totals[:, 0], kind="stable")[:_MAX_CLASSES])
    shares = (counts / np.maximum(totals, 1))[np.ix_(shown, shown)]
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    names = [_label(classes[i], 16) for i in shown]
    style: dict[str, Any] = {"parse_math": False, "fontsize": 10 if len(shown) <= 12 else 7}
    slant: dict[str, Any] = (
        {"rotation": 45, "ha": "right"} if len(shown) * max(map(len, names)) > 40 else {}
    )
    ax.set_xticks(range(len(shown)), names, **style, **slant)
    ax.set_yticks(range(len(shown)), names, **style)
    ax.set(
        xlabel="predicted",
        ylabel="actual" + f" (the {_MAX_CLASSES} largest classes)" * (len(classes) > len(shown)),
    )
    for (i, j), count in np.ndenumerate(counts[np.ix_(shown, shown)] if len(shown) <= 12 else []):
        ax.text(
            j,
            i,
            f"{count:,}",
            ha="center",
            va="center",
            color="white" if shares[i, j] > 0.55 else "black",
        )


def _label(value: Any, width: int) -> str:
    text = printable(str(value))
    return text if len(text) <= width else text[: width - 1] + "…"


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # only here, since it picks a window system

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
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


def _score_label(result: Tuned) -> str:
    return f"{result._metric_title} ({'higher' if result._sign > 0 else 'lower'} is better)"


def _legend(ax: Axes, handles: list[Any]) -> None:
    ax.legend(
        handles=handles, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize=9
    )
