"""Offer each candidate to the route that knows its model, and group those that share work."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from kinfold._compiled import why_no_kernels
from kinfold._types import Estimator, Params
from kinfold.engine._job import FIT_PER_CANDIDATE, Demands, describe
from kinfold.engine._route import Candidate, Claim, Group, Refusal, Route, Template
from kinfold.engine._steps import configure, fingerprint, take_apart
from kinfold.engine.routes import ROUTES, FitEachRoute
from kinfold.scoring import Problem

forced_route: ContextVar[str | None] = ContextVar("kinfold_forced_route", default=None)


@contextmanager
def force_route(name: str) -> Iterator[None]:
    """For tests and benchmarks: every candidate takes this route, or it is an error."""
    token = forced_route.set(name)
    try:
        yield
    finally:
        forced_route.reset(token)


@dataclass
class Routing:
    """Which route scores which candidates. Print it to see why."""

    groups: dict[Route, list[Group]]
    missed: list[Group]  # fitted one by one, though users would expect a shortcut

    @property
    def is_one_shared_group(self) -> bool:
        routes = [group.route for groups in self.groups.values() for group in groups]
        return len(routes) == 1 and routes != [FIT_PER_CANDIDATE]

    def __str__(self) -> str:
        sizes: dict[tuple[str, str], int] = {}
        for group in (group for groups in self.groups.values() for group in groups):
            key = group.route, group.reason
            sizes[key] = sizes.get(key, 0) + len(group.members)
        return "\n".join(describe(route, size, reason) for (route, reason), size in sizes.items())


class Planner:
    def __init__(self, estimator: Estimator, problem: Problem) -> None:
        self._estimator, self._problem = estimator, problem
        self._routes = [kind(problem) for kind in ROUTES]
        self._fit_each = FitEachRoute(problem)
        self._varied = frozenset().union(*(route.varies for route in self._routes))
        self._templates: dict[Hashable, Template] = {}
        self._offered_to: dict[Template, tuple[Route | None, Refusal | None]] = {}

    def plan(self, candidates: list[Params], demands: Demands) -> Routing:
        groups: dict[Route, dict[Hashable, Group]] = {
            r: {} for r in (*self._routes, self._fit_each)
        }
        missed = {}
        for number, params in enumerate(candidates):
            offered_to, claim = self._claim(params, demands)
            route = offered_to or self._fit_each
            if isinstance(claim, Refusal):
                route, claim = self._fit_each, Claim(FIT_PER_CANDIDATE, claim.reason, claim.reason)
            if demands.forced_route not in (None, claim.route):
                raise ValueError(f"{demands.forced_route!r} cannot serve {params}: {claim.reason}.")
            if claim.key not in groups[route]:
                groups[route][claim.key] = Group(claim.route, claim.reason, claim.common)
            group = groups[route][claim.key]
            group.members.append(number)
            group.settings.append(claim.setting)
            if offered_to and offered_to.is_missed and route is self._fit_each:
                missed[claim.key] = group
        taken = {route: list(found.values()) for route, found in groups.items() if found}
        return Routing(taken, list(missed.values()))

    def share_work_on_features(self, other: "Planner") -> None:
        for mine, theirs in zip(self._routes, other._routes, strict=True):
            mine.share_work_on_features(theirs)

    def rows_needed(self, params: Params) -> int:
        route, _ = self._route_for(params)
        return route.rows_needed(self._candidate(params, route)) if route else 1

    def _claim(self, params: Params, demands: Demands) -> tuple[Route | None, Claim | Refusal]:
        if demands.forced_route == FIT_PER_CANDIDATE:
            return None, Refusal("that route was asked for")
        route, refusal = self._route_for(params)
        if refusal is not None:
            return route, refusal
        assert route is not None
        if demands.needs_models:
            return route, Refusal("the fitted models are needed")
        if reason := why_no_kernels():
            return route, Refusal(reason)
        return route, route.claim(self._candidate(params, route), demands)

    def _route_for(self, params: Params) -> tuple[Route | None, Refusal | None]:
        """The route that knows the model, if any, and what keeps it from being offered."""
        template = self._outline(params)
        if template not in self._offered_to:
            self._offered_to[template] = self._find_route(template)
        return self._offered_to[template]

    def _find_route(self, template: Template) -> tuple[Route | None, Refusal | None]:
        model, name = template.model, type(template.model).__name__
        for route in self._routes:
            if type(model) in route.models():
                return route, None
        for route in self._routes:
            if isinstance(model, route.models()):
                return route, Refusal(f"{name} is a subclass, which may predict in its own way")
        parts = model.get_params().values() if hasattr(model, "get_params") else ()
        for route in self._routes:
            if inner := [part for part in parts if isinstance(part, route.models())]:
                why = template.steps[-1].why_whole or "it may use its parts in any way"
                where = f"{type(inner[0]).__name__} is inside {name}"
                return route, Refusal(f"{where}, which is fitted whole since {why}")
        return None, Refusal(f"no route shares work for {name}")

    def _outline(self, params: Params) -> Template:
        """The candidate without any parameter that a route varies. It shows which model it is."""
        fixed = {n: v for n, v in params.items() if n.rpartition("__")[2] not in self._varied}
        return self._template(fixed)

    def _candidate(self, params: Params, route: Route) -> Candidate:
        outline = self._outline(params)
        names = {
            outline.steps[-1].path + name: name for name in route.varies & outline.settings.keys()
        }
        varied = {names[name]: value for name, value in params.items() if name in names}
        fixed = {name: value for name, value in params.items() if name not in names}
        return Candidate(self._template(fixed), varied)

    def _template(self, params: Params) -> Template:
        key = fingerprint(params)
        if key not in self._templates:
            estimator = configure(self._estimator, params)
            steps = take_apart(estimator, params, self._problem.fit_params, unwrap=True)
            self._templates[key] = Template(params, estimator, steps)
        return self._templates[key]
