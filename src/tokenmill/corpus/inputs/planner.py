"""Dividing files into read tasks: opening each file for its reader, and gathering small files."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

from tokenmill.corpus.inputs import archives
from tokenmill.corpus.inputs.content import Content
from tokenmill.corpus.inputs.dataset import IN_NO_SPLIT
from tokenmill.corpus.inputs.file_filter import FileFilter
from tokenmill.corpus.inputs.formats import Formats
from tokenmill.corpus.inputs.members import MemberChooser
from tokenmill.corpus.inputs.partition_columns import Columns, partition_columns, with_columns
from tokenmill.corpus.readers.base import Reader, ReadRequest
from tokenmill.corpus.readers.blocks import Block, BlockReader
from tokenmill.corpus.records import Pace, Plan, ReadItem, ReadTask, Records, SkippedFile
from tokenmill.errors import InputError
from tokenmill.storage.files import InMemory, InputFile

_MAX_FILES_PER_TASK = 512
_MAX_REMOTE_FILES_PER_TASK = 4
_MAX_ARCHIVE_DEPTH = 4
_LOADING = threading.Lock()
_LONGEST_WAIT_SECONDS = 0.02

Found = InputFile | SkippedFile
# What small files have in common if they are parsed together: a reader, a split and columns.
_BlockKind = tuple[BlockReader, str, Columns]


class Planner:
    """Plans the read tasks of a source's files.

    A large file is divided by its reader. Small files share a task, so that each costs little.
    """

    def __init__(self, request: ReadRequest) -> None:
        self._options = request.options
        self._temp_dir = request.temp_dir
        self._filter = FileFilter(request.options)
        self._other_fields = request.other_fields
        self._request = request
        self._formats = Formats(request)
        self._task_bytes = self._formats.task_bytes

    def plans(self, files: Iterable[InputFile], first: int = 0) -> Iterator[Plan]:
        """Yield a plan for each large file, and for each run of small ones. This opens none.

        `first` is the first file's number.
        """
        for are_small, run in groupby(enumerate(files, first), self._is_small):
            for numbered in [list(run)] if are_small else ([pair] for pair in run):
                size = size_if_rereadable([file for _, file in numbered])
                yield Plan(partial(self._tasks, numbered, 0), size)

    def _tasks(
        self, files: Iterable[tuple[int, Found]], depth: int, pace: Pace | None
    ) -> Generator[ReadTask]:
        """Yield the read tasks of numbered files. `depth` counts the archives around them."""
        for are_small, run in groupby(files, self._is_small):
            if are_small:
                yield from self._small_file_tasks(run, depth)
                continue
            for number, file in run:
                assert isinstance(file, InputFile)
                for task in self._file_tasks(file, depth, pace):
                    yield task._replace(file=number)

    def _is_small(self, numbered: tuple[int, Found]) -> bool:
        """Tell whether a file can share a read task with its neighbours."""
        _, file = numbered
        if isinstance(file, SkippedFile):
            return True
        if file.size is None or file.size >= self._task_bytes // 2:
            return False
        return not file.name.lower().endswith(self._formats.never_small)

    def _small_file_tasks(
        self, files: Iterable[tuple[int, Found]], depth: int
    ) -> Iterator[ReadTask]:
        """Gather numbered files into tasks. Only an archive's members are read while planning."""
        group: list[Found] = []
        size = 0
        max_files = _MAX_FILES_PER_TASK
        for number, file in files:
            if not group:
                first = number
            if isinstance(file, InputFile):
                size += file.size or 0
                if file.store.remote:
                    max_files = _MAX_REMOTE_FILES_PER_TASK
                elif not file.store.seekable:  # an archive's member, which is gone with the next
                    file = file._replace(store=InMemory(file.store.read_all(file.size or 0)))
            group.append(file)
            if size >= self._task_bytes or len(group) >= max_files:
                yield ReadTask(partial(self._read_small_files, group, depth), size, file=first)
                group = []
                size = 0
        if group:
            yield ReadTask(partial(self._read_small_files, group, depth), size, file=first)

    def _file_tasks(self, file: InputFile, depth: int, pace: Pace | None) -> Iterator[ReadTask]:
        """Open one file, and let the reader of its format plan it."""
        formats = self._formats
        if records := (file.membership or IN_NO_SPLIT).records:
            options = replace(self._options, records=records)
            formats = Formats(replace(self._request, options=options))
        with Content(file, self._options.encoding, self._temp_dir, pace) as content:
            if reader := formats.binary_reader(content):
                yield from self._reader_tasks(formats, reader, content)
            elif list_members := archives.find_opener(content):
                members = list_members(content, MemberChooser(file, self._options, self._filter))
                yield from self._archive_tasks(content, members, depth, pace)
            elif isinstance(found := formats.text_reader(content), Reader):
                yield from self._reader_tasks(formats, found, content)
            else:
                yield ReadTask(lambda: [found], file.size or 0)

    def _reader_tasks(
        self, formats: Formats, reader: Reader, content: Content
    ) -> Iterator[ReadTask]:
        """Yield a reader's tasks for a file. The first also tells how the file is read."""
        split, warning, _ = content.file.membership or IN_NO_SPLIT
        warning = warning or formats.warning(reader, content)
        tasks = reader.tasks(content)
        if columns := partition_columns(content.name, self._other_fields):
            tasks = (task._replace(read=partial(_read_with, task.read, columns)) for task in tasks)
        yield next(tasks, ReadTask(tuple, 0)).opening(
            formats.describe(reader, split, content.details)._replace(warning=warning)
        )
        yield from tasks

    def _archive_tasks(
        self, content: Content, members: archives.Members, depth: int, pace: Pace | None
    ) -> Iterator[ReadTask]:
        """Plan an archive's members, with progress measured in the archive's stored bytes."""
        if depth == _MAX_ARCHIVE_DEPTH:
            raise InputError(
                f"{content.name}: archives are nested more than {depth} deep", "Unpack it first."
            )
        unreported_bytes = 0

        def files() -> Iterator[Found]:
            nonlocal unreported_bytes
            for member, stored_bytes in members:
                unreported_bytes += stored_bytes
                yield member

        for task in self._tasks(enumerate(files()), depth + 1, pace):
            yield task._replace(input_bytes=unreported_bytes + content.progress(), lazy=False)
            unreported_bytes = 0

    def _read_small_files(self, files: Sequence[Found], depth: int) -> Iterator[ReadItem]:
        """Read files whole. Plain neighbours of one format are parsed together, as one block."""
        contents = _load_all(files)
        start = 0
        for kind, run in groupby(map(self._block_kind, files, contents)):
            stop = start + len(list(run))
            if kind:
                reader, split, columns = kind
                names = [file.name for file in files[start:stop]]
                records = reader.parse(Block.of_files(names, contents[start:stop]))
                if depth:  # an archive is one file of its source
                    records.later_files = ()
                else:
                    records.file = start
                yield self._formats.describe(reader, split, files=len(names))
                yield from with_columns([records], columns)
            else:
                for number in range(start, stop):
                    yield from self._read_alone(files[number], contents[number], number, depth)
            start = stop

    def _read_alone(self, file: Found, data: bytes, number: int, depth: int) -> Iterable[ReadItem]:
        """Read a small file that cannot be part of a block, from its stored bytes."""
        if isinstance(file, SkippedFile):
            return [file]
        copy = file._replace(store=InMemory(data), size=len(data))
        return _read_at_once(self._file_tasks(copy, depth, None), 0 if depth else number)

    def _block_kind(self, file: Found, data: bytes) -> _BlockKind | None:
        """Return what a file has to share with others in a block, if it can be part of one."""
        if isinstance(file, SkippedFile):
            return None
        split, warning, records = file.membership or IN_NO_SPLIT
        reader = self._formats.block_reader(file, data)
        if reader is None or warning or records:
            return None
        return reader, split, partition_columns(file.name, self._other_fields)


