"""What readers produce, and how what they cannot read is reported."""

from bisect import bisect_right
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from tokenmill.arrays.spans import Bytes, Mask, Offsets, Spans
from tokenmill.arrays.texts import Texts
from tokenmill.errors import InputError
from tokenmill.recipe.quantities import format_size

MAX_RECORD_BYTES = 1 << 30
SKIP_REMEDY = "Mend it, or pass --on-error skip."


def too_large(location: object, remedy: str) -> InputError:
    """Return the error for a record beyond the size limit."""
    return InputError(
        f"{location}: a record exceeds the limit of {format_size(MAX_RECORD_BYTES)}", remedy
    )


class Location(NamedTuple):
    """A line or row of a file. Until its records are shifted, it counts from their task's start."""

    file: str
    number: int
    noun: str = "line"

    def __str__(self) -> str:
        return f"{self.file}, {self.noun} {self.number}"


class Locations(NamedTuple):
    """The `Location` at which each of some records begins."""

    names: Sequence[str]  # of the files
    numbers: Offsets
    noun: str = "line"
    files: Offsets | None = None  # indices into the names, if there are several
    may_share_line: bool = False  # whether the task before may have records on the first line

    @classmethod
    def counting(cls, name: str, count: int, noun: str = "line", first: int = 1) -> "Locations":
        """Return the locations of records that take one line or row each."""
        return cls([name], np.arange(first, first + count), noun)


class RecordError(NamedTuple):
    """What is wrong with a record. --on-error decides whether that stops the job."""

    reason: str  # the short name that it is counted under
    detail: str = ""  # if there is none, the records' `explain` has it
    remedy: str = SKIP_REMEDY
    offset: int = 0  # in the record's text
    repairs: int = 0  # how many U+FFFD make the text usable; 0 if nothing does
    garbled: bool = False  # whether its other fields cannot be trusted either


class Kind(IntEnum):
    """What a field holds. This is ValueKind in native/io/json_records.h."""

    MISSING = 0
    STRING = 1
    NULL = 2
    OTHER = 3


class FieldValues(NamedTuple):
    """One field of each record. Every value is text, so that all formats compare alike."""

    kinds: Bytes
    values: Spans
    class_names: Mapping[bytes, bytes] = {}  # by their numbers, if the values stand for classes

    @classmethod
    def of(cls, strings: Sequence[bytes | None]) -> "FieldValues":
        """Return a field that holds these strings, and null for each None."""
        kinds = [Kind.NULL if string is None else Kind.STRING for string in strings]
        return cls(np.array(kinds, np.uint8), Spans.of([string or b"" for string in strings]))

    @classmethod
    def missing(cls, count: int) -> "FieldValues":
        """Return a field that none of so many records has."""
        return cls(np.zeros(count, np.uint8), Spans.empty(count))

    @property
    def present(self) -> Mask:
        """Whether each record has a value that is not null."""
        return np.isin(self.kinds, (Kind.STRING, Kind.OTHER))

    @property
    def is_all_text(self) -> bool:
        """Whether every record has a string."""
        return self.kinds.tobytes().count(Kind.STRING) == len(self.kinds)

    @property
    def texts(self) -> Spans:
        """The values, empty where there is none."""
        starts = self.values.starts
        return Spans(self.values.data, starts, np.where(self.present, self.values.ends, starts))


