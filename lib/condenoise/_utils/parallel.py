"""Runs many calls: on this machine through joblib, or on a Dask cluster if a scheduler's address is given."""

import logging
import os
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any

import joblib

# joblib and Dask limit the threads of BLAS in each worker, but not those of TensorFlow.
TF_THREAD_LIMITS = {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}
WORKER_TIMEOUT = 30  # seconds for which a cluster may have no worker
POLL_INTERVAL = 1  # seconds


def run_parallel[T](
    calls: Sequence[Callable[[], T]], *, scheduler_address: str | None = None, process_count: int = 1
) -> Iterator[tuple[int, T]]:
    """Run `calls` in any order. The first exception of a call is raised here.

    Parameters
    ----------
    calls : sequence of callable
        Functions without arguments, which cloudpickle can serialize.
    scheduler_address : str, optional
        The address of a Dask scheduler, such as "tcp://127.0.0.1:8786".
    process_count : int, optional
        Without a scheduler: 1 for this process alone, or -1 for one process for each core.

    Yields
    ------
    index : int
        The index in `calls` of a call that has completed.
    result
        Its return value.

    Raises
    ------
    ConnectionError
        If the scheduler stops, or has had no worker for `WORKER_TIMEOUT` seconds.
    """
    if scheduler_address:
        yield from _run_on_cluster(calls, scheduler_address)
        return
    parallel = joblib.Parallel(
        process_count, "loky", "generator_unordered", batch_size=1, initializer=_limit_tf_threads
    )
    yield from parallel(joblib.delayed(_attach_index(index, call))() for index, call in enumerate(calls))


def connect_to_scheduler(scheduler_address: str) -> Any:
    """Return a Dask client, to use in a `with` block."""
    if not find_spec("distributed"):
        raise ValueError('a scheduler needs Dask: install it with pip install "dask[distributed]"')
    from distributed import Client

    return Client(scheduler_address, set_as_default=False)


def _run_on_cluster[T](calls: Sequence[Callable[[], T]], scheduler_address: str) -> Iterator[tuple[int, T]]:
    with _silence_dask_logging(), connect_to_scheduler(scheduler_address) as client:
        completed_futures: queue.SimpleQueue[Any] = queue.SimpleQueue()
        try:
            for index, call in enumerate(calls):
                future = client.submit(_run_with_thread_limits, _attach_index(index, call), pure=False)
                future.add_done_callback(completed_futures.put)
            for _ in calls:
                yield _wait_for_future(client, completed_futures).result()
        except (Exception, CancelledError) as error:
            if client.status == "running":
                raise
            raise ConnectionError(f"lost the connection to the scheduler at {scheduler_address}") from error


def _wait_for_future(client: Any, completed_futures: queue.SimpleQueue[Any]) -> Any:
    """Return the next completed future. Dask itself would wait forever for a worker."""
    while True:
        with suppress(queue.Empty):
            return completed_futures.get(timeout=POLL_INTERVAL)
        try:
            client.wait_for_workers(1, timeout=WORKER_TIMEOUT)
        except TimeoutError as error:
            raise ConnectionError(f"the cluster has had no worker for {WORKER_TIMEOUT} s") from error


@contextmanager
def _silence_dask_logging() -> Iterator[None]:
    """The client logs tracebacks for the failures that `_run_on_cluster` raises."""
    logger = logging.getLogger("distributed.client")

    def reject_record(record: logging.LogRecord) -> bool:
        return False

    logger.addFilter(reject_record)
    try:
        yield
    finally:
        logger.removeFilter(reject_record)


def _attach_index[T](index: int, call: Callable[[], T]) -> Callable[[], tuple[int, T]]:
    """Return a closure. As an argument, the data of `call` would be memory-mapped by joblib and traversed by Dask."""
    return lambda: (index, call())


def _limit_tf_threads() -> None:
    os.environ.update(TF_THREAD_LIMITS)


class _TemporaryThreadLimits:
    """Sets `TF_THREAD_LIMITS` while any thread is inside the block. A Dask worker outlives a run, and is shared."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._thread_count = 0
        self._previous_values: dict[str, str] = {}

    def __enter__(self) -> None:
        with self._lock:
            if self._thread_count == 0:
                self._previous_values = {name: os.environ[name] for name in TF_THREAD_LIMITS if name in os.environ}
                _limit_tf_threads()
            self._thread_count += 1

    def __exit__(self, *exception_info: object) -> None:
        with self._lock:
            self._thread_count -= 1
            if self._thread_count == 0:
                for name in TF_THREAD_LIMITS:
                    os.environ.pop(name, None)
                os.environ.update(self._previous_values)


_temporary_thread_limits = _TemporaryThreadLimits()


def _run_with_thread_limits[T](call: Callable[[], T]) -> T:
    with _temporary_thread_limits:
        return call()
