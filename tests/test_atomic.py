"""Files are replaced all together or not at all, and nothing finished is lost."""

import errno
import os
from pathlib import Path

import pytest

from kinfold._atomic import replacing

NAMES = ["report.html", "out-of-fold.csv", "model.kinfold"]


def write(folder, text, names=NAMES):
    with replacing(*(folder / name for name in names)) as drafts:
        for draft in drafts:
            draft.write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400])
def test_a_replaced_file_keeps_its_mode(mode, tmp_path):
    write(tmp_path, "old")
    path = tmp_path / NAMES[-1]
    path.chmod(mode)
    with replacing(path) as [outer], replacing(outer) as [draft]:
        draft.write_text("new")
        assert draft.stat().st_mode & 0o077 == 0
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", mode)
    write(tmp_path, "newer")
    assert path.stat().st_mode & 0o777 == mode
    assert contents(tmp_path) == dict.fromkeys(NAMES, "newer")


@pytest.mark.parametrize("name", NAMES)
def test_a_file_that_another_program_holds_loses_neither_the_old_nor_the_new(
    name, tmp_path, monkeypatch
):
    write(tmp_path, "old")
    held, replace = tmp_path / name, Path.replace

    def as_on_windows(source, target):
        if held in (source, target):
            raise PermissionError(errno.EACCES, "Access is denied", str(source))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    with pytest.raises(PermissionError, match="may have it open") as raised:
        write(tmp_path, "new")
    [kept] = tmp_path.glob("new-*")
    assert (raised.value.filename, str(kept) in raised.value.strerror) == (str(held), True)
    assert contents(tmp_path) == dict.fromkeys(NAMES, "old")
    assert contents(kept) == dict.fromkeys(NAMES, "new")
