"""What surrounds a job: its memory and cluster before, and its folder of files after."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from sklearn import config_context

from kinfold._atomic import replacing
from kinfold._errors import InputError
from kinfold._types import Folder
from kinfold.jobs import MODEL_FILE, JobOptions, Tuned
from kinfold.runtime import connect

OUTPUTS = ("report.html", "result.json", MODEL_FILE)


@contextmanager
def resources(options: JobOptions) -> Iterator[None]:
    cluster = connect(options.scheduler) if options.scheduler else nullcontext()
    with cluster, config_context(working_memory=options.memory):
        yield


def check_folder(out: Folder | None) -> None:
    """Before the work, so that none is lost."""
    if out is None:
        return
    folder = Path(out)
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a writable folder.")


def write_outputs(result: Tuned, out: Folder) -> tuple[str, ...]:
    """Returns the files' names. If they cannot be written, the error carries the `result`."""
    from kinfold.report import render_report  # Matplotlib is slow to import

    page = render_report(result)
    try:
        with replacing(*(Path(out, name) for name in OUTPUTS)) as (report, summary, model):
            report.write_text(page, "utf-8")
            summary.write_text(result.to_json() + "\n", "utf-8")
            result.model.save(model)
    except OSError as error:
        vars(error)["result"] = result
        error.add_note("The finished work is this error's `result`.")
        raise
    return OUTPUTS
