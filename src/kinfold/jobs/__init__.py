"""A typed table to a result and a model file."""

from kinfold.jobs._compiling import compile_kernels
from kinfold.jobs._effects import Effect
from kinfold.jobs._headline import (
    coverage_sentence,
    decision_headline,
    decision_sentences,
    range_promise,
    score_headline,
)
from kinfold.jobs._model_file import MODEL_FILE
from kinfold.jobs._options import JobOptions, TrainOptions, TuneOptions, make_options
from kinfold.jobs._out_of_fold import write_frame
from kinfold.jobs._prediction_csv import Extras, write_predictions
from kinfold.jobs._result import Result, terminal_lines
from kinfold.jobs._rivals import KNN, lay_out
from kinfold.jobs._trained import Trained, metric_named
from kinfold.jobs._training import train_table
from kinfold.jobs._tuned import Tuned
from kinfold.jobs._tuning import tune_table

__all__ = [
    "KNN",
    "MODEL_FILE",
    "Effect",
    "Extras",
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
    "make_options",
    "metric_named",
    "range_promise",
    "score_headline",
    "terminal_lines",
    "train_table",
    "tune_table",
    "write_frame",
    "write_predictions",
]
