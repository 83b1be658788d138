"""Planning several files at once, each on a thread, while their read tasks go on in order.

Planning is all that has to go through a file from its start, such as decompressing it. The tasks
of a later file hold their text until its turn comes. So the threads work within a *reach* of the
task that was taken last. It starts at nothing, and grows whenever the calling thread has to wait:
a job takes the memory only if one thread cannot keep its workers busy.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import groupby
from typing import NoReturn

from tokenmill import _native
from tokenmill.corpus.records import Plan, ReadTask, tasks_of
from tokenmill.runtime.resources import Resources
from tokenmill.runtime.workers import POLL_SECONDS

_FIRST_FILE_TASKS = 3  # that the file in turn may hold, however much the later ones do
_WORKERS_PER_STEP = 8  # a wait extends the reach by one read task for each so many
# In steady work, the files within reach are half done on average.
_REACH_PER_HELD_BYTE = 2
_PATIENCE_SECONDS = 0.4


def plan_ahead(
    plans: Iterable[Plan], resources: Resources, task_bytes: int, bytes_wanted: Callable[[], float]
) -> Generator[ReadTask]:
    """Yield what `tasks_of` would, with an error at the same place.

    `bytes_wanted` tells how many stored bytes are worth reading, beyond the tasks so far.
    """
    for may_be_ahead, run in groupby(plans, lambda plan: plan.stored_bytes is not None):
        if may_be_ahead:
            with closing(_Lookahead(run, resources, task_bytes, bytes_wanted)) as lookahead:
                yield from iter(lookahead.take, None)
        else:
            yield from tasks_of(run)


def _with_failure_last(plans: Iterator[Plan]) -> Iterator[Plan]:
    """Yield the plans, and turn an error in making one into a plan that raises it."""

    def fail(error: Exception, _: object) -> NoReturn:
        raise error

    try:
        yield from plans
    except Exception as error:
        yield Plan(partial(fail, error), 0)


class _Abandoned(BaseException):
    """Ends a thread whose tasks are no longer wanted. No reader takes it for a file's fault."""


class _File:
    """A plan that a thread has taken up. Offsets count the stored bytes of all plans in a row."""

    def __init__(self, plan: Plan, start: int, lock: threading.Lock) -> None:
        self.plan = plan
        self.planned_to = start
        self.taken_to = start
        self.tasks: deque[tuple[ReadTask, int]] = deque()  # each with the bytes that it holds
        self.is_done = False
        self.error: BaseException | None = None  # which comes after its tasks
        self.held = 0  # by those tasks, and for the next
        self.granted = 0  # for the next task
        self.used = 0  # of that
        self.asked = 0  # what its thread is waiting for
        self.answered = threading.Condition(lock)


