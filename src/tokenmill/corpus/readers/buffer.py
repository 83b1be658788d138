"""Gathering a stream's text into arrays for the workers, with no copy under the GIL."""

import io

import numpy as np

from tokenmill.arrays.spans import Bytes

_SPARE_BYTES = 1 << 17  # for the few more that are read to find where a block ends
_GROWTH_DIVISOR = 8
# Most files of some folders end before this. NumPy asks for huge pages for a whole block's array,
# and the system would clear one for each such file.
_FIRST_READ_BYTES = 1 << 19


class TextBuffer:
    """The text of a stream from the last cut on, as far as it has been read."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream = stream
        self._data: Bytes = np.empty(0, np.uint8)  # no view of it leaves, so it can be resized
        self._has_ended = False
        self.size = 0

    def read(self, start: int, stop: int) -> bytes:
        """Return a copy of a range. It may reach beyond the end."""
        if not self.size:
            self._fill(min(stop, _FIRST_READ_BYTES))
        self._fill(stop)
        return self._data[start : min(stop, self.size)].tobytes()

    def cut(self, size: int) -> Bytes:
        """Remove so many of the bytes that have been read, and return them."""
        block, self._data = self._data, self._data[size : self.size].copy()
        self.size -= size
        if len(block) > 2 * size:
            return block[:size].copy()
        return block[:size]

    def _fill(self, size: int) -> None:
        if size <= self.size or self._has_ended:
            return
        if size > len(self._data):
            capacity = size + min(size, _SPARE_BYTES)
            if self.size < size // 2:
                data = np.empty(capacity, np.uint8)
                data[: self.size] = self._data[: self.size]
                self._data = data
            else:  # in place, since a huge record must not be held twice
                self._data.resize(capacity + size // _GROWTH_DIVISOR, refcheck=False)
        self.size += self._stream.readinto(self._data[self.size : size].data)
        self._has_ended = self.size < size
