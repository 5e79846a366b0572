"""A text file's table. Regular blocks of lines are packed at once, and others record by record."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from kinfold.tables import _limits
from kinfold.tables._layout import Layout
from kinfold.tables._packed import PackedTable
from kinfold.tables._packing import PackedRows, pack_rows, pack_text
from kinfold.tables._raw_table import RawTable, Record
from kinfold.tables._request import Request
from kinfold.tables._separators import SPACES, choose_separator
from kinfold.tables._text_file import TextFile

_BLOCK = 1 << 18  # characters; its masks should fit the processor's cache
_BATCH_CELLS = 200_000  # of records that are packed together
_LARGEST_CHUNK = 1 << 26  # bytes, for rows of very long cells


def read_text(request: Request) -> Iterator[RawTable]:
    with TextFile(request) as text:
        separator = request.options.separator
        if separator is None:
            with text.reopened() as again:
                separator = choose_separator(again.lines(), request.expected)
        request.facts["separator"] = separator
        layout = Layout(text.records(separator), request)
        pieces = _pieces(text, layout, request)
        if request.chunk is None:
            pieces = _within_limits(pieces, text, layout, request)
        for first in pieces:
            packed = PackedTable(_one_chunk(chain([first], pieces), request.chunk), layout.width)
            packed.parse_numbers()
            yield layout.table(packed.columns, packed.lines)


def _pieces(text: TextFile, layout: Layout, request: Request) -> Iterator[PackedRows]:
    separator, chunk = request.facts["separator"], request.chunk
    batch = min(chunk or _BATCH_CELLS, _BATCH_CELLS // layout.width)
    yield from _packed(layout.first_rows, batch)
    size = min(_BLOCK, chunk * layout.width) if chunk else _BLOCK
    while block := text.block(size):
        request.advance(len(block) / request.file.size)
        packed = None
        if separator != SPACES and not layout.may_have_comments(block):
            packed = pack_text(
                block, separator=separator, width=layout.width, first_line=text.line + 1
            )
        if packed is not None and layout.takes_whole(packed.lines):
            text.line += len(packed.lines)
            yield packed
        else:
            yield from _packed(layout.rows(text.records(separator, block)), batch)


def _packed(records: Iterable[Record], batch: int) -> Iterator[PackedRows]:
    records = iter(records)
    while rows := list(islice(records, batch)):
        yield pack_rows([row.line for row in rows], [row.cells for row in rows])


def _one_chunk(pieces: Iterator[PackedRows], chunk: int | None) -> Iterator[PackedRows]:
    n_rows = n_bytes = 0
    for piece in pieces:
        yield piece
        n_rows, n_bytes = n_rows + len(piece.lines), n_bytes + len(piece.data)
        if chunk and (n_rows >= chunk or n_bytes >= _LARGEST_CHUNK):
            return


def _within_limits(
    pieces: Iterator[PackedRows], text: TextFile, layout: Layout, request: Request
) -> Iterator[PackedRows]:
    """If the rows so far suggest that the file may be past the limit, its lines are counted."""
    n_rows, n_bytes, counted = 0, 0, False
    for piece in pieces:
        n_rows, n_bytes = n_rows + len(piece.lines), n_bytes + len(piece.data)
        _limits.check_cells(n_rows, layout.width)
        likely_cells = n_rows * layout.width * request.file.size / n_bytes
        if not counted and likely_cells > _limits.MAX_CELLS / 2:
            spared = layout.first_rows[0].line - 1 + len(request.options.skip_lines)
            text.check_rows(layout.width, separator=request.facts["separator"], spared=spared)
            counted = True
        yield piece
