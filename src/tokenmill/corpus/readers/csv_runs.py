"""Runs of regular CSV rows, which the core finds in order and the workers take apart.

Only a pass from a file's start can tell where its rows begin, since a quoted cell may span lines.
That pass copies no cell. It stops at any row that is malformed, very long or perhaps a header, and
`RowParser` reads that one from the same text.
"""

import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Bytes, Offsets, Spans
from tokenmill.corpus.readers import csv_rows
from tokenmill.corpus.readers.csv_dialect import NO_DELIMITER, Dialect
from tokenmill.corpus.readers.lines import CR, LF

BYTES_PER_CELL = 64  # of a Python object, so that many tiny cells fill a read task too
MAX_NAME_BYTES = 200
_LONGEST_READ = 1 << 20  # so that the text is still in the CPU's cache when it is scanned
_QUOTINGS = ("auto", "double", "backslash", "none")  # as in native/io/csv_rows.h


class Run(NamedTuple):
    """Regular rows and blank lines, as they are written."""

    data: Bytes
    line: int  # the first
    lines: int
    rows: int
    size: int  # what they count for in a read task


class CsvText:
    """A file's text, from which lines and runs can be taken in any order."""

    def __init__(self, stream: io.BufferedIOBase, task_bytes: int) -> None:
        self._stream = stream
        self._task_bytes = task_bytes
        self._rest: Bytes = np.empty(0, np.uint8)  # read, and not yet taken
        self._has_ended = False

    def lines(self) -> Iterator[str]:
        """Return the lines, as `RowParser` wants them. Long ones come in pieces."""
        return iter(self._next_line, "")

    def _next_line(self) -> str:
        limit = csv_rows.LONG_ROW_BYTES
        end = _native.find_line_end(self._rest[:limit])
        # The byte after a CR has to be in sight too.
        while len(self._rest) < min(end + 2, limit) and self._read_more():
            end = _native.find_line_end(self._rest[:limit])
        is_crlf = end + 1 < len(self._rest) and self._rest[end] == CR and self._rest[end + 1] == LF
        return str(self._take(min(end + 1 + bool(is_crlf), limit)).data, "latin-1")

    def next_run(
        self, line: int, dialect: Dialect, shape: _native.CsvShape, room: int
    ) -> Run | None:
        """Take the regular rows that come next, until they fill the `room`.

        A row that would fill a read task alone is alone in its run.
        """
        while True:
            length, lines, rows, size, needs_more = _native.find_csv_run(
                self._rest, _for_core(dialect), shape, BYTES_PER_CELL, room, self._task_bytes
            )
            if length:
                # Escapes are at most half of a text, but blank lines take memory too.
                return Run(self._take(length), line, lines, rows, max(size, length // 2))
            if not (needs_more and self._read_more()):
                return None

    def _take(self, size: int) -> Bytes:
        taken, self._rest = self._rest[:size], self._rest[size:]
        return taken

    def _read_more(self) -> bool:
        """Read on, and tell whether there was more. Earlier runs keep their own array."""
        if self._has_ended:
            return False
        kept = len(self._rest)
        data = np.empty(kept + max(kept, min(self._task_bytes, _LONGEST_READ)), np.uint8)
        data[:kept] = self._rest
        size = kept + self._stream.readinto(data[kept:].data)
        self._has_ended = size < len(data)
        self._rest = data[:size]
        return size > kept


def shape_of(names: Sequence[str], header_cells: set[str]) -> _native.CsvShape:
    """Describe the rows that fit these columns, and that no such cell marks as a header."""
    least_cells = max((number for number, name in enumerate(names, 1) if name), default=0)
    cells = [cell.encode("latin-1") for cell in header_cells if max(cell, default="") <= "\xff"]
    return _native.CsvShape(least_cells, len(names), csv_rows.LONG_ROW_BYTES, cells, MAX_NAME_BYTES)


def read_runs(
    runs: Sequence[Run], dialect: Dialect, columns: Sequence[int]
) -> tuple[Offsets, list[Spans]]:
    """Return the line on which each row begins, and some columns, which have to differ."""
    lines, values, starts, ends = _native.read_csv_cells(
        [run.data for run in runs], [run.line for run in runs], _for_core(dialect), columns
    )
    count = len(columns)
    return lines, [
        Spans(values, starts[place::count].copy(), ends[place::count].copy())
        for place in range(count)
    ]


def _for_core(dialect: Dialect) -> tuple[int, int, bool, bool]:
    delimiter = LF if dialect.delimiter == NO_DELIMITER else ord(dialect.delimiter)
    return delimiter, _QUOTINGS.index(dialect.quoting), dialect.spaced, dialect.has_bare_nulls
