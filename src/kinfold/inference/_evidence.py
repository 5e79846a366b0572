"""All that an interval may look at."""

from typing import NamedTuple

from kinfold.inference._design import Design
from kinfold.inference._scores import Scores


class Evidence(NamedTuple):
    """One metric's scores on a design's splits."""

    design: Design
    scores: Scores
    further: Scores | None = None  # on the splits that the interval asked for, if it did

    def minus(self, other: "Evidence") -> "Evidence":
        further = self.further.minus(other.further) if self.further and other.further else None
        return Evidence(self.design, self.scores.minus(other.scores), further)
