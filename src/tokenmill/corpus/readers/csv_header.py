"""Finding the header and the delimiter of a CSV or TSV file, as far as no option states them."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from tokenmill.corpus.readers.csv_dialect import NO_DELIMITER, Dialect
from tokenmill.corpus.readers.csv_rows import Row, RowParser
from tokenmill.corpus.readers.fields import loose_name
from tokenmill.recipe.read_options import DELIMITERS, ReadOptions

_TITLE_ROWS = 20
_SAMPLE_ROWS = 50
_PLAIN_TEXT = re.compile(r'[^"\\\r\n]{1,1000}')  # which is spelled on its line as it is read
_ALWAYS_QUOTED = ",;"  # text is so full of these that no writer could do without quotes


class Header(NamedTuple):
    """The names of a file's columns, and how the rows below them are written."""

    dialect: Dialect
    row: Row  # with --columns, it stands on the last line that is skipped
    titles: int = 0  # how many rows above it are passed over, without an option that says so

    @property
    def names(self) -> list[str]:
        """The columns' names."""
        return names_in(self.row)

    @property
    def last_line(self) -> int:
        """The number of the line on which it ends."""
        text = ",".join([*self.row.cells, ""]).encode("latin-1")
        return self.row.line + len(text.splitlines()) - 1


class _Rank(NamedTuple):
    """How likely a row is to be the header. Earlier members count more, and higher is better."""

    names_text_field: bool
    fits_rows_below: bool
    has_several_names: bool
    earliness: int
    width: int


def names_in(row: Row) -> list[str]:
    """Return a row's cells as names. Files that were joined with `cat` leave marks on some."""
    names = (cell.encode("latin-1").decode(errors="replace").strip() for cell in row.cells)
    return [name[1:].strip('"') if name.startswith("\ufeff") else name for name in names]


def find_header(lines: Sequence[str], delimiters: str, options: ReadOptions) -> Header | None:
    """Find the row that names the text field, under the delimiter that best fits the rows below.

    `lines` are the first that follow --skip-lines. If no row names the field, the likeliest header
    is returned, for the error message.
    """
    samples = list(_samples(lines, delimiters, options))
    if options.columns:
        names = [name.encode().decode("latin-1") for name in options.columns]
        dialect, rows = max(samples, key=lambda sample: _count_as_wide(sample[1], len(names)))
        return Header(_refined(dialect, rows, options), Row(options.skip_lines or 0, names))
    places = _TITLE_ROWS if options.skip_lines is None else 1
    candidates = [
        (_rank(rows, index, options.text_field[0]), dialect, rows, index)
        for dialect, rows in samples
        for index in range(min(places, len(rows)))
        if _may_be_header(rows[index], rows[:index], is_last_choice=dialect == samples[-1][0])
    ]
    if not candidates:
        return None
    _, dialect, rows, index = max(candidates, key=lambda candidate: candidate[0])
    rows = rows[index:]
    quotes_strings = dialect.quoting != "none" and _quotes_every_string(rows, lines, options)
    return Header(_refined(dialect, rows, options, quotes_strings), rows[0], index)


def _quotes_every_string(rows: Sequence[Row], lines: Sequence[str], options: ReadOptions) -> bool:
    """Tell whether even plain names and texts have quotes, in a file's rows from its header on."""

    def is_quoted(cell: str, row: Row) -> bool:
        return f'"{cell}"' in lines[row.line - 1 - (options.skip_lines or 0)]

    header, *below = rows
    names = map(loose_name, names_in(header))
    columns = [at for at, name in enumerate(names) if name == loose_name(options.text_field[0])]
    return all(is_quoted(cell, header) for cell in header.cells) and all(
        is_quoted(cell, row)
        for row in below
        for at, cell in enumerate(row.cells)
        if at in columns and not row.error and cell != "NA" and _PLAIN_TEXT.fullmatch(cell)
    )


def line_that_names(
    lines: Sequence[str], delimiters: str, options: ReadOptions, field: str
) -> int | None:
    """Find the first line that could be a header with a field, if --skip-lines said so."""
    wanted = loose_name(field)
    rows = (row for _, rows in _samples(lines, delimiters, options) for row in rows)
    found = (row.line for row in rows if wanted in map(loose_name, names_in(row)))
    return min(found, default=None)


def _samples(
    lines: Sequence[str], delimiters: str, options: ReadOptions
) -> Iterator[tuple[Dialect, list[Row]]]:
    """Parse the first rows that are not blank under each delimiter that the options allow."""
    if options.delimiter == "none" or (options.delimiter == "auto" and len(options.columns) == 1):
        delimiters = NO_DELIMITER
    elif options.delimiter == "auto":
        delimiters += NO_DELIMITER
    else:
        delimiters = DELIMITERS.get(options.delimiter, options.delimiter)
    for delimiter in delimiters:
        dialect = Dialect(delimiter, "double" if options.quoting == "auto" else options.quoting)
        if options.columns and options.quoting == "auto" and delimiter not in _ALWAYS_QUOTED:
            dialect = dialect._replace(quoting="auto")
        rows = RowParser(lines, dialect, 1 + (options.skip_lines or 0), len(options.columns))
        yield dialect, list(islice((row for row in rows if any(row.cells)), _SAMPLE_ROWS))


def _refined(
    dialect: Dialect, rows: Sequence[Row], options: ReadOptions, quotes_strings: bool = False
) -> Dialect:
    """Complete a dialect, by a file's rows from its header on."""
    if options.quoting == "auto" and not (quotes_strings or dialect.delimiter in _ALWAYS_QUOTED):
        dialect = dialect._replace(quoting="auto")
    # Without a header, the spaces may as well belong to the texts.
    spaced = not options.columns and _is_spaced(rows, dialect.delimiter)
    return dialect._replace(spaced=spaced, has_bare_nulls=quotes_strings)


def _rank(rows: Sequence[Row], index: int, text_field: str) -> _Rank:
    row, below = rows[index], rows[index + 1 :]
    width = len(row.cells)
    return _Rank(
        loose_name(text_field) in map(loose_name, names_in(row)),
        len(rows) == 1 or 2 * _count_as_wide(below, width) > len(below),
        any(row.cells[1:]),
        -index,
        width,
    )


def _may_be_header(row: Row, above: Sequence[Row], is_last_choice: bool) -> bool:
    """Tell whether a row has several cells if it can, and no row above it is as full as it."""
    if len(row.cells) == 1 and not is_last_choice:  # in a single column, a comma is text
        return False
    if not any(row.cells[1:]):  # a lone word further down is more likely data
        return not above
    filled = [index for index, cell in enumerate(row.cells) if cell and index]
    as_wide = (other.cells for other in above if len(other.cells) == len(row.cells))
    return not any(all(cells[index] for index in filled) for cells in as_wide)


def _count_as_wide(rows: Sequence[Row], width: int) -> int:
    return sum(len(row.cells) == width for row in rows)


def _is_spaced(rows: Sequence[Row], delimiter: str) -> bool:
    """Tell whether a space follows each delimiter of the first row, and the first of every row."""
    second_cells = [row.cells[1] for row in rows if len(row.cells) > 1]
    if not second_cells:
        return False
    needs_quotes = {delimiter, '"', "\n"}  # and such a cell's quote may come without a space
    unquoted = [cell for cell in second_cells if needs_quotes.isdisjoint(cell)]
    return all(cell.startswith(" ") for cell in rows[0].cells[1:] + unquoted)
