"""What a search was tuned for, and reasons to doubt its choices."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np

from kinfold._caveat import Caveat
from kinfold._types import Estimator, Params
from kinfold.scoring import Criterion, Problem, is_several, make_criteria

# Values that a parameter cannot usefully go beyond, or for which "beyond" means nothing.
_NO_EDGE = ("p", "random_state", "leaf_size", "max_iter")
_AT_MOST_ONE = ("l1_ratio", "subsample", "max_features", "max_samples")  # when given as floats
_STEP_BACK = 1.5  # an edge's score is set against that of values this many times further in
_NOTABLE_GAIN = 1 / 12  # of the interval's width: about half a standard error


def tuned_by(search: Estimator | None, problem: Problem) -> Criterion | None:
    """The criterion that picks a search's winner, if there is one."""
    if search is None:
        return None
    criteria = make_criteria(search.estimator, search.scoring)
    chosen = [c for c in criteria if not is_several(search.scoring) or c.name == search.refit]
    return chosen[0].recognised(problem) if chosen else None


def same_metric(tuned: Criterion | None, reported: Criterion) -> bool:
    if tuned is None:
        return False
    if tuned.metric is None or reported.metric is None:
        return tuned.scorer is reported.scorer or (tuned.is_default and reported.is_default)
    return tuned.metric is reported.metric and tuned.positive == reported.positive


def tuned_on_another_metric(
    tuned: Criterion | None, reported: Criterion, all_reported: list[Criterion]
) -> Iterator[Caveat]:
    """A search that was told its metric is taken at its word, if that one is reported too."""
    if tuned is None or reported.is_default or _choose_alike(tuned, reported):
        return
    if not tuned.is_default:
        unknown = tuned.metric is None or reported.metric is None
        if unknown or any(_choose_alike(tuned, other) for other in all_reported):
            return
    yield Caveat(
        "tuned_on_another_metric",
        f"The search chose its settings by {_named(tuned)}, and is judged here by "
        f"{_named(reported)}, for which they may be poor. Give the search the same scoring.",
    )


def _choose_alike(first: Criterion, second: Criterion) -> bool:
    if first.metric is None or second.metric is None:
        return same_metric(first, second)
    aims = {c.metric.chooses_as or c.metric.name for c in (first, second) if c.metric}
    return len(aims) == 1 and first.positive == second.positive


def _named(criterion: Criterion) -> str:
    if criterion.metric is None:
        return "the estimator's own score" if criterion.is_default else criterion.title
    of_class = f" for {criterion.positive!r}" if criterion.metric.has_positive else ""
    return criterion.metric.name + of_class


def winner_on_edge(
    search: Estimator,
    *,
    tried: list[Params],
    scores: list[float],
    chosen: list[Params],
    width: float | None,
) -> Iterator[Caveat]:
    """`scores` are those of `tried`, if known. `width` is the interval's, if in the same units."""
    resource = getattr(search, "resource", None)  # halving sets it, and does not choose it
    for name in dict.fromkeys(name for params in tried for name in params):
        values = [params.get(name, "absent") for params in tried]
        short = name.rpartition("__")[2]
        if name == resource or short in _NO_EDGE:
            continue
        for end, edge in _open_ends(short, values):
            won = [params.get(name, np.nan) for params in chosen]
            direction = 1 if end == "largest" else -1
            count = sum(_is_number(value) and direction * (value - edge) >= 0 for value in won)
            if 2 * count <= len(won):
                continue
            if width is not None and _last_gain(values, scores, edge) <= _NOTABLE_GAIN * width:
                continue
            where = f"In {count} of {len(won)} splits the" if len(won) > 1 else "The"
            yield Caveat(
                "winner_on_edge",
                f"{where} search chose {short}={edge:g}, the {end} tried. A better value may lie "
                "beyond it; widen the search.",
            )


def _open_ends(name: str, values: list[Any]) -> Iterator[tuple[str, float]]:
    numbers = {value for value in values if _is_number(value)}
    if len(numbers) < 3:
        return
    low, high = min(numbers), max(numbers)
    unlimited = any(value is None for value in values) or np.isinf(high)
    if not unlimited and not (high == 1 and name in _AT_MOST_ONE):
        yield "largest", high
    if low != 0 and not (low == 1 and isinstance(low, Integral)):
        yield "smallest", low


def _last_gain(values: list[Any], scores: list[float], edge: float) -> float:
    """How much the search's score rose over the last stretch of the grid before `edge`."""
    if len(scores) != len(values):
        return np.inf
    scored = [
        (value, score)
        for value, score in zip(values, scores, strict=True)
        if _is_number(value) and np.isfinite(score)
    ]
    near = [score for value, score in scored if _is_near(value, edge)]
    further_in = [score for value, score in scored if not _is_near(value, edge)]
    return max(near) - max(further_in) if near and further_in else np.inf


def _is_near(value: float, edge: float) -> bool:
    return abs(value - edge) <= (_STEP_BACK - 1) * min(abs(value), abs(edge))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
