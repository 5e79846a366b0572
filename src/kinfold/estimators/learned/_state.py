"""A fitted estimator as plain values, for a model file that holds no pickle."""

from kinfold._types import Array, Params
from kinfold.estimators.learned._base import LearnedNeighbors


def dump_learned(model: LearnedNeighbors) -> tuple[Params, dict[str, Array]]:
    return model._to_state()


def restore_learned(
    kind: type[LearnedNeighbors], values: Params, arrays: dict[str, Array]
) -> LearnedNeighbors:
    return kind._from_state(values, arrays)
