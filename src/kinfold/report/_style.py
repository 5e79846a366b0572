"""What all the plots share: colours, axes and labels."""

from typing import Any

from matplotlib.axes import Axes

from kinfold._text import printable
from kinfold.jobs import Result

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#666666"
MAX_POINTS = 3000


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # only here, since it picks a window system

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def label(value: Any, width: int) -> str:
    """A user's text, cut to fit. Draw it with `parse_math=False`."""
    text = printable(str(value))
    return text if len(text) <= width else text[: width - 1] + "…"


def score_label(result: Result) -> str:
    """With any dollar sign escaped, since the title may name a class."""
    metric = result.job.metric
    title = label(metric.title, 30).replace("$", r"\$")
    return f"{title} ({'higher' if metric.sign > 0 else 'lower'} is better)"


def legend(ax: Axes, handles: list[Any] | None = None) -> None:
    handles = handles or ax.get_legend_handles_labels()[0]
    ax.legend(
        handles=handles, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize=9
    )
