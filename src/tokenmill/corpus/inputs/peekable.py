"""A stream whose first bytes can be looked at before it is read."""

import io
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

HEAD_BYTES = 1 << 16
_TAIL_BYTES = 8
_LONGEST_READ = 1 << 24  # a damaged file can make a library ask for any size
_COPIED_BYTES = 1 << 22  # at once: few calls under the GIL, and still in the CPU's last cache


class PeekableStream(io.BufferedIOBase):
    """A stream that keeps its first and its latest bytes, and counts what is read from it.

    `read` may return more or fewer bytes than it is asked for, but none only at the end.
    """

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self.pace: Callable[[int], None] | None = None  # is told of each read before it is made
        self._has_ended = False
        self._unread = b""
        self.head = b"".join(self._parts(HEAD_BYTES, HEAD_BYTES))
        self._unread = self.head + self._unread
        self.tail = b""  # the last few bytes that were read
        self.position = 0

    def readable(self) -> bool:
        """Tell the libraries that wrap this stream that it can be read."""
        return True

    def read1(self, size: int = -1, /) -> bytes:
        """Read `size` bytes, or a moderate amount if it is negative."""
        return self.read(size if size >= 0 else HEAD_BYTES)

    def read(self, size: int | None = -1, /) -> bytes:
        """Read `size` bytes, or all the rest. Fewer are returned only at the end."""
        if size is None or size < 0:
            return b"".join(iter(lambda: self.read(_LONGEST_READ), b""))
        data = b"".join(self._parts(size, _LONGEST_READ))  # joining a single part copies nothing
        self._count(data)
        return data

    def readinto(self, buffer: Any, /) -> int:
        """Fill a buffer as far as the stream goes, and return the number of bytes."""
        target = np.frombuffer(buffer, np.uint8)
        size = 0
        for part in self._parts(len(target), _COPIED_BYTES):
            target[size : size + len(part)] = np.frombuffer(part, np.uint8)  # outside the GIL
            size += len(part)
            self._count(part)
        return size

    def _parts(self, size: int, longest: int) -> Iterator[bytes]:
        """Yield the next `size` bytes, as they come."""
        while size and (part := self._unread or self._read_some(min(size, longest))):
            part, self._unread = part[:size], part[size:]
            size -= len(part)
            yield part

    def _read_some(self, size: int) -> bytes:
        if self._has_ended:  # a terminal would wait for more
            return b""
        if self.pace:
            self.pace(size)
        data = self._read(size)
        self._has_ended = not data
        return data

    def _count(self, data: bytes) -> None:
        self.position += len(data)
        self.tail = (self.tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
