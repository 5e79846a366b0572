"""The span of a public call, which owns its cluster, its checkpoint and its progress bar.

A search may be fitted deep inside scikit-learn's code, where no argument of ours can reach. So
the session is kept in a context variable, and calls inside it join it.
"""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from joblib.parallel import get_active_backend

from kinfold._errors import InputError
from kinfold._threads import in_worker
from kinfold.runtime._checkpoint import Checkpoint
from kinfold.runtime._executor import Executor
from kinfold.runtime._progress import Progress, show_progress

if TYPE_CHECKING:
    from kinfold.runtime._cluster import Cluster

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class _Session:
    cluster: "Cluster | None" = None
    checkpoint: Checkpoint | None = None
    warned: set[str] = field(default_factory=set)
    is_detached: bool = False


_current: ContextVar[_Session | None] = ContextVar("kinfold_session", default=None)
_connected: ContextVar[Any] = ContextVar("kinfold_client", default=None)


@contextmanager
def running(
    label: str, checkpoint: Any = None, data: Any = None, settings: Any = None
) -> Iterator[Progress]:
    """Open or join a session. `data` and `settings` identify the job to its checkpoint folder."""
    outer = _current.get()
    session = outer or _Session()
    with ExitStack() as stack:
        if checkpoint is not None and session.checkpoint is None:
            session = replace(session, checkpoint=Checkpoint(checkpoint, data, settings))
        # Of joblib's backends, only Dask's has a client.
        client = _connected.get() or getattr(get_active_backend()[0], "client", None)
        if (
            client is not None
            and session.cluster is None
            and not (session.is_detached or in_worker())
        ):
            from kinfold.runtime._cluster import Cluster  # Dask is an extra

            session = replace(session, cluster=stack.enter_context(Cluster(client)))
        stack.callback(_current.reset, _current.set(session))
        outermost = outer is None and not in_worker()
        yield stack.enter_context(show_progress(label)) if outermost else Progress()


@contextmanager
def detached() -> Iterator[None]:
    """Calls made inside do not use the enclosing session's cluster, checkpoint or progress bar."""
    token = _current.set(_Session(is_detached=True))
    try:
        yield
    finally:
        _current.reset(token)


def current_executor(n_jobs: int | None, pre_dispatch: Any = "2*n_jobs") -> Executor:
    session = _current.get() or _Session()
    cluster = None if n_jobs == 1 else session.cluster
    return Executor(n_jobs, pre_dispatch, cluster, session.checkpoint)


def warn_once(message: str, category: type[Warning] = UserWarning) -> None:
    """Once in a session, however many searches it runs."""
    warned = (_current.get() or _Session()).warned
    if message not in warned:
        warned.add(message)
        warnings.warn(message, category, stacklevel=2)


@contextmanager
def connect(scheduler: str) -> Iterator[None]:
    """Send the work done inside to a Dask scheduler.

    joblib's backend is left alone, or each step of every `ColumnTransformer` would be sent too.
    """
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            'A scheduler needs Dask. From Kinfold\'s folder, run: pip install ".[dask]"'
        ) from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler!r}: {error}. Give the address that "
            "`dask scheduler` printed, such as tcp://10.0.0.5:8786."
        ) from None
    with client, ExitStack() as stack:
        stack.callback(_connected.reset, _connected.set(client))
        if not client.nthreads():
            warnings.warn(
                f"The scheduler at {scheduler} has no workers. Waiting for one.", stacklevel=2
            )
        yield
