"""A pool of forked processes, for work that holds the GIL and so gains nothing from threads.

Only a fork can run what cannot be pickled: a user's lambda or a notebook's function, and the models
of OpenNMT's transforms. It is safe only before threads start. For a function of our own, which any
process can import, `interpreters.py` needs neither that nor a system that can fork.
"""

import multiprocessing
import signal
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Generic, TypeVar

from tokenmill.errors import TokenmillError
from tokenmill.runtime.workers import Workers

Tool = TypeVar("Tool")
Item = TypeVar("Item")
Result = TypeVar("Result")


class ProcessPool(ExitStack, Generic[Tool]):
    """Worker threads that hand their work to forked processes, or do it themselves.

    The processes inherit `tools`, so models are loaded once and never pickled. If `needs_processes`
    and none can be forked, a single thread does all the work. `remedy` is a sentence that tells the
    user how to ask for fewer workers: errors end with it.
    """

    def __init__(
        self, tools: Sequence[Tool], count: int, *, needs_processes: bool, remedy: str
    ) -> None:
        super().__init__()
        self._tools = tools
        self._remedy = remedy
        self._idle_connections: SimpleQueue[Connection] | None = None
        forks = needs_processes and count > 1 and _can_fork()
        if needs_processes and not forks:
            count = 1  # the tools need not be safe for threads
        # This starts no thread yet, so it is still safe to fork.
        self._workers = self.enter_context(Workers(count))
        if forks:
            self._fork(count)

    def map(
        self, work: Callable[[Tool, Item], Result], index: int, items: Iterable[Item]
    ) -> Generator[Result]:
        """Yield `work(tools[index], item)` for each item, in order."""
        return self._workers.map(partial(self._call, work, index), items)

    def _fork(self, count: int) -> None:
        """Start the processes, each with a pipe to this one. Closing the pool kills them."""
        context = multiprocessing.get_context("fork")
        parent_ends = []
        self._idle_connections = SimpleQueue()
        try:
            for _ in range(count):
                parent_end, child_end = context.Pipe()
                parent_ends.append(parent_end)
                process = context.Process(
                    target=self._serve, args=(child_end, parent_ends), daemon=True
                )
                process.start()
                self.callback(process.join)
                self.callback(process.kill)
                child_end.close()
                self._idle_connections.put(parent_end)
        except OSError as error:
            self.close()
            raise TokenmillError(
                f"{count} workers cannot be started: {error.strerror}", self._remedy
            ) from None

    def _serve(self, connection: Connection, parent_ends: list[Connection]) -> None:
        """Answer each request with its result or its exception. This runs in a forked process."""
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the parent ends this process
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        # While a copy of the parent's end is open, the parent's death would go unnoticed.
        for inherited in parent_ends:
            inherited.close()
        with suppress(EOFError, OSError):
            while True:
                work, index, item = connection.recv()
                try:
                    result = work(self._tools[index], item)
                except Exception as error:
                    result = error
                connection.send(result)

    def _call(self, work: Callable[[Tool, Item], Result], index: int, item: Item) -> Result:
        """Run one item in an idle process, or on this thread if there are no processes."""
        if self._idle_connections is None:
            return work(self._tools[index], item)
        connection = self._idle_connections.get()
        try:
            connection.send((work, index, item))
            result: Result | Exception = connection.recv()
        except (EOFError, OSError):
            raise TokenmillError(
                "a worker died, perhaps because memory ran out", self._remedy
            ) from None
        finally:
            self._idle_connections.put(connection)
        if isinstance(result, Exception):
            raise result
        return result


def _can_fork() -> bool:
    """Tell whether the system can fork, and this process may: a daemon may have no children."""
    has_fork = "fork" in multiprocessing.get_all_start_methods()
    return has_fork and not multiprocessing.current_process().daemon
