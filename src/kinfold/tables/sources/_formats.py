"""Tell a file's format by its first bytes, and open it through gzip or zip if it is packed."""

import gzip
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, cast

from kinfold._errors import InputError, spell
from kinfold.tables._limits import byte_limit, check_bytes, unpacked_size
from kinfold.tables._raw_table import DataFile

_HEAD = 1 << 16
_ARFF = rb"(?i)(\xef\xbb\xbf)?(\s++|%[^\n]*+)*+@relation\s"
_READ = {
    "gzip": rb"\x1f\x8b",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "Parquet": rb"PAR1",
    "xls": rb"\xd0\xcf\x11\xe0",
    "Stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "SPSS": rb"\$FL[23]@",
    "ARFF": _ARFF,
}
_EXPORT = "Save the table as CSV."
_UNPACK = "Unpack it first."
# What a file is, how it starts, and what to do instead.
_NOT_READ = [
    ("a bzip2 archive", rb"BZh\d1AY&SY", _UNPACK),
    ("an xz archive", rb"\xfd7zXZ\x00", _UNPACK),
    ("a Zstandard archive", rb"\x28\xb5\x2f\xfd", _UNPACK),
    ("a 7-Zip archive", rb"7z\xbc\xaf", _UNPACK),
    ("a RAR archive", rb"Rar!\x1a", _UNPACK),
    ("a tar archive", rb"(?s).{257}ustar(\x00|  \x00)", _UNPACK),
    ("a PDF document", rb"%PDF-", _EXPORT),
    ("an RTF document", rb"\{\\rtf", _EXPORT),
    ("an image", rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", _EXPORT),
    ("an SQLite database", rb"SQLite format 3\x00", _EXPORT),
    ("an Access database", rb"\x00\x01\x00\x00Standard (Jet|ACE)", _EXPORT),
    ("an HDF5 file", rb"\x89HDF", _EXPORT),
    ("an Arrow or Feather file", rb"ARROW1|FEA1", "Save the table as Parquet."),
    ("a NumPy array", rb"\x93NUMPY", _EXPORT),
    ("a Python pickle", rb"\x80[\x02-\x05]", _EXPORT),
    ("a MATLAB file", rb"MATLAB \d\.\d MAT-file", _EXPORT),
    ("an R data file", rb"RD[AX][23]\n|X\n\x00\x00\x00[\x02\x03]", _EXPORT),
    ("a SAS file", rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB", _EXPORT),
    ("JSON", rb'(\xef\xbb\xbf)?\s*(\{\s*"[^"\n]*"\s*:|\[\s*(\{\s*"|\[\s*["\d-]))', _EXPORT),
    ("a web page", rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html[\s>]|table[\s>])", _EXPORT),
    ("XML", rb"(\xef\xbb\xbf)?\s*<\?xml", _EXPORT),
    ("a Git LFS pointer", rb"version https://git-lfs", "Fetch the data with `git lfs pull`."),
]
# Formats that are zip archives inside, by a member that they have.
_WORKBOOK_MEMBERS = {"xl/workbook.xml": "xlsx", "xl/workbook.bin": "xlsx", "content.xml": "ods"}
_OTHER_MEMBERS = {
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "Index/Document.iwa": "an Apple Numbers or Pages document",
    "model.json": "a Kinfold model",
}
_TABLE_SUFFIXES = ".csv .tsv .tab .data .dat .xlsx .xls .ods .parquet .arff .dta .sav .zsav"
_NOTES = re.compile(r"(?i)read.?me|licen[cs]e|\.(md|names|pdf)$")


@contextmanager
def opened(
    path: Path, *, member: str | None, chunked: bool, facts: dict[str, str]
) -> Iterator[DataFile]:
    """`member` chooses among the tables of a zip archive."""
    on_disk = path.stat().st_size
    limit = byte_limit(on_disk, chunked=chunked)
    file = _identified(path.name, on_disk, lambda: path.open("rb"))
    if file.format == "gzip":
        with gzip.open(path) as stream:
            size = unpacked_size(cast(IO[bytes], stream), limit)
        check_bytes(path.name, size, limit)
        yield _inner(path.name, size, lambda: cast(IO[bytes], gzip.open(path)))  # noqa: SIM115
    elif file.format == "zip":
        with zipfile.ZipFile(path) as archive:
            # Reading a member fails if it holds more than its stated size.
            check_bytes(path.name, sum(info.file_size for info in archive.infolist()), limit)
            info = _only_table(archive, path.name, member)
            facts["member"] = info.filename
            yield _inner(info.filename, info.file_size, lambda: archive.open(info))
    else:
        if file.format != "Parquet":
            check_bytes(path.name, on_disk, limit)
        yield file


def _inner(name: str, size: int, opener: Callable[[], IO[bytes]]) -> DataFile:
    file = _identified(name, size, opener)
    if file.format in ("gzip", "zip"):
        raise InputError(f"{name} is an archive within an archive. {_UNPACK}")
    return file


def _identified(name: str, size: int, opener: Callable[[], IO[bytes]]) -> DataFile:
    with opener() as stream:
        head = stream.read(_HEAD)
        for what, start, remedy in _NOT_READ:
            if re.match(start, head):
                raise InputError(f"{name} is {what}, which Kinfold does not read. {remedy}")
        found = next((key for key, start in _READ.items() if re.match(start, head)), "text")
        if found == "zip":
            found = _kind_of_zip(name, stream)
    return DataFile(name=name, format=found, size=size, open=opener)


def _kind_of_zip(name: str, stream: IO[bytes]) -> str:
    with zipfile.ZipFile(stream) as archive:
        members = set(archive.namelist())
    for member in members & _OTHER_MEMBERS.keys():
        raise InputError(f"{name} is {_OTHER_MEMBERS[member]}, not a table. {_EXPORT}")
    return next((kind for member, kind in _WORKBOOK_MEMBERS.items() if member in members), "zip")


def _only_table(archive: zipfile.ZipFile, name: str, wanted: str | None) -> zipfile.ZipInfo:
    files = {
        PurePosixPath(info.filename): info
        for info in archive.infolist()
        if not info.is_dir() and not re.search(r"(^|/)(\.[^/]|__MACOSX)", info.filename)
    }
    chosen = [path for path in files if wanted in (path.name, str(path))]
    chosen = chosen or [path for path in files if path.suffix.lower() in _TABLE_SUFFIXES.split()]
    chosen = chosen or [path for path in files if not _NOTES.search(path.name)]
    if not chosen:
        raise InputError(f"{name} is a zip archive that holds no table.")
    if len(chosen) > 1:
        listed = ", ".join(repr(str(path)) for path in chosen[:10])
        raise InputError(
            f"{name} is a zip archive of {len(chosen):,} files. "
            f"Choose one with {spell('sheet')}: {listed}."
        )
    info = files[chosen[0]]
    if info.flag_bits & 1:
        raise InputError(f"{name} is a zip archive with a password. {_UNPACK}")
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{name} is a zip archive with an unusual compression. {_UNPACK}")
    return info
