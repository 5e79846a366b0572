"""What the reader of every format is given."""

from collections.abc import Callable
from dataclasses import dataclass, field

from kinfold._caveat import Caveat
from kinfold._errors import InputError
from kinfold.tables._formats import DataFile
from kinfold.tables._options import Expected, ReadOptions


@dataclass(frozen=True, kw_only=True)
class Request:
    file: DataFile
    options: ReadOptions
    expected: Expected
    chunk: int | None  # rows to a piece, or None for the whole table
    advance: Callable[[float], None]  # told each further share of the file that is read
    # The reader's account of what it decided, and of what it doubts.
    facts: dict[str, str]
    caveats: list[Caveat] = field(default_factory=list)

    def damaged(self, error: object) -> InputError:
        return InputError(
            f"{self.file.name} is damaged, or cannot be read as {self.file.format}: {error}"
        )
