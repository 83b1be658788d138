"""Encoded documents on their way to a layout: in order, in one or many files, read in stretches.

Each column has files of its own, side by side: NAME.offsets, NAME.ids, and one for each other
column. The ids may go on in further *volumes*, NAME.1.ids and so on, since only one thread at a
time can write to a file. Cutting a stream copies nothing.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import field, replace
from functools import partial
from typing import Any, BinaryIO, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from tokenmill import _native
from tokenmill.arrays.columns import IDS
from tokenmill.arrays.lazy import LazyArray, concatenated
from tokenmill.arrays.spans import Offsets
from tokenmill.frozen import frozen, frozen_value
from tokenmill.storage.folders import Folder

OFFSETS = "offsets"  # names the file that tells where documents end
KEYS = "keys"  # names the file of a shuffle's sort keys
ORIGINS = "origins"  # names the document column that tells where each came from
OFFSET_TYPE = np.dtype("<u8")
STEP_BYTES = 1 << 23
STEP_DOCUMENTS = 1 << 17


@frozen_value
class Schema:
    """The columns of a stream, each with the type of one value."""

    token_columns: Mapping[str, np.dtype[Any]]  # `IDS` among them
    document_columns: Mapping[str, np.dtype[Any]] = field(default_factory=dict)

    @property
    def columns(self) -> dict[str, np.dtype[Any]]:
        """Those of both kinds."""
        return {**self.token_columns, **self.document_columns}

    @property
    def extra_columns(self) -> list[str]:
        """The names of those that are written beside each token file."""
        return [name for name in self.columns if name not in (IDS, ORIGINS)]

    def file_sizes(self, segment: "Segment", is_open: bool = False) -> dict[str, int]:
        """Return the size of each of a segment's files up to its end, by name.

        If it `is_open`, it ends with a part of one more document.
        """
        begun = segment.last + 1 if is_open else segment.last
        sizes = {
            **{name: segment.stop * item.itemsize for name, item in self.token_columns.items()},
            **{name: begun * item.itemsize for name, item in self.document_columns.items()},
            OFFSETS: (segment.last + 1) * OFFSET_TYPE.itemsize,
        }
        id_bytes = self.token_columns[IDS].itemsize
        return {segment.file(column): size for column, size in sizes.items()} | {
            volume.file: volume.stop * id_bytes for volume in segment.volumes(0, segment.stop)
        }


class VolumeRange(NamedTuple):
    """Some ids in one volume, counted from its start."""

    file: str
    start: int
    stop: int


class Segment(msgspec.Struct, frozen=True, array_like=True):
    """Documents `first` to `last` of some sibling files, cut to the tokens `start` to `stop`."""

    name: str
    first: int
    last: int
    start: int
    stop: int
    breaks: tuple[int, ...] = ()  # the tokens with which the second and later volumes begin

    @property
    def documents(self) -> int:
        """How many documents it has, or has parts of."""
        return self.last - self.first

    @property
    def tokens(self) -> int:
        """How many tokens it has."""
        return self.stop - self.start

    def file(self, column: str) -> str:
        """Name the file of a column, or of the `OFFSETS`."""
        return f"{self.name}.{column}"

    def volumes(self, start: int, stop: int) -> Iterator[VolumeRange]:
        """Yield where the ids of the tokens `start` to `stop` lie: in one volume at least."""
        for number in range(bisect_right(self.breaks, start), len(self.breaks) + 1):
            origin = self.breaks[number - 1] if number else 0
            end = min(stop, self.breaks[number]) if number < len(self.breaks) else stop
            yield VolumeRange(volume_file(self.name, number), max(0, start - origin), end - origin)
            if end == stop:
                break


def volume_file(name: str, number: int) -> str:
    """Name one of the files that hold the ids of the segments of this name."""
    return f"{name}.{number}.{IDS}" if number else f"{name}.{IDS}"


class _Cut(NamedTuple):
    head: Segment
    tail: Segment
    is_inside_document: bool


@frozen
class TokenStream:
    """A sequence of encoded documents, as a list of stretches of files."""

    folder: Folder
    schema: Schema
    segments: tuple[Segment, ...] = ()
    continues: bool = False  # its last document was cut
    row_length: int | None = None  # if it is packed; its documents are then the pieces of rows

    @property
    def item(self) -> np.dtype[Any]:
        """The type of one token in the ids' files."""
        return self.schema.token_columns[IDS]

    @property
    def documents(self) -> int:
        """How many documents it has, or has parts of."""
        return sum(segment.documents for segment in self.segments)

    @property
    def tokens(self) -> int:
        """How many tokens it has."""
        return sum(segment.tokens for segment in self.segments)

    def with_segments(self, segments: Iterable[Segment], continues: bool = False) -> Self:
        """Return a stream of other segments in the same folder."""
        kept = tuple(segment for segment in segments if segment.documents)
        return replace(self, segments=kept, continues=continues)

    def followed_by(self, rest: "TokenStream") -> Self:
        """Undo the cut between two chunks."""
        if not self.continues:
            return self.with_segments(self.segments + rest.segments)
        *before, head = self.segments
        tail, *after = rest.segments
        mended = msgspec.structs.replace(head, last=tail.last, stop=tail.stop)
        return self.with_segments([*before, mended, *after])

    def store(self, file: str, steps: Callable[[], Iterable[NDArray[Any]]]) -> None:
        """Write a file beside this stream's. It can be made again, so it is not synced."""

        def fill(output: BinaryIO) -> None:
            for values in steps():
                output.write(bytes_of(values))

        self.folder.write(file, fill, durable=False)

    def steps(self, column: str = IDS) -> Iterator[NDArray[Any]]:
        """Read a column a bounded number of values at a time."""
        step = max(1, STEP_BYTES // self.schema.columns[column].itemsize)
        for segment in self.segments:
            first, last = segment.start, segment.stop
            if column in self.schema.document_columns:
                first, last = segment.first, segment.last
            for start in range(first, last, step):
                _native.check_interrupt()
                yield self._read(segment, column, start, min(start + step, last))

    def _read(self, segment: Segment, column: str, start: int, stop: int) -> Any:
        item = self.schema.columns[column]
        if column != IDS:
            return self.folder.items(segment.file(column), item, start, stop)
        parts = [
            self.folder.items(volume.file, item, volume.start, volume.stop)
            for volume in segment.volumes(start, stop)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def offset_steps(self) -> Iterator[Offsets]:
        """Read the offsets in steps. Each begins with the last of the one before, or with 0."""
        tokens_before = 0
        for segment in self.segments:
            for first in range(segment.first, segment.last, STEP_DOCUMENTS):
                stop = min(first + STEP_DOCUMENTS, segment.last) + 1
                stored = self.folder.items(segment.file(OFFSETS), OFFSET_TYPE, first, stop)
                offsets = stored.view("<i8").clip(segment.start, segment.stop)
                yield offsets + (tokens_before - segment.start)
            tokens_before += segment.tokens

    def read_offsets(self) -> Offsets:
        """Read all the offsets into memory."""
        return np.concatenate([[0], *(offsets[1:] for offsets in self.offset_steps())])

    def read_column(self, column: str = IDS) -> NDArray[Any]:
        """Read all of a column into memory."""
        length = self.documents if column in self.schema.document_columns else self.tokens
        values = np.empty(length, self.schema.columns[column])
        filled = 0
        for step in self.steps(column):
            values[filled : filled + len(step)] = step
            filled += len(step)
        return values

    def open_tokens(self, column: str) -> LazyArray:
        """Return a token column as an array that is read on demand."""
        item = self.schema.token_columns[column]

        def read(index: int, start: int, stop: int) -> Any:
            segment = self.segments[index]
            return self._read(segment, column, segment.start + start, segment.start + stop)

        return concatenated([segment.tokens for segment in self.segments], item, read)

    def chunks(self, tokens: int, whole: bool, documents: int | None = None) -> Iterator[Self]:
        """Yield stretches of so many tokens, and of at most so many `documents`.

        If documents stay `whole`, a stretch has fewer, unless it is one longer document.
        """
        rest = deque(self.segments)
        while rest:
            chunk = self._take_chunk(rest, tokens, whole)
            while documents and chunk.documents > documents:
                head, tail = chunk.split_documents(documents)
                yield head
                chunk = replace(tail, continues=chunk.continues)
            yield chunk

    def split(self, tokens: int, whole: bool = False) -> tuple[Self, Self]:
        """Return the first of `chunks`, and the rest."""
        rest = deque(self.segments)
        return self._take_chunk(rest, tokens, whole), self.with_segments(rest)

    def split_documents(self, count: int) -> tuple[Self, Self]:
        """Return the first so many documents, and the rest."""
        left, right = [], []
        for segment in self.segments:
            if count == 0:
                right.append(segment)
            elif count >= segment.documents:
                left.append(segment)
            else:
                border = segment.first + count
                offset = int(self._offsets(segment)[border])
                left.append(msgspec.structs.replace(segment, last=border, stop=offset))
                right.append(msgspec.structs.replace(segment, first=border, start=offset))
            count -= min(count, segment.documents)
        return self.with_segments(left), self.with_segments(right)

    def _offsets(self, segment: Segment) -> LazyArray:
        # They are read one by one, since mapped pages would count as this process's memory.
        read = partial(self.folder.items, segment.file(OFFSETS), OFFSET_TYPE)
        return LazyArray(segment.last + 1, OFFSET_TYPE, read)

    def _take_chunk(self, rest: deque[Segment], tokens: int, whole: bool) -> Self:
        """Remove one chunk from the start of `rest`."""
        taken = []
        room = tokens
        continues = False
        while rest and rest[0].tokens <= room:
            room -= rest[0].tokens
            taken.append(rest.popleft())
        if rest and room:
            head, tail, continues = self._cut(rest.popleft(), room, whole, must_take=room == tokens)
            taken.append(head)
            if tail.documents:
                rest.appendleft(tail)
        while rest and not rest[0].tokens:  # documents without tokens go with the one before
            taken.append(rest.popleft())
        return self.with_segments(taken, continues)

    def _cut(self, segment: Segment, room: int, whole: bool, must_take: bool) -> _Cut:
        """Cut a segment after `room` tokens, or at the document border before that.

        If the head `must_take` something, it gets the first document however long that is.
        """
        offsets: Any = self._offsets(segment)

        def documents_ended_by(offset: int) -> int:
            return bisect_right(offsets, offset, segment.first + 1, key=int) - 1

        offset = segment.start + room
        border = documents_ended_by(offset)
        if whole:
            offset = max(int(offsets[border]), segment.start)
            if must_take and offset == segment.start:
                offset = min(int(offsets[border + 1]), segment.stop)
                border = segment.last if offset == segment.stop else documents_ended_by(offset)
        is_inside = not whole and int(offsets[border]) < offset
        head_last = border + 1 if is_inside else border
        head = msgspec.structs.replace(segment, last=head_last, stop=offset)
        tail = msgspec.structs.replace(segment, first=border, start=offset)
        return _Cut(head, tail, is_inside)


def bytes_of(values: NDArray[Any]) -> memoryview:
    """View a column's values as the bytes of its file."""
    return values.reshape(-1).view(np.uint8).data
