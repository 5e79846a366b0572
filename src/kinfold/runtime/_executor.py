"""Where a job's work runs, and where its finished parts are kept."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from joblib import parallel_config
from joblib.parallel import get_active_backend

from kinfold._threads import in_worker, map_in_order, thread_count
from kinfold._types import Params
from kinfold.runtime._checkpoint import Checkpoint
from kinfold.runtime._progress import Progress, show_progress

if TYPE_CHECKING:
    from kinfold.runtime._cluster import Cluster

_CONNECT_SECONDS = 10

_cluster: ContextVar["Cluster | None"] = ContextVar("kinfold_cluster", default=None)
_checkpoint: ContextVar[Checkpoint | None] = ContextVar("kinfold_checkpoint", default=None)


class Keeping(NamedTuple):
    """How one kind of result goes into a checkpoint."""

    key: Callable[[Any], Any]  # from an item, to all that its result depends on
    pack: Callable[[Any], Params | None]  # None for a result that is not to be kept
    unpack: Callable[[Params], Any]


@dataclass(frozen=True)
class Executor:
    threads: int
    cluster: "Cluster | None"
    checkpoint: Checkpoint | None

    def share(self, *values: object) -> None:
        """Give a cluster's workers these values now, so that later work only refers to them."""
        if self.cluster is not None:
            self.cluster.share(*values)

    def map(
        self,
        work: Callable[[Any], Any],
        items: Sequence[Any],
        expand: Callable[[Any], Any],
        keeping: Keeping,
        threads: int,
    ) -> Iterator[Any]:
        """`work(expand(item))` for each item, in order. `threads` applies without a cluster."""
        checkpoint = self.checkpoint
        keys = [keeping.key(item) if checkpoint else None for item in items]
        saved = [checkpoint is not None and checkpoint.load(key) is not None for key in keys]
        tasks = (expand(item) for item, done in zip(items, saved, strict=True) if not done)
        results = (
            self.cluster.map(work, tasks) if self.cluster else map_in_order(work, tasks, threads)
        )
        with closing(results):
            for item, key, done in zip(items, keys, saved, strict=True):
                if checkpoint and done:
                    record = checkpoint.load(key)  # again, since all at once might not fit
                    yield keeping.unpack(record) if record else work(expand(item))
                    continue
                result = next(results)
                if checkpoint and (record := keeping.pack(result)):
                    checkpoint.save(key, record)
                yield result


def current_executor(n_jobs: int | None) -> Executor:
    return Executor(
        thread_count(n_jobs), None if n_jobs == 1 else _cluster.get(), _checkpoint.get()
    )


@contextmanager
def connect(scheduler: str) -> Iterator[None]:
    """Send the work done inside to a Dask scheduler."""
    try:
        from distributed import Client
    except ImportError:
        raise ValueError(
            'A scheduler needs Dask. From Kinfold\'s folder, run: pip install ".[dask]"'
        ) from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"No Dask scheduler answers at {scheduler!r}: {error}. Give the address that "
            "`dask scheduler` printed, such as tcp://10.0.0.5:8786."
        ) from None
    with client, parallel_config(backend="dask"):
        if not client.nthreads():
            warnings.warn(
                f"The scheduler at {scheduler} has no workers. Waiting for one.", stacklevel=2
            )
        yield


@contextmanager
def running(
    label: str, checkpoint: Any = None, data: Any = None, settings: Any = None
) -> Iterator[Progress]:
    """The span of a public call. One inside another shares its bar, cluster and checkpoint.

    `data` and `settings` identify the job to its checkpoint folder.
    """
    with ExitStack() as stack:
        if checkpoint is not None and _checkpoint.get() is None:
            opened = Checkpoint(checkpoint, data, settings)
            stack.callback(_checkpoint.reset, _checkpoint.set(opened))
        client = getattr(get_active_backend()[0], "client", None)  # only Dask's backend has one
        if client is not None and _cluster.get() is None and not in_worker():
            from kinfold.runtime._cluster import Cluster  # Dask is an extra

            cluster = stack.enter_context(Cluster(client))
            stack.callback(_cluster.reset, _cluster.set(cluster))
        yield stack.enter_context(show_progress(label))
