"""Whether new rows are spread as the training rows were. It takes counts, and no rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.stats import hypergeom, norm, rankdata

from kinfold._caveat import Caveat
from kinfold._errors import in_callers_terms
from kinfold._types import Floats, Ints, Params
from kinfold.columns import MISSING, Column, Encoders, Feature, Quantity
from kinfold.model._values import feature_text

_FALSE_ALARMS = 0.05  # the most, over all the columns together
_MATTERS, _LARGE = 0.1, 0.3  # as the share of the rows that have moved
FEWEST_TO_WARN = 30  # rows. A few that someone picked are not meant to be a sample
_QUANTILES = np.arange(1, 20) / 20
_COMMON = 0.02  # of the rows. Rarer levels are counted together
_NAMED = 3
_HIGHER = (("below {}", "{} or less"), ("{} or more", "above {}"))
_LATER = (("before {}", "{} or earlier"), ("{} or later", "after {}"))


@dataclass(frozen=True)
class Histogram:
    """One feature in training. Its first bin holds the blanks.

    Then a category has a bin for each of `marks`, and one for all other levels. A quantity has, in
    order, one for each stretch around its `marks` and one for each mark itself.
    """

    marks: Floats
    counts: Ints
    clustering: float  # how many rows tell as much as one independent row, where they are grouped

    @classmethod
    def fit(cls, feature: Feature, values: Floats, groups: Ints | None) -> Self:
        present = values[values > MISSING if feature.is_category else ~np.isnan(values)]
        if feature.is_category:
            levels, counts = np.unique(present, return_counts=True)
            marks = levels[counts >= max(2, _COMMON * len(values))]
        else:
            marks = np.unique(
                np.quantile(present, _QUANTILES, method="lower") if len(present) else []
            )
        ranks, clustering = rankdata(np.nan_to_num(values)) - (len(values) + 1) / 2, 1.0
        if groups is not None and ranks.any():
            clustering = max(1.0, float((np.bincount(groups, ranks) ** 2).sum() / (ranks @ ranks)))
        return cls(marks, _count(feature, marks, values), clustering)

    def to_state(self) -> Params:
        marks, counts = self.marks.tolist(), self.counts.tolist()
        return {"marks": marks, "counts": counts, "clustering": self.clustering}

    @classmethod
    def from_state(cls, state: Params) -> Self:
        return cls(np.array(state["marks"], float), np.array(state["counts"]), state["clustering"])


def _count(feature: Feature, marks: Floats, values: Floats) -> Ints:
    below, through = marks.searchsorted(values, "left"), marks.searchsorted(values, "right")
    if feature.is_category:
        bins = np.where(values == MISSING, 0, 1 + np.where(through > below, below, len(marks)))
        return np.bincount(bins, minlength=len(marks) + 2)
    return np.bincount(
        np.where(np.isnan(values), 0, 1 + below + through), minlength=2 * len(marks) + 2
    )


@dataclass(frozen=True)
class Shift:
    """How a column has drifted."""

    column: str
    size: float  # the share of the rows that would have to move to undo it
    p_value: float  # allowing for the number of features
    description: str
    share: float  # of the new rows, that are as described
    training_share: float


class DriftWatch:
    """Counts new rows, a piece at a time."""

    def __init__(self, encoders: Encoders, histograms: list[Histogram], ranking: list[str]) -> None:
        """`ranking` has the columns, most important first."""
        self._encoders, self._histograms, self._ranking = encoders, histograms, ranking
        self._counts = [np.zeros_like(histogram.counts) for histogram in histograms]
        self._n_rows = 0

    def add(self, X: Floats) -> None:
        self._n_rows += len(X)
        for place, feature in enumerate(self._encoders.features):
            self._counts[place] += _count(feature, self._histograms[place].marks, X[:, place])

    def shifts(self, least: float = _MATTERS) -> list[Shift]:
        """Those that are both beyond chance and of this size, most important column first."""
        columns = {column.name: column for column in self._encoders.columns}
        watched = [
            (columns[feature.column], feature, histogram, counts)
            for feature, histogram, counts in zip(
                self._encoders.features, self._histograms, self._counts, strict=True
            )
            # A text's scores were held out in training, and so are spread otherwise than in use.
            if feature.kind != "text" and not _moves_with_time(columns[feature.column], feature)
        ]
        found: dict[str, Shift] = {}
        for column, feature, histogram, counts in watched:
            old, new = (_Events(feature, each) for each in (histogram.counts, counts))
            size = old.distance(new)
            if size < max(least, found[column.name].size if column.name in found else 0):
                continue
            p_value = len(watched) * old.p_value(new, histogram.clustering)
            if p_value <= _FALSE_ALARMS:
                told = _describe(column, feature, histogram.marks, old, new)
                found[column.name] = Shift(column.name, size, p_value, *told)
        return [found[name] for name in self._ranking if name in found]

    def caveats(self) -> Iterator[Caveat]:
        """Of large shifts. Dates are left out, since rows to predict on are usually later."""
        dates = {f.column for f in self._encoders.features if f.kind == "date"}
        shifts = self.shifts(_LARGE) if self._n_rows >= FEWEST_TO_WARN else []
        if shifts := [shift for shift in shifts if shift.column not in dates]:
            named = "; ".join(shift.description for shift in shifts[:_NAMED])
            more = f"; and {len(shifts) - _NAMED} more have drifted" * (len(shifts) > _NAMED)
            check = in_callers_terms(command="`kinfold check`", python="model.check")
            yield Caveat(
                "drift",
                "These rows are unlike the training rows, so the model's score may not hold: "
                f"{named}{more}. {check} tells more.",
            )


def _moves_with_time(column: Column, feature: Feature) -> bool:
    is_time = isinstance(column, Quantity) and column.is_time
    return feature.kind == "past" or feature.part == "month" or (is_time and feature.part is None)


class _Events:
    """What is compared of a histogram: how often a cell is blank, and how often it is each level
    or, of the cells that are not blank, at most each mark."""

    def __init__(self, feature: Feature, counts: Ints) -> None:
        self._ordered, self._counts = not feature.is_category, counts
        self.hits, self.totals = counts, np.full(len(counts), counts.sum())
        if self._ordered:
            self.hits = np.append(counts[0], counts[1:].cumsum())
            self.totals[1:] -= counts[0]

    @property
    def shares(self) -> Floats:
        return self.hits / np.where(self.totals, self.totals, np.nan)

    def gaps(self, other: "_Events") -> Floats:
        return np.nan_to_num(np.abs(self.shares - other.shares))

    def distance(self, other: "_Events") -> float:
        """Kolmogorov's between quantities, and the total variation between categories."""
        return float(self.gaps(other).max() if self._ordered else self.gaps(other).sum() / 2)

    def p_value(self, other: "_Events", clustering: float) -> float:
        """Fisher's test of each event, and for quantities a test of ranks, by Bonferroni's rule."""
        mine, theirs, n_mine, n_theirs = (
            np.round(counts / clustering)
            for counts in (self.hits, other.hits, self.totals, other.totals)
        )
        law, asked = hypergeom(n_mine + n_theirs, mine + theirs, n_theirs), n_mine * n_theirs > 0
        tails = np.minimum(law.cdf(theirs), law.sf(theirs - 1))
        by_events = 2 * len(tails) * float(tails[asked].min(initial=1))
        if not self._ordered:
            return by_events
        return 2 * min(by_events, _rank_test(self._counts[1:], other._counts[1:], clustering))


