"""scikit-learn's callbacks: one task for each candidate and split."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from kinfold._types import Data, Estimator, Params


class CallbackTask(NamedTuple):
    context: Any
    caller: Estimator

    @contextmanager
    def around_fit(self, model: Estimator, X: Data, y: Data, params: Params) -> Iterator[None]:
        data = {"X": X, "y": y, "metadata": callback_metadata(params)}
        try:
            with self.context.propagate_callback_context(model):
                self.context.call_on_fit_task_begin(estimator=self.caller, **data)
                yield
        finally:
            self.context.call_on_fit_task_end(estimator=self.caller, **data)


class CallbackTasks:
    def __init__(self, parent: Any, caller: Estimator, name: str, count: int) -> None:
        self._caller = caller
        self._context = parent.subcontext(name, max_subtasks=count, sequential_subtasks=False)
        self._context.call_on_fit_task_begin(estimator=caller)
        self._count = count
        self._started = 0

    def next(self) -> CallbackTask:
        context = self._context.subcontext("candidate-split-evaluation", task_id=self._started)
        self._started += 1
        return CallbackTask(context, self._caller)

    def finish(self) -> None:
        """Report the tasks that needed no fit of their own, then close the round."""
        while self._started < self._count:
            context = self.next().context
            context.call_on_fit_task_begin(estimator=self._caller)
            context.call_on_fit_task_end(estimator=self._caller)
        self._context.call_on_fit_task_end(estimator=self._caller)


def has_callbacks(estimator: Estimator) -> bool:
    return bool(getattr(estimator, "_skl_callbacks", None))


def callback_metadata(params: Params) -> Params | None:
    weights = params.get("sample_weight")
    return None if weights is None else {"sample_weight": weights}
