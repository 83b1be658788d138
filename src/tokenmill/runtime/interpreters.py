"""Other Python interpreters, for work that holds the GIL and arises while threads are running.

By then it is too late to fork. These start afresh, which also works on Windows, inside a cluster's
workers, and from a script that does not guard its main code. Each calling thread takes one that is
idle, so there are never more of them than there are workers.

They inherit nothing, so they stay small, and their memory can be limited while they run a
stranger's template. For the same reason, a user's function needs the forks of `processes.py`.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections import deque
from contextlib import suppress
from importlib import import_module
from typing import Any

from tokenmill.errors import TokenmillError

MAX_CPU_SECONDS = 60  # between two calls of `keep_alive`
MAX_BYTES = 4 << 30  # of address space
_PIPE_BYTES = 1 << 20

_idle: deque["subprocess.Popen[bytes]"] = deque()
_is_serving = False
if hasattr(os, "register_at_fork"):  # a forked child must not talk to its parent's interpreters
    os.register_at_fork(after_in_child=_idle.clear)


class InterpreterDiedError(TokenmillError):
    """An interpreter was killed, or passed one of its limits."""


def call(function: str, *arguments: object) -> Any:
    """Run `module:function` in another interpreter, and return its result or raise its error."""
    process = _take()
    assert process.stdin and process.stdout
    try:
        pickle.dump((function, arguments), process.stdin, pickle.HIGHEST_PROTOCOL)
        process.stdin.flush()
        result = pickle.load(process.stdout)
    except BaseException as error:
        _stop(process)
        if isinstance(error, EOFError | OSError | pickle.UnpicklingError):
            raise InterpreterDiedError("a worker's process has died") from None
        raise
    _idle.append(process)
    if isinstance(result, Exception):
        raise result
    return result


def stop_idle() -> None:
    """End the interpreters that nobody is using. The others end with this process."""
    with suppress(IndexError):
        while True:
            _stop(_idle.pop())


def keep_alive() -> None:
    """Inside an interpreter, begin a new allowance of CPU time. The system enforces it."""
    if _is_serving and hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_VIRTUAL, MAX_CPU_SECONDS)


def _take() -> "subprocess.Popen[bytes]":
    with suppress(IndexError):
        while (process := _idle.pop()).poll() is not None:
            _stop(process)
        return process
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    try:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as module; module.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,  # Ctrl-C is for the parent, whose end closes the pipe
        )
    except OSError as error:
        raise TokenmillError(
            f"a worker's process cannot be started: {error.strerror}", "Pass fewer --workers."
        ) from None
    # Each time that a pipe is full or empty, its thread has to wait for the GIL again.
    with suppress(ImportError, AttributeError, OSError):  # only Linux allows this, up to a limit
        import fcntl

        for pipe in filter(None, (process.stdin, process.stdout)):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return process


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    with suppress(OSError), process:
        pass  # leaving the block closes the pipes and waits


def serve() -> None:
    """Answer the calls that come on standard input, until that is closed."""
    global _is_serving
    _is_serving = True
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MAX_BYTES, MAX_BYTES))
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            module, _, name = function.partition(":")
            keep_alive()
            try:
                result = getattr(import_module(module), name)(*arguments)
            except Exception as error:
                result = error
            pickle.dump(result, answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()
    os._exit(0)  # without flushing to a parent that is gone