def _rank_test(first: Ints, second: Ints, clustering: float) -> float:
    """Mann and Whitney's, with a bin's rows as ties."""
    both, n_first, n_second = first + second, float(first.sum()), float(second.sum())
    n = n_first + n_second
    ranks = both.cumsum() - both / 2 - n / 2
    variance = clustering * n_first * n_second * (both @ ranks**2) / max(n * (n - 1), 1)
    return float(2 * norm.sf(abs(second @ ranks) / np.sqrt(variance))) if variance else 1.0


def _describe(
    column: Column, feature: Feature, marks: Floats, old: _Events, new: _Events
) -> tuple[str, float, float]:
    """By the event whose share has changed most, told from the side that has grown."""
    gaps = new.shares - old.shares if feature.is_category else old.gaps(new)
    event = int(gaps.argmax())
    now, before = float(new.shares[event]), float(old.shares[event])
    if flipped := now < before:
        now, before = 1 - now, 1 - before
    if event == 0:
        state = "is filled in" if flipped else "is blank"
    elif feature.is_category and event > len(marks):
        state = "has a rare or new value"
    elif feature.is_category:
        state = f"is {feature_text(column, feature, marks[event - 1])!r}"
    elif feature.kind == "boolean":
        state = "is yes" if flipped else "is no"
    else:
        mark, included = divmod(event - 1, 2)
        words = (_LATER if feature.kind == "date" else _HIGHER)[flipped][included]
        state = f"is {words.format(feature_text(column, feature, marks[mark]))}"
    text = f"{feature.name!r} {state} in {now:.0%} of rows, against {before:.0%} in training"
    return text, now, before
