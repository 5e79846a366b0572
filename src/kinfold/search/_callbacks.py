"""The tree of tasks that a search reports to scikit-learn's callbacks.

The fit holds the search and then the refit. The search holds a task for each candidate and split,
or, if it goes in rounds, a task for each round that holds those.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.callback import CallbackSupportMixin
from sklearn.utils.metadata_routing import MetadataRouter, process_routing

from kinfold._types import Estimator, Params
from kinfold.engine import HOOKS, CallbackTasks, has_callbacks
from kinfold.scoring import Problem
from kinfold.search._parts import routing_is_on
from kinfold.search._selection import RoundRequest


def callback_router(search: Estimator) -> MetadataRouter | None:
    """What the search's callbacks ask for. Before scikit-learn 1.10 they cannot ask."""
    routing = getattr(CallbackSupportMixin, "get_metadata_routing", None)
    return None if routing is None else routing(search)


class FitTasks:
    """One `fit` of a search, from when it is made until `finish`."""

    def __init__(self, search: Estimator, root: Any, problem: Problem, params: Params) -> None:
        self._search, self._root, self._problem = search, root, problem
        self._metadata = _metadata_by_hook(search, params)
        self._rounds: Any = None  # the context that holds them
        # A task costs a Python call for each candidate and split, so only those who ask pay.
        self._watched = any(map(has_callbacks, [search, *search.get_params().values()]))
        root.call_on_fit_task_begin(**self._arguments("on_fit_task_begin"))

    def open_round(self, request: RoundRequest) -> CallbackTasks | None:
        if not self._watched:
            return None
        parent, name = self._root, "search"
        if request.round_name:
            if self._rounds is None:
                self._rounds = self._root.subcontext("search", max_subtasks=request.rounds_left)
                self._rounds.call_on_fit_task_begin(estimator=self._search)
            parent, name = self._rounds, request.round_name
        return CallbackTasks(
            parent,
            self._search,
            name,
            count=len(request.candidates) * len(request.splits),
            weighed_hooks=tuple(hook for hook in HOOKS if "sample_weight" in self._metadata[hook]),
        )

    def close_rounds(self) -> None:
        if self._rounds is not None:
            self._rounds.call_on_fit_task_end(estimator=self._search)

    @contextmanager
    def around_refit(self, model: Estimator) -> Iterator[None]:
        context = self._root.subcontext("refit-with-best-params")
        with context.propagate_callback_context(model):
            context.call_on_fit_task_begin(**self._arguments("on_fit_task_begin"))
            yield
        context.call_on_fit_task_end(**self._arguments("on_fit_task_end"))

    def finish(self) -> None:
        self._root.call_on_fit_task_end(**self._arguments("on_fit_task_end"))

    def _arguments(self, hook: str) -> Params:
        problem, metadata = self._problem, self._metadata[hook] or None
        return {"estimator": self._search, "X": problem.X, "y": problem.y, "metadata": metadata}


def _metadata_by_hook(search: Estimator, params: Params) -> dict[str, Params]:
    router = callback_router(search) if routing_is_on() else None
    if router is None:
        weights = params.get("sample_weight")
        return dict.fromkeys(HOOKS, {} if weights is None else {"sample_weight": weights})
    asked = {name: params[name] for name in router.consumes("fit", params)}
    dealt = process_routing(router, "fit", **asked)["callback"]
    return {hook: dict(dealt.get(hook, {})) for hook in HOOKS}
