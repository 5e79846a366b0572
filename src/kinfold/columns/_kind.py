"""What a kind of column does: detect itself, parse cells to values, and encode them as features."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from kinfold._caveat import Caveat
from kinfold._types import Array, Bools, Floats, Ints, Params
from kinfold.columns._raw_column import Convention, RawColumn, as_text

MISSING, UNSEEN = -1, -2  # the codes of a category that has none of its own
# Beyond an end of the training range, as multiples of that range:
FAR = 0.5  # from here a value is remarked on, and has no further pull
LATER = 3.0  # the same, for a time after the last
WILD = 10.0  # from here it is taken for a mistake
_WILD_ROWS = 0.05  # the most, at one end
_FEW_ROWS = 4


@dataclass(frozen=True)
class Feature:
    """One encoded column. A category holds codes. Any other is a quantity, with NaN for missing."""

    name: str
    column: str  # of the table. A date gives several features
    kind: str
    levels: list[str] = field(default_factory=list)  # the names of its codes, if it has any
    part: str | None = None  # of a date: month, weekday or hour

    @property
    def is_category(self) -> bool:
        return self.kind == "category"


@dataclass(frozen=True)
class Targets:
    """What an encoder or a model may learn from, besides the features."""

    y: Array  # numbers, or places among the classes
    n_classes: int  # 0 for regression; the rows need not have every class
    weights: Floats | None = None  # all positive
    groups: Ints | None = None
    time: Array | None = None

    def take(self, rows: Any) -> "Targets":
        def part(values: Array | None) -> Array | None:
            return None if values is None else values[rows]

        return Targets(
            self.y[rows], self.n_classes, part(self.weights), part(self.groups), part(self.time)
        )

    @property
    def ideal(self) -> Floats:
        """The outputs of a perfect model: the target in one column, or a 1 for the true class."""
        if self.n_classes:
            return (self.y[:, None] == np.arange(self.n_classes)).astype(float)
        return self.y[:, None].astype(float)

    @property
    def mean_output(self) -> Floats:
        """The best constant guess."""
        return np.average(self.ideal, axis=0, weights=self.weights)

    def loss(self, outputs: Floats) -> float:
        """The mean squared error. Summed over the classes, it is the Brier score."""
        return float(np.average(((outputs - self.ideal) ** 2).sum(axis=1), weights=self.weights))


class Learned(NamedTuple):
    column: "Column"
    values: Array  # of the rows that it was learned from
    remark: str = ""


class Encoder:
    """From one column's values to its features. This one learns nothing, and gives one feature."""

    def __init__(self, column: "Column") -> None:
        self.column = column
        self.features = [Feature(column.name, column.name, column.kind, column.levels)]

    def encode(self, values: Array) -> Floats:
        return values.reshape(-1, 1)

    def to_state(self) -> Params:
        """What `Column.restore_encoder` needs, as plain values and arrays."""
        return {}


class Column:
    """One typed column of a table. Each subclass is a kind, and is listed in `_registry.py`.

    A column is learned once, from the whole table, and never reads the target. Its encoder is
    fitted inside each split, and may.
    """

    kind: ClassVar[str]
    convention: ClassVar[Convention | None] = None

    def __init__(self, name: str) -> None:
        self.name = name
        self.levels: list[str] = []

    @classmethod
    def detect(cls, cells: RawColumn) -> bool:
        """Whether most of the cells are of this kind. Parsing reports any that are not."""
        raise NotImplementedError

    @classmethod
    def why_left_out(cls, cells: RawColumn, rows: Ints | slice) -> str | None:
        """The reason, if the column would be useless or misleading. `rows` have a target."""
        raise NotImplementedError

    @classmethod
    def count_missing(cls, cells: RawColumn, rows: Ints | slice) -> int:
        raise NotImplementedError

    @classmethod
    def learn(cls, cells: RawColumn, rows: Ints | slice, *, asked: bool) -> Learned:
        """`asked` says that the caller named the kind, and so needs no warning about it."""
        raise NotImplementedError

    def parse(self, cells: RawColumn) -> Array:
        """The values of new cells, with rows along the first axis."""
        raise NotImplementedError

    def is_missing(self, values: Array) -> Bools:
        raise NotImplementedError

    def is_strange(self, values: Array) -> Bools:
        """Which new values are unlike any in training."""
        raise NotImplementedError

    def strange_caveat(self, how_many: str, example: str) -> Caveat:
        raise NotImplementedError

    def show(self, value: Any) -> str:
        """One row's value, which is not missing, as people write it."""
        raise NotImplementedError

    def plain_encoder(self) -> Encoder:
        return Encoder(self)

    def fit_encoder(self, values: Array, targets: Targets) -> tuple[Encoder, Floats]:
        """With the features of these rows, none of which may depend on its own row's target."""
        encoder = self.plain_encoder()
        return encoder, encoder.encode(values)

    def seconds_to_encode(self, values: Array) -> float:
        """Roughly, for each row of a fit. A time limit is planned by it."""
        return 1e-7

    def restore_encoder(self, state: Params) -> Encoder:
        return self.plain_encoder()

    def to_state(self) -> Params:
        return {"name": self.name, "kind": self.kind}

    @classmethod
    def from_state(cls, state: Params) -> Self:
        raise NotImplementedError

    # Copies, comparisons and a checkpoint's signature go by the state, which leaves out caches.
    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_state, (self.to_state(),)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Column) and self.to_state() == other.to_state()

    def __repr__(self) -> str:
        return f"<{self.kind} column {self.name!r}>"


