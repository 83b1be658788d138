"""Giving memory back to the system. glibc would gather ever more holes between large buffers."""

import mmap
import sys
from contextlib import suppress

from tokenmill import _native


def release_free_memory() -> None:
    """Give the holes back, and the buffers that the core keeps for later batches."""
    _native.release_idle_blocks()
    _release_holes()


def _release_holes() -> None:
    if sys.platform == "linux":
        import ctypes

        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)


def resident_bytes() -> int:
    """Return how much memory this process holds, or 0 if the system does not tell."""
    with suppress(OSError), open("/proc/self/statm", "rb", buffering=0) as file:
        return int(file.read(256).split()[1]) * mmap.PAGESIZE
    return 0


class HoleLimit:
    """Keeps the holes within about `max_bytes`, however long a job runs.

    They are given back only when the process has grown by that much since the last time, because
    pages that are in steady use would have to be faulted in again.
    """

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._ceiling = resident_bytes() + 3 * max_bytes  # at first, caches and buffers fill up

    def check(self) -> None:
        """Give the holes back, if they may have passed the limit. Any thread may call this."""
        if resident_bytes() > self._ceiling:
            _release_holes()
            self._ceiling = max(self._ceiling, resident_bytes() + self._max_bytes)
