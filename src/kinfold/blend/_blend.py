"""A fitted blend of families: its predictions and explanations, and its saved form."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._threads import blocks
from kinfold._types import Array, Bools, Floats, Params
from kinfold.blend._guard import Guard
from kinfold.blend._probabilities import Calibration, Decision
from kinfold.blend._ranges import Doubts, Ranges
from kinfold.blend._target import Transform
from kinfold.columns import Column, Encoders, PastPlaces, Targets
from kinfold.estimators import Influences
from kinfold.families import FAMILIES, Family, Knn, Preparation, Rows

_N_SIMILAR = 5
_CELLS_AT_ONCE = 1_000_000


class Mixed(NamedTuple):
    outputs: Floats
    disagreement: Floats  # the families' standard deviation about the first output


def mix(outputs: dict[str, Floats], shares: dict[str, float], leashes: dict[str, float]) -> Mixed:
    """A family on a leash counts as no further than that from the one with the largest share."""
    weights = np.array(list(shares.values()))
    stacked = np.stack([outputs[name] for name in shares])
    mean = np.tensordot(weights, stacked, 1)
    disagreement = np.sqrt(weights @ (stacked[..., 0] - mean[:, 0]) ** 2)
    for name, leash in leashes.items():
        gap = outputs[name] - stacked[0]
        mean -= shares[name] * (gap - gap.clip(-leash, leash))
    return Mixed(mean, disagreement)


class Prediction(NamedTuple):
    """All that one pass through the families gives."""

    values: Array  # numbers, or places among the classes
    outputs: Floats  # the numbers as one column, or the probabilities
    by_family: dict[str, Floats]
    disagreement: Floats
    X: Floats  # as it was given


@dataclass(frozen=True)
class Member:
    """A fitted family, and the way back from the form in which it was given a numeric target."""

    family: Family
    transform: Transform | None = None

    @property
    def params(self) -> Params:
        form = self.transform.describe() if self.transform else []
        return self.family.params | ({"target": ", ".join(form)} if form else {})

    def outputs(self, X: Floats) -> Floats:
        outputs = self.family.outputs(self.shown(X))
        return self.transform.back(outputs, X) if self.transform else outputs

    def shown(self, X: Floats) -> Floats:
        return self.transform.shown(X) if self.transform else X

    def reads(self, n_features: int) -> Bools:
        """Which features its outputs can depend on."""
        read = self.family.reads(n_features)
        if self.transform:
            read[self.transform.places] = True
        return read

    def describe(self) -> str:
        form = self.transform.describe() if self.transform else []
        return ", ".join([self.family.describe(), *form])

    def to_state(self) -> Params:
        return {
            "params": self.family.params,
            "target": self.transform and self.transform.to_state(),
            "fitted": self.family.to_state(),
        }

    @classmethod
    def from_state(
        cls, kind: type[Family], state: Params, rows: Rows | None, past: PastPlaces | None
    ) -> Self:
        transform = state["target"] and Transform.from_state(state["target"], past)
        if transform and rows:
            rows = transform.forth(rows)
        return cls(kind.from_state(state["params"], state["fitted"], rows), transform)


def failure_caveat(name: str, reason: str, where: str = "") -> Caveat:
    return Caveat(
        "family_failed",
        f"The family {name!r} failed{where} and was left out. The others went on. {reason}",
    )


@dataclass(frozen=True, kw_only=True)
class Blend:
    """Its methods take features as `encoders` makes them."""

    encoders: Encoders
    guard: Guard | None = None
    n_classes: int
    rows: Rows | None  # past the guard. None once loaded from a file that does not hold them
    keep_rows: bool = False  # whether a file is to hold them even if no family needs them
    members: dict[str, Member]
    shares: dict[str, float]  # of the families that earned one; they add up to 1
    leashes: dict[str, float] = field(default_factory=dict)  # as `mix` takes them
    losses: dict[str, float] = field(default_factory=dict)  # each family's held-out squared error
    failures: dict[str, str] = field(default_factory=dict)  # why any other was left out
    ranges: Ranges | None = None
    calibration: Calibration | None = None
    decision: Decision | None = None

    @property
    def stores_rows(self) -> bool:
        """Whether its model file holds the training rows."""
        return self.keep_rows or any(FAMILIES[name].needs_rows for name in self.shares)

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

    def outputs_of(self, names: Iterable[str], X: Floats) -> dict[str, Floats]:
        parts = [self.guarded(X[part]) for part in blocks(len(X), _CELLS_AT_ONCE // X.shape[1])]
        return {name: np.vstack([self.members[name].outputs(p) for p in parts]) for name in names}

    def guarded(self, X: Floats) -> Floats:
        return self.guard(X) if self.guard else X

    def combine(self, by_family: dict[str, Floats]) -> Mixed:
        mixed = mix(by_family, self.shares, self.leashes)
        if self.calibration is None:
            return mixed
        return mixed._replace(outputs=self.calibration(mixed.outputs))

    def predict(self, X: Floats) -> Prediction:
        by_family = self.outputs_of(self.shares, X)
        outputs, disagreement = self.combine(by_family)
        if not self.n_classes:
            values: Array = outputs[:, 0]
        elif self.calibration is None:
            [only] = self.members.values()
            values = only.family.likeliest(self.guarded(X), outputs)
        else:
            values = self.decision(outputs) if self.decision else outputs.argmax(axis=1)
        return Prediction(values, outputs, by_family, disagreement, X)

    def range_of(self, prediction: Prediction, level: float) -> Floats:
        """As (rows, 2): the low and the high end."""
        assert self.ranges is not None
        X, guard = prediction.X, self.guard
        unknown = guard.is_unknown(X) if guard else np.zeros(X.shape, bool)
        routine = guard.routine if guard else np.zeros(X.shape[1], bool)
        doubts = Doubts.of(prediction.disagreement, unknown[:, routine], X, self.encoders.past)
        reaches = np.outer(self.ranges.scales(prediction.values, doubts), self.ranges.reach(level))
        # The held-out errors cannot tell what other unknown cells cost. Trying values in them can.
        strange = unknown & ~routine
        rows = np.flatnonzero(strange.any(axis=1))
        if guard and len(rows):
            tried = [self.predict(np.where(strange[rows], d, X[rows])).values for d in guard.donors]
            ends = np.quantile(tried, [(1 - level) / 2, (1 + level) / 2], axis=0).T
            further = np.maximum(0, (ends - prediction.outputs[rows]) * [-1, 1])
            reaches[rows] = np.hypot(reaches[rows], further) * [-1, 1]
        transform = self.members[next(iter(self.shares))].transform
        return np.maximum(
            prediction.outputs + reaches, transform.floor(X) if transform else -np.inf
        )

    def influences(self, X: Floats, limit: int | None) -> Influences:
        """By the family of rows with the largest share, as parts of the whole prediction."""
        X = self.guarded(X)
        for name, share in self.shares.items():
            member = self.members[name]
            if found := member.family.influences(member.shown(X), limit):
                return found._replace(weights=share * found.weights)
        found = self._similar.influences(X, limit)
        return found._replace(weights=np.zeros_like(found.weights))

    @cached_property
    def _similar(self) -> Knn:
        """Where no family predicts from rows, the nearest rows are still worth seeing."""
        if (rows := self.rows) is None:
            raise InputError(
                "This model's file holds no training rows, so it cannot list any. To keep them, "
                f"train with {spell('keep_rows', True)}."
            )
        params = {"metric": "manhattan", "n_neighbors": min(_N_SIMILAR, len(rows))}
        return Knn(params, Preparation.fit(rows.X, rows.categorical), rows)

    def to_state(self, *, with_rows: bool = False) -> Params:
        """Without the families that earned no share. The keys are the model file's."""
        rows = self.rows if with_rows or self.stores_rows else None
        return {
            "encoders": self.encoders.to_state(),
            "guard": self.guard and self.guard.to_state(),
            "n_classes": self.n_classes,
            "rows": rows
            and {"features": rows.X, "target": rows.targets.y, "weights": rows.targets.weights},
            "keep_rows": self.keep_rows,
            "families": {
                name: {"share": share} | self.members[name].to_state()
                for name, share in self.shares.items()
            },
            "leashes": self.leashes,
            "losses": self.losses,
            "failures": self.failures,
            "ranges": self.ranges and self.ranges.to_state(),
            "calibration": self.calibration and self.calibration.to_state(),
            "decision": self.decision and self.decision.to_state(),
        }

    @classmethod
    def from_state(cls, state: Params, columns: list[Column]) -> Self:
        encoders, rows = Encoders.from_state(columns, state["encoders"]), None
        if saved := state["rows"]:
            targets = Targets(saved["target"], state["n_classes"], saved["weights"])
            rows = Rows(saved["features"], encoders.categorical, targets, encoders.past)
        families = state["families"]
        return cls(
            encoders=encoders,
            guard=state["guard"] and Guard.from_state(state["guard"]),
            n_classes=state["n_classes"],
            rows=rows,
            keep_rows=state["keep_rows"],
            members={
                name: Member.from_state(FAMILIES[name], member, rows, encoders.past)
                for name, member in families.items()
            },
            shares={name: member["share"] for name, member in families.items()},
            leashes=state["leashes"],
            losses=state["losses"],
            failures=state["failures"],
            ranges=state["ranges"] and Ranges.from_state(state["ranges"]),
            calibration=state["calibration"] and Calibration.from_state(state["calibration"]),
            decision=state["decision"] and Decision.from_state(state["decision"]),
        )
