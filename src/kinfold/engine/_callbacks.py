"""scikit-learn's callbacks: one task for each candidate and split."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from kinfold._types import Data, Estimator, Params

HOOKS = ("on_fit_task_begin", "on_fit_task_end")


class CallbackTask(NamedTuple):
    context: Any
    caller: Estimator
    weighed_hooks: tuple[str, ...]  # those that are to be given the rows' weights

    @contextmanager
    def around_fit(self, model: Estimator, X: Data, y: Data, params: Params) -> Iterator[None]:
        def call(hook: str) -> None:
            weights = params.get("sample_weight") if hook in self.weighed_hooks else None
            metadata = None if weights is None else {"sample_weight": weights}
            getattr(self.context, f"call_{hook}")(
                estimator=self.caller, X=X, y=y, metadata=metadata
            )

        try:
            with self.context.propagate_callback_context(model):
                call("on_fit_task_begin")
                yield
        finally:
            call("on_fit_task_end")


class CallbackTasks:
    def __init__(
        self, parent: Any, caller: Estimator, name: str, count: int, weighed_hooks: tuple[str, ...]
    ) -> None:
        self._caller, self._weighed_hooks = caller, weighed_hooks
        self._context = parent.subcontext(name, max_subtasks=count, sequential_subtasks=False)
        self._context.call_on_fit_task_begin(estimator=caller)
        self._count = count
        self._started = 0

    def next(self) -> CallbackTask:
        context = self._context.subcontext("candidate-split-evaluation", task_id=self._started)
        self._started += 1
        return CallbackTask(context, self._caller, self._weighed_hooks)

    def finish(self) -> None:
        """Report the tasks that needed no fit of their own, then close the round."""
        while self._started < self._count:
            context = self.next().context
            context.call_on_fit_task_begin(estimator=self._caller)
            context.call_on_fit_task_end(estimator=self._caller)
        self._context.call_on_fit_task_end(estimator=self._caller)


def has_callbacks(estimator: Estimator) -> bool:
    return bool(getattr(estimator, "_skl_callbacks", None))
