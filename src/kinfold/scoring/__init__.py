"""Splits, metrics and the table of scores. Knows no model."""

from kinfold.scoring._criteria import Criterion, Scoring, classes_tested, is_several, make_criteria
from kinfold.scoring._metrics import METRICS, Metric
from kinfold.scoring._problem import Problem
from kinfold.scoring._replay import METHODS, LiveReplay, Replay, Responses, respond
from kinfold.scoring._scorers import MetricScorer, require_positive, scoring_for
from kinfold.scoring._splits import Cells, Fold, Splits, in_batches, make_splits
from kinfold.scoring._table import Failure, ScoreTable, Side
from kinfold.scoring._tallies import SweepMetric, Truth

__all__ = [
    "METHODS",
    "METRICS",
    "Cells",
    "Criterion",
    "Failure",
    "Fold",
    "LiveReplay",
    "Metric",
    "MetricScorer",
    "Problem",
    "Replay",
    "Responses",
    "ScoreTable",
    "Scoring",
    "Side",
    "Splits",
    "SweepMetric",
    "Truth",
    "classes_tested",
    "in_batches",
    "is_several",
    "make_criteria",
    "make_splits",
    "require_positive",
    "respond",
    "scoring_for",
]
