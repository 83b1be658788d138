"""An ordered map over worker threads. The native core releases the GIL, so threads scale."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self, TypeVar

from tokenmill import _native

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    """The cores that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    try:
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
    except (OSError, ValueError):  # no such limit, or "max"
        return cores or 1
    return min(cores or 1, math.ceil(quota / period))


class Workers:
    """Threads that stop, inside native code too, as soon as the `with` block is left."""

    def __init__(self, count: int | None) -> None:
        self.count = count or usable_cores()
        self._stop = _native.StopFlag()
        self._threads = ThreadPoolExecutor(self.count, "tokenmill", initializer=self._stop.watch)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._threads.shutdown(cancel_futures=True)

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield `work(item)` for each item in order, a bounded number of items ahead.

        Errors come in order too, so which one is seen does not depend on the worker count.
        """
        pending: deque[Future[Result]] = deque()
        try:
            for future in self._submit(work, items):
                pending.append(future)
                if len(pending) > self.count + 2:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()

    def _submit(
        self, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Future[Result]]:
        try:
            for item in items:
                yield self._threads.submit(work, item)
        except Exception as error:
            failed: Future[Result] = Future()
            failed.set_exception(error)
            yield failed
