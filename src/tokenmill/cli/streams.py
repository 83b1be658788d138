"""Making the standard streams safe to use, however the process was started."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

_STDOUT, _STDERR = 1, 2


class _LossyFile(io.FileIO):
    """A file that drops what it cannot write."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def set_up_streams() -> None:
    """Give closed streams the null device, and keep a lost message from ending the job.

    `sys.stdin` stays None if it is closed, so that reading it is an error and not an empty input.
    """
    # A file gets the lowest free descriptor. On 1 or 2, it would receive what libraries print.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= _STDERR:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stdout = sys.stdout or io.StringIO()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if not os.isatty(_STDERR) or not sys.stderr:
        sys.stderr = io.TextIOWrapper(
            io.BufferedWriter(_LossyFile(_STDERR, "w", closefd=False)),
            encoding=sys.stderr.encoding if sys.stderr else "utf-8",
            errors="backslashreplace",
            line_buffering=True,
        )


@contextmanager
def printing_to_stderr() -> Iterator[None]:
    """Keep standard output free of all that the block prints, in child processes too."""
    sys.stdout.flush()
    saved = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, _STDOUT)
        os.close(saved)