class _Lookahead:
    """The threads, and the tasks that they have ready. One lock guards all that they share."""

    def __init__(
        self,
        plans: Iterator[Plan],
        resources: Resources,
        task_bytes: int,
        bytes_wanted: Callable[[], float],
    ) -> None:
        self._plans = _with_failure_last(plans)
        self._workers = resources.workers
        self._max_held = resources.memory.waiting_text
        self._task_bytes = task_bytes
        self._bytes_wanted = bytes_wanted
        self._lock = threading.Lock()
        self._has_news = threading.Condition(self._lock)
        self._threads: list[threading.Thread] = []
        self._files: deque[_File] = deque()  # the first is in turn
        self._open: list[_File] = []  # those of them that a thread is still on
        self._next_start = 0
        self._has_more_plans = True
        self._is_closed = False
        self._is_waiting = False  # whether the calling thread is
        self._held = 0
        self._reach = 0  # in bytes of text
        self._text_taken = 0
        self._reach_end = 0.0  # as an offset
        self._wanted_end = 0.0  # likewise

    # On the calling thread.

    def take(self) -> ReadTask | None:
        """Return the next task, or None after the last."""
        with self._lock:
            if not self._threads:
                self._add_thread()
            file = self._wait_for_task()
            if file is None:
                return None
            task, size = file.tasks.popleft()
            file.held -= size
            self._held -= size
            self._text_taken += size
            self._wanted_end = file.taken_to + self._bytes_wanted()
            file.taken_to += task.input_bytes
            self._reach_end = file.taken_to * (1 + self._reach / self._text_taken)
            self._grant()
            return task

    def _wait_for_task(self) -> _File | None:
        """Return the file in turn once it has a task, or raise its error."""
        has_waited = False
        while self._files or self._has_more_plans:
            file = self._files[0] if self._files else None
            if file and file.tasks:
                if has_waited:
                    step = self._task_bytes * max(1, self._workers.count // _WORKERS_PER_STEP)
                    self._reach = min(self._reach + step, _REACH_PER_HELD_BYTE * self._max_held)
                return file
            if file and file.is_done:
                if file.error:
                    raise file.error
                self._files.popleft()
                continue
            has_waited = self._is_waiting = True
            self._grant()
            self._has_news.wait(POLL_SECONDS)
            self._is_waiting = False
            _native.check_interrupt()
        return None

    def close(self) -> None:
        """End the threads, each at its next read. One that waits for a server ends later."""
        with self._lock:
            self._is_closed = True
            for file in self._files:
                file.tasks.clear()
            for file in self._open:
                file.answered.notify()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    # On any thread, with the lock.

    def _grant(self) -> None:
        """Let the threads go on for which there is room. Earlier files come first."""
        for file in self._open:
            if file.asked:
                if not self._has_room(file):
                    return
                file.granted += file.asked
                file.held += file.asked
                self._held += file.asked
                file.asked = 0
                file.answered.notify()

    def _has_room(self, file: _File) -> bool:
        is_in_turn = file is self._files[0]
        if is_in_turn and self._is_waiting and not file.tasks:
            return True
        if file.planned_to >= self._wanted_end:
            return False
        if is_in_turn and file.held + file.asked <= _FIRST_FILE_TASKS * self._task_bytes:
            return True
        is_in_reach = file.planned_to < self._reach_end
        return is_in_reach and self._held + file.asked <= min(self._reach, self._max_held)

    def _add_thread(self) -> None:
        self._threads.append(self._workers.spawn(self._work))

    # On the threads.

    def _work(self) -> None:
        """Plan one file after another."""
        while file := self._next_file():
            try:
                self._plan(file)
            except BaseException as error:
                file.error = error
            with self._lock:
                file.is_done = True
                self._open.remove(file)
                file.held -= file.granted
                self._held -= file.granted
                if file.error:  # nothing after it will be asked for
                    self._has_more_plans = False
                self._has_news.notify()
                self._grant()

    def _next_file(self) -> _File | None:
        with self._lock:
            plan = next(self._plans, None) if self._has_more_plans and not self._is_closed else None
            if plan is None:
                self._has_more_plans = False
                self._has_news.notify()
                return None
            file = _File(plan, self._next_start, self._lock)
            self._next_start += plan.stored_bytes or 0
            self._files.append(file)
            self._open.append(file)
            return file

    def _plan(self, file: _File) -> None:
        def pace(size: int) -> None:
            if self._is_closed:
                raise _Abandoned
            file.used += size
            if file.used > file.granted:
                self._ask(file, file.used - file.granted)

        self._ask(file, self._task_bytes)
        with self._lock:  # so that a thread stands ready for the next file
            is_needed = len(self._open) == len(self._threads) < self._workers.count
            if is_needed and self._has_more_plans and not self._is_closed:
                self._add_thread()
        with closing(file.plan.tasks(pace)) as tasks:
            for task in tasks:
                self._hand_over(file, task)
                self._ask(file, self._task_bytes)

    def _ask(self, file: _File, size: int) -> None:
        """Wait until the file may hold so many more bytes."""
        with self._lock:
            file.asked = size
            self._grant()
            while file.asked and not self._is_closed:
                file.answered.wait(POLL_SECONDS)
                _native.check_interrupt()
            if self._is_closed:
                raise _Abandoned

    def _hand_over(self, file: _File, task: ReadTask) -> None:
        with self._lock:
            size = max(file.granted, 0 if task.lazy else task.decoded_bytes)
            file.held += size - file.granted
            self._held += size - file.granted
            file.granted = file.used = 0
            file.planned_to += task.input_bytes
            file.tasks.append((task, size))
            if file is self._files[0]:
                self._has_news.notify()
