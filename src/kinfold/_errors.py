"""Refusals of bad input, in the caller's own terms: flags for the command, keywords for Python."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from shlex import join
from typing import Any

from kinfold._flags import FLAGS

_command_began: ContextVar[float | None] = ContextVar("kinfold_command_began", default=None)
_NO_VALUE: Any = object()


class InputError(ValueError):
    """A deliberate refusal, whose message names the cause. Any other error is a bug."""


class SetupError(InputError):
    """Nothing is wrong with the table or the model, but with what is installed."""


def spell(keyword: str, value: Any = _NO_VALUE) -> str:
    """An option as the caller would type it: `--test-size 0.2`, or `test_size=0.2`.

    `value` is as Python takes it. Without one, this gives `--test-size` or `test_size=`.
    """
    if _command_began.get() and keyword in FLAGS:
        flag = FLAGS[keyword]
        return flag.name if value is _NO_VALUE else join(flag.words(value))
    return f"{keyword}=" if value is _NO_VALUE else f"{keyword}={value!r}"


def in_callers_terms(*, command: str, python: str) -> str:
    """For advice that differs by more than the spelling of an option."""
    return command if _command_began.get() else python


def call_began() -> float:
    """When the caller began to wait: now or, for the command, before its slow imports."""
    return _command_began.get() or time.monotonic()


@contextmanager
def called_from_command() -> Iterator[None]:
    token = _command_began.set(time.monotonic())
    try:
        yield
    finally:
        _command_began.reset(token)
