"""A fitted blend of families: its predictions and explanations, and its saved form."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from kinfold._caveat import Caveat
from kinfold._threads import blocks
from kinfold._types import Array, Floats, Params
from kinfold.blend._probabilities import Calibration, Decision
from kinfold.blend._ranges import Ranges
from kinfold.columns import Column, Encoders, Targets
from kinfold.estimators import Influences
from kinfold.families import FAMILIES, Family, Knn, Preparation, Rows

_N_SIMILAR = 5
_CELLS_AT_ONCE = 1_000_000


class Mixed(NamedTuple):
    outputs: Floats
    disagreement: Floats  # the families' standard deviation about the first output


def mix(outputs: dict[str, Floats], shares: dict[str, float]) -> Mixed:
    weights = np.array(list(shares.values()))
    stacked = np.stack([outputs[name] for name in shares])
    mean = np.tensordot(weights, stacked, 1)
    return Mixed(mean, np.sqrt(weights @ (stacked[..., 0] - mean[:, 0]) ** 2))


class Prediction(NamedTuple):
    """All that one pass through the families gives."""

    values: Array  # numbers, or places among the classes
    outputs: Floats  # the numbers as one column, or the probabilities
    scales: Floats | None  # of the errors to expect, from which `Ranges` makes a range
    by_family: dict[str, Floats]


def failure_caveat(name: str, reason: str, where: str = "") -> Caveat:
    return Caveat(
        "family_failed",
        f"The family {name!r} failed{where} and was left out. The others went on. {reason}",
    )


@dataclass(frozen=True, kw_only=True)
class Blend:
    """Its methods take features as `encoders` makes them."""

    encoders: Encoders
    rows: Rows
    members: dict[str, Family]
    shares: dict[str, float]  # of the families that earned one; they add up to 1
    losses: dict[str, float] = field(default_factory=dict)  # each family's held-out squared error
    failures: dict[str, str] = field(default_factory=dict)  # why any other was left out
    ranges: Ranges | None = None
    calibration: Calibration | None = None
    decision: Decision | None = None

    @property
    def n_classes(self) -> int:
        return self.rows.targets.n_classes

    @property
    def is_bare(self) -> bool:
        """Whether it is one family whose outputs stand as they are, as `tune` makes it."""
        return self.ranges is None and self.calibration is None

    @property
    def params(self) -> Params:
        if self.is_bare:
            return next(iter(self.members.values())).params
        return {
            name: {"share": share} | self.members[name].params
            for name, share in self.shares.items()
        }

    def describe(self) -> str:
        if self.is_bare:
            return next(iter(self.members.values())).describe()
        return ", ".join(
            f"{share:.0%} {FAMILIES[name].title}" for name, share in self.shares.items()
        )

    def caveats(self) -> Iterator[Caveat]:
        return (failure_caveat(name, reason) for name, reason in self.failures.items())

    def predict(self, X: Floats) -> Prediction:
        parts = [X[block] for block in blocks(len(X), _CELLS_AT_ONCE // X.shape[1])]
        by_family = {
            name: np.vstack([self.members[name].outputs(part) for part in parts])
            for name in self.shares
        }
        outputs, disagreement = mix(by_family, self.shares)
        if not self.n_classes:
            scales = self.ranges.scales(outputs[:, 0], disagreement) if self.ranges else None
            return Prediction(outputs[:, 0], outputs, scales, by_family)
        if self.calibration is None:
            [only] = self.members.values()
            return Prediction(only.likeliest(X, outputs), outputs, None, by_family)
        outputs = self.calibration(outputs)
        classes = self.decision(outputs) if self.decision else outputs.argmax(axis=1)
        return Prediction(classes, outputs, None, by_family)

    def range_of(self, prediction: Prediction, level: float) -> Floats:
        """As (rows, 2): the low and the high end."""
        assert self.ranges is not None
        assert prediction.scales is not None
        return prediction.outputs + np.outer(prediction.scales, self.ranges.reach(level))

    def influences(self, X: Floats, limit: int | None) -> Influences:
        """By the k-NN family with the largest share, as parts of the whole prediction."""
        for name, share in self.shares.items():
            if found := self.members[name].influences(X, limit):
                return found._replace(weights=share * found.weights)
        found = self._similar.influences(X, limit)
        return found._replace(weights=np.zeros_like(found.weights))

    @cached_property
    def _similar(self) -> Knn:
        """Where no family predicts from rows, the nearest rows are still worth seeing."""
        rows = self.rows
        params = {"metric": "manhattan", "n_neighbors": min(_N_SIMILAR, len(rows))}
        return Knn(params, Preparation.fit(rows.X, rows.categorical), rows)

    def to_state(self) -> Params:
        """Without the families that earned no share. The keys are the model file's."""
        members = {name: self.members[name] for name in self.shares}
        targets = self.rows.targets
        return {
            "encoders": self.encoders.to_state(),
            "n_classes": self.n_classes,
            "rows": {"features": self.rows.X, "target": targets.y, "weights": targets.weights},
            "families": {
                name: {"share": self.shares[name], "params": m.params, "fitted": m.to_state()}
                for name, m in members.items()
            },
            "losses": self.losses,
            "failures": self.failures,
            "ranges": self.ranges and self.ranges.to_state(),
            "calibration": self.calibration and self.calibration.to_state(),
            "decision": self.decision and self.decision.to_state(),
        }

    @classmethod
    def from_state(cls, state: Params, columns: list[Column]) -> Self:
        encoders, saved = Encoders.from_state(columns, state["encoders"]), state["rows"]
        targets = Targets(saved["target"], state["n_classes"], saved["weights"])
        rows, families = Rows(saved["features"], encoders.categorical, targets), state["families"]
        return cls(
            encoders=encoders,
            rows=rows,
            members={
                name: FAMILIES[name].from_state(member["params"], member["fitted"], rows)
                for name, member in families.items()
            },
            shares={name: member["share"] for name, member in families.items()},
            losses=state["losses"],
            failures=state["failures"],
            ranges=state["ranges"] and Ranges.from_state(state["ranges"]),
            calibration=state["calibration"] and Calibration.from_state(state["calibration"]),
            decision=state["decision"] and Decision.from_state(state["decision"]),
        )
