"""Limits on input, checked before the work that they guard."""

from typing import IO

from kinfold._errors import InputError

MAX_BYTES = 512 << 20  # once unpacked
MAX_EXPANSION = 50  # of an archive that is read in chunks, and so may be larger than MAX_BYTES
MAX_LINE = 10_000_000  # characters
MAX_CELLS = 50_000_000
MAX_COLUMNS = 5_000
MAX_CLASSES = 1000
MIN_ROWS = 10
LARGEST_TARGET = 1e70  # errors are squared, and an interval for their mean squares them again

_BLOCK = 1 << 22


def check_cells(n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(f"The table has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if n_rows * n_columns > MAX_CELLS:
        raise InputError(
            f"The table has over {MAX_CELLS:,} cells, which is the limit. "
            "Take a sample of its rows."
        )


def byte_limit(size_on_disk: int, *, chunked: bool) -> int:
    return max(MAX_BYTES, MAX_EXPANSION * size_on_disk) if chunked else MAX_BYTES


def check_bytes(name: str, size: int, limit: int | None = None) -> None:
    limit = limit or MAX_BYTES
    if size > limit:
        raise InputError(
            f"{name} holds over {limit >> 20:,} MB of data, which is the limit. Take a sample "
            "of its rows."
        )


def unpacked_size(stream: IO[bytes], limit: int) -> int:
    """Counted only until it is past `limit`."""
    size = 0
    while size <= limit and (block := stream.read(_BLOCK)):
        size += len(block)
    return size
