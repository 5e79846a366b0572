"""Paired tests of the difference between two learners."""

from typing import NamedTuple

from kinfold._types import Ints
from kinfold.inference.intervals import _formulas
from kinfold.inference.intervals._formulas import Estimate, Scale
from kinfold.inference.intervals._intervals import INTERVALS
from kinfold.inference.intervals._scores import Evidence, Scores, bootstrap_scores

# Each test is the corrected t, with its 1/J term no less than this fraction of 1/K. sharp_t has
# about the least floor that keeps false positives near 5%: see studies/README.md.
FLOORS = {"sharp_t": 0.4, "fold_floor_t": 1.0, "corrected_t": 0.0}
_SHARP_OVER_GROUPS = 0.7


def floor_of(test: str, grouped: bool) -> float:
    return _SHARP_OVER_GROUPS if test == "sharp_t" and grouped else FLOORS[test]


class Paired(NamedTuple):
    """One pair's test, before it is adjusted for the others."""

    estimate: Estimate
    p_value: float
    method: str
    scale: Scale


def on_splits(difference: Evidence, interval: str, test: str | None) -> Paired:
    """Use `test` on the scores of shuffled splits. Where there are none, use `interval`."""
    design, scores = difference.design, difference.scores
    by_row = design.kind == "leave-one-out" and interval != "shaped_t"
    if test is None or scores.pooled or by_row or design.kind in ("single", "forward"):
        test, estimate = interval, INTERVALS[interval].estimate(difference)
    else:
        floor = floor_of(test, design.grouped)
        estimate = _formulas.corrected_t(scores.split_scores, design.test_fraction, floor)
    return Paired(estimate, estimate.p_value(), test, scores.scale)


def on_held_out(paired: Scores, interval: str, units: Ints, seed: int) -> Paired:
    """Test the difference of two fitted models' scores, in the way that matches `interval`."""
    gains = paired.row_scores
    if interval == "bootstrap" or gains is None:
        error = float(bootstrap_scores(paired, units, seed).std(ddof=1))
        estimate = Estimate(paired.estimate, error, int(units.max()))
        return Paired(estimate, estimate.p_value(), "paired_bootstrap", paired.scale)
    estimate = _formulas.scaled_t(gains, 1 / len(gains))
    if interval == "wilson":
        p_value = _formulas.mcnemar(int((gains > 0).sum()), int((gains < 0).sum()))
        return Paired(estimate, p_value, "mcnemar", paired.scale)
    return Paired(estimate, estimate.p_value(), "paired_t", paired.scale)
