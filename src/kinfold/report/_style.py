"""What all the plots share: colours, axes and labels."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import MaxNLocator

from kinfold._errors import InputError
from kinfold._text import printable
from kinfold.jobs import Result, Trained, Tuned

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#666666"
PALETTE = (BLUE, ORANGE, GREEN, "#CC79A7", "#E69F00")
MAX_POINTS = 3000
_DIGITS_PER_TICK = 4.7  # that fit in the room that Matplotlib allows a tick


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


def labels(values: Iterable[Any], width: int) -> list[str]:
    """As `label`, but texts that would be cut to twins keep the part in which they differ."""
    texts = [printable(str(value)) for value in values]
    shown, head = [label(text, width) for text in texts], width // 3
    for twins in _twins(shown):
        alike = [len(set(each)) == 1 for each in zip(*(texts[p] for p in twins), strict=False)]
        shared = [*alike, False].index(False)
        for place in twins:
            text = texts[place]
            start = min(shared, len(text) - (width - head - 1))
            if len(text) > width and start > head:
                shown[place] = f"{text[:head]}…{label(text[start:], width - head - 1)}"
    for twins in _twins(shown):
        for number, place in enumerate(twins, 1):
            shown[place] += f" ({number})"
    return shown


def _twins(texts: list[str]) -> list[list[int]]:
    """The places of each text that occurs more than once."""
    repeated = [text for text, count in Counter(texts).items() if count > 1]
    return [[place for place, text in enumerate(texts) if text == twin] for twin in repeated]


def score_label(result: Result) -> str:
    """With any dollar sign escaped, since the title may name a class."""
    metric = result.job.metric
    title = label(metric.title, 30).replace("$", r"\$")
    return f"{title} ({'higher' if metric.sign > 0 else 'lower'} is better)"


def legend(ax: Axes, handles: list[Any] | None = None, names: list[str] | None = None) -> None:
    handles = handles or ax.get_legend_handles_labels()[0]
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": 2}
    drawn = ax.legend(handles=handles, labels=names, frameon=False, fontsize=9, **place)
    for text in drawn.get_texts():
        text.set_parse_math(False)


def plain_numbers(axis: Axis, *, whole: bool = False) -> None:
    """250,000, where Matplotlib would write 0.25 and put a power of ten in the corner."""
    axis.set_major_locator(_RoomyLocator(steps=[1, 2, 2.5, 5, 10], integer=whole))
    axis.set_major_formatter(lambda value, _: _plain(value))


def _plain(value: float) -> str:
    return f"{round(value, 12) + 0.0:,.10g}".replace("-", "−")


class _RoomyLocator(MaxNLocator):
    """Up to five steps, and fewer where the numbers would run into each other."""

    def __call__(self) -> Any:
        for n_steps in range(5, 0, -1):
            self.set_params(nbins=n_steps)
            ticks = super().__call__()
            if not isinstance(self.axis, XAxis):
                break
            steps = np.ptp(self.axis.get_view_interval()) / (ticks[1] - ticks[0])
            needed = steps * (1 + max(len(_plain(tick)) for tick in ticks))
            if needed <= _DIGITS_PER_TICK * self.axis.get_tick_space():
                break
        return ticks
