"""Plots of a job's scores and predictions, whatever the model."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from kinfold._errors import InputError
from kinfold._types import Array
from kinfold.jobs import KNN, Result, Tuned
from kinfold.report._style import (
    BLUE,
    GREY,
    MAX_POINTS,
    ORANGE,
    axes,
    label,
    labels,
    legend,
    plain_numbers,
    require,
    score_label,
)

_MAX_CLASSES = 30


def plot_splits(result: Result, ax: Axes | None = None) -> Axes:
    """Plot the outer splits' scores, with the estimate, its interval and the constant guess.

    Parameters
    ----------
    result : Tuned or Trained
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
    >>> kinfold.plot_splits(result).get_xlabel()
    'outer split'
    """
    require(result, Result)
    sign = result.job.metric.sign
    evaluation, ax = result.evaluation, axes(ax)
    scores = sign * evaluation.split_scores
    ax.axhspan(
        result.low,
        result.high,
        color=BLUE,
        alpha=0.15,
        linewidth=0,
        label=f"{evaluation.level * 100:g}% interval",
    )
    ax.axhline(result.estimate, color=BLUE, label="estimate")
    if evaluation.pooled:
        ax.set(xticks=[], xlabel="all splits' predictions, scored together")
    else:
        ax.plot(np.arange(1, len(scores) + 1), scores, ".", color="black", label="one split")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set_xlabel("outer split")
    if evaluation.baseline is not None:
        ax.axhline(
            sign * evaluation.baseline,
            color=ORANGE,
            linestyle="--",
            label="constant guess",
        )
    ax.set_ylabel(score_label(result))
    legend(ax)
    return ax


def plot_predictions(result: Result, ax: Axes | None = None) -> Axes:
    """Plot the out-of-fold predictions: a confusion matrix, or predicted against actual.

    Parameters
    ----------
    result : Tuned or Trained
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
    >>> kinfold.plot_predictions(result).get_xlabel()
    'predicted'
    """
    require(result, Result)
    ax, once = axes(ax), result.evaluation.predictions.drop_duplicates("row")
    assert result.evaluation.actual is not None
    actual, predicted = result.evaluation.actual[once.index], once["prediction"].to_numpy()
    if result.model.classes:
        _confusion(ax, actual, predicted, result.model.classes)
    else:
        shown = np.random.default_rng(0).permutation(len(actual))[:MAX_POINTS]
        alpha = 0.6 if len(shown) < 500 else 0.25
        ax.scatter(
            actual[shown], predicted[shown], 10, BLUE, alpha=alpha, linewidths=0, rasterized=True
        )
        ax.axline((actual.mean(), actual.mean()), slope=1, color=GREY, linewidth=0.8)
        target = label(result.model.target, 30)
        ax.set_xlabel(f"actual {target}", parse_math=False)
        ax.set_ylabel(f"predicted {target}", parse_math=False)
        plain_numbers(ax.xaxis)
        plain_numbers(ax.yaxis)
    return ax


def plot_comparison(result: Tuned, ax: Axes | None = None) -> Axes:
    """Plot each compared model's score with its interval.

    Parameters
    ----------
    result : Tuned
        From `compare=True`.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import kinfold
    >>> from sklearn.datasets import load_iris
    >>> result = kinfold.tune(load_iris(as_frame=True).frame, "target", folds=2, compare=True)
    >>> kinfold.plot_comparison(result).get_xlabel()
    'accuracy (higher is better)'
    """
    require(result, Tuned)
    if result.comparison is None:
        raise InputError("Nothing was compared. Use kinfold.tune(..., compare=True).")
    ax, evaluations = axes(ax), result.comparison.evaluations
    for place, (name, evaluation) in enumerate(evaluations.items()):
        estimate, low, high = result.job.metric.values(evaluation)
        colour = BLUE if name == KNN else GREY
        ax.errorbar(
            estimate, place, xerr=[[estimate - low], [high - estimate]], fmt="o", color=colour
        )
    ax.set_yticks(range(len(evaluations)), list(evaluations))
    ax.set_xlabel(score_label(result))
    ax.set_ylim(len(evaluations) - 0.5, -0.5)
    return ax


def _confusion(ax: Axes, actual: Array, predicted: Array, classes: list[Any]) -> None:
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (actual, predicted), 1)
    totals = counts.sum(axis=1, keepdims=True)
    shown = np.sort(np.argsort(-totals[:, 0], kind="stable")[:_MAX_CLASSES])
    fractions = (counts / np.maximum(totals, 1))[np.ix_(shown, shown)]
    ax.imshow(fractions, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    names = labels([classes[i] for i in shown], 16)
    style: dict[str, Any] = {"parse_math": False, "fontsize": 10 if len(shown) <= 12 else 7}
    slant: dict[str, Any] = (
        {"rotation": 45, "ha": "right"} if len(shown) * max(map(len, names)) > 40 else {}
    )
    ax.set_xticks(range(len(shown)), names, **style, **slant)
    ax.set_yticks(range(len(shown)), names, **style)
    whole = len(shown) == len(classes)
    ax.set_xlabel("predicted")
    ax.set_ylabel("actual" if whole else f"actual (the {_MAX_CLASSES} largest classes)")
    for (i, j), count in np.ndenumerate(counts[np.ix_(shown, shown)] if len(shown) <= 12 else []):
        ax.text(
            j,
            i,
            f"{count:,}",
            ha="center",
            va="center",
            color="white" if fractions[i, j] > 0.55 else "black",
        )
