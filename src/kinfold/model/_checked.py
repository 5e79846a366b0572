"""The result of checking a model on later rows."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from kinfold._caveat import Caveat
from kinfold.inference import Evaluation, Printable, decimals_for, figures, listed, to_plain
from kinfold.model._drift import Shift
from kinfold.model._metric import ShownMetric
from kinfold.model._promise import Promise
from kinfold.model._rates import Rate

_NAMED = 3


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Checked(Printable):
    """How a saved model does on later rows, as `Model.check` returns it.

    Attributes
    ----------
    estimate, low, high : float or None
        The score on the rows that have a target, and its interval. A loss is a positive number.
    expected : float or None
        The score that training reported. The Auto estimators, and files before 0.2, have none.
    verdict : {"worse", "as expected", "better"} or None
        "worse" and "better" take a gap that both scores' intervals together cannot explain.
    scoring : str
    drifted : list of str
        The columns that are spread differently than in training, most important first.
    shifts : list
        For each of those, its `column`, `size`, `p_value` and `description`.
    ranges_hold, probabilities_hold : bool or None
        Whether 90% ranges cover as often, and probabilities come true as often, as they say.
    n_rows, n_scored : int
    warnings : list of Caveat

    Examples
    --------
    >>> import kinfold
    >>> from sklearn.datasets import load_diabetes
    >>> table = load_diabetes(as_frame=True).frame
    >>> model = kinfold.train(table[:300], "target", model="linear").model
    >>> checked = model.check(table[300:].assign(bp=lambda rows: rows["bp"] + 0.04))
    >>> checked.drifted, checked.verdict
    (['bp'], 'as expected')
    """

    target: str
    metric: ShownMetric
    promise: Promise | None
    n_rows: int
    n_scored: int
    evaluation: Evaluation | None
    ranges: Rate | None
    bands: list[Rate]  # of probabilities: all the rows, and then from the least likely
    event: str  # what those are probabilities of
    shifts: list[Shift]
    warnings: list[Caveat]

    @property
    def scoring(self) -> str:
        return self.metric.name

    @property
    def estimate(self) -> float | None:
        return self.metric.values(self.evaluation)[0] if self.evaluation else None

    @property
    def low(self) -> float | None:
        return self.metric.values(self.evaluation)[1] if self.evaluation else None

    @property
    def high(self) -> float | None:
        return self.metric.values(self.evaluation)[2] if self.evaluation else None

    @property
    def expected(self) -> float | None:
        return self.promise.score[0] if self.promise else None

    @property
    def verdict(self) -> str | None:
        if self.evaluation is None or self.promise is None:
            return None
        lower, upper = sorted([self.metric.values(self.evaluation), self.promise.score])
        if upper[0] - lower[0] <= np.hypot(lower[2] - lower[0], upper[0] - upper[1]):
            return "as expected"
        rose = upper is not self.promise.score
        return "better" if rose == (self.metric.sign > 0) else "worse"

    @property
    def drifted(self) -> list[str]:
        return [shift.column for shift in self.shifts]

    @property
    def ranges_hold(self) -> bool | None:
        ranges = self.ranges
        return not (ranges.is_off and ranges.actual < ranges.expected) if ranges else None

    @property
    def probabilities_hold(self) -> bool | None:
        return not any(band.is_off for band in self.bands) if self.bands else None

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints, in types that JSON holds."""
        _, expected_low, expected_high = self.promise.score if self.promise else [None] * 3
        keys = ("target", "n_rows", "n_scored", "scoring", "estimate", "low", "high", "expected")
        found = {key: getattr(self, key) for key in keys} | {
            "expected_low": expected_low,
            "expected_high": expected_high,
            "level": self.evaluation and self.evaluation.level,
            "verdict": self.verdict,
            "ranges_hold": self.ranges_hold,
            "ranges": self.ranges and asdict(self.ranges),
            "probabilities_hold": self.probabilities_hold,
            "probabilities": [asdict(band) for band in self.bands],
            "drifted": self.drifted,
            "shifts": [asdict(shift) for shift in self.shifts],
            "warnings": [asdict(warning) for warning in self.warnings],
        }
        return to_plain(found)

    @property
    def headline(self) -> str:
        if self.evaluation is None:
            names = self.drifted[:_NAMED] + ["others"] * (len(self.shifts) > _NAMED)
            if not names:
                return "No column has drifted."
            return f"These rows are unlike the training rows, in {listed(names)}."
        if self.verdict is None:
            return f"On these rows, {self.metric.title} is {self.metric.ranged(self.evaluation)}."
        does = {
            "worse": "does worse than training promised",
            "better": "does better than training promised",
            "as expected": "is not shown to do worse than training promised",
        }
        wrong = {"ranges": self.ranges_hold, "probabilities": self.probabilities_hold}
        lapsed = "".join(f" Its {name} do not hold." for name in wrong if wrong[name] is False)
        return f"On these rows, the model {does[self.verdict]}.{lapsed}"

    def findings(self) -> Iterator[tuple[str, str]]:
        """All but the drift, as headings and texts."""
        scored = f"{self.n_scored:,} scored" if self.evaluation else "none scored"
        yield "Rows", f"{self.n_rows:,}, with {scored} on {self.target}"
        promised = self.promise.score if self.promise else ()
        if self.evaluation:
            now = self.metric.values(self.evaluation)
            decimals = max(decimals_for(*each) for each in (now, promised) if each)
            level = f"{self.evaluation.level * 100:g}% interval"
            estimate, low, high = figures(*now, decimals=decimals)
            yield self.metric.heading, f"{estimate}  ({level}: {low} to {high})"
            if promised:
                yield "Promised", "{}  ({} to {})".format(*figures(*promised, decimals=decimals))
        if ranges := self.ranges:
            state = "hold" if self.ranges_hold else "are too narrow"
            covered = f"{ranges.actual:.0%} of rows ({ranges.low:.0%} to {ranges.high:.0%})"
            yield "Ranges", f"{state}: {ranges.expected:.0%} ranges had the true value in {covered}"
        if self.bands:
            yield "Probabilities", self._probability_sentence()

    def _probability_sentence(self) -> str:
        whole = self.bands[0]
        band = max(self.bands, key=lambda b: (b.is_off, b is whole, abs(b.actual - b.expected)))
        rows = "all rows" if band is whole else f"{band.n_rows:,} rows of like probability"
        return (
            f"{'hold, within chance' if self.probabilities_hold else 'do not hold'}: of {rows}, "
            f"{band.expected:.1%} were expected to be {self.event}, and {band.actual:.1%} were"
        )

    def _lines(self) -> list[tuple[str, str]]:
        drift = [("Drift", shift.description) for shift in self.shifts]
        return [
            ("Verdict", self.headline),
            *self.findings(),
            *(drift or [("Drift", "none is shown in any column")]),
            *(("Warning", str(warning)) for warning in self.warnings),
        ]
