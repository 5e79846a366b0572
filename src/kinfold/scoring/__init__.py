"""Splits, metrics and the table of scores. Knows no model."""

from kinfold.scoring._criteria import Criterion, Scoring, is_several, make_criteria
from kinfold.scoring._problem import Problem
from kinfold.scoring._replay import METHODS, LiveReplay, Replay, Responses, respond
from kinfold.scoring._splits import Cells, Fold, Splits, in_batches, make_splits
from kinfold.scoring._table import Failure, ScoreTable, Side
from kinfold.scoring._tallies import SweepMetric, Truth, brier_losses, log_losses

__all__ = [
    "METHODS",
    "Cells",
    "Criterion",
    "Failure",
    "Fold",
    "LiveReplay",
    "Problem",
    "Replay",
    "Responses",
    "ScoreTable",
    "Scoring",
    "Side",
    "Splits",
    "SweepMetric",
    "Truth",
    "brier_losses",
    "in_batches",
    "is_several",
    "log_losses",
    "make_criteria",
    "make_splits",
    "respond",
]
