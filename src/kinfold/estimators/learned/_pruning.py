"""Drop the faint parts, unless they lower the error by more than chance would.

Learning gives a column of noise a little weight whenever it happens to help on the training rows.
One such column does no harm, but dozens of them decide who the neighbours are.
"""

from functools import partial

import numpy as np

from kinfold._threads import map_in_order
from kinfold._types import Bools, Floats
from kinfold.estimators.learned._examples import Examples
from kinfold.estimators.learned._learning import MiniBatch, loss_and_slopes
from kinfold.estimators.learned._pieces import Pieces

_CUTS = (0.005, 0.03, 0.06, 0.12)  # as fractions of a typical strong part's mean distance
_PRICE = 6.0  # of keeping a part, in deviance
_MOST_ROWS, _MOST_BATCHES = 1024, 3


def parts_to_keep(pieces: Pieces, examples: Examples, weights: Floats, threads: int) -> Bools:
    """Which parts to keep. The rows are in random order."""
    n_rows = len(examples.y)
    rows = np.arange(min(n_rows, _MOST_ROWS * _MOST_BATCHES))
    samples = np.array_split(rows, -(-len(rows) // _MOST_ROWS))
    sizes = pieces.mean_distances(examples.placed.take(rows), weights, examples.weights[rows])
    typical = (sizes @ sizes) / sizes.sum()
    masks = np.unique([sizes >= cut * typical for cut in _CUTS], axis=0)
    if len(masks) == 1:
        return masks[0]

    def cost(kept: Bools) -> float:
        batches = [
            MiniBatch(sample, len(sample), weights * kept[pieces.part_of]) for sample in samples
        ]
        results = map_in_order(partial(loss_and_slopes, pieces, examples), batches, threads)
        loss = np.mean([loss for loss, _ in results])
        deviance = 2 * loss if examples.n_classes else np.log(loss + 1e-12)
        return float(examples.n_independent() * deviance + _PRICE * kept.sum())

    return min(masks, key=cost)
