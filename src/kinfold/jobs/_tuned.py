"""The result of tuning k-NN on a table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from kinfold.inference import Comparison, PermutationTest, to_plain
from kinfold.jobs import _result_text as text
from kinfold.jobs._result import Result
from kinfold.jobs._result_json import common_keys
from kinfold.jobs._rivals import lay_out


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

    description: str
    curves: pd.DataFrame
    comparison: Comparison | None
    permutation: PermutationTest | None = None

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
        own: dict[str, Any] = {
            "comparison": compared,
            "optimism": self.evaluation.optimism,
            "permutation": None,
        }
        if (test := self.permutation) is not None:
            own["permutation"] = {
                "p_value": test.p_value,
                "scheme": test.scheme,
                "score": metric.sign * test.score,
                "permutation_scores": metric.sign * test.permutation_scores,
            }
        return to_plain(common_keys(self) | own)

    def _lines(self) -> list[text.Line]:
        return [
            *text.table_lines(self),
            ("Chosen", self.description),
            text.score_line(self),
            ("From", f"{self.evaluation.protocol}, by {self.evaluation.route}"),
            *text.set_aside_lines(self),
            *(self._compared(self.comparison) if self.comparison else text.baseline_lines(self)),
            *([("Against chance", self.permutation.headline)] if self.permutation else []),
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
