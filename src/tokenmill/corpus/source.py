"""One source of a corpus: where its records come from, and the filters that they go through."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from tokenmill.catalog import FILTERS
from tokenmill.corpus.batch import TEXT, Batch
from tokenmill.corpus.filters.base import FilterContext, TokenLimit
from tokenmill.corpus.filters.chain import FilterChain
from tokenmill.corpus.inputs.formats import Formats
from tokenmill.corpus.inputs.planner import Planner, size_if_rereadable
from tokenmill.corpus.readers.base import ReadRequest
from tokenmill.corpus.readers.in_memory import memory_tasks
from tokenmill.corpus.readers.parallel import parallel_tasks
from tokenmill.corpus.records import (
    OpenedFiles,
    Pace,
    Plan,
    ReadTask,
    Records,
    SkippedFile,
    tasks_of,
)
from tokenmill.errors import InputError
from tokenmill.recipe.read_options import ReadOptions
from tokenmill.storage.files import InputFile
from tokenmill.text.cuts import Cutter

if TYPE_CHECKING:
    from tokenmill.corpus.filters.chat_examples import ChatEncoding

# Tells about how many more stored bytes are worth fetching.
BytesWanted = Callable[[], float]
_MAX_BATCH_RECORDS = 1 << 16  # each has some 200 bytes in columns and their copies, however short
_PARALLEL_PAIR = OpenedFiles("parallel", ("a pair per line",), files=2)


@contextmanager
def advice_for_source(name: str) -> Iterator[None]:
    """Add how to set an option for this source alone, to an error that advises the option's flag.

    The flag would override the option in every other source too.
    """
    try:
        yield
    except InputError as error:
        # --on-error harms no other source, and as a flag it lets the stopped run resume.
        options = {field.name for field in fields(ReadOptions)} - {"on_error"}
        advised = (flag.replace("-", "_") for flag in re.findall(r"--([a-z-]+)", error.remedy))
        if name and (key := next((each for each in advised if each in options), None)):
            error.remedy += (
                f" A flag applies to every source; for {name!r} alone, "
                f"set `{key}` under that source in a recipe."
            )
        raise


class OpenSource(ABC):
    """A source that is ready to be read."""

    files_per_record = 1

    def __init__(
        self,
        name: str,
        description: str,
        context: FilterContext,
        task_bytes: int,
        filter_names: Iterable[str] = FILTERS,
    ) -> None:
        self.name = name
        self.description = description
        self.context = context
        self.options = context.options
        self.languages = context.languages
        self.cutter = Cutter(context.rules)
        self.files: list[InputFile] = []
        self.skipped_files: list[SkippedFile] = []
        self.size: int | None = None  # in stored bytes, if that is known
        self.is_remote = False
        self._filter_names = list(filter_names)
        self._whole_documents = False
        self.filters = FilterChain(context, self._filter_names)
        self.task_bytes = max(1, task_bytes // self.filters.task_divisor)

    def requiring(self, whole_documents: bool, token_limit: TokenLimit | None = None) -> Self:
        """Return the same source, for a task that has these needs."""
        source = copy(self)
        source._whole_documents = self._whole_documents or whole_documents
        source.context = replace(self.context, token_limit=token_limit)
        source.filters = FilterChain(source.context, self._filter_names)
        return source

    def with_origins(self, role: Literal["train", "val"]) -> Self:
        """Return the same source, whose documents have their origins as a column."""
        return self._in_context(replace(self.context, origins_for=role))

    def encoding_chats(self, chat: "ChatEncoding") -> Self:
        """Return the same source, for a job that encodes its conversations in this way."""
        return self._in_context(replace(self.context, chat=chat))

    def with_audit(self) -> Self:
        """Return the same source, whose records tell the ordered filters where they are."""
        return self._in_context(replace(self.context, is_audited=True))

    def _in_context(self, context: FilterContext) -> Self:
        source = copy(self)
        source.context = context
        source.filters = FilterChain(context, self._filter_names)
        return source

    def scaled(self, factor: int) -> Self:
        """Return the same source, with read tasks and batches that are so many times as large."""
        source = copy(self)
        source.task_bytes *= factor
        return source

    def with_files(self, files: Sequence[InputFile]) -> Self:
        """Return the same source, with only these files."""
        source = copy(self)
        source.files = list(files)
        source.skipped_files = []
        return source

    def file_groups(self) -> list[list[InputFile]]:
        """Return the files in the smallest groups that can be read apart."""
        return [[file] for file in self.files]

    @property
    def keeps_documents_whole(self) -> bool:
        """Whether no document may be cut, even after the filters."""
        return self._whole_documents or self.filters.forbids_cuts

    @property
    def may_cut(self) -> bool:
        """Whether a read task may end inside a document."""
        if self.context.rules.lacks_oniguruma:  # a resume must know that there were no cuts
            return False
        return not (self._whole_documents or self.filters.needs_whole_documents)

    @abstractmethod
    def plans(
        self, bytes_wanted: BytesWanted, first_file: int = 0, may_cut: bool = True
    ) -> Iterator[Plan]:
        """Divide the source from one file on. Without `may_cut`, documents stay whole."""

    def tasks(self, bytes_wanted: BytesWanted, may_cut: bool = True) -> Generator[ReadTask]:
        """Plan all read tasks on this thread, each when it is asked for."""
        return tasks_of(self.plans(bytes_wanted, may_cut=may_cut))

    def batches(self, records: Records) -> Iterable[Batch]:
        """Turn the records that were kept into batches."""
        batch = Batch(
            {**records.columns, TEXT: records.texts},
            self.context.source,
            parse_specials=self.options.special_text == "parse",
            starts_inside=records.starts_inside,
            ends_inside=records.ends_inside,
            may_cut=not self.keeps_documents_whole,
            file=records.file,
        )
        for start in range(0, len(batch), _MAX_BATCH_RECORDS):
            kept = start + np.flatnonzero(records.kept[start : start + _MAX_BATCH_RECORDS])
            yield from batch.take(kept).as_examples().divide(self.cutter, self.task_bytes)


class FileSource(OpenSource):
    """Files in any format, followed by any texts from Python."""

    texts: object = None
    temp_dir: Path | None = None

    def plans(
        self, bytes_wanted: BytesWanted, first_file: int = 0, may_cut: bool = True
    ) -> Iterator[Plan]:
        """Choose a reader for each file, and let it plan the file's tasks."""
        return plans_of(self._request(bytes_wanted, may_cut), self.files, self.texts, first_file)

    def disguised_format(self) -> str | None:
        """Name the format of records that all files seem to be in, though named as plain text."""
        return Formats(self._request(lambda: 0, may_cut=False)).common_disguise(self.files)

    def _request(self, bytes_wanted: BytesWanted, may_cut: bool) -> ReadRequest:
        return ReadRequest(
            self.options,
            self.cutter,
            self.task_bytes,
            may_cut and self.may_cut,
            self.filters.fields,
            self.filters.condition,
            bytes_wanted,
            self.temp_dir,
        )


