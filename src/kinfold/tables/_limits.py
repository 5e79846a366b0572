"""Limits on input size, checked before the work that they guard."""

import gzip
import re
import zipfile
from pathlib import Path

MAX_BYTES = 512 << 20  # once unpacked
MAX_CELLS = 50_000_000
MAX_COLUMNS = 5_000
MAX_EXPANSION = 50  # of an archive that is read in chunks, and so may be larger than MAX_BYTES

_CHUNK = 1 << 24
_CELL_ADDRESS = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"')


def check_cells(n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"The table has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if n_rows * n_columns > MAX_CELLS:
        raise ValueError(
            f"The table has over {MAX_CELLS:,} cells, which is the limit. "
            "Take a sample of its rows."
        )


def check_text_size(path: Path, packed: bool, chunked: bool) -> None:
    size = path.stat().st_size
    limit = max(MAX_BYTES, MAX_EXPANSION * size) if chunked else MAX_BYTES
    if packed:
        with gzip.open(path) as stream:
            size = 0
            while size <= limit and (chunk := stream.read(_CHUNK)):
                size += len(chunk)
    _check_bytes(path, size, limit)


def check_workbook(path: Path) -> None:
    """A sheet is read as a full rectangle, so one far-off cell in a tiny file can fill memory."""
    with zipfile.ZipFile(path) as archive:
        _check_bytes(path, sum(member.file_size for member in archive.infolist()), MAX_BYTES)
        for member in archive.infolist():
            last_row, last_column, tail = 0, b"", b""
            with archive.open(member) as stream:  # it fails if the size above was untrue
                while chunk := stream.read(_CHUNK):
                    if found := _CELL_ADDRESS.findall(tail + chunk):
                        last_column = max(last_column, *{c for c, _ in found}, key=_column_number)
                        last_row = max(last_row, max(int(row) for _, row in found))
                    tail = chunk[-200:]
            check_cells(last_row, _column_number(last_column))


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _check_bytes(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(
            f"{path.name} holds over {limit >> 20:,} MB of data, which is the limit. Take a sample "
            "of its rows."
        )
