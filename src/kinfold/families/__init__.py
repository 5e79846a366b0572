"""One file for each kind of model.

A `Family` offers candidate settings, predicts held-out rows with each, fits, and saves itself.
Choosing among the candidates, and among the families, is left to `blend`.
"""

from importlib import import_module

from kinfold._flags import FAMILY_NAMES
from kinfold.families._family import Cost, Family, FitSettings, Rows, TableSize, Trial
from kinfold.families._knn import Knn, default_ks, default_sigmas, knn_estimator, knn_grids
from kinfold.families._preparation import SCALERS, Preparation

# The names are listed apart from the classes, so that `--help` need not import any model.
FAMILIES: dict[str, type[Family]] = {
    name: import_module(f"{__name__}._{name.replace('-', '_')}").FAMILY for name in FAMILY_NAMES
}

__all__ = [
    "FAMILIES",
    "SCALERS",
    "Cost",
    "Family",
    "FitSettings",
    "Knn",
    "Preparation",
    "Rows",
    "TableSize",
    "Trial",
    "default_ks",
    "default_sigmas",
    "knn_estimator",
    "knn_grids",
]
