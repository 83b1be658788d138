"""An ordered map over worker threads. The native core releases the GIL, so threads scale."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Protocol, Self, TypeVar

from tokenmill import _native
from tokenmill.runtime.limits import usable_cores
from tokenmill.runtime.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")
Outcome = TypeVar("Outcome", covariant=True)


POLL_SECONDS = 0.1
_PATIENCE_SECONDS = 0.4


def interruptible(call: Callable[[], Result]) -> Result:
    """Make a blocking call on a thread of its own, so that Ctrl-C need not wait for it."""
    result: Future[Result] = Future()

    def run() -> None:
        try:
            result.set_result(call())
        except Exception as error:
            result.set_exception(error)

    _native.check_interrupt()
    threading.Thread(target=run, daemon=True).start()
    while wait([result], POLL_SECONDS).not_done:
        _native.check_interrupt()
    return result.result()


class Executor(Protocol):
    """Threads or a cluster. For a cluster, the work and the items have to be picklable."""

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result]:
        """Yield `work(item)` for each item in order."""


class LocalExecutor(Executor, Protocol):
    """An executor whose work shares this process's memory."""

    count: int  # of its threads

    def start(self, work: Callable[[], object]) -> None:
        """Have work done without waiting for it. It has to deal with its own errors."""


class Inline:
    """Does all work on the calling thread, as a task on a cluster does."""

    count = 1

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result]:
        """Yield `work(item)` for each item in order."""
        for item in items:
            yield work(item)

    def start(self, work: Callable[[], object]) -> None:
        """Do the work now, since there is no other thread."""
        work()


class CountingExecutor:
    """An executor that shows how many tasks are done, for work whose size is not known ahead."""

    def __init__(self, executor: Executor, progress: Progress, phase: str) -> None:
        self._executor = executor
        self._progress = progress
        self._phase = phase
        self._done = 0

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result]:
        """Yield `work(item)` for each item in order. The first call begins the phase."""
        if not self._done:
            self._progress.start(self._phase, None, "steps")
        for result in self._executor.map(work, items):
            self._done += 1
            self._progress.update(self._done)
            yield result


class Workers:
    """Threads that stop, inside native code too, as soon as the `with` block is left."""

    def __init__(self, count: int | None) -> None:
        self.count = count or usable_cores()
        self._stop = _native.StopFlag()
        self._threads = ThreadPoolExecutor(self.count, "tokenmill", initializer=self._enrol)
        self._started: list[threading.Thread] = []

    def _enrol(self) -> None:
        self._stop.watch()
        self._started.append(threading.current_thread())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Cancel the work that waits, interrupt the work that runs, and end the threads."""
        self._stop.set()
        self._threads.shutdown(wait=False, cancel_futures=True)
        # One that is inside another library's long call is left to end by itself.
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for thread in self._started:
            thread.join(max(0, deadline - time.monotonic()))

    def start(self, work: Callable[[], object]) -> None:
        """Have work done without waiting for it. It has to deal with its own errors."""
        self._threads.submit(work)

    def spawn(self, work: Callable[[], object]) -> threading.Thread:
        """Start a thread beside the workers, for work that waits. It is stopped as they are."""

        def run() -> None:
            self._enrol()
            work()

        thread = threading.Thread(target=run, name="tokenmill-beside", daemon=True)
        thread.start()
        return thread

    def map(
        self,
        work: Callable[[Item], Result],
        items: Iterable[Item],
        may_run_ahead: Callable[[], bool] = lambda: True,
    ) -> Generator[Result]:
        """Yield `work(item)` for each item in order, a bounded number of items ahead."""
        futures = (self._threads.submit(work, item) for item in items)
        return in_order(futures, lambda: self.count + 2 if may_run_ahead() else 0)


class Pending(Protocol[Outcome]):
    """Work that has been handed to a thread or a cluster."""

    def result(self) -> Outcome:
        """Wait for the result, or raise the work's error."""

    def cancel(self) -> object:
        """Give the work up, if it has not run yet."""


def in_order(futures: Iterator[Pending[Result]], max_ahead: Callable[[], int]) -> Generator[Result]:
    """Yield the results of futures in order, while submitting only so many ahead.

    Errors come in order too, so which one is seen does not depend on the worker count.
    """
    pending: deque[Pending[Result]] = deque()
    try:
        for future in _with_failure_last(futures):
            pending.append(future)
            while len(pending) > max_ahead():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _with_failure_last(futures: Iterator[Pending[Result]]) -> Iterator[Pending[Result]]:
    """Yield the futures, and turn an error in making one into a future that has failed."""
    try:
        yield from futures
    except Exception as error:
        failed: Future[Result] = Future()
        failed.set_exception(error)
        yield failed
