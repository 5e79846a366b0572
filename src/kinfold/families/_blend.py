"""A fitted blend of families: its predictions, ranges and explanations, and its saved form."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinfold._caveat import Caveat
from kinfold._types import Array, Floats, Params
from kinfold.estimators import Influences
from kinfold.families._calibration import Calibration
from kinfold.families._decision import Decision
from kinfold.families._family import Arrays, Family
from kinfold.families._knn import Knn
from kinfold.families._ranges import Ranges
from kinfold.families._registry import FAMILIES
from kinfold.families._rows import TrainingRows

_SIMILAR = {"metric": "manhattan", "weights": "uniform"}
_N_SIMILAR = 5


class Mixed(NamedTuple):
    outputs: Floats
    disagreement: Floats  # the families' standard deviation about the first output


def mix(outputs: dict[str, Floats], shares: dict[str, float]) -> Mixed:
    weights = np.array(list(shares.values()))
    stacked = np.stack([outputs[name] for name in shares])
    mean = np.tensordot(weights, stacked, 1)
    return Mixed(mean, np.sqrt(weights @ (stacked[..., 0] - mean[:, 0]) ** 2))


def failure_caveat(name: str, reason: str, where: str = "") -> Caveat:
    return Caveat(
        "family_failed",
        f"The family {name!r} failed{where} and was left out. The others went on. {reason}",
    )


@dataclass(frozen=True, kw_only=True)
class Blend:
    rows: TrainingRows
    members: dict[str, Family]
    shares: dict[str, float]  # of the families that earned one; they add up to 1
    losses: dict[str, float]  # each family's held-out squared error
    failures: dict[str, str]  # why any other was left out
    ranges: Ranges | None = None
    calibration: Calibration | None = None
    decision: Decision | None = None

    @property
    def params(self) -> Params:
        return {
            name: {"share": share} | self.members[name].params
            for name, share in self.shares.items()
        }

    def describe(self) -> str:
        return ", ".join(
            f"{share:.0%} {FAMILIES[name].title}" for name, share in self.shares.items()
        )

    def caveats(self) -> Iterator[Caveat]:
        return (failure_caveat(name, reason) for name, reason in self.failures.items())

    def mixed(self, X: Floats) -> Mixed:
        """Calibrated, if they are probabilities."""
        mixed = mix({name: self.members[name].outputs(X) for name in self.shares}, self.shares)
        return (
            mixed._replace(outputs=self.calibration(mixed.outputs)) if self.calibration else mixed
        )

    def outputs(self, X: Floats) -> Floats:
        return self.mixed(X).outputs

    def decide(self, outputs: Floats) -> Array:
        """Predictions: numbers, or places among the classes."""
        if self.decision is not None:
            return self.decision(outputs)
        return outputs.argmax(axis=1) if self.rows.n_classes else outputs[:, 0]

    def predict(self, X: Floats) -> Array:
        return self.decide(self.outputs(X))

    def predict_range(self, X: Floats, level: float) -> tuple[Floats, Floats]:
        assert self.ranges is not None
        outputs, disagreement = self.mixed(X)
        half = self.ranges.half_widths(outputs[:, 0], disagreement, level)
        return outputs[:, 0] - half, outputs[:, 0] + half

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
        return Knn.restore(
            self.rows, _SIMILAR | {"n_neighbors": min(_N_SIMILAR, len(self.rows))}, {}
        )

    def dump(self) -> tuple[Params, Arrays]:
        """Plain values and arrays, without the rows or the families that earned no share."""
        parts = {name: self.members[name].dump() for name in self.shares}
        for name, part in (("ranges", self.ranges), ("calibration", self.calibration)):
            if part is not None:
                parts[name] = {key: np.asarray(value) for key, value in vars(part).items()}
        description = {
            "families": self.params,
            "losses": self.losses,
            "failures": self.failures,
            "decision": self.decision and asdict(self.decision),
        }
        arrays = {f"{name}/{key}": a for name, part in parts.items() for key, a in part.items()}
        return description, arrays

    @classmethod
    def restore(cls, rows: TrainingRows, description: Params, arrays: Arrays) -> "Blend":
        def part(name: str) -> Params:
            own = {key: a for key, a in arrays.items() if key.startswith(f"{name}/")}
            return {key.partition("/")[2]: a for key, a in own.items()}

        members, shares = {}, {}
        for name, saved in description["families"].items():
            params = dict(saved)
            shares[name] = params.pop("share")
            members[name] = FAMILIES[name].restore(rows, params, part(name))
        return cls(
            rows=rows,
            members=members,
            shares=shares,
            losses=description["losses"],
            failures=description["failures"],
            ranges=None if rows.n_classes else Ranges(**part("ranges")),
            calibration=Calibration(**part("calibration")) if rows.n_classes else None,
            decision=Decision(**description["decision"]) if rows.n_classes == 2 else None,
        )
