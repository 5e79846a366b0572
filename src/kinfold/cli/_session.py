"""What surrounds every command: errors, warnings, exit codes and safe printing."""

import os
import shutil
import sys
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from kinfold._errors import InputError, called_from_command
from kinfold._text import printable

BUG, BAD_INPUT = 1, 2


def tell(message: object) -> None:
    """To standard error, which keeps standard output for the result."""
    print("\n".join(map(printable, str(message).split("\n"))), file=sys.stderr)


def show(lines: list[tuple[str, str]]) -> None:
    indent = max(len(heading) for heading, _ in lines) + 2
    width = max(shutil.get_terminal_size().columns, indent + 30) if sys.stdout.isatty() else 10_000
    for heading, text in lines:
        first, later = printable(heading).ljust(indent), " " * indent
        print(textwrap.fill(printable(text), width, initial_indent=first, subsequent_indent=later))


@contextmanager
def running() -> Iterator[None]:
    with warnings.catch_warnings(), called_from_command():
        warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
        try:
            yield
            sys.stdout.flush()
        except BrokenPipeError:
            raise  # the reader, such as `head`, has had enough; Typer ends quietly
        except Exception as error:
            if os.environ.get("KINFOLD_TRACEBACK") == "1":
                raise
            message, code = _diagnosis(error)
            tell(f"Error: {message}")
            raise typer.Exit(code) from None


def _diagnosis(error: Exception) -> tuple[str, int]:
    if isinstance(error, InputError):
        return str(error), BAD_INPUT
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else str(error), BAD_INPUT
    if isinstance(error, MemoryError):
        return "There is not enough memory. Take a sample of the rows, or drop columns.", BAD_INPUT
    return (
        f"{type(error).__name__}: {error}\nThis is a fault in Kinfold, and not in your input. To "
        "see the traceback for a bug report, run the command again with KINFOLD_TRACEBACK=1.",
        BUG,
    )
