"""A typed table to a result and a model file."""

from kinfold.jobs._headline import score_headline
from kinfold.jobs._model_file import MODEL_FILE
from kinfold.jobs._options import JobOptions, TuneOptions, make_options
from kinfold.jobs._prediction_csv import Extras, write_predictions
from kinfold.jobs._result import Result, terminal_lines
from kinfold.jobs._rivals import KNN, lay_out
from kinfold.jobs._tuned import Tuned
from kinfold.jobs._tuning import tune_table

__all__ = [
    "KNN",
    "MODEL_FILE",
    "Extras",
    "JobOptions",
    "Result",
    "TuneOptions",
    "Tuned",
    "lay_out",
    "make_options",
    "score_headline",
    "terminal_lines",
    "tune_table",
    "write_predictions",
]
