"""`train` and `tune`: from a table to a result with its model."""

from kinfold.jobs._compiling import compile_kernels
from kinfold.jobs._job import table_digest
from kinfold.jobs._options import JobOptions, TrainOptions, TuneOptions
from kinfold.jobs._train import train_table
from kinfold.jobs._tune import tune_table
from kinfold.jobs.results._effects import Effect
from kinfold.jobs.results._headline import (
    coverage_sentence,
    decision_headline,
    decision_sentences,
    range_promise,
    score_headline,
)
from kinfold.jobs.results._result import Result, terminal_lines
from kinfold.jobs.results._split import split_sentences
from kinfold.jobs.results._trained import Trained
from kinfold.jobs.results._tuned import KNN, Tuned, lay_out

__all__ = [
    "KNN",
    "Effect",
    "JobOptions",
    "Result",
    "TrainOptions",
    "Trained",
    "TuneOptions",
    "Tuned",
    "compile_kernels",
    "coverage_sentence",
    "decision_headline",
    "decision_sentences",
    "lay_out",
    "range_promise",
    "score_headline",
    "split_sentences",
    "table_digest",
    "terminal_lines",
    "train_table",
    "tune_table",
]
