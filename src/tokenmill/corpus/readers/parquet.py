"""Parquet: only the needed columns, and only the row groups that can meet the condition."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import date
from functools import partial
from itertools import accumulate, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Spans
from tokenmill.arrays.texts import Texts
from tokenmill.corpus.inputs.content import Content
from tokenmill.corpus.readers.base import Reader, ReadRequest
from tokenmill.corpus.records import ReadTask, Records
from tokenmill.errors import damaged
from tokenmill.storage.files import InputFile, Seeker

if TYPE_CHECKING:
    from tokenmill.corpus.filters.conditions import Bounds

# A row group of more read tasks' worth than this is decoded bit by bit while planning, instead of
# whole by a worker.
_LARGEST_WHOLE_GROUP = 8
# A worker reads a larger one, which is alone in its task, in batches. That takes fewer copies.
_LARGEST_UNDIVIDED = 3
# In read tasks' worth, the most text that is decoded at once. Fewer batches take less Python.
_LARGEST_BATCH = 2
# In read tasks' worth. The Hub counts requests, so each should fetch a lot.
_LARGEST_REQUEST = 4
# Fetching a gap this small, or a quarter of the largest column, beats another request.
_SMALL_GAP_BYTES = 1 << 14
_BYTES_PER_ROW = 16  # for its offsets, so that many tiny rows fill a read task too
_PAGE_COPIES = 3  # that a decoder holds: as it is stored, decompressed, and the one before
_PAGE_HEADER_BYTES = 8  # enough for its type and its size
_DICTIONARY = {"PLAIN_DICTIONARY", "RLE_DICTIONARY"}
_NEVER_AS_DICTIONARY = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}  # PyArrow cannot do that


class ParquetReader(Reader):
    """Plans a file from its footer, so that the workers can read its row groups."""

    magic = (b"PAR1\x15", b"PAR1\x19")
    suffixes = (".parquet", ".pq")

    def tasks(self, content: Content) -> Iterator[ReadTask]:
        """Yield tasks that skip a row group, read part of a large one, or read several whole."""
        seekable = content.seekable()
        lazy = seekable.store is content.file.store  # no other machine has a temporary copy
        file = _ParquetFile(seekable, self.request)
        has_room = False  # for a decoder, of which many files may have one at a time
        group = 0
        while group < len(file.groups):
            if not file.may_match(group):
                yield ReadTask(partial(file.skip, group), file.stored_bytes(group), lazy=lazy)
                group += 1
            elif self._is_large(file, group):
                if not has_room:
                    content.wait_for_room(_PAGE_COPIES * file.first_page_bytes(group))
                    has_room = True
                yield from file.stream_tasks(group)
                group += 1
            else:
                groups = range(group, self._end_of_task(file, group))
                size = sum(map(file.stored_bytes, groups))
                decoded = sum(map(file.decoded_bytes, groups))
                yield ReadTask(partial(file.read, groups), size, lazy=lazy, decoded_bytes=decoded)
                group = groups.stop

    def _is_large(self, file: "_ParquetFile", group: int) -> bool:
        return file.decoded_bytes(group) > _LARGEST_WHOLE_GROUP * self.task_bytes

    def _end_of_task(self, file: "_ParquetFile", start: int) -> int:
        """Return the row group after the last one of the task that begins with `start`."""
        if file.remote:
            max_size = min(self.request.bytes_wanted(), _LARGEST_REQUEST * self.task_bytes)
            size_of = file.stored_bytes
        else:
            max_size = self.task_bytes
            size_of = file.decoded_bytes
        size = size_of(start)
        for group in range(start + 1, len(file.groups)):
            size += size_of(group)
            if size > max_size or not file.may_match(group) or self._is_large(file, group):
                return group
        return len(file.groups)


class _ParquetFile:
    """A file whose footer has been read. Its methods take the numbers of row groups.

    Its records have their locations in the file, so each of its tasks counts as a first one.
    """

    def __init__(self, file: InputFile, request: ReadRequest) -> None:
        import pyarrow.parquet as pq

        from tokenmill.corpus.readers.tables import TableLayout

        self._file = file
        self._condition = request.condition
        self._task_bytes = request.task_bytes
        self.remote = file.store.remote
        with self._blame_file():
            parquet = pq.ParquetFile(Seeker(file))
            metadata = parquet.metadata
            self._metadata = metadata
            self._layout = TableLayout(file.name, parquet.schema_arrow, request)
            self.groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
            self._rows_before = [0, *accumulate(group.num_rows for group in self.groups)]
            leaves = [metadata.schema.column(i).path for i in range(metadata.num_columns)]
            names = {field: ".".join(path) for field, path in self._layout.paths.items()}
            self._column_names = list(names.values())
            self._leaves = [_leaves_of(leaves, name) for name in self._column_names]
            self._column_indices = {
                field: own[0] for field, own in zip(names, self._leaves, strict=True)
            }
        self._decoded_bytes: dict[int, int] = {}  # planning asks several times for each

    def stored_bytes(self, group: int) -> int:
        """Estimate a row group's part of the file's size, however little of it is read."""
        rows = self.groups[group].num_rows
        return int((self._file.size or 0) * rows / max(self._metadata.num_rows, 1))

    def decoded_bytes(self, group: int) -> int:
        """Estimate the memory that the needed columns of a row group take, with each text once."""
        if group not in self._decoded_bytes:
            size = sum(chunk.total_uncompressed_size for chunk in self._chunks(group))
            self._decoded_bytes[group] = size + _BYTES_PER_ROW * self.groups[group].num_rows
        return self._decoded_bytes[group]

    def first_page_bytes(self, group: int) -> int:
        """Add up the first pages of the needed columns. Some writers make pages of 100 MB."""
        size = 0
        with self._blame_file():
            for chunk in self._chunks(group):
                page = chunk.total_uncompressed_size
                start, _ = _byte_range(chunk)
                is_inside = 0 <= start <= (self._file.size or 0) - _PAGE_HEADER_BYTES
                if page > self._task_bytes and is_inside:  # a smaller one is not worth a request
                    header = self._file.store.read(start, start + _PAGE_HEADER_BYTES)
                    page = min(page, _page_size(header))
                size += max(0, page)
        return size

    def may_match(self, group: int) -> bool:
        """Tell whether its statistics allow a row of the group to meet the condition."""
        if self._condition is None:
            return True
        bounds = {}
        for field in self._condition.fields:
            field_bounds = self._bounds(group, field)
            if field_bounds is None:
                return True
            bounds[field] = field_bounds
        return self._condition.outcomes(bounds)[0]

    def skip(self, group: int) -> list[Records]:
        """Count a row group's rows as filtered, without reading them."""
        from tokenmill.corpus.filters.conditions import FILTERED

        rows = self.groups[group].num_rows
        texts = Texts.of(Spans.empty(rows))
        records = Records(texts, self._layout.locate, length=rows, unread=True)
        records.locate_all = partial(self._layout.locate_all, rows)
        records.drop(records.kept, FILTERED)
        records.shift(self._rows_before[group])
        return [records]

    def read(self, groups: range) -> Iterator[Records]:
        """Read row groups. Texts that a dictionary repeats are decoded bit by bit."""
        row = self._rows_before[groups.start]
        is_large = self.decoded_bytes(groups.start) > _LARGEST_UNDIVIDED * self._task_bytes
        # A remote file is fetched with as few requests as possible.
        if is_large and not self.remote:
            slices: Iterator[list[Any]] = ([part] for part in self._streamed(groups.start))
        else:
            size = _LARGEST_BATCH * self._task_bytes
            slices = self._layout.grouped_slices(self._whole(groups), size)
        for neighbours in slices:
            yield from self._records(neighbours, row)
            row += sum(map(len, neighbours))

    def stream_tasks(self, group: int) -> Iterator[ReadTask]:
        """Decode a large row group here, and yield a task for each batch of its rows."""
        row = self._rows_before[group]
        for part in self._streamed(group):
            size = self.stored_bytes(group) * len(part) // self.groups[group].num_rows
            yield ReadTask(partial(self._records, [part], row), size)
            row += len(part)

    def _whole(self, groups: range) -> Iterator[Any]:
        """Read row groups at once, and yield their batches, with the dictionaries undecoded."""
        with self._blame_file():
            prefetched = self._byte_ranges(groups) if self.remote else ()
            parquet = self._open(prefetched, undecoded=self._dictionary_columns(groups))
            # One at a time, since PyArrow cannot join the dictionaries of a nested column.
            tables = [
                parquet.read_row_group(group, self._column_names, use_threads=False)
                for group in groups
            ]
        for table in tables:
            yield from table.to_batches()

    def _streamed(self, group: int) -> Iterator[Any]:
        """Read and decode a row group in batches of about a read task's size."""
        buffer_size = self._task_bytes * _LARGEST_REQUEST if self.remote else self._task_bytes
        with self._blame_file():
            batch_rows = min(
                self.groups[group].num_rows * self._task_bytes // self.decoded_bytes(group),
                _LARGEST_WHOLE_GROUP * self._task_bytes // (self._longest_repeat(group) or 1),
            )
            batches = self._open(buffer_size=buffer_size).iter_batches(
                max(1, batch_rows), [group], self._column_names, use_threads=False
            )
            for gathered in _gathered(batches, self._task_bytes // 2):
                yield from self._layout.slices(gathered, _LARGEST_BATCH * self._task_bytes)

    def _records(self, batches: list[Any], rows_before: int) -> list[Records]:
        (records,) = self._layout.records(*batches)
        records.shift(rows_before)
        return [records]

    def _dictionary_columns(self, groups: range) -> list[int]:
        """Find the columns of text whose size in the footer may be that of a dictionary alone."""
        found = []
        for index in (leaves[0] for leaves in self._leaves if len(leaves) == 1):
            chunks = [self._call_safely(self.groups[group].column, index) for group in groups]
            encodings = {encoding for chunk in chunks for encoding in chunk.encodings}
            is_text = chunks[0].physical_type == "BYTE_ARRAY"
            if is_text and encodings & _DICTIONARY and not encodings & _NEVER_AS_DICTIONARY:
                found.append(index)
        return found

    def _longest_repeat(self, group: int) -> int:
        """Return the most bytes that a row of a group can take from its dictionaries."""
        undecoded = self._dictionary_columns(range(group, group + 1))
        if not undecoded:
            return 0
        parquet = self._open(buffer_size=_SMALL_GAP_BYTES, undecoded=undecoded)
        # The first row comes with the whole dictionary.
        rows = parquet.iter_batches(1, [group], self._column_names, use_threads=False)
        return sum(map(self._layout.longest_text, islice(rows, 1)))

    def _blame_file(self) -> AbstractContextManager[None]:
        import pyarrow as pa

        return damaged(self._file.name, "Parquet", pa.ArrowException)

    def _call_safely(self, function: Callable[..., Any], *args: object) -> Any:
        """Ask about a column chunk. If that is damaged, PyArrow alone would abort the process."""
        with damaged(self._file.name, "Parquet", RuntimeError):
            return _native.call_catching(function, *args)

    def _chunks(self, group: int) -> list[Any]:
        """Return the metadata of the needed columns in a row group."""
        column = self.groups[group].column
        return [self._call_safely(column, index) for leaves in self._leaves for index in leaves]

    def _bounds(self, group: int, field: str) -> "Bounds | None":
        """Return the lowest and highest value, if the file tells them and no value is null."""
        from tokenmill.corpus.filters.value_types import DATE, NUMBER, TEXT

        if field not in self._column_indices:
            return None
        if self._metadata.schema.column(self._column_indices[field]).max_repetition_level:
            return None  # they are those of a list's items
        chunk = self._call_safely(self.groups[group].column, self._column_indices[field])
        stats = self._call_safely(getattr, chunk, "statistics")
        if not (stats and stats.has_min_max and stats.has_null_count) or stats.null_count:
            return None
        try:
            low, high = stats.min, stats.max
            if isinstance(low, date):
                low, high = (DATE.parse(bound.isoformat().encode()) for bound in (low, high))
                return DATE, low, high
        except (ValueError, OverflowError):  # cut inside a character, or beyond Python's dates
            return None
        if stats.physical_type == "FLOAT":  # compared as they print, not as they widen
            low = float(str(np.float32(low)))
            high = float(str(np.float32(high)))
        if isinstance(low, str):
            return TEXT, low.encode(), high.encode()
        # Some writers count NaN as the highest number, and then it is no bound.
        return (NUMBER, low, high) if type(low) in (int, float) and low <= high else None

    def _open(
        self,
        prefetched: Sequence[tuple[int, int]] = (),
        buffer_size: int = 0,
        undecoded: Sequence[int] = (),
    ) -> Any:
        """Open the file again for one thread, without reading its footer again.

        The `undecoded` columns are read as a dictionary and indices into it.
        """
        import pyarrow.parquet as pq

        return pq.ParquetFile(
            Seeker(self._file, prefetched),
            metadata=self._metadata,
            read_dictionary=undecoded,
            buffer_size=buffer_size,
            pre_buffer=False,
            page_checksum_verification=True,
        )

    def _byte_ranges(self, groups: range) -> list[tuple[int, int]]:
        """Return where the needed columns are, merged into as few ranges as is worth it."""
        ranges = sorted(_byte_range(chunk) for group in groups for chunk in self._chunks(group))
        max_gap = max(_SMALL_GAP_BYTES, *((stop - start) // 4 for start, stop in ranges))
        merged: list[tuple[int, int]] = []
        for start, stop in ranges:
            if merged and start - merged[-1][1] <= max_gap:
                start = merged.pop()[0]
            merged.append((start, min(stop, self._file.size or 0)))
        return merged


def _leaves_of(leaves: list[str], name: str) -> list[int]:
    """Return which of a file's columns hold a field's values, or the values nested in it."""
    if name in leaves:
        return [leaves.index(name)]
    return [index for index, leaf in enumerate(leaves) if leaf.startswith(f"{name}.")]


def _gathered(batches: Iterable[Any], least_bytes: int) -> Iterator[Any]:
    """Join neighbouring record batches until they have this size."""
    import pyarrow as pa

    held = []
    size = 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes + _BYTES_PER_ROW * len(batch)
        if size >= least_bytes:
            yield pa.concat_batches(held) if len(held) > 1 else batch
            held = []
            size = 0
    if held:
        yield pa.concat_batches(held)


def _byte_range(chunk: Any) -> tuple[int, int]:
    """Return where a column chunk is stored, with its dictionary if it has one."""
    start = min(chunk.dictionary_page_offset or chunk.data_page_offset, chunk.data_page_offset)
    return start, start + chunk.total_compressed_size


def _page_size(header: bytes) -> int:
    """Return a page's size without compression, which no part of the footer tells.

    In Thrift's compact form, it follows a tag, the page's type and another tag. It is doubled, and
    written seven bits at a time.
    """
    doubled = 0
    for place, byte in enumerate(header[3:]):
        doubled |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            break
    return doubled // 2
