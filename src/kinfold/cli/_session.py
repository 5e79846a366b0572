"""What surrounds every command: errors, warnings, exit codes and safe printing."""

import shutil
import sys
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer

from kinfold._errors import called_from_command
from kinfold._text import printable

BAD_INPUT = 2


def tell(message: object) -> None:
    """To standard error, which keeps standard output for the result."""
    print("\n".join(map(printable, str(message).split("\n"))), file=sys.stderr)


def show(lines: list[tuple[str, str]]) -> None:
    indent = max(len(heading) for heading, _ in lines) + 2
    width = max(shutil.get_terminal_size().columns, indent + 30) if sys.stdout.isatty() else 10_000
    for heading, text in lines:
        first, later = heading.ljust(indent), " " * indent
        print(textwrap.fill(printable(text), width, initial_indent=first, subsequent_indent=later))


@contextmanager
def running() -> Iterator[None]:
    from numba.core import event

    class FirstCompilation(event.Listener):
        told = False

        def on_start(self, _: Any) -> None:
            if not self.told:
                self.told = True
                tell("Compiling kernels for this kind of job. That is done once, in up to 30 s.")

        def on_end(self, _: Any) -> None:
            pass

    compiling = event.install_listener("numba:compile", FirstCompilation())
    with warnings.catch_warnings(), compiling, called_from_command():
        warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
        try:
            yield
        except BrokenPipeError:
            raise  # the reader, such as `head`, has had enough; Typer ends quietly
        except (ValueError, OSError) as error:
            tell(f"Error: {error}")
            raise typer.Exit(BAD_INPUT) from None
        except MemoryError:
            tell("Error: there is not enough memory. Take a sample of the rows, or a smaller --k.")
            raise typer.Exit(BAD_INPUT) from None
