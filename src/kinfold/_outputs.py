"""What surrounds a job: its memory and cluster before, and its folder of files after."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from sklearn import config_context

from kinfold._atomic import replacing
from kinfold._errors import InputError
from kinfold._types import Folder
from kinfold.jobs import JobOptions, Trained, Tuned
from kinfold.model import write_frame
from kinfold.runtime import connect
from kinfold.storage import MODEL_FILE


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


def write_outputs(result: Tuned | Trained, out: Folder) -> list[str]:
    """Returns the files' names. If they cannot be written, the error carries the `result`."""
    from kinfold.report import render_report  # Matplotlib is slow to import

    texts = {"report.html": render_report(result), "result.json": result.to_json() + "\n"}
    if isinstance(result, Trained):
        table = io.StringIO()
        write_frame(result.predictions, table)
        texts["out-of-fold.csv"] = table.getvalue()
    names = [*texts, MODEL_FILE]
    try:
        with replacing(*(Path(out, name) for name in names)) as (*drafts, model):
            for draft, text in zip(drafts, texts.values(), strict=True):
                draft.write_text(text, "utf-8", newline="")
            result.model.save(model)
    except OSError as error:
        vars(error)["result"] = result
        error.add_note("The finished work is this error's `result`.")
        raise
    return names
