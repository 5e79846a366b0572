"""A progress bar with the time left, for a terminal or a notebook."""

import os
import sys
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

_QUIET_SECONDS = 1.5  # shorter jobs show nothing
_REDRAW_SECONDS = 0.2
_FORMAT = "{desc} [{bar:24}] {percentage:3.0f}%{postfix}"
_LEAST_DONE, _LEAST_SECONDS = 0.02, 1.0  # before a pace is believed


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


class Pace:
    """The time left, by the pace of the later half of the work done.

    A job's start holds imports, compiling and set-up, which say nothing about the rest.
    """

    def __init__(self) -> None:
        self._fractions: list[float] = []
        self._times: list[float] = []

    def seconds_left(self, done: float, now: float) -> float | None:
        """Record that this fraction is done. None while it is too early to tell."""
        self._fractions.append(done)
        self._times.append(now)
        since = max(bisect_right(self._fractions, done / 2) - 1, 0)
        gained, took = done - self._fractions[since], now - self._times[since]
        if done < _LEAST_DONE or gained < done / 4 or now - self._times[0] < _LEAST_SECONDS:
            return None
        return (1 - done) * took / gained


@contextmanager
def show_progress(label: str) -> Iterator[Progress]:
    in_notebook = "ipykernel" in sys.modules
    watched = sys.stderr is not None and (in_notebook or sys.stderr.isatty())
    if not watched or os.environ.get("KINFOLD_PROGRESS") == "0":
        yield Progress()
        return
    pace = Pace()

    def advance(fraction: float) -> None:
        fraction = min(fraction, 1 - bar.n)
        if fraction > 0 and (left := pace.seconds_left(bar.n + fraction, time.monotonic())):
            bar.set_postfix_str(f"{tqdm.format_interval(left)} left", refresh=False)
        bar.update(fraction)

    with tqdm(
        desc=label,
        total=1.0,
        bar_format=_FORMAT,
        delay=_QUIET_SECONDS,
        mininterval=_REDRAW_SECONDS,
        miniters=0,
        leave=False,
    ) as bar:
        yield Progress(advance)
