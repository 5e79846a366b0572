"""Work on a Dask cluster.

Large values travel as worker plugins. Dask gives a plugin to each worker once, and again to any
that joins or restarts, so tasks depend on no data that can be lost, and can run anywhere.
"""

import io
import pickle
import threading
import uuid
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from itertools import chain, islice
from typing import Any, Self

import cloudpickle
from distributed import WorkerPlugin, get_worker
from sklearn import config_context, get_config

from kinfold._threads import results_in_order
from kinfold._types import Params

_TASKS_PER_THREAD = 8


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        # By id(). The values are kept alive, so that no other object gets the same id.
        self._broadcast: dict[int, tuple[str, object]] = {}

    @property
    def size(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def broadcast(self, *values: object) -> None:
        for value in values:
            if id(value) not in self._broadcast:
                self._broadcast[id(value)] = self._send(value), value

    def map(self, work: Callable[[Any], Any], items: Iterable[Any]) -> Generator[Any, None, None]:
        """Like `map`, in order."""
        items = iter(items)
        if not (first := list(islice(items, 1))):
            return
        name, config = self._send(work), get_config()
        futures = (
            self._client.submit(run_task, name, self._dumps(item), config, pure=False)
            for item in chain(first, items)
        )
        try:
            yield from results_in_order(futures, _TASKS_PER_THREAD * self.size)
        finally:
            self._withdraw(name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: Any, error: BaseException | None, _traceback: Any) -> None:
        if isinstance(error, Exception) and not self._answers():
            raise ConnectionError(
                "The Dask scheduler has gone. Start it and run the job again; with a checkpoint "
                "folder, finished work is kept."
            ) from error
        while self._broadcast:
            self._withdraw(self._broadcast.popitem()[1][0])

    def _answers(self) -> bool:
        """A client's status can lag behind the loss of its scheduler, so it is asked as well."""
        try:
            return self._client.status == "running" and self._client.nthreads() is not None
        except Exception:  # which error depends on how far the client has got in closing
            return False

    def _send(self, value: object) -> str:
        name, parcel = f"kinfold-{uuid.uuid4().hex}", Parcel(self._dumps(value))
        try:
            self._client.register_plugin(parcel, name=name)
        except OSError:  # a worker died just then, and the scheduler now knows it
            self._client.register_plugin(parcel, name=name)
        return name

    def _withdraw(self, name: str) -> None:
        with suppress(OSError, RuntimeError):
            self._client.unregister_worker_plugin(name)

    def _dumps(self, value: object) -> bytes:
        broadcast, buffer = self._broadcast, io.BytesIO()

        class Pickler(cloudpickle.Pickler):
            def persistent_id(self, part: object) -> str | None:
                return broadcast[id(part)][0] if id(part) in broadcast else None

        Pickler(buffer).dump(value)
        return buffer.getvalue()


class Parcel(WorkerPlugin):
    """Opened by the first task that needs it, since that can take long enough to stall a worker."""

    def __init__(self, contents: bytes) -> None:
        self.contents, self._value, self._lock = contents, None, threading.Lock()

    def __reduce__(self) -> Any:
        return Parcel, (self.contents,)

    def open(self) -> Any:
        with self._lock:
            if self.contents:
                self._value, self.contents = _loads(self.contents), b""
        return self._value


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, name: str) -> Any:
        return get_worker().plugins[name].open()


def _loads(contents: bytes) -> Any:
    return _Unpickler(io.BytesIO(contents)).load()


def run_task(name: str, item: bytes, config: Params) -> Any:
    with config_context(**config):
        return get_worker().plugins[name].open()(_loads(item))
