"""Finding the files that a config names, and reading their lines. Only LF ends a line."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Spans
from tokenmill.corpus.inputs.content import Content
from tokenmill.corpus.inputs.find import FileFinder, shown_input
from tokenmill.corpus.readers.lines import LineReader
from tokenmill.corpus.records import Location
from tokenmill.errors import InputError
from tokenmill.recipe.read_options import ReadOptions
from tokenmill.runtime.sizes import default_sizes
from tokenmill.storage.files import InputFile


def find_file(path: str, option: str, outputs: Collection[Path] = ()) -> InputFile:
    """Return the one regular file that an option names. `outputs` are the job's own files."""
    if not path:
        raise InputError(f"{option} is required", "Set it, or drop the transform that needs it.")
    try:
        found = [] if os.path.isdir(path) else FileFinder(ReadOptions(), outputs).find(path)
    except InputError as error:
        raise InputError(f"{option}: {error.problem}", error.remedy) from None
    if len(found) != 1 or not isinstance(found[0], InputFile) or found[0].size is None:
        raise InputError(
            f"{option}: {shown_input(path)} is not one file", "Folders and pipes cannot be read."
        )
    return found[0]


class CheckedLines(LineReader):
    """The lines of a file that has to be valid UTF-8, since no filter checks it later."""

    def __init__(self, content: Content) -> None:
        super().__init__(content, default_sizes().task_bytes // 4)

    def take(self, count: int) -> Spans:
        """Return the next lines without their LF, or raise an error at an invalid byte."""
        first_number = self.taken + 1
        lines = super().take(count)
        size = len(lines.data)
        valid = _native.valid_prefixes(Spans.between(lines.data, np.array([0, size])))[0]
        if valid < size:
            location = Location(self.name, first_number + int(np.searchsorted(lines.ends, valid)))
            raise InputError(
                f"{location}: byte 0x{lines.data[valid]:02x} is not UTF-8",
                "Save the file as UTF-8.",
            )
        return lines

    def __iter__(self) -> Iterator[str]:
        while count := self.ready():
            for line in self.take(count):
                yield line.decode().removesuffix("\r")


def numbered_lines(path: str, option: str) -> Iterator[tuple[Location, str]]:
    """Yield the lines of a file that a transform needs, without the blank ones."""
    with Content(find_file(path, option), None) as content:
        for number, line in enumerate(CheckedLines(content), 1):
            if line.strip():
                yield Location(content.name, number), line


def read_pairs(path: str, option: str, delimiter: str = "\t") -> list[tuple[str, str]]:
    """Read the entries of a dictionary or a translation memory."""
    pairs = []
    for location, line in numbered_lines(path, option):
        source, *targets = line.split(delimiter)
        if len(targets) != 1:
            raise InputError(
                f"{location}: the delimiter {delimiter!r} occurs {len(targets)} times",
                "Each line needs it once, between a text and its translation.",
            )
        pairs.append((source, targets[0]))
    return pairs
