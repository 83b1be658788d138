"""Where each document came from, as a column of its batch.

A worker finds its records' `Locations`, which count from the start of its read task. An
`OriginCounter` then sees the tasks in order, and makes them count from the start of their files.
"""

from dataclasses import replace
from typing import Self

import numpy as np

from tokenmill.arrays.spans import Offsets, Rows
from tokenmill.corpus.records import Records
from tokenmill.frozen import frozen

ORIGIN = "origin"  # the column of `RecordOrigins`
KEPT_FIELDS = "kept_fields"  # the column of --keep-field: a line of JSON for each document


@frozen
class RecordOrigins:
    """The file and the line or row of some documents."""

    names: list[str]  # of files
    unit: str  # what the numbers count
    files: Offsets  # indices into the names
    numbers: Offsets
    items: Offsets  # how many records begin on the same line before each, skipped ones too

    def take(self, rows: Rows) -> Self:
        """Return the origins of these documents."""
        return replace(
            self, files=self.files[rows], numbers=self.numbers[rows], items=self.items[rows]
        )


class OriginCounter:
    """Gives records their `ORIGIN`. It has to see all that are read, in order, once shifted."""

    def __init__(self, last_line: tuple[int, int] = (0, 0)) -> None:
        self.last_line = last_line  # its number, and how many records have begun on it

    def place(self, records: Records) -> None:
        """Add the column, if the records' locations have been found."""
        found = records.locations
        if found is None:
            return
        if not found.may_share_line:
            self.last_line = (0, 0)
        numbers = found.numbers + records.lines_before
        files = np.zeros(len(numbers), np.int64) if found.files is None else found.files
        items = _items(files, numbers)
        if len(numbers):
            line, begun = self.last_line
            # The rest of a document is not a record that begins here.
            before = (begun if line == numbers[0] else 0) - records.starts_inside
            if before:
                items[(numbers == numbers[0]) & (files == files[0])] += before
            self.last_line = int(numbers[-1]), int(items[-1]) + 1
        records.columns[ORIGIN] = RecordOrigins(
            list(found.names), found.noun, files, numbers, items
        )


def _items(files: Offsets, numbers: Offsets) -> Offsets:
    """Number the records of each line from 0."""
    is_first = np.ones(len(numbers), bool)
    np.not_equal(numbers[1:], numbers[:-1], out=is_first[1:])
    if is_first.all():
        return np.zeros(len(numbers), np.int64)
    is_first[1:] |= files[1:] != files[:-1]
    indices = np.arange(len(numbers))
    return indices - np.maximum.accumulate(indices * is_first)
