"""Choosing each file's reader, and gathering small files so that each costs little."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby

from tokenmill.corpus.blocks import Block, BlockReader
from tokenmill.corpus.content import (
    COMPRESSION_SUFFIXES,
    Readable,
    is_binary,
    is_plain,
    open_content,
)
from tokenmill.corpus.inputs import InputFile
from tokenmill.corpus.reader import Reader
from tokenmill.corpus.readers import READERS
from tokenmill.corpus.records import Records, SkippedFile, Unit
from tokenmill.errors import InputError, reading, unreadable
from tokenmill.recipe import Reading
from tokenmill.text.cuts import Cutter

_MAX_FILES_PER_UNIT = 512


class Planner:
    def __init__(self, options: Reading, cutter: Cutter, may_cut: bool) -> None:
        self._readers = {name: kind(options, cutter, may_cut) for name, kind in READERS.items()}
        self._forced = self._readers.get(options.input_format)
        self._by_suffix = {s: reader for reader in self._readers.values() for s in reader.suffixes}
        self._unit_bytes = self._readers["text"].unit_bytes

    def units(self, files: Iterable[InputFile]) -> Iterator[Unit]:
        for small, run in groupby(files, self._is_small):
            if small:
                yield from self._group(run)
                continue
            for file in run:
                with reading(file.name), file.open() as stored:
                    yield from self._file_units(file, stored)

    def _is_small(self, file: InputFile) -> bool:
        # A small compressed file may have any size once it is opened.
        compressed = file.path.lower().endswith(COMPRESSION_SUFFIXES)
        return file.size is not None and file.size < self._unit_bytes // 2 and not compressed

    def _group(self, files: Iterable[InputFile]) -> Iterator[Unit]:
        group: list[InputFile] = []
        size = 0
        for file in files:
            group.append(file)
            size += file.size or 0
            if size >= self._unit_bytes or len(group) == _MAX_FILES_PER_UNIT:
                yield Unit(partial(self._read_group, group), size)
                group, size = [], 0
        if group:
            yield Unit(partial(self._read_group, group), size)

    def _file_units(self, file: InputFile, stored: Readable) -> Iterator[Unit]:
        content = open_content(file.name, stored)
        if not is_binary(content.head) or (file.named and self._forced):
            yield from self._choose(file.path, content.head).units(file, content)
        elif file.named:
            raise InputError(
                f"{file.name} is a binary file",
                "Leave it out; or, if it is text with NUL characters, pass --input-format text.",
            )
        else:
            yield Unit(lambda: [SkippedFile(file.name, "binary")], file.size or 0)

    def _choose(self, path: str, head: bytes) -> Reader:
        if self._forced:
            return self._forced
        stem, suffix = os.path.splitext(path.lower())
        if suffix in COMPRESSION_SUFFIXES:
            suffix = os.path.splitext(stem)[1]
        return self._by_suffix.get(suffix) or next(
            reader for reader in self._readers.values() if reader.recognizes(head, suffix)
        )

    def _read_group(self, files: Sequence[InputFile]) -> Iterator[Records | SkippedFile]:
        """Plain neighbours of one format are parsed as one block; others go the long way."""

        def block_reader(pair: tuple[InputFile, bytes]) -> BlockReader | None:
            reader = self._choose(pair[0].path, pair[1]) if is_plain(pair[1]) else None
            return reader if isinstance(reader, BlockReader) else None

        for reader, run in groupby(((file, _read_whole(file)) for file in files), block_reader):
            pairs = list(run)
            if reader:
                yield reader.parse(
                    Block.of_files([f.name for f, _ in pairs], [d for _, d in pairs])
                )
                continue
            for file, data in pairs:
                yield from _as_whole_file(
                    self._file_units(file._replace(size=None), io.BytesIO(data))
                )


def _as_whole_file(units: Iterable[Unit]) -> Iterator[Records | SkippedFile]:
    """Read a file's units at once, with places that count from the file's start."""
    before = 0
    for unit in units:
        for item in unit.read():
            if isinstance(item, Records):
                before = item.shift(before)
            yield item


def _read_whole(file: InputFile) -> bytes:
    try:
        descriptor = os.open(file.path, os.O_RDONLY)
        try:
            data = os.read(descriptor, (file.size or 0) + 1)
            if len(data) != file.size:  # it has changed, or its size is made up as in /proc
                data += b"".join(iter(partial(os.read, descriptor, 1 << 20), b""))
            return data
        finally:
            os.close(descriptor)
    except OSError as error:
        raise unreadable(file.name, error) from error
