"""Points to ordered neighbour lists. A query may see only some rows, under its own scaling."""

from kinfold.neighbors import _lanes as lanes
from kinfold.neighbors._crowds import find_crowds
from kinfold.neighbors._index import (
    DEEPENING,
    MAX_ENTRIES,
    IndexSettings,
    NeighbourIndex,
    Piece,
    check_algorithm,
    join_pieces,
    runs,
)
from kinfold.neighbors._metric import Distance, doubts_about_p, resolve_metric
from kinfold.neighbors._plain import is_small_search
from kinfold.neighbors._settle import TIE_TOLERANCE, Neighbours, Queries, Space, TrainMasks
from kinfold.neighbors._shortlists import Shortlists

__all__ = [
    "DEEPENING",
    "MAX_ENTRIES",
    "TIE_TOLERANCE",
    "Distance",
    "IndexSettings",
    "NeighbourIndex",
    "Neighbours",
    "Piece",
    "Queries",
    "Shortlists",
    "Space",
    "TrainMasks",
    "check_algorithm",
    "doubts_about_p",
    "find_crowds",
    "is_small_search",
    "join_pieces",
    "lanes",
    "resolve_metric",
    "runs",
]
