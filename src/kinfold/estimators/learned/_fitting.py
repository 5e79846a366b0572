"""From a table of numbers and codes to a fitted model."""

from typing import NamedTuple

import numpy as np

from kinfold._threads import one_blas_thread
from kinfold._types import Array, Floats, Ints
from kinfold.estimators.learned._examples import Examples
from kinfold.estimators.learned._learning import learn_weights, starting_weights
from kinfold.estimators.learned._model import LearnedModel
from kinfold.estimators.learned._pieces import Pieces
from kinfold.estimators.learned._pruning import parts_to_keep
from kinfold.estimators.learned._tuning import UNTUNED, tune, tune_width

FEWEST_ROWS_TO_LEARN = 20


class CheckedInput(NamedTuple):
    """What `fit` was given, after checking."""

    table: Floats
    categorical: list[int]
    y: Array  # numbers, or positions of classes
    n_classes: int  # 0 in regression
    row_weights: Floats
    groups: Ints | None
    time: Ints | None


def fit_model(
    training: CheckedInput, k: int, n_steps: int | None, rng: np.random.Generator, threads: int
) -> LearnedModel:
    rows = rng.permutation(np.flatnonzero(training.row_weights))
    table, y, k = training.table[rows], training.y[rows], min(k, len(rows))
    row_weights = training.row_weights[rows] / training.row_weights[rows].mean()
    pieces = Pieces.fit(table, training.categorical, row_weights)
    scale = 1.0 if training.n_classes else _deviation(y, row_weights)
    examples = Examples(
        placed=pieces.place(table),
        y=y if training.n_classes else (y - np.average(y, weights=row_weights)) / scale,
        n_classes=training.n_classes,
        weights=row_weights,
        groups=np.arange(len(rows)) if training.groups is None else training.groups[rows],
        time=None if training.time is None else training.time[rows],
    )
    weights = starting_weights(pieces)
    slopes = np.zeros((max(1, training.n_classes), len(weights)))
    if not weights.any():
        weighting = UNTUNED._replace(fading_share=0.0)
    elif not examples.can_validate():
        weighting = UNTUNED
    elif (copies := _few_distinct_rows(examples)) is not None:
        if training.groups is None:
            examples = examples._replace(groups=copies)
        weighting = tune_width(pieces, examples, weights, k)
    else:
        with one_blas_thread():
            weights = learn_weights(pieces, examples, n_steps, rng, threads)
            if n_steps != 0:
                kept = parts_to_keep(pieces, examples, weights, threads)
                weights, pieces = weights[kept[pieces.part_of]], pieces.only(kept)
                examples = examples._replace(placed=pieces.place(table))
            weighting, slopes = tune(pieces, examples, weights, k, threads)
    return LearnedModel(
        pieces=pieces,
        weighting=weighting,
        k=k,
        n_classes=training.n_classes,
        weights=weights,
        slopes=slopes * scale,
        table=table,
        y=y,
        row_weights=row_weights,
        row_numbers=rows,
    )


def _deviation(y: Floats, row_weights: Floats) -> float:
    """Or 1 if `y` is constant. Squares are taken of scaled values, so that they cannot overflow."""
    gaps = y - np.average(y, weights=row_weights)
    largest = np.abs(gaps).max()
    if largest == 0:
        return 1.0
    return float(largest * np.sqrt(np.average((gaps / largest) ** 2, weights=row_weights)))


def _few_distinct_rows(examples: Examples) -> Ints | None:
    """For a table too small to learn from, a number that each row shares with its copies."""
    if len(examples.y) > 4 * FEWEST_ROWS_TO_LEARN:
        return None
    rows = np.column_stack([*examples.placed, examples.y])
    distinct, copies = np.unique(rows, axis=0, return_inverse=True)
    return copies if len(distinct) < FEWEST_ROWS_TO_LEARN else None
