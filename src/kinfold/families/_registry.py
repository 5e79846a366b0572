"""The families that `train` and the Auto estimators choose among."""

from kinfold.families._boosting import Boosting
from kinfold.families._family import Family
from kinfold.families._knn import Knn
from kinfold.families._learned_knn import LearnedKnn
from kinfold.families._linear import Linear

FAMILIES: dict[str, type[Family]] = {
    family.name: family for family in (LearnedKnn, Knn, Linear, Boosting)
}
