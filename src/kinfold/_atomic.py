"""Write files so that a failure or an interrupt leaves the earlier ones whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from kinfold._errors import InputError


@contextmanager
def replacing(*paths: Path) -> Iterator[list[Path]]:
    """Yields a draft to write for each path. Then all take their places, or none does.

    A replaced file's permissions are kept.
    """
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give the name of a file to write.")
        path.parent.mkdir(parents=True, exist_ok=True)
    # A device or a pipe, such as /dev/stdout, can only be written to.
    targets = {path: path.resolve() for path in paths if path.is_file() or not path.exists()}
    drafts = [_beside(targets[path], "tmp") if path in targets else path for path in paths]
    moves = {d: targets[path] for d, path in zip(drafts, paths, strict=True) if path in targets}
    try:
        replaced = {draft: target for draft, target in moves.items() if target.exists()}
        for draft in replaced:
            draft.touch(0o600)  # private, until it is given the earlier file's permissions
        yield drafts
        for draft, target in replaced.items():
            with suppress(OSError):  # some file systems have no permissions
                shutil.copymode(target, draft)
        if len(moves) > 1:
            _move_together(moves)
        else:
            for draft, target in moves.items():
                draft.replace(target)
    except OSError as error:
        # A failed write names no file, and a draft's name means nothing to the caller.
        if error.errno and (error.filename is None or Path(error.filename) in drafts):
            error.filename = os.path.commonpath(paths)
        raise
    finally:
        for draft in moves:
            draft.unlink(missing_ok=True)


def _beside(target: Path, suffix: str) -> Path:
    return target.with_name(f".{target.name}.{secrets.token_hex(4)}.{suffix}")


def _move_together(moves: dict[Path, Path]) -> None:
    """Windows cannot move a file that a program has open. The finished drafts are then kept."""
    earlier = {target: _beside(target, "old") for target in moves.values() if target.exists()}
    try:
        with ExitStack() as undo:
            for source, destination in [*earlier.items(), *moves.items()]:
                source.replace(destination)
                undo.callback(destination.replace, source)
            undo.pop_all()
    except OSError as error:
        stuck = moves.get(source, source)
        kept = stuck.parent / f"new-{secrets.token_hex(4)}"
        kept.mkdir()
        for draft, target in moves.items():
            shutil.move(draft, kept / target.name)
        cause = (
            f"{error.strerror}. Another program may have it open. The earlier files are "
            f"unchanged, and the new ones are in {kept}"
        )
        raise OSError(error.errno, cause, str(stuck)) from None
    for aside in earlier.values():
        with suppress(OSError):
            aside.unlink()
