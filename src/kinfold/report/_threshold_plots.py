"""The curves of an evaluation as `train`'s report draws them: with the decision marked."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kinfold.jobs import Counts, Trained, counts_of
from kinfold.report._evaluation_plots import plot_calibration, plot_precision_recall, plot_roc
from kinfold.report._style import ORANGE

_MOST_CLASSES = 8  # that each get a curve


def class_in_focus(result: Trained) -> Any:
    """The positive class; of very many, the one that is missed most often; or None for all."""
    if len(result.model.classes) <= _MOST_CLASSES:
        return result.positive
    rows = result.predictions
    missed = (rows["actual"] != rows["prediction"]).groupby(rows["actual"]).sum()
    return missed.index.tolist()[missed.argmax()]


def marked_roc(result: Trained, ax: Axes) -> None:
    _draw(plot_roc, result, ax)
    if counts := _unweighted_counts(result):
        _mark(ax, counts.false_alarms / (counts.n_rows - counts.cases), counts.found / counts.cases)


def marked_precision_recall(result: Trained, ax: Axes) -> None:
    _draw(plot_precision_recall, result, ax)
    if (counts := _unweighted_counts(result)) and counts.flagged:
        _mark(ax, counts.found / counts.cases, counts.found / counts.flagged)


def close_calibration(result: Trained, ax: Axes) -> None:
    """A rare class's probabilities would all lie in one corner of the whole square."""
    _draw(plot_calibration, result, ax)
    *curves, _diagonal = ax.get_lines()
    top = min(1.0, 1.25 * max(np.max(line.get_xydata()) for line in curves))
    ax.set(xlim=(-0.02 * top, 1.02 * top), ylim=(-0.02 * top, 1.02 * top))


def _unweighted_counts(result: Trained) -> Counts | None:
    """As the curves count the rows."""
    rows = result.predictions[["line", "actual", "prediction"]]
    return result.counts and counts_of(rows, result.positive)


def _draw(plot: Callable[..., Axes], result: Trained, ax: Axes) -> None:
    focus = class_in_focus(result)
    legend = plot(result, focus, ax=ax).get_legend()
    if focus is not None and legend is not None:
        legend.remove()  # the page names the one class


def _mark(ax: Axes, x: float, y: float) -> None:
    ax.scatter([x], [y], 45, ORANGE, zorder=3)
