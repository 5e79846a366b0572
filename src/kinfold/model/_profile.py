"""What a model remembers of its training table, none of which is a row of it."""

from dataclasses import dataclass
from typing import Self

from kinfold._types import Floats, Ints, Params
from kinfold.blend import Blend
from kinfold.model._drift import Histogram
from kinfold.model._reasons import make_background


@dataclass(frozen=True)
class Profile:
    histograms: list[Histogram]  # one for each feature
    background: Floats

    @classmethod
    def of(cls, blend: Blend, groups: Ints | None) -> Self:
        assert blend.rows is not None
        X = blend.rows.X
        features = zip(blend.encoders.features, X.T, strict=True)
        histograms = [Histogram.fit(feature, values, groups) for feature, values in features]
        return cls(histograms, make_background(X, blend.encoders))

    def to_state(self) -> Params:
        histograms = [histogram.to_state() for histogram in self.histograms]
        return {"histograms": histograms, "background": self.background}

    @classmethod
    def from_state(cls, state: Params) -> Self:
        return cls(list(map(Histogram.from_state, state["histograms"])), state["background"])
