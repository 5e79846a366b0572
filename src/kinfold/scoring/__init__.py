"""Splits, metrics and the table of scores. Knows no model."""

from kinfold.scoring._batch import BatchScores
from kinfold.scoring._collector import FitOutcome, ScoreCollector, SplitBatch
from kinfold.scoring._criteria import Criterion, Scoring, classes_tested, is_several, make_criteria
from kinfold.scoring._metrics import METRICS, Metric
from kinfold.scoring._problem import Problem
from kinfold.scoring._reducer import (
    Measures,
    PartialScores,
    Predictions,
    Predictors,
    ScoreReducer,
    join_scores,
)
from kinfold.scoring._replay import METHODS, Replay, Responses, respond
from kinfold.scoring._scorers import (
    CostScorer,
    MetricScorer,
    default_positive,
    require_positive,
    scoring_for,
)
from kinfold.scoring._splits import Cells, Fold, Splits, make_splits
from kinfold.scoring._table import Failure, ScoreTable, Side
from kinfold.scoring._tallies import SweepMetric, Truth

__all__ = [
    "METHODS",
    "METRICS",
    "BatchScores",
    "Cells",
    "CostScorer",
    "Criterion",
    "Failure",
    "FitOutcome",
    "Fold",
    "Measures",
    "Metric",
    "MetricScorer",
    "PartialScores",
    "Predictions",
    "Predictors",
    "Problem",
    "Replay",
    "Responses",
    "ScoreCollector",
    "ScoreReducer",
    "ScoreTable",
    "Scoring",
    "Side",
    "SplitBatch",
    "Splits",
    "SweepMetric",
    "Truth",
    "classes_tested",
    "default_positive",
    "is_several",
    "join_scores",
    "make_criteria",
    "make_splits",
    "require_positive",
    "respond",
    "scoring_for",
]
