"""Paired tests of the difference between two learners."""

from typing import NamedTuple

from kinfold.inference import _formulas
from kinfold.inference._bootstrap import bootstrap_scores
from kinfold.inference._comparison import Difference
from kinfold.inference._evidence import Evidence
from kinfold.inference._formulas import Estimate
from kinfold.inference._holdout import HeldOut
from kinfold.inference._intervals import INTERVALS
from kinfold.inference._result import Evaluation
from kinfold.inference._scales import Scale

# Each is the corrected t, with its 1/J term no less than this fraction of 1/K. The sharp one's
# was about the least that kept false positives near 5% in a first simulation;
# studies/comparisons.py checks it on other draws.
FLOORS = {"sharp_t": 0.4, "fold_floor_t": 1.0, "corrected_t": 0.0}
_SHARP_OVER_GROUPS = 0.7  # there, 0.4 gave just over 6% of false positives


def floor_of(test: str, grouped: bool) -> float:
    return _SHARP_OVER_GROUPS if test == "sharp_t" and grouped else FLOORS[test]


class Paired(NamedTuple):
    """One pair's test, before it is adjusted for the others."""

    estimate: Estimate
    p_value: float
    method: str
    scale: Scale


def on_splits(difference: Evidence, interval: str, test: str | None) -> Paired:
    """By `test` where there are scores of shuffled splits, and otherwise as `interval` does it."""
    design, scores = difference.design, difference.scores
    singly = design.kind == "leave-one-out" and interval != "shaped_t"
    if test is None or scores.pooled or singly or design.kind in ("single", "forward"):
        test, estimate = interval, INTERVALS[interval].estimate(difference)
    else:
        floor = floor_of(test, design.grouped)
        estimate = _formulas.corrected_t(scores.split_scores, design.test_fraction, floor)
    return Paired(estimate, estimate.p_value(), test, scores.scale)


def on_held_out(first: HeldOut, second: HeldOut, seed: int) -> Paired:
    paired, interval = first.scores.minus(second.scores), first.evaluation.method
    gains = paired.row_scores
    if interval == "bootstrap" or gains is None:
        error = float(bootstrap_scores(paired, first.units, seed).std(ddof=1))
        estimate = Estimate(paired.estimate, error, int(first.units.max()))
        return Paired(estimate, estimate.p_value(), "paired_bootstrap", paired.scale)
    estimate = _formulas.scaled_t(gains, 1 / len(gains))
    if interval == "wilson":
        p_value = _formulas.mcnemar(int((gains > 0).sum()), int((gains < 0).sum()))
        return Paired(estimate, p_value, "mcnemar", paired.scale)
    return Paired(estimate, estimate.p_value(), "paired_t", paired.scale)


def judge(
    evaluations: dict[str, Evaluation], tests: dict[tuple[str, str], Paired], level: float
) -> list[Difference]:
    # Two routes to one model differ by rounding, with almost no variance. That is no evidence.
    rounding = 1e-9 * max(abs(result.estimate) for result in evaluations.values())
    raw = [1.0 if abs(t.estimate.centre) <= rounding else t.p_value for t in tests.values()]
    differences = []
    for ((first, second), test), unadjusted, p_value in zip(
        tests.items(), raw, _formulas.holm(raw), strict=True
    ):
        a, b = evaluations[first], evaluations[second]
        verdict = "better" if test.estimate.centre > 0 else "worse"
        low, high = test.scale.clip(*test.estimate.limits(level))
        differences.append(
            Difference(
                first=first,
                second=second,
                estimate=test.estimate.centre,
                low=low,
                high=high,
                p_value=p_value,
                unadjusted_p_value=unadjusted,
                verdict=verdict if p_value < 1 - level else "inconclusive",
                method=test.method,
                intervals_overlap=a.low <= b.high and b.low <= a.high,
            )
        )
    return differences
