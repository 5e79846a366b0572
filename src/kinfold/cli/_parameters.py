"""The flags as Typer's parameters, and their values as Python's keywords."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Annotated, Any, TypeVar

import typer

from kinfold._errors import InputError
from kinfold._flags import FLAGS, Flag

Command = TypeVar("Command", bound=Callable[..., None])


def _parameter(flag: Flag) -> Parameter:
    names = f"{flag.name}/{flag.words(False)[0]}" if flag.kind is bool else flag.name
    option = typer.Option(
        names, help=flag.help, metavar=flag.metavar, rich_help_panel=flag.panel, show_default=False
    )
    kind = flag.kind | None
    annotation: Any = Annotated[kind, option]
    return Parameter(flag.keyword, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def with_flags(*flags: Flag) -> Callable[[Command], Command]:
    """Typer reads a command's signature, so its `**flags` is replaced there by the real ones."""

    def decorate(command: Any) -> Any:
        own = [p for p in signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        parameters = [*own, *map(_parameter, flags)]
        command.__signature__ = signature(command).replace(parameters=parameters)
        command.__annotations__ = {p.name: p.annotation for p in parameters}
        return command

    return decorate


def as_options(given: dict[str, Any]) -> dict[str, Any]:
    """The flags that were given, as the Python functions take them."""
    return {name: _read(FLAGS[name], value) for name, value in given.items() if value is not None}


def _read(flag: Flag, value: Any) -> Any:
    try:
        return flag.read(value) if flag.read else value
    except ValueError:
        raise InputError(
            f"{' '.join(flag.words(value))} cannot be read. "
            f"Write it as in {flag.name} {flag.example}."
        ) from None
