"""A file's decimal mark and date order, gathered from its columns, in one piece or in many."""

from kinfold._types import Floats
from kinfold.tables._options import ReadOptions
from kinfold.tables._raw_column import RawColumn


class Conventions:
    """A column is read as the caller says; failing that, as its own cells show; then as the file's
    other columns agree; then as is `usual`, which is how a model's training file was written.
    """

    def __init__(
        self,
        options: ReadOptions,
        *,
        usual_mark: str | None = None,
        usual_order: str | None = None,
        dates_agree: bool = True,
    ) -> None:
        self._options, self._usual_mark, self._usual_order = options, usual_mark, usual_order
        self._dates_agree = dates_agree  # whether one column's order speaks for another's
        self._shown: dict[str, dict[str, str]] = {"number": {}, "date": {}}
        self._point_in_doubt = False

    def observe(self, column: RawColumn, kind: str) -> None:
        """What a column first shows holds for all of it, so a cell that disagrees is reported."""
        if kind not in self._shown or column.name in self._shown[kind]:
            return
        shown = column.shown_mark() if kind == "number" else column.dates.shown_order()
        if shown:
            self._shown[kind][column.name] = shown
        elif kind == "number" and not self._point_in_doubt:
            semicolons = column.table.facts.get("separator") == ";"
            self._point_in_doubt = semicolons or column.doubts_a_point()

    def is_settled(self, column: RawColumn, kind: str) -> bool:
        """Whether no later part of the file could change how these cells are read."""
        given = self._options.decimal if kind == "number" else self._options.dates
        shown = column.name in self._shown.get(kind, {})
        return bool(given) or shown or not column.is_ambiguous(kind)

    def mark(self) -> str | None:
        """The file's decimal mark. With no sign either way, a point is a decimal point."""
        if self._options.decimal:
            return self._options.decimal
        if shown := set(self._shown["number"].values()):
            return shown.pop() if len(shown) == 1 else None
        return self._usual_mark or (None if self._point_in_doubt else ".")

    def order(self) -> str | None:
        if self._options.dates:
            return self._options.dates
        if self._dates_agree and (shown := set(self._shown["date"].values())):
            return shown.pop() if len(shown) == 1 else None
        return self._usual_order

    def values(self, column: RawColumn, kind: str) -> Floats:
        """One number per row, NaN where missing."""
        if kind == "number":
            own = self._shown[kind].get(column.name) or column.shown_mark()
            return column.values(kind, self._options.decimal or own or self.mark())
        if kind == "date":
            own = self._shown[kind].get(column.name)
            return column.values(kind, self._options.dates or own or self.order())
        return column.values(kind)

    def local_days(self, column: RawColumn) -> Floats:
        """Dates by the clock on the wall, which is what a weekday or an hour goes by."""
        return self.values(column, "date") + column.dates.zone[column.codes] / 24
