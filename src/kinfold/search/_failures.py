"""Report each cause of failure once, however many splits and candidates it hit."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from math import prod

import numpy as np
from sklearn.exceptions import FitFailedWarning

from kinfold._errors import InputError
from kinfold._types import Params
from kinfold.estimators import TooFewRowsError
from kinfold.scoring import Failure, Side
from kinfold.search._history import Round, plain_params

_SHOWN = 3  # candidates named for each cause


def describe(rounds: Iterable[Round], stages: tuple[str, ...] = ("fit", "score")) -> str:
    """A line for each cause, with the candidates that it hit."""
    hit: dict[str, dict[str, None]] = defaultdict(dict)
    too_large: dict[str, None] = {}
    limits = []
    for round_ in rounds:
        for failure in round_.table.failures:
            if failure.stage not in stages:
                continue
            candidate = _name(round_.candidates[failure.candidate])
            if isinstance(failure.error, TooFewRowsError):
                too_large[candidate] = None
                limits.append((failure.error.n_rows, failure.error.k))
            else:
                hit[_cause(failure)][candidate] = None
    if limits:
        n_rows, k = min(limits)
        hit[str(TooFewRowsError(k, n_rows))] = too_large
    return "\n".join(f"- {_some(list(names))}: {cause}" for cause, names in hit.items())


def warn_of_failures(rounds: list[Round], n_fits: int | None = None) -> None:
    """`n_fits` is the total, where `rounds` are only the troubled ones."""
    for stage, category, what in (
        ("fit", FitFailedWarning, "failed"),
        ("score", UserWarning, "could not be scored"),
    ):
        if causes := describe(rounds, (stage,)):
            count = sum(_count_failed(round_, stage) for round_ in rounds)
            warnings.warn(
                f"{count} {'fit' if count == 1 else 'fits'} {what} out of a total of "
                f"{n_fits or count_fits(rounds)}. Such scores are set to "
                f"{rounds[0].table.error_score}; "
                f"for a traceback, pass error_score='raise'.\n{causes}",
                category,
                stacklevel=4,
            )


def warn_of_non_finite(rounds: list[Round]) -> None:
    """Of scores that are NaN or infinite though nothing failed, which nobody has reported yet."""
    sides: tuple[Side, ...] = ("test", "train")
    for side in sides:
        hit: dict[str, None] = {}
        for round_ in rounds:
            failed = {failure.candidate for failure in round_.table.failures}
            for metric in round_.table.scores[side]:
                places = np.flatnonzero(~np.isfinite(round_.means(metric, side))).tolist()
                hit |= {_name(round_.candidates[i]): None for i in places if i not in failed}
        if hit:
            warnings.warn(
                f"One or more of the {side} scores are non-finite, for {_some(list(hit))}. The "
                "metric may be undefined on some split; a NaN test score ranks last.",
                stacklevel=4,
            )


def count_fits(rounds: list[Round]) -> int:
    return sum(prod(round_.table.shape) for round_ in rounds)


def nothing_usable(rounds: list[Round], what: str) -> ValueError:
    causes = describe(rounds) or "The metric is NaN on these rows; try another, or pool=True."
    return InputError(f"{what}\n{causes}")


def _count_failed(round_: Round, stage: str) -> int:
    failed = np.zeros(round_.table.shape, bool)
    for failure in round_.table.failures:
        failed[failure.candidate, failure.splits] |= failure.stage == stage
    return int(failed.sum())


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
    return ", ".join(names[:_SHOWN]) + more


def _name(params: Params) -> str:
    return str(plain_params(params)) if params else "the estimator"


def _cause(failure: Failure) -> str:
    return f"{type(failure.error).__name__}: {failure.error}"
