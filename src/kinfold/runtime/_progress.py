"""A one-line progress bar with the time left, for a terminal or a notebook."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from kinfold._threads import in_worker

_QUIET_SECONDS = 1.5  # shorter jobs show nothing
_REDRAW_SECONDS = 0.2
_BAR_WIDTH = 24

_running: ContextVar[bool] = ContextVar("kinfold_progress", default=False)


class _Bar:
    def __init__(self, label: str) -> None:
        self._label = label
        self._started = time.monotonic()
        self._next_draw = self._started + _QUIET_SECONDS
        self._done = 0.0
        self._width = 0

    def advance(self, fraction: float) -> None:
        self._done = min(1.0, self._done + fraction)
        now = time.monotonic()
        if now < self._next_draw or not self._done:
            return
        self._next_draw = now + _REDRAW_SECONDS
        minutes, seconds = divmod(round((now - self._started) * (1 / self._done - 1)), 60)
        filled = "#" * round(self._done * _BAR_WIDTH)
        left = f"{minutes}:{seconds:02} left"
        self._draw(f"{self._label} [{filled:-<{_BAR_WIDTH}}] {self._done:4.0%}, {left}")

    def erase(self) -> None:
        if self._width:
            self._draw("")
            sys.stderr.write("\r")

    def _draw(self, line: str) -> None:
        self._width = max(self._width, len(line))
        sys.stderr.write("\r" + line.ljust(self._width))
        sys.stderr.flush()


class Progress:
    """A share of the whole job. Whoever holds it reports in fractions of that share."""

    def __init__(self, bar: _Bar | None = None, share: float = 1.0) -> None:
        self._bar = bar
        self._share = share

    def part(self, fraction: float) -> "Progress":
        return Progress(self._bar, self._share * fraction)

    def advance(self, fraction: float = 1.0) -> None:
        if self._bar is not None:
            self._bar.advance(self._share * fraction)


def _someone_is_watching() -> bool:
    if os.environ.get("KINFOLD_PROGRESS") == "0" or sys.stderr is None:
        return False
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or sys.stderr.isatty()


@contextmanager
def show_progress(label: str) -> Iterator[Progress]:
    """Only the outermost job draws: not a search inside another's fit, nor one in a worker."""
    if _running.get() or in_worker() or not _someone_is_watching():
        yield Progress()
        return
    bar, token = _Bar(label), _running.set(True)
    try:
        yield Progress(bar)
    finally:
        _running.reset(token)
        bar.erase()
