"""k-NN: one neighbour search serves every k, weighting, split and repeat.

Fitting each candidate in each split repeats almost the same search thousands of times. Yet a
row's neighbours in a split are just its neighbours in the whole table, less those that the split
does not train on. So, in five steps:

1. **Graph** (`_graph.py`). List each row's nearest rows in the whole table, somewhat deeper than
   the largest k. Lists are made block by block, so the graph need never be held whole.
2. **Mask** (`_masks.py`). A split is one bit for each row, and a few numbers for each column if
   it fills and rescales them. Walking a row's list past the masked rows gives its neighbours.
3. **Running sums** (`_predict.py`). One pass along those neighbours gives the prediction for
   every k and weighting.
4. **Bound** (`_bound.py`). A split's own scaling reorders the list a little. Distances are
   measured again in the split's space, until an inequality proves that no row further down the
   list, or beyond its end, can be nearer than the k-th.
5. **Fallback** (`_per_split.py`). A row with no proof gets a deeper list, or else a real search
   behind the real preprocessing. Nothing is approximate.

`_walk.py` is the loop over steps 1 to 4, and `_route.py` runs it and then the fallback.
`_candidates.py` reads a candidate's settings, and `_backlog.py` tracks the cells still to do.
`_stored.py` keeps neighbours for a permutation test, in which only the targets change. A *cell* is
one test row of one split.

The inner loops are kernels. Small jobs run them in a few lines of NumPy, which is easier to
read: `neighbors/_plain.py` for steps 2 and 4, and `estimators/_plain_votes.py` for step 3.
"""

from kinfold.engine.routes.knn._route import KnnRoute
from kinfold.engine.routes.knn._stored import StoredNeighbours, store_neighbours

__all__ = ["KnnRoute", "StoredNeighbours", "store_neighbours"]
