"""The one way to run work: on threads, processes or a cluster, and through a checkpoint."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from kinfold._threads import map_in_order, thread_count
from kinfold._types import Params
from kinfold.runtime._checkpoint import Checkpoint

if TYPE_CHECKING:
    from kinfold.runtime._cluster import Cluster

# Where work runs when there is no cluster. Threads suit kernels that release the GIL, and
# processes suit other people's estimators. Work that starts threads of its own stays "here".
Place: TypeAlias = Literal["threads", "processes", "here"]


class CheckpointCodec(NamedTuple):
    """How one kind of result goes into a checkpoint."""

    key: Callable[[Any], Any]  # from an item, to the data and settings behind its result
    pack: Callable[[Any], Params | None]  # None for a result that is not to be kept
    unpack: Callable[[Any, Params], Any]  # from an item and its record; None if it is no use


class Work(NamedTuple):
    """Items are small. `prepare` runs in the caller, and makes of them what a worker needs."""

    prepare: Callable[[Any], Any]
    compute: Callable[[Any], Any]
    place: Place
    codec: CheckpointCodec | None


@dataclass(frozen=True)
class Executor:
    n_jobs: int | None
    pre_dispatch: Any
    cluster: "Cluster | None"
    checkpoint: Checkpoint | None

    @property
    def threads(self) -> int:
        return thread_count(self.n_jobs)

    @property
    def processes(self) -> int:
        return self.cluster.size if self.cluster else effective_n_jobs(self.n_jobs)

    def broadcast(self, *values: object) -> None:
        """Give a cluster's workers these values now, so that later work only refers to them."""
        if self.cluster is not None:
            self.cluster.broadcast(*values)

    def map(self, work: Work, items: Iterable[Any]) -> Iterator[Any]:
        """Each item's result, in order."""
        singly = work._replace(
            prepare=lambda batch: work.prepare(batch[0]), compute=partial(_in_a_list, work.compute)
        )
        return self.map_batches(singly, [[item] for item in items])

    def map_batches(self, work: Work, batches: Sequence[list[Any]]) -> Iterator[Any]:
        """Each item's result, in order. `work` takes several at once, and returns a list."""
        checkpoint, codec = self.checkpoint, work.codec
        if checkpoint is None or codec is None:
            with closing(self._compute(work, batches)) as results:
                for batch_results in results:
                    yield from batch_results
            return

        def load(item: Any, key: Any) -> Any:
            record = checkpoint.load(key)
            return None if record is None else codec.unpack(item, record)

        keys = [[codec.key(item) for item in batch] for batch in batches]
        # Results are loaded again when their turn comes, since all at once might not fit.
        saved = [
            [result is not None for result in map(load, batch, batch_keys)]
            for batch, batch_keys in zip(batches, keys, strict=True)
        ]
        if not all(map(all, saved)):
            checkpoint.begin_computing()
        unsaved = (
            [item for item, is_saved in zip(batch, row, strict=True) if not is_saved]
            for batch, row in zip(batches, saved, strict=True)
        )
        with closing(self._compute(work, filter(None, unsaved))) as results:
            for batch, batch_keys, batch_saved in zip(batches, keys, saved, strict=True):
                fresh = iter(() if all(batch_saved) else next(results))
                for item, key, is_saved in zip(batch, batch_keys, batch_saved, strict=True):
                    if not is_saved:
                        result = next(fresh)
                        if record := codec.pack(result):
                            checkpoint.save(key, record)
                    elif (result := load(item, key)) is None:  # it has been deleted since
                        [result] = work.compute(work.prepare([item]))
                    yield result

    def _compute(self, work: Work, batches: Iterable[list[Any]]) -> Generator[Any, None, None]:
        tasks = map(work.prepare, batches)
        if self.cluster is not None:
            yield from self.cluster.map(work.compute, tasks)
        elif work.place == "processes":
            streams = getattr(get_active_backend()[0], "supports_return_generator", False)
            parallel = Parallel(
                self.n_jobs,
                pre_dispatch=self.pre_dispatch,
                return_as="generator" if streams else "list",
            )
            yield from parallel(delayed(work.compute)(task) for task in tasks)
        else:
            threads = self.threads if work.place == "threads" else 1
            yield from map_in_order(work.compute, tasks, threads)


def _in_a_list(compute: Callable[[Any], Any], task: Any) -> list[Any]:
    return [compute(task)]
