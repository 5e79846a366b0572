"""The results of comparing learners."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import InputError
from kinfold.inference.intervals import _formulas
from kinfold.inference.intervals._paired import Paired
from kinfold.inference.results._evaluation import (
    ByMetric,
    Evaluation,
    distinct_warnings,
    shared_decimals,
    warning_lines,
)
from kinfold.inference.results._printing import Printable, figures, to_plain


@dataclass(frozen=True)
class Difference:
    """The first's score less the second's. Higher is better, so a positive one favours the first.

    Attributes
    ----------
    first, second : str
    estimate, low, high : float
        The interval is for this pair alone.
    p_value : float
        Adjusted by Holm's method for all the pairs in the comparison.
    unadjusted_p_value : float
    verdict : {"better", "worse", "inconclusive"}
        By `p_value`. Inconclusive never means equal.
    method : str
        The name of the paired test.
    intervals_overlap : bool
        Of the two separate intervals. A paired test can tell two models apart even when they do.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.dummy import DummyClassifier
    >>> from kinfold import KNeighborsClassifier, compare
    >>> learners = {"k-NN": KNeighborsClassifier(), "guess": DummyClassifier()}
    >>> compare(learners, *load_iris(return_X_y=True), cv=5).difference("guess", "k-NN").verdict
    'worse'
    """

    first: str
    second: str
    estimate: float
    low: float
    high: float
    p_value: float
    unadjusted_p_value: float
    verdict: str
    method: str
    intervals_overlap: bool

    def _reversed(self) -> "Difference":
        return replace(
            self,
            first=self.second,
            second=self.first,
            estimate=0.0 - self.estimate,
            low=0.0 - self.high,
            high=0.0 - self.low,
            verdict={"better": "worse", "worse": "better"}.get(self.verdict, self.verdict),
        )


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Printable):
    """Learners' scores on one metric, and the paired difference of every two.

    Attributes
    ----------
    evaluations : dict of Evaluation
        By each learner's name.
    differences : list of Difference
    level : float
    best : str
    contenders : list of str
    warnings : list
        Those of all the learners, each once.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.dummy import DummyClassifier
    >>> from kinfold import KNeighborsClassifier, compare
    >>> learners = {"k-NN": KNeighborsClassifier(), "guess": DummyClassifier()}
    >>> compare(learners, *load_iris(return_X_y=True), cv=5).contenders
    ['k-NN']
    """

    evaluations: dict[str, Evaluation]
    differences: list[Difference]
    level: float
    # The differences by sharp_t, which a results table shows if the caller named no test.
    _sharper: list[Difference] = field(default_factory=list)

    def difference(self, first: str, second: str) -> Difference:
        """The first learner's score less the second's."""
        for found in self.differences:
            if {found.first, found.second} == {first, second}:
                return found if found.first == first else found._reversed()
        raise InputError(f"Name two of {list(self.evaluations)}, not {first!r} and {second!r}.")

    @property
    def best(self) -> str:
        """The highest estimate. Having been picked for that, it is somewhat optimistic."""
        return max(self.evaluations, key=lambda name: self.evaluations[name].estimate)

    @property
    def contenders(self) -> list[str]:
        """Those not shown to be worse than another. The truly best is among them, at `level`."""
        decided = [pair for pair in self.differences if pair.verdict != "inconclusive"]
        beaten = {pair.first if pair.verdict == "worse" else pair.second for pair in decided}
        return [name for name in self.evaluations if name not in beaten]

    def to_frame(self) -> pd.DataFrame:
        """One row for each pair."""
        return pd.DataFrame(map(asdict, self.differences))

    def to_dict(self) -> dict[str, Any]:
        return to_plain(
            {
                "best": self.best,
                "contenders": self.contenders,
                "level": self.level,
                "evaluations": {name: e.to_dict() for name, e in self.evaluations.items()},
                "differences": [asdict(pair) for pair in self.differences],
                "warnings": [asdict(warning) for warning in self.warnings],
            }
        )

    @property
    def warnings(self) -> list[Caveat]:
        return distinct_warnings(self.evaluations)

    def _lines(self) -> list[tuple[str, str]]:
        return [*self._scores(), self._source(), *warning_lines(self.evaluations)]

    def _source(self) -> tuple[str, str]:
        protocols = [result.protocol for result in self.evaluations.values()]
        return "from", max(protocols, key=len)

    def _scores(self) -> list[tuple[str, str]]:
        decimals = shared_decimals(self.evaluations)

        def ranged(result: Evaluation | Difference) -> str:
            values = result.estimate, result.low, result.high
            return "{}  ({} to {})".format(*figures(*values, decimals=decimals))

        leader = self.evaluations[self.best]
        kind = "approximate " if leader.approximate else ""
        title = leader._heading(leader.metric)
        lines = [("metric", f"{title}, with {kind}{self.level * 100:g}% intervals")]
        lines += [(str(name), ranged(result)) for name, result in self.evaluations.items()]
        for pair in self.differences:
            text = f"{ranged(pair)}, p = {pair.p_value:.2g}: {pair.verdict}"
            lines.append((f"{pair.first} − {pair.second}", text))
        return [*lines, ("not shown worse", ", ".join(map(str, self.contenders)))]


class Comparisons(ByMetric[Comparison]):
    """A mapping from each metric's name to its `Comparison`, all from one run of each learner.

    Attributes
    ----------
    first : Comparison
    warnings : list
        Those of all the metrics and learners, each once.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.dummy import DummyClassifier
    >>> from kinfold import KNeighborsClassifier, compare
    >>> learners = {"k-NN": KNeighborsClassifier(), "guess": DummyClassifier()}
    >>> X, y = load_iris(return_X_y=True)
    >>> compare(learners, X, y, cv=5, scoring=["accuracy", "f1_macro"])["f1_macro"].best
    'k-NN'
    """

    def to_frame(self) -> pd.DataFrame:
        """One row for each metric and pair."""
        frames = {name: result.to_frame() for name, result in self.items()}
        return pd.concat(frames, names=["metric"]).reset_index("metric").reset_index(drop=True)

    def _lines(self) -> list[tuple[str, str]]:
        lines = [line for result in self.values() for line in result._scores()]
        return [*lines, self.first._source(), *warning_lines(self._evaluations())]

    def _evaluations(self) -> dict[str, Evaluation]:
        return {
            f"{learner}: {metric}": evaluation
            for metric, result in self.items()
            for learner, evaluation in result.evaluations.items()
        }


def judge(
    evaluations: dict[str, Evaluation], tests: dict[tuple[str, str], Paired], level: float
) -> list[Difference]:
    """Adjust the pairs' p-values together, and give each pair its verdict."""
    # One model computed in two ways differs by rounding, so steadily that a t-test would detect it.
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
