"""A progress bar with the time left, for a terminal or a notebook."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

_QUIET_SECONDS = 1.5  # shorter jobs show nothing
_REDRAW_SECONDS = 0.2
_FORMAT = "{desc} [{bar:24}] {percentage:3.0f}%, {remaining} left"


class Progress:
    """A fraction of the whole job. Whoever holds it reports in fractions of that fraction."""

    def __init__(
        self, report: Callable[[float], object] | None = None, fraction: float = 1.0
    ) -> None:
        self._report = report
        self._fraction = fraction

    def part(self, fraction: float) -> "Progress":
        return Progress(self._report, self._fraction * fraction)

    def advance(self, fraction: float = 1.0) -> None:
        if self._report is not None:
            self._report(self._fraction * fraction)


@contextmanager
def show_progress(label: str) -> Iterator[Progress]:
    in_notebook = "ipykernel" in sys.modules
    watched = sys.stderr is not None and (in_notebook or sys.stderr.isatty())
    if not watched or os.environ.get("KINFOLD_PROGRESS") == "0":
        yield Progress()
        return
    # Without smoothing, the time left follows the whole job's pace and not its last step's.
    with tqdm(
        desc=label,
        total=1.0,
        bar_format=_FORMAT,
        delay=_QUIET_SECONDS,
        mininterval=_REDRAW_SECONDS,
        miniters=0,
        smoothing=0,
        leave=False,
    ) as bar:
        yield Progress(lambda fraction: bar.update(min(fraction, 1 - bar.n)))
