"""Parsing the lines of a CSV or TSV file into rows, and going on after a malformed one.

Lines and cells are decoded as Latin-1, which keeps every byte, so that UTF-8 is checked where it
is for every other format.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tokenmill.corpus import records
from tokenmill.corpus.readers.csv_dialect import Cell, Dialect, split_row
from tokenmill.recipe.quantities import format_size

LONG_ROW_BYTES = 1 << 22  # from which on the csv module would take too much memory
SAMPLE_BYTES = 1 << 16  # that a dialect is judged by
_LINE = re.compile(rb"(?!\Z)[^\r\n]*+(?:\r\n?|\n)?")


class Row(NamedTuple):
    """A row's cells and the number of its first line."""

    line: int
    cells: list[str]
    error: str | None = None  # why it could not be parsed


class LineTooLongError(Exception):
    """A line is beyond the limit for a record. The argument is the line on which its row begins."""


class _OwnRowError(Exception):
    """Takes a row away from the csv module."""


class RowParser:
    """The rows of some lines, of which long ones come in pieces of `LONG_ROW_BYTES`.

    A row that cannot be parsed costs only its first line.
    """

    def __init__(
        self, lines: Iterable[str], dialect: Dialect, first_line: int = 1, width: int = 0
    ) -> None:
        """`width` is the number of columns, which helps to settle a quoting that is `auto`."""
        self.dialect = dialect
        self.is_ambiguous = False  # whether other rows would fit as well, with another quoting
        self._width = width
        self.line = first_line  # on which the next row begins
        self._row_lines: list[str] = []  # its lines so far
        self._source = iter(lines)
        self._unread = [self._source]  # those that were put back are on top

    @property
    def is_at_source(self) -> bool:
        """Whether, after a row, no line is put back. Others may then take rows from the source."""
        return bool(self._unread) and self._unread[-1] is self._source

    def put_back(self, lines: Iterable[str]) -> None:
        """Have these lines come next."""
        self._unread.append(iter(lines))

    def __iter__(self) -> Iterator[Row]:
        csv.field_size_limit(max(csv.field_size_limit(), LONG_ROW_BYTES))
        has_bare_nulls = self.dialect.has_bare_nulls
        while True:
            rows = csv.reader(
                self._next_lines(),
                delimiter=self.dialect.delimiter,
                quoting=csv.QUOTE_NONE if self.dialect.quoting == "none" else csv.QUOTE_MINIMAL,
                skipinitialspace=self.dialect.spaced,
                strict=True,
            )
            lines = self._row_lines
            try:
                for cells in rows:
                    if has_bare_nulls and "NA" in cells:  # which may have had quotes
                        raise _OwnRowError
                    row = Row(self.line, cells)
                    self.line += len(lines)
                    lines.clear()
                    yield row
                return
            except csv.Error as error:
                yield self._take_first_line(iter(lines), str(error))
            except _OwnRowError:
                self.put_back(lines)
                if self.dialect.quoting == "auto":
                    self._settle_quoting()
                else:
                    yield self._own_row()
            self._row_lines = []

    def _next_piece(self) -> str:
        """Return the next line or piece of one, or nothing at the end."""
        while self._unread:
            if piece := next(self._unread[-1], ""):
                return piece
            self._unread.pop()
        return ""

    def _next_lines(self) -> Iterator[str]:
        lines = self._row_lines
        # Up to the first quote, every quoting gives the same rows.
        stops_at_quote = self.dialect.quoting in ("auto", "backslash")
        size = 0
        while self._unread:  # as `_next_piece` does, without a call for each line
            for line in filter(None, self._unread[-1]):
                size = size + len(line) if lines else len(line)
                lines.append(line)
                if size >= LONG_ROW_BYTES or (stops_at_quote and '"' in line):
                    raise _OwnRowError
                yield line
            self._unread.pop()

    def _own_row(self) -> Row:
        """Parse the next row in one buffer, without the csv module."""
        row = bytearray()
        line_count = 0

        def add_line() -> bool:
            nonlocal line_count
            before = len(row)
            self._append_line(row)
            line_count += len(row) > before
            if len(row) > records.MAX_RECORD_BYTES:
                raise csv.Error(f"it exceeds the limit of {format_size(records.MAX_RECORD_BYTES)}")
            return len(row) > before

        try:
            add_line()
            cells = split_row(row, add_line, self.dialect)
        except csv.Error as error:
            return self._take_first_line(_lines_in(row), str(error))
        self.line += line_count
        return Row(self.line - line_count, [cell.text for cell in cells])

    def _append_line(self, row: bytearray) -> None:
        """Append all pieces of the next line."""
        limit = len(row) + records.MAX_RECORD_BYTES
        while piece := self._next_piece():
            row += piece.encode("latin-1")
            if len(row) > limit:
                raise LineTooLongError(self.line)
            if piece.endswith("\r") and len(piece) == LONG_ROW_BYTES:  # perhaps half of a CRLF
                if (following := self._next_piece()) == "\n":
                    row += b"\n"
                else:
                    self.put_back([following])
            if piece.endswith(("\r", "\n")):
                return

    def _take_first_line(self, lines: Iterator[str], error: str) -> Row:
        """Split a failed row's first line regardless of quotes, and put its other lines back."""
        first = next(lines).rstrip("\r\n")
        self.put_back(lines)
        self.line += 1
        return Row(self.line - 1, first.split(self.dialect.delimiter), error)

    def _settle_quoting(self) -> None:
        """Choose the quoting for the rest of the file, by the rows that come next.

        It is the standard one, unless more of these rows break that than need it.
        """
        self.dialect = self.dialect._replace(quoting="double")
        seen: list[str] = []
        row = bytearray()

        def add_line() -> bool:
            piece = self._next_piece() if len(row) < LONG_ROW_BYTES else ""
            seen.extend(filter(None, [piece]))
            row.extend(piece.encode("latin-1"))
            return bool(piece)

        size = breaking = needing = spanning = 0
        while size < SAMPLE_BYTES and add_line():
            if b'"' in row:
                try:
                    cells = split_row(row, add_line, self.dialect)
                except csv.Error:
                    cells = []
                if len(row) >= LONG_ROW_BYTES:  # its end is out of sight
                    break
                lines = list(_lines_in(row))
                breaking += _breaks_quoting(cells, self._width)
                needing += _needs_quoting(cells, lines, self.dialect.delimiter, self._width)
                spanning += len(lines) > 1
            size += len(row)
            row.clear()
        self.put_back(seen)
        if breaking > needing:
            self.dialect = self.dialect._replace(quoting="none")
        self.is_ambiguous = bool(spanning and not breaking and not needing)


def _breaks_quoting(cells: Sequence[Cell], width: int) -> bool:
    """Tell whether no standard writer gives this row. It has no cells if it did not parse."""
    return len(cells) != width or any('"' in cell.text and not cell.is_quoted for cell in cells)


def _needs_quoting(cells: Sequence[Cell], lines: Sequence[str], delimiter: str, width: int) -> bool:
    """Tell whether a row makes no sense, or has escapes left in it, if quotes are plain text."""
    if any(line.count(delimiter) + 1 != width for line in lines):
        return True
    if not cells:
        return '\\"' in lines[0]
    is_escaped = any('"' in cell.text and cell.is_quoted for cell in cells)
    return is_escaped or (width == 1 and len(lines) > 1)


def _lines_in(row: bytearray) -> Iterator[str]:
    for line in _LINE.finditer(row):
        yield str(memoryview(row)[line.start() : line.end()], "latin-1")
