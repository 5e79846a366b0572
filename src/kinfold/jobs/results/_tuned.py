"""The result of `tune`, and the other models that `compare` sets beside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import in_callers_terms
from kinfold.inference import (
    Comparison,
    Difference,
    Evaluation,
    decimals_for,
    figures,
    listed,
    to_plain,
)
from kinfold.jobs.results import _result as text
from kinfold.jobs.results._result import Result, common_keys
from kinfold.model import ShownMetric

KNN = "k-NN"
_SMALL_LOSS, _SMALL_SCORE = 0.05, 0.02  # a gap as a fraction of k-NN's loss; or in the score


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Tuned(Result):
    """A tuned k-NN model and its honest score, as `kinfold.tune` returns them.

    Attributes
    ----------
    estimate, low, high : float
        The score by nested cross-validation, and its interval. A loss is a positive number.
    baseline : float or None
        The score of a constant guess.
    scoring, task : str
    positive : label or None
        With two classes, the one that F1 is about.
    n_rows : int
    best_params : dict
    description : str
        The same settings, in words.
    model : Model
        Fitted on all the rows, except any that `test_size` set aside.
    warnings : list of Caveat
    curves : DataFrame
        Each setting of the grid, with its validation and training score in scikit-learn's sign.
    evaluation : Evaluation
        The nested cross-validation in full, in scikit-learn's sign.
    test : Evaluation or None
        With `test_size`, the model's score on the rows set aside.
    comparison : Comparison or None
        With `compare=True`.
    permutation : PermutationTest or None
        With `permutations`, in scikit-learn's sign.

    Examples
    --------
    >>> import kinfold
    >>> from sklearn.datasets import load_diabetes
    >>> result = kinfold.tune(load_diabetes(as_frame=True).frame, target="target", repeats=1)
    >>> result.low < result.estimate < result.high < result.baseline
    True
    >>> result.to_dict()["scoring"]
    'rmse'
    """

    curves: pd.DataFrame
    comparison: Comparison | None

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints, in types that JSON holds."""
        metric, compared = self.job.metric, None
        if self.comparison is not None:
            compared = {
                rival.name: metric.to_dict(rival.evaluation)
                | {"minus_knn": metric.to_dict(rival.gap)}
                | {"p_value": rival.gap.p_value, "verdict": rival.gap.verdict}
                for rival in lay_out(self.comparison, metric)[1]
            }
        own = {"comparison": compared, "optimism": self.evaluation.optimism}
        return to_plain(common_keys(self) | own)

    def _lines(self) -> list[text.Line]:
        return [
            *text.table_lines(self),
            ("Chosen", self.description),
            text.score_line(self),
            ("From", f"{self.evaluation.protocol}, by {self.evaluation.route}"),
            *(self._compared(self.comparison) if self.comparison else text.baseline_lines(self)),
            *text.further_evidence_lines(self),
            *text.warning_lines(self),
        ]

    def _compared(self, comparison: Comparison) -> Iterator[text.Line]:
        own, rivals = lay_out(comparison, self.job.metric)
        yield "k-NN", own
        for rival in rivals:
            verdict = rival.gap.verdict
            if verdict != "inconclusive":
                verdict += " than k-NN"
            evidence = f"difference {rival.gap_text}, p = {rival.gap.p_value:.2g}"
            yield rival.name.capitalize(), f"{rival.score_text}; {verdict}: {evidence}"


@dataclass(frozen=True)
class Rival:
    name: str
    evaluation: Evaluation
    gap: Difference  # from k-NN
    score_text: str
    gap_text: str


def lay_out(comparison: Comparison, metric: ShownMetric) -> tuple[str, list[Rival]]:
    """k-NN's figures and its rivals', all with the decimals of the most precise among them."""
    scores = {name: metric.values(result) for name, result in comparison.evaluations.items()}
    decimals = max(decimals_for(*values) for values in scores.values())
    gaps = [abs(values[0] - scores[KNN][0]) for name, values in scores.items() if name != KNN]
    decimals += min(gaps) < 10.0 ** (1 - decimals)  # for a second digit of the smallest gap

    def ranged(*values: float) -> str:
        return "{} ({} to {})".format(*figures(*values, decimals=decimals))

    rivals = []
    for name in (name for name in scores if name != KNN):
        gap = comparison.difference(name, KNN)
        _, low, high = metric.values(gap)
        # The difference of the printed figures, which the rounded difference can miss by a digit.
        printed = round(scores[name][0], decimals) - round(scores[KNN][0], decimals)
        if abs(printed) < 10.0 ** (1 - decimals):  # too few digits of it would be left
            printed = metric.values(gap)[0]
        rival = Rival(
            name=name,
            evaluation=comparison.evaluations[name],
            gap=gap,
            score_text=ranged(*scores[name]),
            gap_text=ranged(printed, min(low, printed), max(high, printed)),
        )
        rivals.append(rival)
    return ranged(*scores[KNN]), rivals


def outperformed(comparison: Comparison, metric: ShownMetric) -> Iterator[Caveat]:
    better = [rival for rival in lay_out(comparison, metric)[1] if rival.gap.verdict == "better"]
    if not better:
        return
    best = max(better, key=lambda rival: rival.gap.estimate)
    if metric.record.is_loss:
        gap = best.gap.estimate / -comparison.evaluations[KNN].estimate
        small, size = gap < _SMALL_LOSS, f"{gap:.1%} lower"
    else:
        gap = best.gap.estimate
        small, size = gap < _SMALL_SCORE, f"{figures(gap)[0]} higher"
    names = listed([rival.name for rival in better])
    whose = f"the {metric.title} of {best.name}" if len(better) > 1 else f"its {metric.title}"
    train = in_callers_terms(command="`kinfold train`", python="kinfold.train")
    yield Caveat(
        "knn_outperformed",
        f"{names.capitalize()} did {'a little' if small else 'clearly'} better than k-NN: "
        f"{whose} is {size}. {train} blends several kinds of model, and saves the blend.",
    )