class Quantity(Column):
    """A column of one number for each row. `low` and `high` are its range in training."""

    can_be_time: ClassVar[bool] = True  # whether it may order the rows for forward splits
    is_time = False  # whether it does, so that later values are to be expected

    def __init__(self, name: str, low: float, high: float) -> None:
        super().__init__(name)
        self.low, self.high = low, high

    @classmethod
    def read(cls, cells: RawColumn) -> Floats:
        """One number for each row, NaN where missing."""
        raise NotImplementedError

    @classmethod
    def why_left_out(cls, cells: RawColumn, rows: Ints | slice) -> str | None:
        low, high = span(cls.read(cells))
        return None if low < high else "constant"

    @classmethod
    def count_missing(cls, cells: RawColumn, rows: Ints | slice) -> int:
        return int(np.count_nonzero(np.isnan(cls.read(cells)[rows])))

    @classmethod
    def learn(cls, cells: RawColumn, rows: Ints | slice, *, asked: bool) -> Learned:
        values = cls.read(cells)[rows]
        return Learned(cls(cells.name, *usual_span(values)), values)

    @classmethod
    def learn_as_time(cls, cells: RawColumn, rows: Ints | slice) -> Learned:
        learned = cls.learn(cells, rows, asked=True)
        assert isinstance(learned.column, Quantity)
        learned.column.is_time = True
        return learned

    def parse(self, cells: RawColumn) -> Array:
        return self.read(cells)

    def is_missing(self, values: Array) -> Bools:
        return np.isnan(values)

    def is_strange(self, values: Array) -> Bools:
        if self.is_time:
            return self._is_far(values, above=LATER)
        outside = (values < self.low) | (values > self.high)
        # Other units can put a whole column just past one end of a wide range.
        if len(values) > _FEW_ROWS and outside.mean() > 0.5:
            return outside
        return self._is_far(values, above=FAR)

    def times(self, values: Array) -> Floats:
        """As a `Calendar` takes them."""
        return values

    def _is_far(self, values: Floats, above: float) -> Bools:
        width = self.high - self.low
        return (values < self.low - FAR * width) | (values > self.high + above * width)

    def strange_caveat(self, how_many: str, example: str) -> Caveat:
        return Caveat(
            "out_of_range",
            f"In {how_many}, {self.name!r} is far outside the training range of "
            f"{self.show(self.low)} to {self.show(self.high)}, such as {example}. {self._advice}",
        )

    @property
    def _advice(self) -> str:
        return "The model knows nothing of that time." if self.is_time else "Check its units."

    def plain_encoder(self) -> Encoder:
        """A time would lie outside the training range in every split of a k-NN."""
        encoder = Encoder(self)
        encoder.features = [] if self.is_time else encoder.features
        return encoder

    def fit_encoder(self, values: Array, targets: Targets) -> tuple[Encoder, Floats]:
        return (encoder := Encoder(self)), encoder.encode(values)

    def restore_encoder(self, state: Params) -> Encoder:
        return Encoder(self)

    def show(self, value: Any) -> str:
        return as_text(float(f"{value:.10g}"))

    def to_state(self) -> Params:
        return super().to_state() | {"low": self.low, "high": self.high, "is_time": self.is_time}

    @classmethod
    def from_state(cls, state: Params) -> Self:
        column = cls(state["name"], float(state["low"]), float(state["high"]))
        column.is_time = state["is_time"]
        return column


def span(values: Floats) -> tuple[float, float]:
    """The lowest and the highest, past any NaN."""
    return float(np.fmin.reduce(values)), float(np.fmax.reduce(values))


def usual_span(values: Floats) -> tuple[float, float]:
    """As `span`, but without a few wild values that lie far apart from all the others."""
    values = np.sort(values[~np.isnan(values)])
    if not len(values):
        return np.nan, np.nan
    return -_highest_usual(-values[::-1]), _highest_usual(values)


def _highest_usual(values: Floats) -> float:
    """Of sorted values."""
    n_wild = max(1, int(_WILD_ROWS * len(values)))
    if len(values) < 10:
        return float(values[-1])
    bottom, top = values[n_wild], values[-1 - n_wild :]
    if top[-1] - top[0] <= WILD * (top[0] - bottom):  # no room for a gap
        return float(top[-1])
    top = np.unique(top)
    # Many different values past a gap are a second population, and no mistakes.
    top = top[-3 - len(values) // 500 :]
    widths = top[:-1] - bottom
    gaps = np.flatnonzero((widths > 0) & (np.diff(top) > WILD * widths))
    return float(top[gaps[0] if len(gaps) else -1])


def distinct_texts(items: Any, what: str) -> list[str]:
    """Check a list from a model file, which may have been edited."""
    are_texts = isinstance(items, list) and all(isinstance(item, str) for item in items)
    if not are_texts or len(set(items)) < len(items):
        raise ValueError(f"its {what} are not distinct texts")
    return items
