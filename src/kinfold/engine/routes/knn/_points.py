"""The points that a shared graph is built on."""

from typing import Any

from scipy import sparse

from kinfold._types import Data
from kinfold.engine._steps import Step
from kinfold.engine.routes.knn._recognise import NotColumnwise, read_columns
from kinfold.engine.routes.knn._spaces import ScaledTable
from kinfold.estimators import check_points
from kinfold.neighbors import Metric
from kinfold.scoring import Problem


class Source:
    """The table as it is or, behind preprocessing, as columns that each split rescales."""

    def __init__(self, problem: Problem, preprocessing: list[Step], metric: Metric) -> None:
        self._recipe = problem, preprocessing, metric
        self.table: ScaledTable | None = None
        self.points: Data
        if preprocessing:
            steps = [step.estimator for step in preprocessing]
            self.table = ScaledTable(read_columns(steps, problem.X))
            self.points = self.table.points
        elif metric.name == "precomputed" and sparse.issparse(problem.X):
            raise NotColumnwise("a sparse matrix of distances lists too few rows for a graph")
        else:
            self.points = check_points(problem.X, metric, fitting=True)

    def __reduce__(self) -> Any:
        """A worker has the table already, and derives the rest."""
        return Source, self._recipe
