"""Cutting a file of text into blocks that can be parsed independently.

A cut is sought in one probe after another, on a fixed grid, and depends only on the bytes around
that probe. So the workers of two neighbouring ranges agree on the cut between them.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Bytes, Offsets, Spans, offsets_of
from tokenmill.corpus import records
from tokenmill.corpus.inputs.content import Content, ReadRange
from tokenmill.corpus.readers.base import Reader
from tokenmill.corpus.readers.buffer import TextBuffer
from tokenmill.corpus.readers.lines import LF
from tokenmill.corpus.records import Location, Locations, ReadTask, Records

_PROBE_BYTES = 1 << 15
_COUNTED_BYTES = 1 << 23  # at once
_LOCATED_BYTES = 1 << 20


class Cut(NamedTuple):
    """Where one block ends and the next begins."""

    offset: int
    inside: bool = False  # whether it is inside a document


@dataclass(eq=False, repr=False)
class Block:
    """A stretch of one file, or several whole files with a line end between them."""

    files: Spans
    names: Sequence[str]
    first: bool = True  # whether it begins where a file does
    starts_inside: bool = False  # a document
    ends_inside: bool = False

    @classmethod
    def of_file(cls, name: str, data: bytes | Bytes, start: Cut, end: Cut) -> Self:
        """Make the block of `data`, which lies between two cuts of a file."""
        files = Spans.between(np.frombuffer(data, np.uint8), np.array([0, len(data)], np.int64))
        return cls(files, [name], start.offset == 0, start.inside, end.inside)

    @classmethod
    def of_files(cls, names: Sequence[str], contents: Sequence[bytes]) -> Self:
        """Make one block of whole files."""
        with_line_ends = [data if data.endswith(b"\n") else data + b"\n" for data in contents]
        starts = offsets_of(list(map(len, with_line_ends)))[:-1]
        ends = starts + np.fromiter(map(len, contents), np.int64)
        return cls(Spans(np.frombuffer(b"".join(with_line_ends), np.uint8), starts, ends), names)

    def lines(self) -> Spans:
        """Return every line, without its LF or CRLF."""
        return Spans(self.files.data, *_native.find_lines(self.files.data))

    def count_lines(self, start: int = 0, end: int | None = None) -> int:
        """Count the line ends between two offsets."""
        data = self.files.data[start:end]
        parts = (data[at : at + _COUNTED_BYTES] for at in range(0, len(data), _COUNTED_BYTES))
        return sum(int(np.count_nonzero(part == LF)) for part in parts)

    def later_files(self, texts: Spans) -> list[int]:
        """Count, for each file but the first, how many of these parts of the block precede it."""
        return list(np.searchsorted(texts.starts, self.files.starts[1:]).tolist())

    def locate(self, offset: int) -> Location:
        """Return the file and line of an offset. Lines count from the block's part of the file."""
        file = int(np.searchsorted(self.files.starts, offset, "right")) - 1
        return Location(self.names[file], 1 + self.count_lines(self.files.starts[file], offset))

    def locate_all(self, offsets: Offsets, lines: Spans | None = None) -> Locations:
        """Do as `locate` for many offsets. It is quicker if the block's `lines` are at hand."""
        numbers = 1 + self._lines_before(offsets, lines)
        if len(self.names) == 1:
            return Locations(self.names, numbers, may_share_line=not self.first)
        files = np.searchsorted(self.files.starts, offsets, "right") - 1
        numbers -= self._lines_before(self.files.starts, lines)[files]
        return Locations(self.names, numbers, files=files)

    def _lines_before(self, offsets: Offsets, lines: Spans | None) -> Offsets:
        """Count the line ends before each offset."""
        if lines is not None:
            if np.array_equal(offsets, lines.starts):
                return np.arange(len(offsets))
            return np.searchsorted(lines.starts, offsets, "right") - 1
        counts = np.zeros(len(offsets), np.int64)
        data = self.files.data[: offsets.max(initial=0)]
        for at in range(0, len(data), _LOCATED_BYTES):
            line_ends = _native.find_byte(data[at : at + _LOCATED_BYTES], LF)
            counts += np.searchsorted(line_ends, offsets - at)
        return counts


class BlockReader(Reader):
    """Reads a format that can be cut into blocks. Subclasses say where, and how to parse one."""

    too_long_remedy = "Split it up."  # for a record beyond the size limit

    @property
    def has_short_documents(self) -> bool:
        """Whether a cut between documents can be expected near any offset."""
        return True

    @abstractmethod
    def find_cut(self, window: bytes, start: int, stop: int) -> Cut | None:
        """Find a cut in `range(start, stop)`. The window has the cutter's context around that."""

    @abstractmethod
    def parse(self, block: Block) -> Records:
        """Return the records of a block."""

    def tasks(self, content: Content) -> Iterator[ReadTask]:
        """Yield byte ranges for the workers to read, or else blocks that are read here in order."""
        # For a remote file, one long request beats many short ones.
        read = None if content.file.store.remote else content.text_range_reader()
        if read is None:
            return self._stream_tasks(content)
        return self._range_tasks(content.name, read, content.file.size or 0)

    def _range_tasks(self, name: str, read: ReadRange, size: int) -> Iterator[ReadTask]:
        for start in range(0, size, self.task_bytes):
            stop = min(start + self.task_bytes, size)
            read_task = partial(self._read_range, name, read, size, start, stop)
            yield ReadTask(read_task, stop - start, start == 0, lazy=self.has_short_documents)

    def _read_range(
        self, name: str, read: ReadRange, size: int, start: int, stop: int
    ) -> list[Records]:
        """Parse from the first cut in a range to the first cut after it."""
        begin = self._first_cut(read, start, stop) if start else Cut(0)
        if begin is None:  # the range before reads on through this one
            return []
        end = self._next_cut(name, read, stop) or Cut(size)
        return self._read_block(Block.of_file(name, read(begin.offset, end.offset), begin, end))

    def _stream_tasks(self, content: Content) -> Iterator[ReadTask]:
        buffer = TextBuffer(content.text)
        begin = Cut(0)
        while True:
            cut = self._next_cut(content.name, buffer.read, self.task_bytes)
            end = cut or Cut(buffer.size)
            block = Block.of_file(content.name, buffer.cut(end.offset), begin, end)
            yield ReadTask(
                partial(self._read_block, block),
                content.progress(),
                block.first,
                decoded_bytes=end.offset,
            )
            if cut is None:
                return
            begin = cut

    def _read_block(self, block: Block) -> list[Records]:
        return [self.parse(block)]

    def _first_cut(self, read: ReadRange, start: int, stop: int) -> Cut | None:
        """Return the cut of the first probe in a range that has one, before the file ends."""
        context = self.cutter.context
        # Neighbours agree on a cut only if a read task is a whole number of probes.
        step = min(self.task_bytes, _PROBE_BYTES)
        for probe in range(start, stop, step):
            window_start = max(0, probe - context)
            window = read(window_start, probe + step + context)
            in_window = probe - window_start
            if len(window) <= in_window:
                break
            cut = self.find_cut(window, in_window, min(len(window), in_window + step))
            if cut:
                return Cut(window_start + cut.offset, cut.inside)
        return None

    def _next_cut(self, name: str, read: ReadRange, start: int) -> Cut | None:
        """Return the first cut from `start` on, or None if the file ends first."""
        limit = start + records.MAX_RECORD_BYTES
        cut = self._first_cut(read, start, limit)
        if cut is None and read(limit, limit + 1):
            raise records.too_large(name, self.too_long_remedy)
        return cut
