"""Work that the calling thread hands over and does not wait for, such as writing files."""

import threading
from collections import deque
from collections.abc import Callable, Hashable
from functools import partial

from tokenmill.runtime.workers import LocalExecutor

Step = tuple[Callable[[], object], int]  # some work, and the bytes that it holds until it is done


class Backlog:
    """Steps that wait for the workers, in *lanes*.

    The steps of one lane run in their order, and different lanes run side by side. After a step
    has failed, no other begins, and the next call of `add` or `wait` raises its error.
    """

    def __init__(self, workers: LocalExecutor, max_bytes: int) -> None:
        self._workers = workers
        self._max_bytes = max_bytes
        self._changed = threading.Condition()
        self._lanes: dict[Hashable, deque[Step]] = {}  # those that a worker has been asked for
        self._bytes = 0
        self._running = 0
        self._is_abandoned = False
        self._error: BaseException | None = None

    def add(self, lane: Hashable, work: Callable[[], object], size: int = 0) -> None:
        """Put a step at the end of a lane, once the earlier ones hold few enough bytes."""
        with self._changed:
            self._wait_until(lambda: self._bytes <= self._max_bytes)
            self._bytes += size
            is_new = lane not in self._lanes
            self._lanes.setdefault(lane, deque()).append((work, size))
        if is_new:
            self._workers.start(partial(self._work_off, lane))

    def wait(self) -> None:
        """Wait until every step is done."""
        with self._changed:
            self._wait_until(lambda: not self._lanes)

    def abandon(self) -> None:
        """Drop the steps that have not begun, and wait for the others."""
        with self._changed:
            self._is_abandoned = True
            self._changed.wait_for(lambda: not self._running)

    def _wait_until(self, holds: Callable[[], bool]) -> None:
        self._changed.wait_for(lambda: self._error is not None or holds())
        if self._error is not None:
            raise self._error

    def _work_off(self, lane: Hashable) -> None:
        while step := self._take(lane):
            work, size = step
            failure = None
            try:
                work()
            except BaseException as error:
                failure = error
            with self._changed:
                self._error = self._error or failure
                self._running -= 1
                self._bytes -= size
                self._changed.notify_all()

    def _take(self, lane: Hashable) -> Step | None:
        """Return a lane's next step, or else close the lane."""
        with self._changed:
            if self._lanes[lane] and not self._is_abandoned and self._error is None:
                self._running += 1
                return self._lanes[lane].popleft()
            del self._lanes[lane]
            self._changed.notify_all()
            return None
