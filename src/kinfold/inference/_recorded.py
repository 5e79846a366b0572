"""Evaluations of predictions that the caller made itself, split by split."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, cast

from kinfold._types import Estimator
from kinfold.inference._design import Design
from kinfold.inference._predictions import KeptPredictions
from kinfold.inference._setup import Setup
from kinfold.inference.intervals._scores import scores_from
from kinfold.inference.protocols._compare import compare_on
from kinfold.inference.protocols._evaluate import evaluate_on
from kinfold.inference.protocols._evaluator import Evaluator, Outcome, require_defined
from kinfold.inference.results._comparison import Difference
from kinfold.inference.results._evaluation import Evaluation
from kinfold.runtime import Progress
from kinfold.scoring import Responses, ScoreTable
from kinfold.search import CrossRun


class Recorded:
    """For a job that needs more of each split's model than its predictions.

    It fits `estimator` on `design.splits`, and gets what `evaluate` would have given.
    """

    def __init__(self, estimator: Estimator, setup: Setup) -> None:
        self._estimator, self._setup = estimator, setup
        self.design = Evaluator(estimator, setup).design()

    def evaluate(
        self, responses: Responses, *, scoring: Any, pool: bool | str, level: float
    ) -> Evaluation:
        """`responses` are for the test rows of all the splits, in order."""
        setup = replace(self._setup, scoring=scoring, pool=pool)
        evaluator = _WithoutFitting(self._estimator, setup, responses)
        return evaluate_on(evaluator, self.design, "auto", level, Progress()).first

    def difference(
        self, first: Responses, second: Responses, *, scoring: Any, level: float
    ) -> Difference:
        """The first's score less the second's, by the sharper paired test."""
        setup = replace(self._setup, scoring=scoring)
        pair: dict[str, Evaluator] = {
            "first": _WithoutFitting(self._estimator, setup, first),
            "second": _WithoutFitting(self._estimator, setup, second),
        }
        compared = compare_on(pair, self.design, "auto", level, Progress(), test="sharp_t")
        return compared.first.differences[0]


class _WithoutFitting(Evaluator):
    def __init__(self, estimator: Estimator, setup: Setup, responses: Responses) -> None:
        super().__init__(estimator, setup)
        self._responses = responses

    def run(self, design: Design, pooled: Collection[str], progress: Progress) -> Outcome:
        predictions = KeptPredictions(self._responses, self.problem, self.classifier, design.splits)
        [criterion] = self.criteria
        is_pooled = criterion.name in pooled
        split_scores = predictions.split_scores(criterion, is_pooled)
        require_defined(criterion, split_scores)
        scores = scores_from(criterion, predictions, split_scores, is_pooled)
        no_search = CrossRun(table=cast(ScoreTable, None))
        return Outcome(no_search, predictions, {criterion.name: scores})
