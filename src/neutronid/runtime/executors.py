"""Where tasks run: on this process's threads, or on a Dask cluster."""

import logging
import os
import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event, Thread
from typing import Any, NamedTuple, TypeVar

from neutronid.core.errors import InputError, NeutronidError
from neutronid.core.progress import NOTICES
from neutronid.core.version import VERSION

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8
"""A judgement: more threads than this wait for the disk or for each other."""
_AHEAD = 4
"""Tasks under way for each thread: a judgement, enough to keep it busy in bounded memory."""
_CONNECT_S = 5
"""The wait for a scheduler: a judgement, short so that a wrong address is soon reported."""
_COUNT_EVERY_S = 1
"""Workers come and go. This is soon enough for a person, and one small request."""


class _Workers(NamedTuple):
    submit: Callable[[Any], Any]
    """Starts the task on one item, and returns its future."""
    threads: Callable[[], int]


def map_in_order(
    task: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    threads: int | None = None,
    scheduler: str | None = None,
    ahead: int = _AHEAD,
) -> Generator[Result, None, None]:
    """Yield the result of a task for each item, in order, computing several at once.

    Parameters
    ----------
    task
        The function to apply. For a cluster it must pickle, and be safe to run twice.
    items
        Its arguments, which are read only a little ahead of the results.
    threads
        The number of local threads; by default one for each processor, up to 8.
    scheduler
        The address of a Dask scheduler, to use in place of local threads.
    ahead
        The tasks that are under way for each thread, whose items and results are all in memory.
    """
    with _cluster(task, scheduler) if scheduler else _threads(task, threads) as workers:
        under_way: deque[Any] = deque()
        for item in items:
            under_way.append(workers.submit(item))
            while len(under_way) >= ahead * workers.threads():
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()


@contextmanager
def _threads(task: Callable[[Any], Any], stated: int | None) -> Iterator[_Workers]:
    count = stated or min(os.cpu_count() or 1, _MOST_THREADS)
    executor = ThreadPoolExecutor(count)
    try:
        yield _Workers(lambda item: executor.submit(task, item), lambda: count)
    finally:
        executor.shutdown(cancel_futures=True)


class _Cluster:
    def __init__(self, task: Callable[[Any], Any], client: Any, address: str) -> None:
        self._task, self._client, self._address = pickle.dumps(task), client, address
        self._threads: int | None = None
        self.has_ended = Event()
        self._count()
        # On a thread of its own, since the caller may be waiting for a result that cannot come.
        Thread(target=self._keep_counting, daemon=True).start()

    def submit(self, item: Any) -> Any:
        # As bytes, or Dask would search every value for its own collections.
        return self._client.submit(_on_worker, VERSION, self._task, pickle.dumps(item), pure=False)

    def threads(self) -> int:
        return self._threads or 1

    def _keep_counting(self) -> None:
        while not self.has_ended.wait(_COUNT_EVERY_S):
            # A lost scheduler is reported by the tasks that it cancels.
            with suppress(Exception):
                self._count()

    def _count(self) -> None:
        """Count the workers' threads, and say so each time that none is left."""
        before, self._threads = self._threads, sum(self._client.nthreads().values())
        if self._threads or before == 0 or self.has_ended.is_set():
            return
        logging.getLogger(NOTICES).warning(
            "%s Waiting for a worker to join %s. Start one, or press Ctrl-C and run this again "
            "without --scheduler.",
            "The cluster has lost its last worker." if before else "The cluster has no workers.",
            self._address,
        )


def _on_worker(version: str, task: bytes, item: bytes) -> Any:
    if version != VERSION:
        raise InputError(f"a worker has neutronid {VERSION}, and this computer has {version}")
    try:
        return pickle.loads(task)(pickle.loads(item))
    except NeutronidError as error:
        if isinstance(error.__cause__, FileNotFoundError):
            cause = "a worker cannot see it; the cluster must share this file system"
            raise InputError(cause, error.path) from None
        raise


@contextmanager
def _cluster(task: Callable[[Any], Any], address: str) -> Iterator[_Workers]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError(
            '--scheduler needs Dask: in the checkout, pip install ".[cluster]"'
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"no Dask scheduler answers at --scheduler {address}") from error
    with client:
        try:
            workers = _Cluster(task, client, address)
            try:
                yield _Workers(workers.submit, workers.threads)
            finally:
                workers.has_ended.set()
        except KilledWorker:
            raise InputError("one task killed several workers; give each 1 GB a thread") from None
        except (CancelledError, OSError) as error:
            raise InputError(f"the scheduler at {address} was lost; run this again") from error
