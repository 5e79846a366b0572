"""A record of the routes that candidates took, and why."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

from kinfold._types import Params
from kinfold.engine._steps import fingerprint

SHARED_GRAPH = "shared graph"
SEARCH_PER_SPLIT = "search per split"
FIT_PER_CANDIDATE = "fit per candidate"
_ROUTES = (SHARED_GRAPH, SEARCH_PER_SPLIT, FIT_PER_CANDIDATE)


@dataclass(frozen=True)
class Explanation:
    route: str  # several are joined by " + "
    reason: str  # a line for each group of candidates


class RouteLog:
    def __init__(self) -> None:
        self._candidates: dict[tuple[str, str], set[Hashable]] = defaultdict(set)
        self._cells = self._unproved = 0

    def note(self, route: str, reason: str, candidates: list[Params]) -> None:
        self._candidates[route, reason].update(map(fingerprint, candidates))

    def count(self, cells: int, unproved: int) -> None:
        self._cells += cells
        self._unproved += unproved

    def explain(self) -> Explanation:
        taken = {route for route, _ in self._candidates}
        lines = [
            f"{route}, {len(candidates)} candidate{'s' * (len(candidates) > 1)}: {reason}"
            for (route, reason), candidates in self._candidates.items()
        ]
        if self._unproved:
            lines.append(
                f"{self._unproved} of the graph's {self._cells} neighbour lists could not be "
                "proved, and were searched for in their own split"
            )
        return Explanation(" + ".join(r for r in _ROUTES if r in taken), "\n".join(lines))
