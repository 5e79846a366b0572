"""A typed table to a result and a model file."""

from kinfold.jobs._model_file import write_model_file
from kinfold.jobs._options import TuneOptions
from kinfold.jobs._prediction_csv import write_predictions
from kinfold.jobs._tuned import KNN, Tuned
from kinfold.jobs._tuning import tune_table

__all__ = ["KNN", "TuneOptions", "Tuned", "tune_table", "write_model_file", "write_predictions"]
