"""What a route is: a way to score some candidates that shares work among them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

from kinfold._types import Estimator, Params
from kinfold.engine._job import Demands, ScoringJob
from kinfold.engine._steps import Step, fingerprint
from kinfold.runtime import Progress
from kinfold.scoring import Problem


@dataclass(frozen=True, eq=False)
class Template:
    """The estimator with all of a candidate's parameters set, but those that a route varies.

    Cloning an estimator can cost more than scoring a candidate, so candidates share a template.
    """

    params: Params  # kept alive, since a fingerprint may hold their id()
    estimator: Estimator
    steps: list[Step]

    @property
    def model(self) -> Estimator:
        return self.steps[-1].estimator

    @property
    def preprocessing(self) -> list[Step]:
        return self.steps[:-1]

    @cached_property
    def settings(self) -> Params:
        """The model's own parameters."""
        return self.model.get_params(deep=False)

    @cached_property
    def changed_settings(self) -> list[str]:
        """Those that are not at their defaults."""
        defaults = type(self.model)().get_params(deep=False)
        return [
            name
            for name, value in self.settings.items()
            if name not in defaults or fingerprint(value) != fingerprint(defaults[name])
        ]

    def unknown_settings(self, known: Collection[str]) -> "Refusal | None":
        """A parameter that a route does not know is harmless only at its default."""
        unknown = [name for name in self.changed_settings if name not in known]
        return Refusal(f"no shortcut is known to hold with this {unknown[0]}") if unknown else None


class Candidate(NamedTuple):
    template: Template
    varied: Params  # the model's parameters that the template lacks, by their plain names

    def setting(self, name: str, default: Any = None) -> Any:
        return self.varied.get(name, getattr(self.template.model, name, default))


class Claim(NamedTuple):
    """A route's offer to score a candidate. Those with one `key` are scored together."""

    route: str
    reason: str
    key: Hashable
    common: Any = None  # what the route needs to know of them all
    setting: Any = None  # and of this one


class Refusal(NamedTuple):
    """Why a shortcut is not safe here."""

    reason: str


INVALID = Refusal("a setting is not valid, and fitting says why")


@dataclass(eq=False)
class Group:
    """The candidates whose claims have one key."""

    route: str
    reason: str
    common: Any
    members: list[int] = field(default_factory=list)  # places among the job's candidates
    settings: list[Any] = field(default_factory=list)


class Route(ABC):
    """An engine has one of each route, so a route may keep work from one job for the next."""

    varies: frozenset[str] = frozenset()  # the model's parameters that shared work serves
    is_missed = False  # whether to warn when its candidates must be fitted one by one

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def models(self) -> tuple[type, ...]:
        """The classes that it knows. Their subclasses are never offered to it."""

    @abstractmethod
    def claim(self, candidate: Candidate, demands: Demands) -> Claim | Refusal: ...

    @abstractmethod
    def run(self, groups: list[Group], job: ScoringJob, progress: Progress) -> None:
        """Hand every wanted score or failure to `job.collector`, and tell `job.note` the route."""

    def share_work_on_features(self, other: Self) -> None:  # noqa: B027
        """Take over whatever `other` keeps that does not depend on the targets."""

    def rows_needed(self, candidate: Candidate) -> int:
        """The fewest training rows on which the candidate can predict."""
        return 1
