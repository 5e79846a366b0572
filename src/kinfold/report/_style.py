"""What all the plots share: colours, axes and labels."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from kinfold._errors import InputError
from kinfold._text import printable
from kinfold.jobs import Result, Trained, Tuned

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#666666"
PALETTE = (BLUE, ORANGE, GREEN, "#CC79A7", "#E69F00")
MAX_POINTS = 3000


def require(result: Any, kind: type[Result]) -> None:
    """Refuse a result that lacks what a plot draws, and say what does draw it."""
    if isinstance(result, kind):
        return
    needed = {Tuned: "kinfold.tune", Trained: "kinfold.train"}.get(kind, "train or tune")
    advice = "plot_roc, plot_calibration and plot_residuals take an evaluation or a comparison."
    if isinstance(result, Trained):
        advice = "Use plot_importance, plot_effect or plot_splits, or see its `families`."
    elif isinstance(result, Tuned):
        advice = "Use plot_validation_curve, plot_choices or plot_splits."
    raise InputError(
        f"This plots a result of {needed}, and not a {type(result).__name__}. {advice}"
    )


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


def legend(ax: Axes, handles: list[Any] | None = None, names: list[str] | None = None) -> None:
    handles = handles or ax.get_legend_handles_labels()[0]
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 2}
    drawn = ax.legend(handles=handles, labels=names, frameon=False, fontsize=9, **place)
    for text in drawn.get_texts():
        text.set_parse_math(False)


def plain_numbers(axis: Axis) -> None:
    """250,000, where Matplotlib would write 0.25 and put a power of ten in the corner."""
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(lambda value, _: f"{round(value, 12) + 0.0:,.10g}".replace("-", "−"))
