"""The routes: one for each kind of model whose candidates can share work, and one for the rest."""

from kinfold.engine._route import Route
from kinfold.engine.routes._fit_each import FitEachRoute
from kinfold.engine.routes.knn import KnnRoute

ROUTES: tuple[type[Route], ...] = (KnnRoute,)

__all__ = ["ROUTES", "FitEachRoute"]
