"""`kinfold.tune`: tune a table, and write the report, the result and the model."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from sklearn import config_context

from kinfold._atomic import replacing
from kinfold.jobs import Tuned, TuneOptions, tune_table, write_model_file
from kinfold.runtime import connect

OUTPUTS = ("report.html", "result.json", "model.kinfold")


def tune(
    table: Any,
    target: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    compare: bool = False,
    **options: Any,
) -> Tuned:
    """Tune k-NN on a table, and estimate its score by nested cross-validation.

    Parameters
    ----------
    table : path, or pandas or Polars frame
    target : str
        The column to predict.
    out : path, optional
        A folder for report.html, result.json and model.kinfold.
    compare : bool, default=False
        Also score a constant guess, a linear model and gradient boosting on the same splits.
    **options
        The command's flags, as docs/command.md lists them: `task`, `scoring`, `group`, `time`,
        `drop`, `search`, `seed` and the rest.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> result = tune(load_iris(as_frame=True).frame, target="target")
    >>> result.task, result.estimate > 0.9
    ('classification', True)
    """
    settings = TuneOptions(**options)
    if out is not None:
        _check_folder(Path(out))
    cluster = connect(settings.scheduler) if settings.scheduler else nullcontext()
    with cluster, config_context(working_memory=settings.memory):
        result = tune_table(table, target, settings, compare)
    if out is not None:
        from kinfold.report import render_report  # Matplotlib is slow to import

        with replacing(*(Path(out, name) for name in OUTPUTS)) as (report, summary, model):
            report.write_text(render_report(result), "utf-8")
            summary.write_text(result.to_json() + "\n", "utf-8")
            write_model_file(result.model._contents, model)
    return result


def _check_folder(folder: Path) -> None:
    """Before the work, so that none is lost."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise ValueError(f"Cannot write to {folder}: {existing} is not a writable folder.")
