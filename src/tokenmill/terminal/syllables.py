"""Showing rows of syllable features as a table."""

import unicodedata
from collections.abc import Sequence
from typing import TextIO

from tokenmill.models.syllables.keys import TokenType
from tokenmill.models.syllables.model import Syllables
from tokenmill.terminal.style import BOLD, paint, printable

_TITLES = ["text", "id", "onset", "nucleus", "coda", "position", "capital", "type", "space", "end"]
_POSITIONS = ("whole", "first", "inner", "last")


def print_rows(model: Syllables, rows: Sequence[Sequence[int]], stream: TextIO) -> None:
    table = [_TITLES, *([printable(cell) for cell in _cells(model, row)] for row in rows)]
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
    for cells in table:
        padded = (cell + " " * (w - _width(cell)) for cell, w in zip(cells, widths, strict=True))
        line = "  ".join(padded).rstrip()
        print(paint(line, BOLD, stream) if cells is _TITLES else line, file=stream)


def _cells(model: Syllables, row: Sequence[int]) -> list[str]:
    parts = [
        f"{table[i]} ({i})".lstrip() for table, i in zip(model.tables[1:], row[1:4], strict=True)
    ]
    capital, space, end = ("yes" if row[column] else "-" for column in (5, 7, 8))
    kind = TokenType(row[6]).name.lower()
    return [model.text_of(row), str(row[0]), *parts, _POSITIONS[row[4]], capital, kind, space, end]


def _width(text: str) -> int:
    visible = (character for character in text if not unicodedata.combining(character))
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in visible)
