"""Word counts in a working file, any stretch of which can be read alone.

A file holds a row for each word, of its count and where its bytes end, then all the words' bytes.
"""

from collections.abc import Iterator
from typing import BinaryIO, Self

import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Spans
from tokenmill.counts.table import CHUNK_BYTES, CHUNK_WORDS, CountsSize, CountsTable
from tokenmill.frozen import frozen_value
from tokenmill.storage.folders import Files
from tokenmill.text.rules import TextRules

_ROW = np.dtype([("count", "<u8"), ("end", "<i8")])


@frozen_value
class SpillFile:
    """The name and size of such a file. It is small, and can be sent to another process."""

    folder: Files
    name: str
    size: CountsSize
    rules: TextRules

    @classmethod
    def write(cls, table: CountsTable, folder: Files, name: str, appendix: bytes = b"") -> Self:
        """Write a table's rows in their order, and then the appendix."""

        def fill(file: BinaryIO) -> None:
            file.write(bytes(_ROW.itemsize))  # tells where the first word starts
            end = 0
            for chunk in table.chunks():
                rows = np.empty(len(chunk), _ROW)
                rows["count"] = chunk.counts
                rows["end"] = end + np.cumsum(chunk.words.lengths)
                end = int(rows["end"][-1])
                file.write(rows.tobytes())
            for chunk in table.chunks():
                file.write(_native.join(chunk.words).data)
            file.write(appendix)

        folder.write(name, fill, durable=False)
        return cls(folder, name, table.size, table.rules)

    def __len__(self) -> int:
        return self.size.words

    @property
    def _words_start(self) -> int:
        return (len(self) + 1) * _ROW.itemsize

    @property
    def appendix_start(self) -> int:
        """The offset of the appendix in the file."""
        return self._words_start + self.size.word_bytes

    def read(self, start: int, stop: int, max_bytes: int) -> CountsTable:
        """Read these rows, or as many of them as fit in `max_bytes`, but at least one."""
        rows = self.folder.items(self.name, _ROW, start, min(stop, len(self)) + 1)
        first = int(rows["end"][0])
        offsets = rows["end"] - first
        offsets = offsets[: max(2, int(offsets.searchsorted(max_bytes, "right")))]
        data = self.folder.items(
            self.name, np.dtype(np.uint8), first, first + int(offsets[-1]), self._words_start
        )
        counts = rows["count"][1 : len(offsets)].copy()
        return CountsTable(Spans.between(data, offsets), counts, self.rules)

    def chunks(self, start: int, stop: int) -> Iterator[CountsTable]:
        """Read these rows a bounded number at a time."""
        while start < stop:
            chunk = self.read(start, min(stop, start + CHUNK_WORDS), CHUNK_BYTES)
            yield chunk
            start += len(chunk)
