"""CSV and TSV as spreadsheets save them: any common delimiter, and titles above the header."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import ClassVar

import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Offsets, Spans
from tokenmill.catalog import READERS
from tokenmill.corpus.inputs.content import Content
from tokenmill.corpus.readers import csv_rows
from tokenmill.corpus.readers.base import Reader, ReadRequest
from tokenmill.corpus.readers.csv_dialect import Dialect
from tokenmill.corpus.readers.csv_header import Header, find_header, line_that_names, names_in
from tokenmill.corpus.readers.csv_rows import LineTooLongError, Row, RowParser
from tokenmill.corpus.readers.csv_runs import (
    BYTES_PER_CELL,
    MAX_NAME_BYTES,
    CsvText,
    Run,
    read_runs,
    shape_of,
)
from tokenmill.corpus.readers.disguised import PLAIN_SUFFIXES
from tokenmill.corpus.readers.fields import (
    MissingColumnError,
    find_column,
    loose_name,
    missing_field,
    records_of,
)
from tokenmill.corpus.readers.json_records import STARTS_JSON
from tokenmill.corpus.records import (
    SKIP_REMEDY,
    FieldValues,
    Kind,
    Location,
    Locations,
    ReadTask,
    RecordError,
    Records,
    too_large,
)
from tokenmill.errors import InputError
from tokenmill.recipe.quantities import format_size, plural
from tokenmill.storage.decoding import is_binary

_LEAST_SAMPLE_LINES = 3
_BYTE_ORDER_MARK = "\ufeff".encode().decode("latin-1")
_PLAIN_NAME = re.compile(r"(?:[^\W\d][\w.-]{0,39})?")


class CsvReader(Reader):
    """Finds a file's rows in order, and leaves their cells to the workers."""

    suffixes: ClassVar[tuple[str, ...]] = (".csv",)
    delimiters: ClassVar[str] = ",;\t|"  # the likeliest first

    def tasks(self, content: Content) -> Iterator[ReadTask]:
        """Find the header, and yield the rows below it in groups."""
        text = CsvText(content.text, self.task_bytes)
        skipped = self.options.skip_lines or 0
        lines = islice(text.lines(), skipped, None)
        sample = _first_lines(lines)
        if not content.text.head.strip():
            return
        header = self._find_header(content.name, sample)
        parser = RowParser(lines, header.dialect, header.last_line + 1, len(header.names))
        parser.put_back(sample[header.last_line - skipped :])
        del sample
        try:
            yield from _Table(self.request, content, header, text, parser).tasks()
        except LineTooLongError as error:
            raise too_large(Location(content.name, *error.args), "Split it up.") from None

    def _find_header(self, name: str, sample: Sequence[str]) -> Header:
        """Return a header that has the text fields."""
        header = find_header(sample, self.delimiters, self.options)
        if header is None:
            raise InputError(f"{name} has no header", "Add a row that names the columns.")
        if not self.options.columns and len(sample[0]) >= csv_rows.LONG_ROW_BYTES:
            limit = format_size(csv_rows.LONG_ROW_BYTES)
            raise InputError(f"{name}: the header exceeds the limit of {limit}", _no_header("text"))
        for field in self.options.required_fields:
            if find_column(field, header.names, name) is None:
                raise self._missing_column(name, field, header, sample)
        return header

    def _missing_column(
        self, name: str, field: str, header: Header, sample: Sequence[str]
    ) -> InputError:
        if self.options.columns:
            problem, remedy = missing_field(field, header.names, "the table")
            return MissingColumnError(f"{name}: {problem}", remedy).with_names(header.names)
        problem, remedy = missing_field(field, header.names, "the header")
        remedies = [remedy, _no_header(field)]
        line = line_that_names(sample, self.delimiters, self.options, field)
        if line and line > header.row.line:
            remedies.append(f"If line {line} is the header, pass --skip-lines {line - 1}.")
        elif delimiter := _sign_beside(field, header.names[0]):
            remedies.append(f"If {delimiter!r} separates them, pass --delimiter {delimiter!r}.")
        return MissingColumnError(
            f"{Location(name, header.row.line)}: {problem}", " ".join(remedies)
        ).with_names(header.names)


class TsvReader(CsvReader):
    """Reads as `CsvReader` does, but prefers the tab as the delimiter."""

    suffixes = (".tsv", ".tab")
    delimiters = "\t,;|"

    def recognizes(self, head: bytes, suffix: str) -> bool:
        """Tell whether a file is named as a table, or the options describe one."""
        if suffix in self.suffixes:
            return True
        if not self.options.columns and self.options.delimiter == "auto":
            return False
        if not suffix:
            return not is_binary(head) and not STARTS_JSON.match(head)
        names_format = any(suffix in reader.suffixes for reader in READERS.values())
        return not is_binary(head) and (suffix in PLAIN_SUFFIXES or not names_format)


def _no_header(field: str) -> str:
    example = "en,de" if field == "translation" else f"id,{field}"
    return f"If the file has no header, name its columns, as in --columns {example!r}."