@dataclass(eq=False, repr=False)
class Records:
    """Texts as a reader found them, and what the filters have decided about them so far."""

    # What the reader gives.
    texts: Texts
    locate: Callable[[int, int], Location]  # from a record's index and an offset in its text
    errors: dict[int, RecordError] = field(default_factory=dict)  # by the record's index
    length: int = 0  # in lines or rows, to be added to the locations that follow in the file
    fields: dict[str, FieldValues] = field(default_factory=dict)
    field_names: Callable[[], Sequence[str]] = tuple  # all that there are, for an error message
    # Gives a bad record's detail and remedy. Millions may be bad, and few are ever put into words.
    explain: Callable[[int], tuple[str, str]] | None = None
    starts_inside: bool = False  # the first text is the rest of a document from the task before
    ends_inside: bool = False  # the last text goes on in the next task
    # The indices of the texts that an end token ended.
    separated: Offsets = field(default_factory=lambda: np.empty(0, np.int64))
    unread: bool = False  # skipped on the word of the file's statistics
    encoding_applies: bool = True  # whether --encoding says how their bytes are read
    warning: str | None = None
    file: int = 0  # which of the source's files they begin in
    later_files: Sequence[int] = ()  # for each further file, how many records come before it
    # A quicker way to what `locate` gives for every record, before any shift.
    locate_all: Callable[[], Locations] | None = None

    # What the filters add.
    locations: Locations | None = None  # before any shift, if origins are recorded
    dropped: list[tuple[str, Offsets]] = field(default_factory=list)  # reasons, with their records
    # Document columns, which go on with the documents that are kept.
    columns: dict[str, Any] = field(default_factory=dict)
    # What a filter's worker half leaves for its ordered half. On a cluster, this reaches the
    # client, and the texts and columns do not.
    measurements: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.count = len(self.texts)  # without any that come after a budget was met
        self.kept: Mask = np.ones(self.count, bool)
        self.lines_before = 0  # the sum of the shifts

    @property
    def text_bytes(self) -> int:
        """The size of all that was read: the fields if there are any, or else the texts."""
        columns = [field.values for field in self.fields.values()] or self.texts.languages
        return sum(int(column.lengths.sum()) for column in columns)

    def values_of(self, name: str) -> FieldValues:
        """Return one field of every record."""
        return self.fields.get(name) or FieldValues.missing(len(self.texts))

    def file_of(self, index: int) -> int:
        """Return which of the source's files a record is from."""
        return self.file + bisect_right(self.later_files, index)

    def exception(self, index: int) -> InputError:
        """Put a bad record's error into words, with its file and line."""
        error = self.errors[index]
        detail, remedy = error.detail, error.remedy
        if not detail and self.explain:
            detail, remedy = self.explain(index)
        return InputError(f"{self.locate(index, error.offset)}: {detail}", remedy)

    def shift(self, before: int) -> int:
        """Count locations from `before` on, and return the `before` of the records that follow."""
        locate = self.locate

        def shifted(index: int, offset: int) -> Location:
            location = locate(index, offset)
            return location._replace(number=before + location.number)

        self.locate = shifted
        self.lines_before += before
        return before + self.length

    def find_locations(self) -> None:
        """Set `locations`."""
        if self.locate_all:
            self.locations = self.locate_all()
            return
        found = [self.locate(index, 0) for index in range(len(self.texts))]
        indices: dict[str, int] = {}
        files = [indices.setdefault(each.file, len(indices)) for each in found]
        self.locations = Locations(
            list(indices),
            np.array([each.number for each in found], np.int64) - self.lines_before,
            found[0].noun if found else "line",
            np.array(files, np.int64),
        )

    def drop(self, which: Mask | Offsets, reason: str) -> None:
        """Skip these records. Each is counted under the first reason given for it."""
        indices = which.nonzero()[0] if which.dtype == bool else np.asarray(which, np.int64)
        indices = indices[self.kept[indices]]
        if len(indices):
            self.kept[indices] = False
            self.dropped.append((reason, indices))

    def drop_bad(self, applies: Callable[[RecordError], object]) -> None:
        """Skip the records whose errors this applies to, each under its error's reason."""
        by_reason: dict[str, list[int]] = {}
        for index, error in self.errors.items():
            if applies(error):
                by_reason.setdefault(error.reason, []).append(index)
        for reason, indices in by_reason.items():
            self.drop(np.array(indices), reason)

    def end_at(self, count: int) -> None:
        """Leave the later records unread, as if the input had ended here."""
        self.count = count
        self.kept[count:] = False
        self.errors = {index: error for index, error in self.errors.items() if index < count}
        self.dropped = [(reason, indices[indices < count]) for reason, indices in self.dropped]
        self.separated = self.separated[self.separated < count]


class SkippedFile(NamedTuple):
    """A file that is not read, and the reason that it is counted under."""

    name: str
    reason: str
    head: bytes = b""  # of a binary file, by which a warning can name its format


class OpenedFiles(NamedTuple):
    """How some files are read. It comes before their records."""

    format: str
    details: tuple[str, ...] = ()  # what was decided about them, such as "delimiter ';'"
    files: int = 1
    warning: str | None = None


ReadItem = Records | SkippedFile | OpenedFiles


class ReadTask(NamedTuple):
    """A part of the input that one worker reads alone."""

    read: Callable[[], Iterable[ReadItem]]
    input_bytes: int  # as stored, for the progress bar
    first: bool = True  # whether locations count from 1 again
    lazy: bool = False  # planned without reading it, so that another machine can skip to it
    file: int = 0  # which of the source's files it begins in
    decoded_bytes: int = 0  # an estimate, if it may be well above the usual size of a task

    def opening(self, files: OpenedFiles) -> "ReadTask":
        """Return the same task as the first of these files, so that it tells how they are read."""
        read = self.read
        return self._replace(read=lambda: chain([files], read()))


# Is told the size of each read of a file before it is made, and waits if there is no room for it.
Pace = Callable[[int], None]


class Plan(NamedTuple):
    """Files whose read tasks can be planned apart from those of all others."""

    tasks: Callable[[Pace | None], Generator[ReadTask]]
    stored_bytes: int | None = None  # None if they must not be opened before their turn


def tasks_of(plans: Iterable[Plan]) -> Generator[ReadTask]:
    """Yield the read tasks of one plan after another."""
    for plan in plans:
        yield from plan.tasks(None)
