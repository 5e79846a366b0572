"""What the results of all jobs have in common, in Python, in JSON and in a terminal."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from importlib.metadata import version
from shlex import join
from typing import Any

from kinfold import __version__
from kinfold._caveat import Caveat
from kinfold._flags import FLAGS
from kinfold._types import Params
from kinfold.columns import as_text
from kinfold.inference import Evaluation, PermutationTest, Printable, decimals_for, figures
from kinfold.jobs._job import Job
from kinfold.jobs.results._out_of_fold import middle
from kinfold.jobs.results._split import split_keys, split_sentences
from kinfold.model import Model

Line = tuple[str, str]  # a heading and a text
_KIND_HEADINGS = {"category": "Categories", "clock": "Times of day", "ordered": "Ordered"}
_LIBRARIES = ("scikit-learn", "numpy", "numba", "pandas")
_CHANGE_NO_RESULT = ("checkpoint", "scheduler")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Result(Printable):
    job: Job
    evaluation: Evaluation
    model: Model
    description: str
    caveats: list[Caveat]  # those of this kind of job alone
    test: Evaluation | None
    permutation: PermutationTest | None

    @property
    def warnings(self) -> list[Caveat]:
        permuted = self.permutation.warnings if self.permutation else []
        failed = [caveat for caveat in permuted if caveat.code == "failed_permutations"]
        return [*self.job.caveats(), *self.evaluation.warnings, *failed, *self.caveats]

    @property
    def n_rows(self) -> int:
        return sum(len(part.y) for part in (self.job.data, self.job.set_aside) if part is not None)

    @property
    def estimate(self) -> float:
        return self.job.metric.values(self.evaluation)[0]

    @property
    def low(self) -> float:
        return self.job.metric.values(self.evaluation)[1]

    @property
    def high(self) -> float:
        return self.job.metric.values(self.evaluation)[2]

    @property
    def baseline(self) -> float | None:
        score = self.evaluation.baseline
        return None if score is None else self.job.metric.sign * score

    @property
    def scoring(self) -> str:
        return self.job.metric.name

    @property
    def task(self) -> str:
        return self.job.data.schema.task

    @property
    def positive(self) -> Any:
        return self.job.positive_label

    @property
    def best_params(self) -> Params:
        return self.model.params

    @property
    def median_error(self) -> float:
        """The size of the middle error on held-out rows, for a numeric target."""
        return self._middle_error(1.0)

    @property
    def median_percent_error(self) -> float | None:
        """The same as a fraction of the target, if that is always positive."""
        positive = self.task == "regression" and self.job.data.y.min() > 0
        return self._middle_error(self.evaluation.actual) if positive else None

    def _middle_error(self, unit: Any) -> float:
        rows, weights = self.evaluation.predictions, self.job.data.weights
        if weights is not None:
            rows = rows.assign(weight=weights[rows["row"]])
        return middle((rows["prediction"] - self.evaluation.actual).abs() / unit, rows)

    def predict(self, table: Any, **options: Any) -> Any:
        """The same as `model.predict`."""
        return self.model.predict(table, **options)


def terminal_lines(result: Printable) -> list[tuple[str, str]]:
    """What a result prints, as headings and texts."""
    return result._lines()


def some(names: list[str], most: int = 12) -> str:
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed


def table_lines(result: Result) -> Iterator[Line]:
    """How the table was understood."""
    data = result.job.data
    if sentences := split_sentences(result.job):
        yield "Split", sentences
    yield "Task", f"{result.task} of {data.schema.target} ({data.task_reason})"
    rows = f"{result.n_rows:,}"
    if data.n_without_target:
        rows += f", after leaving out {data.n_without_target:,} with no target"
    if data.weights is not None:
        rows += "; they count by their weights, and any of weight 0 are left out"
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


def further_evidence_lines(result: Result) -> Iterator[Line]:
    if (test := result.test) is not None:
        yield "Test rows", f"{result.job.metric.ranged(test)} on {test.n_rows:,} set aside"
    if result.permutation is not None:
        yield "Against chance", result.permutation.headline


def warning_lines(result: Result) -> Iterator[Line]:
    return (("Warning", str(warning)) for warning in result.warnings)


def common_keys(result: Result, libraries: tuple[str, ...] = ()) -> Params:
    job, evaluation, test = result.job, result.evaluation, result.test
    data, metric = job.data, job.metric
    return {
        "task": result.task,
        "task_reason": data.task_reason,
        "target": data.schema.target,
        "n_rows": result.n_rows,
        "n_rows_without_target": data.n_without_target,
        "scoring": result.scoring,
        **metric.to_dict(evaluation),
        "level": evaluation.level,
        "interval": evaluation.method,
        "approximate": evaluation.approximate,
        "estimates": evaluation.estimates,
        "protocol": evaluation.protocol,
        "split": split_keys(job),
        "baseline": result.baseline,
        "best_params": result.best_params,
        "warnings": [asdict(warning) for warning in result.warnings],
        "test": test and metric.to_dict(test) | {"n_rows": test.n_rows, "interval": test.method},
        "permutation": _permutation_keys(result),
        "pooled": evaluation.pooled,
        "split_scores": metric.sign * evaluation.split_scores,
        "chosen_params": evaluation.chosen_params,
        "route": evaluation.route,
        "classes": data.schema.classes,
        "positive": result.positive,
        "columns": [asdict(note) for note in data.notes],
        "reading": data.facts | {"digest": job.digest},
        "seed": job.options.seed,
        "command": command_line(job),
        "versions": {"kinfold": __version__}
        | {name: version(name) for name in (*_LIBRARIES, *libraries)},
    }


def _permutation_keys(result: Result) -> Params | None:
    test, sign = result.permutation, result.job.metric.sign
    if test is None:
        return None
    return {
        "p_value": test.p_value,
        "scheme": test.scheme,
        "score": sign * test.score,
        "permutation_scores": sign * test.permutation_scores,
    }


def command_line(job: Job) -> str:
    """One that gives this result again."""
    source, target = job.data.facts.get("file", "DATA"), job.data.schema.target
    words, defaults = ["kinfold", job.command, source, "--target", target], type(job.options)()
    for name in (option.name for option in fields(defaults)):
        value = getattr(job.options, name)
        if name == "seed" or (value != getattr(defaults, name) and name not in _CHANGE_NO_RESULT):
            words += FLAGS[name].words(value)
    return join(words)