def _sign_beside(word: str, text: str) -> str | None:
    """Return the character that sets a word off from the rest of a text, if it is there."""
    match = re.search(rf"(\W){re.escape(word)}\b|\b{re.escape(word)}(\W)", text, re.ASCII)
    return match and (match[1] or match[2])


def _first_lines(lines: Iterator[str]) -> list[str]:
    """Take enough whole lines to find the header in."""
    sample = []
    size = 0
    for line in lines:
        sample.append(line)
        size += len(line)
        has_enough = size >= csv_rows.SAMPLE_BYTES and len(sample) >= _LEAST_SAMPLE_LINES
        if has_enough or size >= csv_rows.LONG_ROW_BYTES:
            break
    return sample


class _Table:
    """The rows of one file, on their way into read tasks."""

    def __init__(
        self,
        request: ReadRequest,
        content: Content,
        header: Header,
        text: CsvText,
        parser: RowParser,
    ) -> None:
        self._request = request
        self._options = request.options
        self._content = content
        self._name = content.name
        self._header = header
        self._text = text
        self._parser = parser
        self._names = header.names  # of the columns, until a later header has others
        self._rows: list[Row] = []  # those of the next task that are parsed already
        self._runs: list[Run] = []  # its others
        self._size = 0
        self._headers: list[int] = []  # which of `_rows` are headers
        self._warnings: dict[str, str] = {}  # the first of each kind
        self._warnings_given = 0
        self._told: Dialect | None = None  # what the summary says
        if header.titles:
            self._warnings["titles"] = (
                f"{self._name}: the header is on line {header.row.line}, which leaves out "
                f"{plural(header.titles, 'row')} above it; pass --skip-lines {header.row.line - 1} "
                "if that is right, or --columns if the file has no header"
            )

    def tasks(self) -> Iterator[ReadTask]:
        """Yield the rows in groups, each of which has one set of columns."""
        spellings = self._text_column_spellings()
        shape = shape_of(self._names, spellings)
        for row in self._parser:
            if row.cells:
                size = sum(map(len, row.cells)) + BYTES_PER_CELL * len(row.cells)
                if self._is_full_for(size):
                    yield self._task()
                if not spellings.isdisjoint(row.cells) and (names := self._names_if_header(row)):
                    if names != self._names:
                        yield self._task()
                        self._names = names
                        shape = shape_of(names, spellings)
                    self._headers.append(len(self._rows))
                self._rows.append(row)
                self._size += size
            if self._parser.is_at_source:
                yield from self._add_runs(shape)
        yield self._task()

    def _add_runs(self, shape: _native.CsvShape) -> Iterator[ReadTask]:
        """Take all regular rows that come next, and yield the tasks that they fill."""
        task_bytes = self._request.task_bytes
        parser = self._parser
        while True:
            room = task_bytes - self._size if self._size < task_bytes else task_bytes
            run = self._text.next_run(parser.line, parser.dialect, shape, room)
            if run is None:
                return
            parser.line += run.lines
            if run.rows:
                if self._is_full_for(run.size if run.rows == 1 else 0):
                    yield self._task()
                self._runs.append(run)
                self._size += run.size

    def _is_full_for(self, row_size: int) -> bool:
        """Tell whether a row begins a new task. A huge one does, which saves a copy of it."""
        return bool(self._size) and max(self._size, row_size) >= self._request.task_bytes

    def _text_column_spellings(self) -> set[str]:
        """Return the cells by which a header that comes again is noticed."""
        if len(self._names) == 1:
            return set()
        index = find_column(self._options.text_field[0], self._names, self._name) or 0
        cell = self._header.row.cells[index]
        name = cell.strip(" ")
        cases = {name, name.lower(), name.upper(), name.title()}
        forms = ("{}", " {}", _BYTE_ORDER_MARK + "{}", _BYTE_ORDER_MARK + '"{}"')
        return {cell} | {form.format(case) for form in forms for case in cases}

    def _names_if_header(self, row: Row) -> list[str] | None:
        """Tell a header from data, for a row that holds the text field's name."""
        if row.error or max(map(len, row.cells)) > MAX_NAME_BYTES:
            return None
        names = names_in(row)
        if names == self._names:
            return names
        where = Location(self._name, row.line)
        new, old = ({loose_name(name) for name in each if name} for each in (names, self._names))
        shares_most = len(new & old) > max(1, min(len(new), len(old)) // 2)
        has_texts = new >= set(map(loose_name, self._options.text_field))
        are_distinct = len(new) == sum(map(bool, names))
        if shares_most and has_texts and are_distinct and not self._options.columns:
            warning = f"{where}: this is a header with other columns, by which the rest is read"
            self._warnings.setdefault("other columns", warning)
            return names
        if all(map(_PLAIN_NAME.fullmatch, names)):
            warning = (
                f"{where}: this row is read as data, but looks like another table's header; "
                "if it is one, give each table as a file of its own"
            )
            self._warnings.setdefault("like a header", warning)
        return None

    def _task(self) -> ReadTask:
        """Hand on the rows that have been gathered."""
        dialect = self._parser.dialect
        self._tell(dialect)
        warning = "; ".join(islice(self._warnings.values(), self._warnings_given, None))
        self._warnings_given = len(self._warnings)
        read = partial(
            _parse,
            self._request,
            self._name,
            self._names,
            dialect,
            self._runs,
            self._rows,
            self._headers,
            warning,
        )
        task = ReadTask(read, self._content.progress(), decoded_bytes=self._size)
        self._runs, self._rows, self._headers, self._size = [], [], [], 0
        return task

    def _tell(self, dialect: Dialect) -> None:
        """Put the dialect in the summary, or in a warning if it is doubtful or settled too late."""
        if self._told is None:
            self._told = dialect
            self._content.details += dialect.describe()
            if self._options.columns:
                self._content.details.append("no header")
            elif self._header.row.line > 1:
                self._content.details.append(f"header on line {self._header.row.line}")
        if self._parser.is_ambiguous:
            self._warnings["quoting"] = (
                f"{self._name}: lines between quotes are read as one row, though each could be a "
                "row; pass --quoting double if that is right, or else --quoting none"
            )
        elif dialect != self._told:
            self._warnings["quoting"] = (
                f"{self._name} has no quotes at its start, and by its later rows is read with "
                f"--quoting {dialect.quoting}"
            )


def _parse(
    request: ReadRequest,
    file: str,
    names: Sequence[str],
    dialect: Dialect,
    runs: Sequence[Run],
    rows: Sequence[Row],
    headers: Sequence[int],
    warning: str,
) -> list[Records]:
    """Return the records of some runs, and of the rows that lie between them."""
    indices = {field: find_column(field, names, file) for field in request.fields}
    wanted = list({index for index in indices.values() if index is not None})
    run_lines, run_cells = read_runs(runs, dialect, wanted)
    own_lines = np.array([row.line for row in rows], np.int64)
    places = np.searchsorted(run_lines, own_lines)
    lines = np.insert(run_lines, places, own_lines)
    columns = {
        index: _column(cells, rows, places, index)
        for index, cells in zip(wanted, run_cells, strict=True)
    }
    records = records_of(
        {
            field: FieldValues.missing(len(lines)) if index is None else columns[index]
            for field, index in indices.items()
        },
        request.options,
        lambda index, _: Location(file, int(lines[index])),
        lambda: names,
    )
    records.locate_all = lambda: Locations([file], lines)
    # An empty text cell is an empty document, and not the error that a null text is.
    records.errors = {}
    own_indices = places + np.arange(len(rows))
    for index, row in zip(own_indices.tolist(), rows, strict=True):
        is_suspect = row.error or len(row.cells) != len(names)
        if is_suspect and (error := _row_error(row, names, dialect)):
            records.errors[index] = error
    records.drop(own_indices[np.array(headers, np.int64)], "repeated header")
    records.warning = warning or None
    return [records]


def _column(cells: Spans, rows: Sequence[Row], places: Offsets, index: int) -> FieldValues:
    """Put the rows' cells of a column at their places among those of the runs.

    A cell that is empty or absent counts as null.
    """
    own = Spans.of(
        [row.cells[index].encode("latin-1") if index < len(row.cells) else b"" for row in rows]
    )
    if not len(cells):
        cells = own
    elif rows:
        cells = Spans(
            np.concatenate([cells.data, own.data]),
            np.insert(cells.starts, places, own.starts + len(cells.data)),
            np.insert(cells.ends, places, own.ends + len(cells.data)),
        )
    kinds = np.where(cells.lengths > 0, Kind.STRING, Kind.NULL).astype(np.uint8)
    return FieldValues(kinds, cells)


def _row_error(row: Row, names: Sequence[str], dialect: Dialect) -> RecordError | None:
    """Return what is wrong with a row. Empty cells at its end are fine, and so is a blank row."""
    is_short = any(names[len(row.cells) :]) and "".join(row.cells).strip()
    if row.error:
        detail = f"a quote in this row is not closed or not doubled ({row.error})"
    elif is_short or any(row.cells[len(names) :]):
        detail = f"this row has {len(row.cells)} cells, but the header has {len(names)}"
    else:
        return None
    return RecordError("malformed row", detail, _remedy(row, len(names), dialect), garbled=True)


def _remedy(row: Row, width: int, dialect: Dialect) -> str:
    has_quotes = any('"' in cell for cell in row.cells)
    if dialect.quoting == "none":
        return (
            f"If cells are quoted, pass --quoting double. {SKIP_REMEDY}"
            if has_quotes
            else SKIP_REMEDY
        )
    has_escapes = any('\\"' in cell or cell.endswith("\\") for cell in row.cells)
    if has_quotes and has_escapes and dialect.quoting != "backslash":
        return "If a backslash escapes its quotes, as Spark writes them, pass --quoting backslash."
    if row.error:
        return f"If no cell of the file is quoted, pass --quoting none. {SKIP_REMEDY}"
    if len(row.cells) < width:
        return SKIP_REMEDY
    return "Put quotes around cells that hold the delimiter, or pass --on-error skip."
