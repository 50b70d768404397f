"""Maps a function over a sequence in threads, within the thread limit that BLAS has been given."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from threading import RLock

from threadpoolctl import ThreadpoolController

MAX_THREAD_COUNT = 8


class BlasThreadLimit:
    """A context in which BLAS uses one thread. That is a setting of the process, so concurrent uses are counted."""

    def __init__(self) -> None:
        self._lock = RLock()
        self._use_count = 0
        self._original_thread_count = 1
        self._exit_stack = ExitStack()

    def get_thread_count(self) -> int:
        """As many as BLAS may use outside this context, so that OMP_NUM_THREADS and a worker's limit apply."""
        with self._lock:
            if self._use_count:
                return self._original_thread_count
            limits = (library["num_threads"] for library in self._controller.info())
            return min(MAX_THREAD_COUNT, max(limits, default=MAX_THREAD_COUNT))

    def __enter__(self) -> None:
        with self._lock:
            if not self._use_count:
                self._original_thread_count = self.get_thread_count()
                self._exit_stack.enter_context(self._controller.limit(limits=1))
            self._use_count += 1

    def __exit__(self, *exception_info: object) -> None:
        with self._lock:
            self._use_count -= 1
            if not self._use_count:
                self._exit_stack.close()

    @cached_property
    def _controller(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")


SINGLE_THREADED_BLAS = BlasThreadLimit()
get_thread_count = SINGLE_THREADED_BLAS.get_thread_count


def map_in_threads[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order. The threads that BLAS may use take one item each instead."""
    thread_count = get_thread_count()
    with SINGLE_THREADED_BLAS, ThreadPoolExecutor(thread_count) as pool:
        futures: deque[Future[Result]] = deque()
        for item in items:
            futures.append(pool.submit(function, item))
            if len(futures) > thread_count + 1:
                yield futures.popleft().result()
        for future in futures:
            yield future.result()
