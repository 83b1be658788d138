"""The tables of `tokenmill report`."""

from collections.abc import Sequence
from typing import TextIO

from rich.cells import cell_len

from tokenmill.reports import tables
from tokenmill.reports.figures import Figures
from tokenmill.terminal.style import BOLD, paint, printable

_NAME_CHARACTERS = 40


def print_figures(tokenizers: Sequence[Figures], stream: TextIO) -> None:
    for table in tables.overview(tokenizers):
        _print_table(table, stream)
    for tokenizer in tokenizers:
        if tokenizer["groups"]:
            print(paint(printable(tokenizer["name"]), BOLD, stream), file=stream)
            _print_table(tables.by_group(tokenizer), stream)


def _shortened(name: str) -> str:
    """Paths differ at their ends."""
    return printable(name if len(name) <= _NAME_CHARACTERS else f"…{name[1 - _NAME_CHARACTERS :]}")


def _print_table(table: tables.Table, stream: TextIO) -> None:
    rows = [[table.title, *(column.title for column in table.columns)]]
    rows += [[_shortened(name), *cells] for name, *cells in table.rows]
    first, *widths = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    for number, (name, *cells) in enumerate(rows):
        line = "  ".join([name + " " * (first - cell_len(name)), *map(str.rjust, cells, widths)])
        print(line if number else paint(line, BOLD, stream), file=stream)
    print(file=stream)
