"""What readers produce, and how what they cannot read is reported."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tokenmill.spans import Mask, Offsets, Spans

MAX_RECORD_BYTES = 1 << 30
SKIP_REMEDY = "Mend it, or pass --on-error skip."


class Place(NamedTuple):
    """A line or row. Until its records are shifted, it counts from their unit's start."""

    file: str
    number: int
    noun: str = "line"

    def __str__(self) -> str:
        return f"{self.file}, {self.noun} {self.number}"


class Fault(NamedTuple):
    """What is wrong with a record."""

    reason: str  # the short name that it is counted under
    detail: str
    remedy: str = SKIP_REMEDY
    offset: int = 0  # in the record's text
    repairs: int = 0  # how many U+FFFD make the text usable; 0 if nothing does


@dataclass
class Records:
    """Texts as a reader found them, and the verdicts on them so far."""

    texts: Spans
    locate: Callable[[int, int], Place]  # from a text's index and an offset in it
    faults: dict[int, Fault] = field(default_factory=dict)
    length: int = 0  # in lines or rows, to be added to the places that follow in the file
    resumes: bool = False  # the first text is the rest of a document from the unit before
    continues: bool = False  # the last text goes on in the next unit
    separators: int = 0  # how many end tokens separated documents

    def __post_init__(self) -> None:
        self.kept: Mask = np.ones(len(self.texts), bool)
        self.dropped: list[tuple[str, Offsets]] = []
        self.spellings: Offsets = np.empty(0, np.int64)  # the text of each special's spelling

    def shift(self, before: int) -> int:
        """Count places from `before` on, and return the `before` of the records that follow."""
        locate = self.locate

        def shifted(index: int, offset: int) -> Place:
            place = locate(index, offset)
            return place._replace(number=before + place.number)

        self.locate = shifted
        return before + self.length

    def drop(self, which: Mask | Offsets, reason: str) -> None:
        """Skip these texts. Each is counted under the first reason given for it."""
        indices = np.flatnonzero(which) if which.dtype == bool else np.asarray(which, np.int64)
        indices = indices[self.kept[indices]]
        if len(indices):
            self.kept[indices] = False
            self.dropped.append((reason, indices))


class SkippedFile(NamedTuple):
    name: str
    reason: str


class Unit(NamedTuple):
    """A share of the input that one worker reads alone."""

    read: Callable[[], Iterable[Records | SkippedFile]]
    input_bytes: int  # as stored, for the progress bar
    first: bool = True  # whether it begins a file
