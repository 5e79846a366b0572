"""From the probabilities of two classes to a decision."""

from dataclasses import dataclass
from typing import Any

from kinfold._checks import check_between, check_option
from kinfold._errors import InputError, spell
from kinfold._types import Floats, Ints

RARE = 0.2  # of the rows. Below it, the likelier class is nearly always the common one


@dataclass(frozen=True)
class Decision:
    positive: int  # a place among the two classes
    threshold: float

    def __call__(self, probabilities: Floats) -> Ints:
        flagged = probabilities[:, self.positive] >= self.threshold
        return (flagged == bool(self.positive)).astype(int)


def check_threshold(threshold: Any, miss_cost: Any) -> None:
    if isinstance(threshold, str):
        check_option("threshold", threshold, ("auto", "balanced"), besides="a probability")
    else:
        check_between("threshold", threshold, 0, 1)
    if miss_cost is not None:
        check_between("miss_cost", miss_cost, 0)
        if threshold != "auto":
            raise InputError(
                f"{spell('threshold')} and {spell('miss_cost')} each set the threshold. Give one."
            )


def rarer(frequencies: Floats) -> int:
    """Of two classes; the later one if they are level."""
    return int(frequencies[1] <= frequencies[0])


def decide(
    frequencies: Floats, *, positive: int | None, threshold: float | str, miss_cost: float | None
) -> Decision:
    """With calibrated probabilities the best thresholds are known, so none is fitted to noise.

    Flagging pays where p × miss_cost ≥ 1 − p. Balanced accuracy prices a miss at the ratio of the
    classes' sizes, which makes its threshold the positive class's frequency.
    """
    positive = rarer(frequencies) if positive is None else positive
    if miss_cost is not None:
        return Decision(positive, 1 / (1 + miss_cost))
    if not isinstance(threshold, str):
        return Decision(positive, float(threshold))
    balanced = threshold == "balanced" or frequencies.min() < RARE
    return Decision(
        positive, float(frequencies[positive]) if balanced and frequencies.all() else 0.5
    )
