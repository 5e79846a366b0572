"""What passes between a strategy and whoever runs it."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from kinfold._types import Ints, Params
from kinfold.engine import Engine
from kinfold.scoring import ScoreTable, Scoring, Splits
from kinfold.search._history import History


class RoundRequest(NamedTuple):
    """One round of a search."""

    candidates: list[Params]
    splits: Splits
    fraction: float = 1.0  # of the whole search's work, for the progress bar
    # For callbacks, if the search goes in rounds. The count includes this one, and may be unknown.
    round_name: str = ""
    rounds_left: int | None = None


# A strategy yields requests and is sent each one's scores.
Strategy: TypeAlias = Generator[RoundRequest, ScoreTable, None]


@dataclass
class SearchRun:
    """One run of a search, on some rows. Row numbers are those of the engine's table."""

    engine: Engine
    scoring: Scoring
    rows: Ints
    splits: Splits
    random_state: Any
    history: History = field(default_factory=History)
    attributes: Params = field(default_factory=dict)  # for the fitted search
