"""The plot of how a learned k-NN stretches each column."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kinfold._checks import check_count
from kinfold._errors import InputError
from kinfold._types import Estimator
from kinfold.estimators import Stretch, stretches_of
from kinfold.report._style import BLUE, axes, label, labels

_PANELS_ACROSS = 3
_MOST_LEVELS = 8


def plot_stretches(model: Estimator, n_columns: int = 9, figure: Any = None) -> Figure:
    """Show how a learned k-NN stretches each of its most important columns.

    A number's curve gives each value's place on its axis, so rows differ most where it is steep.
    Two rows of different levels are as far apart as the sum of those levels' bars. All panels
    share one scale of distance, and each title has the column's importance.

    Parameters
    ----------
    model : LearnedKNeighborsRegressor or LearnedKNeighborsClassifier
        Fitted.
    n_columns : int, default=9
        The most columns to show. Those that the distance ignores are left out.
    figure : matplotlib Figure, optional
        An empty figure to draw on; by default, a new one.

    Returns
    -------
    figure : matplotlib Figure

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_diabetes
    >>> from kinfold import LearnedKNeighborsRegressor
    >>> model = LearnedKNeighborsRegressor().fit(*load_diabetes(return_X_y=True, as_frame=True))
    >>> len(plot_stretches(model, n_columns=4, figure=Figure()).axes)
    4
    """
    shown = stretches_of(model)[: check_count("n_columns", n_columns)]
    if not shown:
        raise InputError("No column counts in this model's distance, so there is nothing to plot.")
    across = min(len(shown), _PANELS_ACROSS)
    down = -(-len(shown) // across)
    if figure is None:
        from matplotlib import pyplot  # only here, since it picks a window system

        figure = pyplot.figure(figsize=(3.2 * across, 2.6 * down), layout="constrained")
    first = None
    for position, stretch in enumerate(shown):
        ax = axes(figure.add_subplot(down, across, position + 1, sharey=first))
        first = first or ax
        if stretch.levels:
            _draw_levels(ax, stretch)
        else:
            ax.plot(stretch.knots, stretch.distances, ".-", color=BLUE)
            ax.xaxis.set_major_locator(MaxNLocator(4))
        title = f"{label(stretch.name, 24)}: {stretch.importance:.0%}"
        if stretch.missing:
            title += f"\na missing cell adds {stretch.missing:.2g}"
        ax.set_title(title, fontsize=10, parse_math=False)
        if position % across == 0:
            ax.set_ylabel("distance")
    return figure


def _draw_levels(ax: Axes, stretch: Stretch) -> None:
    largest = np.argsort(-stretch.distances, kind="stable")[:_MOST_LEVELS]
    names = labels([stretch.levels[level] for level in largest], 14)
    ax.bar(range(len(names)), stretch.distances[largest], color=BLUE)
    ax.set_xticks(range(len(names)), names, rotation=40, ha="right", fontsize=8, parse_math=False)
    if len(stretch.levels) > len(names):
        ax.set_xlabel(f"the largest {len(names)} of {len(stretch.levels)} levels", fontsize=8)