def size_if_rereadable(files: Sequence[InputFile]) -> int | None:
    """Add up the files' sizes, or return None if one can only be read once and without a pause."""
    if all(file.store.seekable for file in files):
        return sum(file.size or 0 for file in files)
    return None


def _read_with(read: Callable[[], Iterable[ReadItem]], columns: Columns) -> Iterator[ReadItem]:
    return with_columns(read(), columns)


def _load_all(files: Sequence[Found]) -> list[bytes]:
    """Return each file's stored bytes, which for a skipped one are none.

    Workers that load side by side hand each other the interpreter at every system call, which
    costs more than a cached file's reading. So they take turns, unless the storage is slow.
    """
    is_remote = any(isinstance(file, InputFile) and file.store.remote for file in files[:1])
    has_turn = not is_remote and _LOADING.acquire(timeout=_LONGEST_WAIT_SECONDS)
    try:
        return [
            b"" if isinstance(file, SkippedFile) else file.store.read_all(file.size or 0)
            for file in files
        ]
    finally:
        if has_turn:
            _LOADING.release()


def _read_at_once(tasks: Iterable[ReadTask], file: int) -> Iterator[ReadItem]:
    """Run a file's read tasks, and make their locations count from the file's start."""
    lines_before = 0
    for task in tasks:
        for item in task.read():
            if isinstance(item, Records):
                lines_before = item.shift(0 if task.first else lines_before)
                item.file = file
            yield item
