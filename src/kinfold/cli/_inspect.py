"""`kinfold inspect`: how a file is read, and the flag that changes each decision."""

from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from unicodedata import east_asian_width

import typer

from kinfold._flags import COLUMNS, READING, SERIES
from kinfold._text import printable
from kinfold.cli._parameters import as_options, with_flags
from kinfold.cli._session import BAD_INPUT, running, tell

if TYPE_CHECKING:
    from kinfold.tables import Inspection

# The flag that changes each fact of a reading, by a word of its name.
_FLAG_FOR = {
    "member": "--sheet NAME",
    "sheet": "--sheet NAME",
    "encoding": "--encoding NAME",
    "separator": "--separator CHAR",
    "decimal": "--decimal . or ,",
    "dates": "--dates day-first or month-first",
    "empty": "",
    "skipped": "--keep-line N",
    "header": "--skip-line N",
}
_FOR_COLUMNS = [
    ["Role", "--target, --group, --time, --series or --drop COLUMN"],
    ["Missing", "--missing CODE adds a code; --keep-value TEXT makes one a category"],
    ["Names", "--no-header or --header; --skip-line N passes over a line"],
]
_LONGEST_VALUE = 20


@with_flags(*COLUMNS, *SERIES, *READING)
def inspect(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="Any table that `train` reads.")],
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column to predict, if you know it.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")] = False,
    **flags: Any,
) -> None:
    """Show how a table is read: each column's type, role, missing cells and first values."""
    with running():
        from kinfold.tables import SeriesOptions, inspect_table, read_table

        options = SeriesOptions(**as_options(flags))
        found = inspect_table(read_table(data, options, target), target, options)
        print(dumps(_as_json(found), indent=2) if json else "\n\n".join(_paragraphs(found)))
    for fault in found.faults:
        tell(f"Error: {fault}")
    if found.faults:
        raise typer.Exit(BAD_INPUT)


def _as_json(found: "Inspection") -> dict[str, Any]:
    return {
        "reading": found.facts,
        "n_rows": found.n_rows,
        "task": found.task,
        "task_reason": found.task_reason,
        "columns": [
            asdict(column.note) | {"first_values": column.first_values} for column in found.columns
        ],
        "warnings": [asdict(caveat) for caveat in found.warnings],
        "errors": found.faults,
    }


def _paragraphs(found: "Inspection") -> list[str]:
    from kinfold.columns import KINDS

    facts = [
        [name.capitalize(), repr(value) if name == "separator" else value, _flag_for(name)]
        for name, value in found.facts.items()
    ]
    facts.append(["Rows", f"{found.n_rows:,}", ""])
    if found.task:
        facts.append(["Task", found.task, f"--task TASK ({found.task_reason})"])
    columns = [["Column", "Type", "Role", "Missing", "First values", "Note"]]
    for column in found.columns:
        note = column.note
        values = " | ".join(_short(value) or "(missing)" for value in column.first_values)
        missing = f"{note.missing:,}" if note.kind and note.role != "unreadable" else ""
        columns.append([note.name, note.kind, note.role, missing, values, note.note])
    types = ["Type", f"--type COLUMN=TYPE: {', '.join(sorted(KINDS))}. It keeps the column"]
    changes = "To change:\n" + _aligned([types, *_FOR_COLUMNS])
    paragraphs = [_aligned(facts), _aligned(columns), changes]
    if found.warnings:
        paragraphs.append("\n".join(f"Warning: {printable(str(w))}" for w in found.warnings))
    return paragraphs


def _flag_for(fact: str) -> str:
    return next((flag for word, flag in _FLAG_FOR.items() if word in fact.split()), "")


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"


def _aligned(rows: list[list[str]]) -> str:
    rows = [[printable(text) for text in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    padded = (
        [text + " " * (width - _width(text)) for text, width in zip(row, widths, strict=True)]
        for row in rows
    )
    return "\n".join("  ".join(row).rstrip() for row in padded)


def _width(text: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)
