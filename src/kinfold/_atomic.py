"""Write files so that a failure or an interrupt leaves the earlier ones whole."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kinfold._errors import InputError


@contextmanager
def replacing(*paths: Path) -> Iterator[list[Path]]:
    """Yields a draft to write for each path. Only when all are written do they take its place."""
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give the name of a file to write.")
        path.parent.mkdir(parents=True, exist_ok=True)
    # A device or a pipe, such as /dev/stdout, can only be written to.
    special = [path.exists() and not path.is_file() for path in paths]
    targets = [path.resolve() for path in paths]
    drafts = [
        path if direct else target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
        for path, target, direct in zip(paths, targets, special, strict=True)
    ]
    moves = [(d, t) for d, t, direct in zip(drafts, targets, special, strict=True) if not direct]
    try:
        yield drafts
        for draft, target in moves:
            draft.replace(target)
    except OSError as error:
        # A failed write names no file, and a draft's name means nothing to the caller.
        if error.errno and (error.filename is None or Path(error.filename) in drafts):
            error.filename = os.path.commonpath(paths)
        raise
    finally:
        for draft, _ in moves:
            draft.unlink(missing_ok=True)
