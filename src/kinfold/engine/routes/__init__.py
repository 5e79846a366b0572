"""The routes: one for each kind of model whose candidates can share work, and one for the rest."""

from kinfold.engine._route import Route
from kinfold.engine.routes._elastic_net import ElasticNetRoute
from kinfold.engine.routes._ensembles import EnsembleRoute
from kinfold.engine.routes._fit_each import FitEachRoute
from kinfold.engine.routes._logistic import LogisticRoute
from kinfold.engine.routes._ridge import RidgeRoute
from kinfold.engine.routes.knn import KnnRoute

ROUTES: tuple[type[Route], ...] = (
    KnnRoute,
    RidgeRoute,
    ElasticNetRoute,
    LogisticRoute,
    EnsembleRoute,
)

__all__ = ["ROUTES", "FitEachRoute"]
