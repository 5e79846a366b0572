"""Pack rows of text into one buffer, so that no object is made for each cell.

Every cell is UTF-8 and is followed by one byte: ROW_END if it is the last of its row, and CELL_END
otherwise. `pack_text` gives what the csv module and `pack_rows` would, or declines.
"""

from typing import NamedTuple

import numpy as np

from kinfold._types import Array, Bools, Ints

CELL_END, ROW_END = "\x1f", "\x1e"
_ENDS_AS_SPACES = str.maketrans(CELL_END + ROW_END, "  ")
_QUOTE, _SPACE = b'" '
_KEPT_QUOTE = 0xFF  # which is in no UTF-8 text
_VISIBLE = (np.arange(256) > _SPACE) & ~np.isin(np.arange(256), list("\xa0".encode()))


class PackedRows(NamedTuple):
    lines: Ints
    data: bytes
    ends: Ints  # of each cell, in `data`


def pack_rows(lines: list[int], rows: list[list[str]]) -> PackedRows:
    texts = [CELL_END.join(row) for row in rows]
    joined = "".join(texts)
    if ROW_END in joined or joined.count(CELL_END) != sum(len(row) - 1 for row in rows):
        texts = [CELL_END.join(cell.translate(_ENDS_AS_SPACES) for cell in row) for row in rows]
    data = (ROW_END.join(texts) + ROW_END).encode()
    return PackedRows(np.array(lines), data, _ends(data))


def pack_text(text: str, *, separator: str, width: int, first_line: int) -> PackedRows | None:
    """Whole lines at once, if each is plainly a row of `width` cells. Otherwise None."""
    if CELL_END in text or ROW_END in text or not separator.isascii():
        return None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    ends = bytes.maketrans(f"{separator}\n".encode(), f"{CELL_END}{ROW_END}".encode())
    data = (text if text.endswith("\n") else text + "\n").encode().translate(ends)
    if '"' in text:
        if (unquoted := _unquoted(data, separator)) is None:
            return None
        data = unquoted
    elif separator != "\t" and " " in text:
        data = _without_leading_spaces(data)
    values, places = _bytes(data), _ends(data)
    last_cells = values[places] == ord(ROW_END)
    n_rows = np.count_nonzero(last_cells)
    if len(places) != n_rows * width or not last_cells[width - 1 :: width].all():
        return None
    if _has_empty_row(values, row_starts=np.append(0, places[width - 1 : -1 : width] + 1)):
        return None
    return PackedRows(np.arange(n_rows) + first_line, data, places)


def _bytes(data: bytes) -> Array:
    return np.frombuffer(data, np.uint8)


def _is_end(values: Array) -> Bools:
    return (values | 1) == ord(CELL_END)  # the two differ in their last bit


def _ends(data: bytes) -> Ints:
    return np.flatnonzero(_is_end(_bytes(data)))


def _unquoted(data: bytes, separator: str) -> bytes | None:
    """None unless every quote opens a cell, closes one on the same line, or is doubled."""
    values = _bytes(data).copy()
    quotes = np.flatnonzero(values == _QUOTE)
    if len(quotes) % 2:
        return None
    opening, closing = quotes[::2], quotes[1::2]
    around = values[np.concatenate([opening - 1, closing + 1])]  # before the first is a row's end
    if not (_is_end(around) | (around == _QUOTE)).all():
        return None
    lengths = closing - opening
    inside = np.repeat(closing - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
    false_ends = inside[_is_end(values[inside])]
    if (values[false_ends] == ord(ROW_END)).any():
        return None
    values[false_ends] = ord(separator)
    values[opening[values[opening - 1] == _QUOTE]] = _KEPT_QUOTE
    data = values.tobytes()
    if separator != "\t":
        data = _without_leading_spaces(data)
    return data.translate(bytes.maketrans(bytes([_KEPT_QUOTE]), b'"'), delete=b'"')


def _without_leading_spaces(data: bytes) -> bytes:
    values = _bytes(data)
    places = np.flatnonzero(values == _SPACE)
    places, leading = places[_is_end(values[places - 1])], []
    while len(places):
        leading.append(places)
        places = places[values[places + 1] == _SPACE] + 1
    return np.delete(values, np.concatenate(leading)).tobytes() if leading else data


def _has_empty_row(values: Array, row_starts: Ints) -> bool:
    """It errs towards yes, for a row of control characters."""
    if _VISIBLE[values[row_starts]].all():
        return False
    return not np.logical_or.reduceat(_VISIBLE[values], row_starts).all()
