"""The arithmetic of intervals and tests, and of limits that suit a metric's range."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import bdtr, ndtr, ndtri, stdtr, stdtrit

from kinfold._types import Floats, Ints
from kinfold.scoring import Metric

_ROUNDING = 1e-9


class Estimate(NamedTuple):
    """An estimate whose error follows Student's t, or with infinite `freedom` the normal law."""

    centre: float
    error: float
    freedom: float = np.inf

    def quantile(self, level: float) -> float:
        below = (1 + level) / 2
        return float(ndtri(below) if np.isinf(self.freedom) else stdtrit(self.freedom, below))

    def limits(self, level: float) -> tuple[float, float]:
        margin = self.quantile(level) * self.error
        return self.centre - margin, self.centre + margin

    def p_value(self) -> float:
        """Two-sided, against a true value of 0."""
        if not self.error:
            return 0.0 if self.centre else 1.0
        tail = -abs(self.centre) / self.error
        return 2 * float(ndtr(tail) if np.isinf(self.freedom) else stdtr(self.freedom, tail))


def scaled_t(scores: Floats, factor: float) -> Estimate:
    """The mean of scores, with their sample variance times `factor` as its variance."""
    return Estimate(
        float(scores.mean()), float(np.sqrt(scores.var(ddof=1) * factor)), len(scores) - 1
    )


def corrected_t(scores: Floats, test_fraction: float, floor: float = 0.0) -> Estimate:
    """Nadeau and Bengio's t for J split scores, with 1/J no less than `floor` × `test_fraction`.

    So with `floor=1`, repeats of K folds leave that term at 1/K.
    """
    return scaled_t(
        scores, max(1 / len(scores), floor * test_fraction) + test_fraction / (1 - test_fraction)
    )


def row_wald(scores: Floats, inflation: float = 1.0) -> Estimate:
    return Estimate(float(scores.mean()), float(np.sqrt(inflation * scores.var() / len(scores))))


def conservative_z(estimate: float, halves: Floats) -> Estimate:
    """`halves` holds the estimate within each half of each halving, as (halvings, 2)."""
    return Estimate(estimate, float(np.sqrt(np.mean(np.diff(halves) ** 2) / 2)))


def bates(outer: list[Floats], inner: list[Floats], n_folds: int, n_rows: int) -> Estimate:
    """Bates, Hastie and Tibshirani's estimate.

    For each fold, `outer` has its rows' scores, and `inner` those of cross-validating the rest.
    """
    excess = [
        (within.mean() - held_out.mean()) ** 2 - held_out.var(ddof=1) / len(held_out)
        for held_out, within in zip(outer, inner, strict=True)
    ]
    everything = np.concatenate(inner)
    least = everything.std(ddof=1) / np.sqrt(n_rows)
    error = np.sqrt(max(0.0, (n_folds - 1) / n_folds * float(np.mean(excess))))
    bias = (1 + (n_folds - 2) / n_folds) * (everything.mean() - np.concatenate(outer).mean())
    return Estimate(
        float(everything.mean() - bias), float(np.clip(error, least, least * n_folds**0.5))
    )


def newey_west(scores: Floats, lags: int) -> Estimate:
    """For a mean of scores in time order."""
    centred, n = scores - scores.mean(), len(scores)
    variance = centred @ centred / n
    for lag in range(1, lags + 1):
        variance += 2 * (1 - lag / (lags + 1)) * (centred[lag:] @ centred[:-lag]) / n
    return Estimate(float(scores.mean()), float(np.sqrt(max(variance, 0.0) / n)))


def wilson(rate: float, n: float, quantile: float) -> tuple[float, float]:
    w = quantile**2 / n
    margin = np.sqrt(w * rate * (1 - rate) + w**2 / 4)
    return float((rate + w / 2 - margin) / (1 + w)), float((rate + w / 2 + margin) / (1 + w))


def central_range(draws: Floats, level: float) -> list[float]:
    return np.quantile(draws, [(1 - level) / 2, (1 + level) / 2]).tolist()


def bootstrap_t(
    scores: Floats, level: float, draws: int, rng: np.random.Generator
) -> tuple[float, float]:
    mean, error, n = scores.mean(), scores.std(ddof=1), len(scores)
    statistics = np.zeros(draws)
    for draw in range(draws if error else 0):
        sample = scores[rng.integers(n, size=n)]
        # A draw of equal scores has no spread of its own; the sample's keeps the limits finite.
        statistics[draw] = (sample.mean() - mean) / (
            sample.std(ddof=1) if np.ptp(sample) else error
        )
    lower, upper = central_range(statistics, level)
    return float(mean - upper * error), float(mean - lower * error)


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p-value, from the rows that just one of two models got right."""
    n = only_first + only_second
    return min(1.0, 2 * float(bdtr(min(only_first, only_second), n, 0.5))) if n else 1.0


def holm(p_values: list[float]) -> list[float]:
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(stepped, 1.0)[np.argsort(order)].tolist()


class Scale(NamedTuple):
    """Where a score can lie. The defaults assume nothing."""

    lowest: float = -np.inf
    highest: float = np.inf
    shape: Literal["rate", "shortfall", "plain"] = "plain"
    rarest: int | None = None  # the size of the smallest class, if the metric depends on it

    def clip(self, *values: float) -> tuple[float, ...]:
        return tuple(float(np.clip(value, self.lowest, self.highest)) for value in values)

    def shaped(self, estimate: Estimate, level: float, n_rows: int) -> tuple[float, float]:
        """Limits that reach further away from the end of the metric's range than towards it."""
        centre, error, quantile = estimate.centre, estimate.error, estimate.quantile(level)
        if self.shape == "rate":
            centre = float(np.clip(centre, 0, 1))
            # Wilson's interval, for the number of coin flips that would have this standard error.
            # Stratified folds can agree by chance, so that number is at most the rows tested.
            equivalent: float = self.rarest or n_rows
            if error and 0 < centre < 1:
                equivalent = centre * (1 - centre) / error**2
            return wilson(centre, min(n_rows, equivalent), quantile)
        if self.shape == "shortfall" and centre < self.highest:
            loss = self.highest - centre
            # Symmetric on a log scale. Past a factor of e² the growth is only linear, or a
            # handful of rows would put the limit in the trillions.
            exponent = quantile * error / loss
            stretch = np.exp(min(exponent, 2)) * max(1, exponent - 1)
            return self.highest - loss * stretch, self.highest - loss / stretch
        return estimate.limits(level)


def scale_of(metric: Metric | None, labels: Ints | None, scores: Floats) -> Scale:
    """`labels` are the rows' class numbers, if there are classes; `scores` are those observed."""
    if metric is None:
        return Scale()
    sizes = np.zeros(0, int) if labels is None else np.unique(labels, return_counts=True)[1]
    lowest = metric.lowest
    if len(sizes) == 2 and metric.lowest_of_two_classes is not None:
        lowest = metric.lowest_of_two_classes
    if scores.min() < lowest - _ROUNDING or scores.max() > metric.highest + _ROUNDING:
        return Scale()  # negative row weights can do this
    weighs_classes = len(sizes) and not metric.counts_hits
    return Scale(lowest, metric.highest, metric.shape, int(sizes.min()) if weighs_classes else None)
