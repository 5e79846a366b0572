"""A result as JSON holds it. docs/command.md lists the keys."""

from dataclasses import asdict, fields
from importlib.metadata import version
from shlex import join

from kinfold import __version__
from kinfold._flags import FLAGS
from kinfold._types import Params
from kinfold.jobs._result import Job, Result

_LIBRARIES = ("scikit-learn", "numpy", "numba", "pandas")
_CHANGE_NO_RESULT = ("checkpoint", "scheduler")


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
        "baseline": result.baseline,
        "best_params": result.best_params,
        "warnings": [asdict(warning) for warning in result.warnings],
        "test": test and metric.to_dict(test) | {"n_rows": test.n_rows, "interval": test.method},
        "pooled": evaluation.pooled,
        "split_scores": metric.sign * evaluation.split_scores,
        "chosen_params": evaluation.chosen_params,
        "route": evaluation.route,
        "classes": data.schema.classes,
        "positive": result.positive,
        "columns": [asdict(note) for note in data.notes],
        "reading": data.facts,
        "seed": job.options.seed,
        "command": command_line(job),
        "versions": {"kinfold": __version__}
        | {name: version(name) for name in (*_LIBRARIES, *libraries)},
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
