"""Report each cause of failure once, however many splits and candidates it hit."""

import warnings
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from sklearn.exceptions import FitFailedWarning

from kinfold._errors import InputError
from kinfold._types import Params
from kinfold.estimators import TooFewRowsError
from kinfold.scoring import Failure
from kinfold.search._history import Round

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
    lines = []
    for cause, candidates in hit.items():
        names = list(candidates)
        more = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
        lines.append(f"- {', '.join(names[:_SHOWN])}{more}: {cause}")
    return "\n".join(lines)


def warn_of_failures(rounds: list[Round]) -> None:
    for stage, category, what in (
        ("fit", FitFailedWarning, "Some fits failed"),
        ("score", UserWarning, "Scoring failed for some fits"),
    ):
        if causes := describe(rounds, (stage,)):
            warnings.warn(
                f"{what}, and their scores are set to {rounds[0].table.error_score}. "
                f"For a traceback, pass error_score='raise'.\n{causes}",
                category,
                stacklevel=4,
            )


def nothing_usable(rounds: list[Round], what: str) -> ValueError:
    causes = describe(rounds) or "The metric is NaN on these rows; try another, or pool=True."
    return InputError(f"{what}\n{causes}")


def _name(params: Params) -> str:
    plain = {name: v.item() if isinstance(v, np.generic) else v for name, v in params.items()}
    return str(plain) if plain else "the estimator"


def _cause(failure: Failure) -> str:
    return f"{type(failure.error).__name__}: {failure.error}"