def plans_of(
    request: ReadRequest, files: Sequence[InputFile], texts: object, first_file: int = 0
) -> Iterator[Plan]:
    """Yield the plans of files from one on, and then that of any texts."""

    def text_tasks(_: Pace | None) -> Generator[ReadTask]:
        yield from memory_tasks(texts, request)

    yield from Planner(request).plans(files[first_file:], first_file)
    if texts is not None:
        yield Plan(text_tasks)


class ParallelSource(OpenSource):
    """Pairs of files that have one line for each other's."""

    files_per_record = 2

    def file_groups(self) -> list[list[InputFile]]:
        """Return the pairs."""
        return pairs_of(self.files)

    def plans(
        self, bytes_wanted: BytesWanted, first_file: int = 0, may_cut: bool = True
    ) -> Iterator[Plan]:
        """Read each pair's lines in step."""
        for first in range(first_file, len(self.files), 2):
            size = size_if_rereadable(self.files[first : first + 2])
            yield Plan(partial(self._pair_tasks, first), size)

    def _pair_tasks(self, first: int, pace: Pace | None) -> Generator[ReadTask]:
        pair = self.files[first : first + 2]
        for task in parallel_tasks(pair, self.options.encoding, self.task_bytes, pace):
            opened = task.opening(_PARALLEL_PAIR) if task.first else task
            yield opened._replace(file=first)


def pairs_of(files: list[InputFile]) -> list[list[InputFile]]:
    """Group files two by two."""
    return [files[first : first + 2] for first in range(0, len(files), 2)]
