"""`train` and `tune`: from a table to a result with its model."""

from kinfold.jobs._compiling import compile_kernels
from kinfold.jobs._job import table_digest
from kinfold.jobs._options import JobOptions, TrainOptions, TuneOptions
from kinfold.jobs._train import train_table
from kinfold.jobs._tune import tune_table
from kinfold.jobs.results._effects import Effect, leading_columns
from kinfold.jobs.results._forecasts import Forecasts
from kinfold.jobs.results._headline import (
    coverage_sentence,
    decision_headline,
    decision_sentences,
    lift_sentence,
    range_promise,
    score_headline,
    subgroup_score,
    weak_spot_sentence,
)
from kinfold.jobs.results._out_of_fold import Counts, counts_of
from kinfold.jobs.results._result import Result, terminal_lines
from kinfold.jobs.results._split import scored_on, split_sentences
from kinfold.jobs.results._trained import Trained
from kinfold.jobs.results._tuned import KNN, Tuned, lay_out

__all__ = [
    "KNN",
    "Counts",
    "Effect",
    "Forecasts",
    "JobOptions",
    "Result",
    "TrainOptions",
    "Trained",
    "TuneOptions",
    "Tuned",
    "compile_kernels",
    "counts_of",
    "coverage_sentence",
    "decision_headline",
    "decision_sentences",
    "lay_out",
    "leading_columns",
    "lift_sentence",
    "range_promise",
    "score_headline",
    "scored_on",
    "split_sentences",
    "subgroup_score",
    "table_digest",
    "terminal_lines",
    "train_table",
    "tune_table",
    "weak_spot_sentence",
]
