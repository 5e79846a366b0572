"""A result as a terminal shows it: lines of a heading and a text."""

from collections import defaultdict
from collections.abc import Iterator

from kinfold.inference import decimals_for, figures
from kinfold.jobs._result import Result
from kinfold.tables import as_text

Line = tuple[str, str]
_KIND_HEADINGS = {"category": "Categories", "clock": "Times of day", "ordered": "Ordered"}


def some(names: list[str], most: int = 12) -> str:
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed


def table_lines(result: Result) -> Iterator[Line]:
    """How the table was understood."""
    data = result.job.data
    yield "Task", f"{result.task} of {data.schema.target} ({data.task_reason})"
    rows = f"{result.n_rows:,}"
    if data.n_without_target:
        rows += f", after leaving out {data.n_without_target:,} with no target"
    yield "Rows", rows
    facts = {key: value for key, value in data.facts.items() if key not in ("file", "format")}
    if facts:
        yield "Read with", ", ".join(f"{key} {value!r}" for key, value in facts.items())
    if data.schema.classes:
        yield "Classes", some([as_text(label) for label in data.schema.classes])
    columns = defaultdict(list)
    for note in data.notes:
        if note.role == "feature":
            columns[_KIND_HEADINGS.get(note.kind, f"{note.kind.capitalize()}s")].append(note.name)
        elif note.role != "target":
            name = f"{note.name} ({note.note})" if note.note else note.name
            columns[note.role.capitalize()].append(name)
    yield from ((heading, some(names)) for heading, names in columns.items())


def score_line(result: Result) -> Line:
    evaluation = result.evaluation
    estimate, low, high = figures(result.estimate, result.low, result.high)
    kind = f"{evaluation.level * 100:g}% interval"
    if evaluation.approximate:
        kind += ", approximate"
    return result.job.metric.heading, f"{estimate}  ({kind}: {low} to {high})"


def baseline_lines(result: Result) -> Iterator[Line]:
    if result.baseline is not None:
        decimals = decimals_for(result.estimate, result.low, result.high)
        yield "Constant guess", figures(result.baseline, decimals=decimals)[0]


def set_aside_lines(result: Result) -> Iterator[Line]:
    if (test := result.test) is not None:
        yield "Test rows", f"{result.job.metric.ranged(test)} on {test.n_rows:,} set aside"


def warning_lines(result: Result) -> Iterator[Line]:
    return (("Warning", str(warning)) for warning in result.warnings)
