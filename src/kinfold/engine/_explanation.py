"""A record of the routes that candidates took, and why."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

from kinfold._types import Params
from kinfold.engine._steps import fingerprint

FIT_PER_CANDIDATE = "fit per candidate"


@dataclass(frozen=True)
class RoutesTaken:
    route: str  # several are joined by " + "
    reason: str  # a line for each group of candidates


def describe(route: str, n_candidates: int, reason: str) -> str:
    noun = "candidate" if n_candidates == 1 else "candidates"
    return f"{route}, {n_candidates} {noun}: {reason}"


class RouteLog:
    def __init__(self) -> None:
        self._candidates: dict[tuple[str, str], set[Hashable]] = defaultdict(set)
        self._fell_back: Counter[str] = Counter()
        self._tried: Counter[str] = Counter()

    def note(self, route: str, reason: str, candidates: list[Params]) -> None:
        self._candidates[route, reason].update(map(fingerprint, candidates))

    def count(self, sentence: str, *, fell_back: int, tried: int) -> None:
        """Work that a shortcut left to a slower way. `sentence` has a place for each number."""
        self._fell_back[sentence] += fell_back
        self._tried[sentence] += tried

    def explain(self) -> RoutesTaken:
        lines = [
            describe(route, len(candidates), reason)
            for (route, reason), candidates in self._candidates.items()
        ]
        lines += [
            sentence.format(fell_back=count, tried=self._tried[sentence])
            for sentence, count in self._fell_back.items()
            if count
        ]
        taken = dict.fromkeys(route for route, _ in self._candidates)
        shared_first = sorted(
            taken, key=lambda route: (route == FIT_PER_CANDIDATE, not route.startswith("shared"))
        )
        return RoutesTaken(" + ".join(shared_first), "\n".join(lines))
