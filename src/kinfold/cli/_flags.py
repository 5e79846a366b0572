"""The flags, declared once for all the commands that take them."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Annotated, Any, TypeVar

import typer

Command = TypeVar("Command", bound=Callable[..., None])
_MAX_KS = 100_000


def _flag(
    name: str, kind: Any, panel: str, text: str, metavar: str | None = None, spelt: str = ""
) -> Parameter:
    flag = spelt or "--" + name.replace("_", "-")
    option = typer.Option(
        flag, help=text, metavar=metavar, rich_help_panel=panel, show_default=False
    )
    return Parameter(
        name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


_FILE, _COLUMNS, _SEARCH, _SCORE = "Reading the file", "Columns", "The search", "The estimate"
_RUN = "Long jobs"
READING = [
    _flag(
        "header",
        bool,
        _FILE,
        "With none, columns are named 1, 2, ...",
        spelt="--header/--no-header",
    ),
    _flag("sheet", str, _FILE, "The workbook's sheet.", "NAME"),
    _flag("encoding", str, _FILE, "Such as utf-8 or cp1250.", "NAME"),
    _flag("separator", str, _FILE, "One character, or tab.", "CHAR"),
    _flag("decimal", str, _FILE, "The decimal mark: . or ,", "CHAR"),
    _flag("dates", str, _FILE, "day-first or month-first.", "ORDER"),
    _flag("missing", list[str], _FILE, "A further code for a missing value. Repeatable.", "CODE"),
    _flag("skip_lines", list[int], _FILE, "Leave out a line. Repeatable.", "N", "--skip-line"),
    _flag("keep_lines", list[int], _FILE, "Read a doubted line. Repeatable.", "N", "--keep-line"),
]
TUNING = [
    _flag("task", str, _COLUMNS, "classification or regression.", "TASK"),
    _flag("group", str, _COLUMNS, "Keep rows of one subject, site or the like together.", "COLUMN"),
    _flag("time", str, _COLUMNS, "Train on the past and test on what follows.", "COLUMN"),
    _flag("drop", list[str], _COLUMNS, "Leave out a column. Repeatable.", "COLUMN"),
    _flag(
        "types",
        list[str],
        _COLUMNS,
        "number, category, boolean, date or clock. Repeatable.",
        "COLUMN=TYPE",
        "--type",
    ),
    _flag("search", str, _SEARCH, "grid (default), random, refined or halving.", "NAME"),
    _flag("k", str, _SEARCH, "Such as 1-30,50,100.", "LIST"),
    _flag(
        "distance", list[str], _SEARCH, "Any of euclidean, manhattan, chebyshev, cosine.", "LIST"
    ),
    _flag("weights", list[str], _SEARCH, "Any of uniform, distance, gaussian.", "LIST"),
    _flag("sigma", str, _SEARCH, "Widths of Gaussian weights, such as 0.5,1,2.", "LIST"),
    _flag("scaling", str, _SEARCH, "standard (default), minmax, maxabs, robust or none.", "NAME"),
    _flag(
        "scoring",
        str,
        _SCORE,
        "rmse, mse, mae, r2; accuracy, balanced_accuracy, f1, roc_auc, log_loss, brier.",
        "NAME",
    ),
    _flag("folds", str, _SCORE, "A number (default 10), or loo for leave-one-out.", "N"),
    _flag("repeats", int, _SCORE, "By default, fewer as tables grow.", "N"),
    _flag("level", float, _SCORE, "Of the interval (default 0.95).", "SHARE"),
    _flag("test_size", float, _SCORE, "Also set this share aside for a final test.", "SHARE"),
    _flag("seed", int, _SCORE, "For the shuffles (default 0).", "N"),
    _flag("n_jobs", int, _RUN, "Threads; by default every core.", "N", "--jobs"),
    _flag("memory", int, _RUN, "Working memory besides the table (default 1024).", "MB"),
    _flag("checkpoint", str, _RUN, "Keep finished work here, and continue from it.", "DIR"),
    _flag("scheduler", str, _RUN, "Spread the work over this Dask cluster.", "ADDRESS"),
]


def with_flags(*flags: Parameter) -> Callable[[Command], Command]:
    """Typer reads a command's signature, so its `**flags` is replaced there by the real ones."""

    def decorate(command: Any) -> Any:
        own = [p for p in signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        command.__signature__ = signature(command).replace(parameters=[*own, *flags])
        command.__annotations__ = {p.name: p.annotation for p in (*own, *flags)}
        return command

    return decorate


def as_options(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that were given, as the Python functions take them."""
    readers: dict[str, Callable[[Any], Any]] = {
        "k": _ks,
        "sigma": lambda text: [float(item) for item in text.split(",")],
        "distance": _names,
        "weights": _names,
        "folds": lambda text: text if text == "loo" else int(text),
        "types": lambda pairs: dict(pair.rsplit("=", 1) for pair in pairs),
    }
    examples = {
        "k": "--k 1-30,50",
        "sigma": "--sigma 0.5,1",
        "folds": "--folds 5 or --folds loo",
        "types": "--type zip=category",
    }
    options = {}
    for name, value in flags.items():
        if value is not None:
            try:
                options[name] = readers[name](value) if name in readers else value
            except ValueError:
                raise ValueError(
                    f"{value!r} cannot be read. Write it as in {examples[name]}."
                ) from None
    return options


def _names(given: list[str]) -> list[str]:
    return [name.strip().lower() for text in given for name in text.split(",")]


def _ks(text: str) -> list[int]:
    ks: list[int] = []
    for item in text.split(","):
        first, _, last = item.partition("-")
        span = range(int(first), int(last or first) + 1)
        if not 0 < len(span) <= _MAX_KS:
            raise ValueError(item)
        ks += span
    return ks
