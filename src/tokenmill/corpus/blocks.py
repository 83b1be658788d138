"""Cutting a file of text into blocks that can be parsed apart.

A cut is sought in one probe after another, on a fixed grid, and depends only on the bytes around
that probe. So the workers of two neighbouring ranges agree on the cut between them.
"""

import codecs
import os
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from tokenmill import _native
from tokenmill.corpus import records
from tokenmill.corpus.content import Content
from tokenmill.corpus.inputs import InputFile
from tokenmill.corpus.reader import Reader
from tokenmill.corpus.records import Place, Records, Unit
from tokenmill.errors import InputError, reading
from tokenmill.quantities import format_size
from tokenmill.spans import Spans, offsets_of

LF, CR = 10, 13


class Cut(NamedTuple):
    position: int
    inside: bool = False  # a document


@dataclass(frozen=True)
class Block:
    """A stretch of one file, or several whole files with a line end between them."""

    files: Spans
    names: Sequence[str]
    first: bool = True
    resumes: bool = False
    continues: bool = False

    @classmethod
    def of_file(cls, name: str, data: bytes, start: Cut, end: Cut) -> Self:
        first = start.position == 0
        data = data.removeprefix(codecs.BOM_UTF8) if first else data
        return cls(Spans.of([data]), [name], first, start.inside, end.inside)

    @classmethod
    def of_files(cls, names: Sequence[str], contents: Sequence[bytes]) -> Self:
        ended = [data if data.endswith(b"\n") else data + b"\n" for data in contents]
        starts = offsets_of(list(map(len, ended)))[:-1]
        ends = starts + np.fromiter(map(len, contents), np.int64)
        return cls(Spans(np.frombuffer(b"".join(ended), np.uint8), starts, ends), names)

    def lines(self) -> Spans:
        """Every line, less its LF or CRLF."""
        data = self.files.data
        ends = _native.find_byte(data, LF)
        if len(data) and data[-1] != LF:
            ends = np.append(ends, len(data))
        starts = np.append(0, ends + 1)[:-1]
        return Spans(data, starts, ends - ((ends > starts) & (data[ends - 1] == CR)))

    def count_lines(self, start: int = 0, end: int | None = None) -> int:
        return int(np.count_nonzero(self.files.data[start:end] == LF))

    def place(self, position: int) -> Place:
        file = int(np.searchsorted(self.files.starts, position, "right")) - 1
        return Place(self.names[file], 1 + self.count_lines(self.files.starts[file], position))


class BlockReader(Reader):
    """A format that can be cut into blocks. Subclasses say where, and how to parse one."""

    too_long_remedy = "Split it up."

    @abstractmethod
    def find_cut(self, window: bytes, start: int, stop: int) -> Cut | None:
        """A cut in `range(start, stop)`, given the cutter's context around it."""

    @abstractmethod
    def parse(self, block: Block) -> Records: ...

    def units(self, file: InputFile, content: Content) -> Iterator[Unit]:
        if content.stream is not content.stored or file.size is None:
            yield from self._stream_units(content)
            return
        for start in range(0, file.size, self.unit_bytes):
            stop = min(start + self.unit_bytes, file.size)
            yield Unit(
                partial(self._read_range, file, file.size, start, stop), stop - start, not start
            )

    def _probe(self, read: Callable[[int, int], bytes], start: int, stop: int) -> Cut | None:
        """The cut of the first probe that has one. None at the end of the file, too."""
        context, step = self.cutter.context, self.probe_bytes
        for probe in range(start, stop, step):
            origin = max(0, probe - context)
            window = read(origin, probe + step + context)
            if len(window) <= probe - origin:
                break
            cut = self.find_cut(window, probe - origin, min(len(window), probe + step - origin))
            if cut:
                return Cut(origin + cut.position, cut.inside)
        return None

    def _next_cut(self, name: str, read: Callable[[int, int], bytes], start: int) -> Cut | None:
        limit = start + records.MAX_RECORD_BYTES
        cut = self._probe(read, start, limit)
        if cut is None and read(limit, limit + 1):
            raise InputError(
                f"{name}: the record around byte {start:,} exceeds the limit of "
                f"{format_size(records.MAX_RECORD_BYTES)}",
                self.too_long_remedy,
            )
        return cut

    def _read_range(self, file: InputFile, size: int, start: int, stop: int) -> list[Records]:
        with reading(file.name), open(file.path, "rb", buffering=0) as handle:

            def read(first: int, last: int) -> bytes:
                wanted = max(0, min(last, size) - first)
                data = os.pread(handle.fileno(), wanted, first)
                if len(data) < wanted:
                    raise InputError(f"{file.name} shrank while it was read", "Run again.")
                return data

            begin = self._probe(read, start, stop) if start else Cut(0)
            if begin is None:  # the range before reads on through this one
                return []
            end = self._next_cut(file.name, read, stop) or Cut(size)
            data = read(begin.position, end.position)
        return [self.parse(Block.of_file(file.name, data, begin, end))]

    def _stream_units(self, content: Content) -> Iterator[Unit]:
        buffer, begin, consumed = bytearray(), Cut(0), 0

        def read(first: int, last: int) -> bytes:
            while len(buffer) < last and (
                data := content.stream.read(min(last - len(buffer), 1 << 24))
            ):
                buffer.extend(data)
            return bytes(memoryview(buffer)[first:last])

        while True:
            cut = self._next_cut(content.name, read, self.unit_bytes)
            end = cut or Cut(len(buffer))
            block = Block.of_file(content.name, read(0, end.position), begin, end)
            del buffer[: end.position]
            yield Unit(
                partial(self._read_block, block), content.stored.position - consumed, block.first
            )
            if cut is None:
                return
            begin, consumed = cut, content.stored.position

    def _read_block(self, block: Block) -> list[Records]:
        return [self.parse(block)]
