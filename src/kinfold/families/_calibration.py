"""Probabilities that come true as often as they say, by one sharpness and a bias for each class."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from kinfold._types import Floats
from kinfold.families._rows import TrainingRows

_FLOOR = 0.01  # of a class's frequency: a vote of 0 is not certainty
# Pulls towards leaving the probabilities as they are, in units of the summed log loss.
_SHARPNESS_PENALTY, _BIAS_PENALTY = 5.0, 10.0


@dataclass(frozen=True)
class Calibration:
    frequencies: Floats
    sharpness: float  # 1 changes nothing, and 0 gives every row the frequencies
    biases: Floats

    def __call__(self, probabilities: Floats) -> Floats:
        return softmax(self._logits(self._evidence(probabilities)), axis=1)

    def _evidence(self, probabilities: Floats) -> Floats:
        return np.log(probabilities / self.frequencies + _FLOOR)

    def _logits(self, evidence: Floats) -> Floats:
        return np.log(self.frequencies) + self.sharpness * evidence + self.biases


def fit_calibration(held_out: Floats, tested: TrainingRows, frequencies: Floats) -> Calibration:
    frequencies = np.maximum(frequencies, 1e-12)  # a class may be absent from these rows
    start = np.concatenate([[1.0], np.zeros(len(frequencies))])
    penalties = np.concatenate([[_SHARPNESS_PENALTY], np.full(len(frequencies), _BIAS_PENALTY)])

    def calibration(values: Floats) -> Calibration:
        return Calibration(frequencies, float(values[0]), values[1:])

    evidence, ideal = calibration(start)._evidence(held_out), tested.ideal
    weights = np.ones((len(tested), 1)) if tested.weights is None else tested.weights[:, None]

    def loss_and_gradient(values: Floats) -> tuple[float, Floats]:
        logs = log_softmax(calibration(values)._logits(evidence), axis=1)
        misses, moved = weights * (np.exp(logs) - ideal), values - start
        gradient = np.concatenate([[(misses * evidence).sum()], misses.sum(axis=0)])
        return penalties @ moved**2 - (
            weights * ideal * logs
        ).sum(), gradient + 2 * penalties * moved

    bounds = [(0, None)] + [(None, None)] * len(frequencies)
    return calibration(minimize(loss_and_gradient, start, jac=True, bounds=bounds).x)
