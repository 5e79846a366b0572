"""A job's metric, and its figures in the units that people read: losses are positive."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from kinfold._errors import InputError, spell
from kinfold._flags import SCORINGS
from kinfold._types import Array, Params
from kinfold.inference import figures
from kinfold.scoring import METRICS, CostScorer, Metric, scoring_for
from kinfold.tables import Dataset, as_text

COST = "cost"  # the metric of a `miss_cost`
_OVER_CLASSES = {"f1": "f1_macro", "roc_auc": "roc_auc_ovr"}  # with more than two


class HasInterval(Protocol):
    @property
    def estimate(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


@dataclass(frozen=True)
class ShownMetric:
    name: str  # as `--scoring` takes it
    record: Metric
    positive: int | None = None  # the class that it is about, as a place among the classes
    positive_label: Any = None

    @property
    def sign(self) -> int:
        return self.record.sign

    @property
    def title(self) -> str:
        if not self.record.has_positive:
            return self.record.title
        return f"{self.record.title} for {as_text(self.positive_label)}"

    @property
    def heading(self) -> str:
        return self.title[0].upper() + self.title[1:]

    @property
    def scoring(self) -> Any:
        if self.name == COST:
            return CostScorer(positive=self.positive, miss_cost=self.record.miss_cost)
        return scoring_for(self.record.name, self.positive)

    @property
    def pool(self) -> bool | str:
        """A fold's R² depends on that fold's own variance, so it is taken of all rows at once."""
        return True if self.record.relative_to_fold else "auto"

    def values(self, result: HasInterval) -> tuple[float, float, float]:
        """The estimate, then its lower and upper limit."""
        estimate, *limits = (
            self.sign * value + 0.0 for value in (result.estimate, result.low, result.high)
        )
        return estimate, min(limits), max(limits)

    def to_dict(self, result: HasInterval) -> Params:
        return dict(zip(("estimate", "low", "high"), self.values(result), strict=True))

    def ranged(self, result: HasInterval) -> str:
        return "{} ({} to {})".format(*figures(*self.values(result)))


def shown_metric(
    data: Dataset, asked: str, positive: int | None, miss_cost: float | None = None
) -> ShownMetric:
    known, classes = SCORINGS[data.schema.task], data.schema.classes
    name = str(asked).lower()
    if name == COST and miss_cost and positive is not None:
        return ShownMetric(
            COST, CostScorer(miss_cost=miss_cost).metric, positive, classes[positive]
        )
    name = {theirs: ours for ours, theirs in known.items()}.get(name, name)
    if name not in known:
        raise InputError(
            f"{spell('scoring', asked)} is not an option for {data.schema.task} "
            f"({data.task_reason}). Use one of {', '.join(known)}."
        )
    many = len(classes) > 2
    record = METRICS[_OVER_CLASSES[name] if many and name in _OVER_CLASSES else known[name]]
    if not record.has_positive:
        require_positive_target(metric := ShownMetric(name, record), data.y)
        return metric
    if positive is None:
        raise InputError(
            f"{spell('scoring', asked)} is about one class of two, and there are {len(classes)}. "
            "Use balanced_accuracy or f1_macro."
        )
    return ShownMetric(name, record, positive, classes[positive])


def require_positive_target(metric: ShownMetric, y: Array) -> None:
    if metric.name == "mape" and (count := np.count_nonzero(y <= 0)):
        raise InputError(
            f"{spell('scoring', 'mape')} divides by the target, which is 0 or less in {count:,} "
            "rows. Use mae."
        )


def find_positive(data: Dataset, label: Any) -> int:
    """The place of the class that the caller named. A command can only name it as text."""
    classes, option = data.schema.classes, spell("positive", label)
    if len(classes) != 2:
        found = f"there are {len(classes)}" if classes else "the target is a quantity"
        raise InputError(f"{option} names one class of two, and {found}.")
    texts, wanted = [as_text(item) for item in classes], as_text(label).strip()
    for matches in (
        [text == wanted or item == label for item, text in zip(classes, texts, strict=True)],
        [text.casefold() == wanted.casefold() for text in texts],
    ):
        if matches.count(True) == 1:
            return matches.index(True)
    raise InputError(f"{option} is not a class. The classes are {classes[0]!r} and {classes[1]!r}.")
