"""What surrounds a job: its memory and cluster before, and its folder of files after."""

import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sklearn import config_context

from kinfold._atomic import replacing
from kinfold._errors import InputError, spell
from kinfold._types import Folder
from kinfold.inference import listed
from kinfold.jobs import JobOptions, Trained, Tuned, table_digest
from kinfold.model import write_frame
from kinfold.runtime import connect
from kinfold.storage import MODEL_FILE

_REPORT, _RESULT, _PREDICTIONS = "report.html", "result.json", "out-of-fold.csv"
_FILES = (_REPORT, _RESULT, _PREDICTIONS, MODEL_FILE)


@contextmanager
def resources(options: JobOptions) -> Iterator[None]:
    cluster = connect(options.scheduler) if options.scheduler else nullcontext()
    with cluster, config_context(working_memory=options.memory):
        yield


def check_folder(
    out: Folder | None, command: str, source: Any, target: Any, *, sheet: Any, overwrite: bool
) -> None:
    """Before the work, so that none is lost: neither this job's, nor that of an earlier one."""
    if out is None:
        return
    folder = Path(out)
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a writable folder.")
    if isinstance(source, str | os.PathLike) and not Path(source).is_file():
        return  # reading will say so
    present = [folder / name for name in _FILES if (folder / name).is_file()]
    for path in present:
        if isinstance(source, str | os.PathLike) and path.samefile(source):
            raise InputError(
                f"{spell('out', str(out))} would overwrite the table itself, {path}. Choose "
                "another folder."
            )
    if present and not overwrite and (other := _other_job(folder, command, source, target, sheet)):
        raise InputError(
            f"{folder} already holds {listed([path.name for path in present])}, {other}. Choose "
            f"another {spell('out')}, or pass {spell('overwrite', True)} to replace what is there."
        )


def _other_job(folder: Path, command: str, source: Any, target: Any, sheet: Any) -> str | None:
    """Whose files are there, unless they are those of this job: one command, table and target."""
    try:
        earlier = json.loads((folder / _RESULT).read_text("utf-8"))
        ran, predicted = earlier["command"].split()[1], earlier["target"]
        digest = earlier["reading"].get("digest")
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return "of unknown origin"
    if (ran == "train") != (command == "train"):
        return f"from `{ran}`"
    if predicted != str(target).strip():
        return f"for the target {predicted!r}"
    if digest is None:
        return "from an earlier version of Kinfold"
    return None if digest == table_digest(source, sheet) else "for another table"


def write_outputs(result: Tuned | Trained, out: Folder) -> list[str]:
    """Returns the files' names. If they cannot be written, the error carries the `result`."""
    from kinfold.report import render_report  # Matplotlib is slow to import

    texts = {_REPORT: render_report(result), _RESULT: result.to_json() + "\n"}
    if isinstance(result, Trained):
        table = io.StringIO()
        write_frame(result.predictions, table)
        texts[_PREDICTIONS] = table.getvalue()
    names = [*texts, MODEL_FILE]
    try:
        with replacing(*(Path(out, name) for name in names)) as (*drafts, model):
            for draft, text in zip(drafts, texts.values(), strict=True):
                draft.write_text(text, "utf-8", newline="")
            result.model.save(model)
        if _PREDICTIONS not in names and (stale := Path(out, _PREDICTIONS)).is_file():
            stale.unlink()
    except OSError as error:
        vars(error)["result"] = result
        error.add_note("The finished work is this error's `result`.")
        raise
    return names
