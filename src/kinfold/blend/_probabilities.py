"""From the families' probabilities to calibrated ones, and from those to a decision."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from kinfold._checks import check_between, check_option
from kinfold._errors import InputError, spell
from kinfold._types import Floats, Ints, Params
from kinfold.columns import Targets

RARE = 0.2  # of the rows. Below it, the likelier class is nearly always the common one
_FLOOR = 0.01  # of a class's frequency: a vote of 0 is not certainty
# Pulls towards leaving the probabilities as they are, in units of the summed log loss.
_SHARPNESS_PENALTY, _BIAS_PENALTY = 5.0, 10.0


@dataclass(frozen=True)
class Calibration:
    """Makes probabilities come true as often as they say."""

    frequencies: Floats
    sharpness: float  # 1 changes nothing, and 0 gives every row the frequencies
    biases: Floats  # one for each class

    def __call__(self, probabilities: Floats) -> Floats:
        return softmax(self._logits(self._evidence(probabilities)), axis=1)

    def to_state(self) -> Params:
        return {"frequencies": self.frequencies, "sharpness": self.sharpness, "biases": self.biases}

    @classmethod
    def from_state(cls, state: Params) -> Self:
        return cls(state["frequencies"], state["sharpness"], state["biases"])

    def _evidence(self, probabilities: Floats) -> Floats:
        return np.log(probabilities / self.frequencies + _FLOOR)

    def _logits(self, evidence: Floats) -> Floats:
        return np.log(self.frequencies) + self.sharpness * evidence + self.biases


def fit_calibration(held_out: Floats, tested: Targets, frequencies: Floats) -> Calibration:
    frequencies = np.maximum(frequencies, 1e-12)  # a class may be absent from these rows
    start = np.concatenate([[1.0], np.zeros(len(frequencies))])
    penalties = np.concatenate([[_SHARPNESS_PENALTY], np.full(len(frequencies), _BIAS_PENALTY)])

    def calibration(values: Floats) -> Calibration:
        return Calibration(frequencies, float(values[0]), values[1:])

    evidence, ideal = calibration(start)._evidence(held_out), tested.ideal
    weights = np.ones((len(ideal), 1)) if tested.weights is None else tested.weights[:, None]

    def loss_and_gradient(values: Floats) -> tuple[float, Floats]:
        logs = log_softmax(calibration(values)._logits(evidence), axis=1)
        misses, moved = weights * (np.exp(logs) - ideal), values - start
        gradient = np.concatenate([[(misses * evidence).sum()], misses.sum(axis=0)])
        loss = penalties @ moved**2 - (weights * ideal * logs).sum()
        return loss, gradient + 2 * penalties * moved

    bounds = [(0, None)] + [(None, None)] * len(frequencies)
    return calibration(minimize(loss_and_gradient, start, jac=True, bounds=bounds).x)


@dataclass(frozen=True)
class Decision:
    positive: int  # a place among the two classes
    threshold: float

    def __call__(self, probabilities: Floats) -> Ints:
        flagged = probabilities[:, self.positive] >= self.threshold
        return (flagged == bool(self.positive)).astype(int)

    def to_state(self) -> Params:
        return {"positive": self.positive, "threshold": self.threshold}

    @classmethod
    def from_state(cls, state: Params) -> Self:
        return cls(state["positive"], state["threshold"])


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


def decide(
    frequencies: Floats, positive: int, threshold: float | str, miss_cost: float | None
) -> Decision:
    """With calibrated probabilities the best thresholds are known, so none is fitted to noise.

    Flagging pays where p × miss_cost ≥ 1 − p. Balanced accuracy prices a miss at the ratio of the
    classes' sizes, which makes its threshold the positive class's frequency.
    """
    if miss_cost is not None:
        return Decision(positive, 1 / (1 + miss_cost))
    if not isinstance(threshold, str):
        return Decision(positive, float(threshold))
    balanced = threshold == "balanced" or frequencies.min() < RARE
    return Decision(
        positive, float(frequencies[positive]) if balanced and frequencies.all() else 0.5
    )
