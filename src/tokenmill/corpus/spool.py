"""A copy on disk of documents that cannot be read twice, or only at a cost.

`build` writes it while it counts, and then encodes it as a corpus of its own. There is one file for
each source. A batch in it is a line of JSON that describes its columns, and then their arrays.
"""

import json
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np

from tokenmill.arrays.spans import Spans, offsets_of
from tokenmill.arrays.texts import Texts
from tokenmill.corpus.batch import TEXT, Batch
from tokenmill.corpus.corpus import Corpus, FilteredResult, ReadSource
from tokenmill.corpus.origins import RecordOrigins
from tokenmill.corpus.records import Location, Plan, ReadTask, Records
from tokenmill.corpus.resume import ResumePoint
from tokenmill.corpus.source import BytesWanted, OpenSource
from tokenmill.corpus.stats import ReadStats
from tokenmill.recipe.read_options import ReadOptions
from tokenmill.runtime.resources import Resources

_SECOND_PASS_FILTERS = ("chat-examples", "on-error", "budgets")  # those that need the tokenizer


class SpoolRecord(msgspec.Struct):
    """What a checkpoint knows of the first pass over a corpus that is costly to read."""

    stats: dict[str, Any]  # its saved `ReadStats`
    sizes: dict[str, int]  # of the spool's files, by name; a cluster writes none


class Spool:
    """A folder for such a copy."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @property
    def paths(self) -> list[Path]:
        """The files that have been written."""
        return sorted(self._folder.glob("*"))

    def copy(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Write batches as they pass."""
        self._folder.mkdir(exist_ok=True)
        for source, run in groupby(batches, lambda batch: batch.source):
            with (self._folder / str(source)).open("wb") as file:
                for batch in run:
                    _write_batch(batch, file)
                    yield batch

    def _sizes(self) -> dict[str, int]:
        return {path.name: path.stat().st_size for path in self.paths}

    def record(self, stats: ReadStats) -> SpoolRecord:
        """Describe the finished copy, given the account of the pass that made it."""
        return SpoolRecord(stats.saved(), self._sizes())

    def is_intact(self, record: SpoolRecord) -> bool:
        """Tell whether the files are as they were when the record was made."""
        return self._sizes() == record.sizes

    def as_corpus(self, original: Corpus, record: SpoolRecord, is_in_reach: bool = True) -> Corpus:
        """Return the corpus for the second pass: the copy, if there is one in the workers' reach.

        The account of what was read is the same if the original has to be read again.
        """
        stats = ReadStats.restored(record.stats)
        if not (record.sizes and is_in_reach):
            if original.sources[0].options.chat:  # of which the second pass tells more
                return original
            return _SecondPass(original.sources, original.resources, stats)
        sources = [
            _SpooledSource(source, self._folder / str(index)).requiring(
                source.keeps_documents_whole
            )
            for index, source in enumerate(original.sources)
        ]
        return _SecondPass(sources, original.resources, stats)


class _SpooledSource(OpenSource):
    """Its documents have passed the filters, so only what depends on tokens is left to apply."""

    def __init__(self, original: OpenSource, path: Path) -> None:
        own = original.options
        options = ReadOptions(special_text=own.special_text, on_error=own.on_error)
        context = replace(original.context, options=options, corpus_budgets=options)
        super().__init__(
            original.name, original.description, context, original.task_bytes, _SECOND_PASS_FILTERS
        )
        self.files = original.files  # for the manifest
        self._path = path
        self.size = path.stat().st_size if path.exists() else 0

    def plans(
        self, bytes_wanted: BytesWanted, first_file: int = 0, may_cut: bool = True
    ) -> Iterator[Plan]:
        yield Plan(lambda _: self._tasks(may_cut))

    def _tasks(self, may_cut: bool) -> Generator[ReadTask]:
        if not self.size:
            return
        with self._path.open("rb") as file:
            batches = _read_batches(file)
            if not (may_cut and self.may_cut):
                batches = _whole_documents(batches)
            done = 0
            for batch in batches:
                yield ReadTask(partial(self._records, batch), file.tell() - done)
                done = file.tell()

    def _records(self, batch: Batch) -> list[Records]:
        records = Records(
            batch.texts,
            lambda index, offset: Location(str(self._path), index, "document"),
            starts_inside=batch.starts_inside,
            ends_inside=batch.ends_inside,
            columns=dict(batch.columns),
        )
        return [records]


class _SecondPass(Corpus):
    """A corpus whose account is that of the first pass, without what --max-tokens leaves out."""

    def __init__(
        self, sources: Sequence[OpenSource], resources: Resources, stats: ReadStats
    ) -> None:
        super().__init__(sources, resources)
        self._first_pass = stats

    def filtered(
        self, read: ReadSource, phase: str | None, start: ResumePoint | None = None
    ) -> Generator[FilteredResult]:
        yield from super().filtered(read, phase, start)
        is_chat = self.sources[0].context.chat is not None
        self.stats = _within_max_tokens(self._first_pass, self.stats, is_chat)


def _within_max_tokens(first: ReadStats, second: ReadStats, is_chat: bool) -> ReadStats:
    """Take the documents that the second pass did not use out of the first one's account."""
    unusable = second.skipped if is_chat else Counter()  # which only their tokens show
    left_out = first.documents.total() - second.documents.total() - unusable.total()
    # Only the original shows the document after the last, which another budget has left out.
    met = [
        budget
        for budget in second.budgets
        if budget["option"] == "max_tokens" and (left_out or budget["used"] == budget["limit"])
    ]
    unreached = [
        name
        for name, count in first.documents.items()
        if name in first.unreached_sources or (count and not second.documents[name])
    ]
    return replace(
        first,
        documents=Counter({name: second.documents[name] for name in first.documents}),
        bytes=second.bytes if left_out or unusable else first.bytes,
        budgets=first.budgets + met,
        skipped=first.skipped + unusable + Counter({"after --max-tokens": left_out}),
        chat=second.chat,
        unreached_sources=unreached,
    )


def _write_batch(batch: Batch, file: BinaryIO) -> None:
    arrays: list[Any] = []
    shapes = {name: _flatten(column, arrays) for name, column in batch.columns.items()}
    file.write(json.dumps([batch.starts_inside, batch.ends_inside, shapes]).encode() + b"\n")
    for array in arrays:
        file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)


def _flatten(column: Any, arrays: list[Any]) -> list[Any]:
    """Add a column's arrays to `arrays`, and return what `_read_column` needs to know."""
    if isinstance(column, Texts):
        return ["texts", *(_flatten(texts, arrays) for texts in column.languages)]
    if isinstance(column, tuple):
        return ["tuple", *(_flatten(each, arrays) for each in column)]
    if isinstance(column, RecordOrigins):
        numbers = (_flatten(each, arrays) for each in (column.files, column.numbers, column.items))
        return ["origins", column.names, column.unit, *numbers]
    if isinstance(column, Spans):
        parts = (column.compact().data, offsets_of(column.lengths))
        return ["spans", *(_flatten(array, arrays) for array in parts)]
    arrays.append(column)
    return ["array", column.dtype.str, column.shape]


def _read_column(shape: list[Any], file: BinaryIO) -> Any:
    kind, *details = shape
    if kind == "array":
        dtype, dimensions = np.dtype(details[0]), details[1]
        data = file.read(dtype.itemsize * int(np.prod(dimensions)))
        return np.frombuffer(data, dtype).reshape(dimensions)
    if kind == "origins":
        names, unit, *numbers = details
        return RecordOrigins(names, unit, *(_read_column(each, file) for each in numbers))
    parts = [_read_column(part, file) for part in details]
    if kind == "tuple":
        return tuple(parts)
    return Texts.of(*parts) if kind == "texts" else Spans.between(*parts)


def _read_batches(file: BinaryIO) -> Iterator[Batch]:
    while header := file.readline():
        starts_inside, ends_inside, shapes = json.loads(header)
        columns = {name: _read_column(shape, file) for name, shape in shapes.items()}
        yield Batch(columns, starts_inside=starts_inside, ends_inside=ends_inside)


def _whole_documents(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Put the documents that span batches together again."""
    parts: list[Batch] = []  # of the document that is not finished
    for batch in batches:
        start, stop = 0, len(batch)
        if batch.starts_inside:
            start = 1
            parts.append(batch.take(slice(1)))
            if not parts[-1].ends_inside:
                text = b"".join(part.texts.joined[0] for part in parts)
                yield Batch({**parts[0].columns, TEXT: Texts.of(Spans.of([text]))})
                parts = []
        if batch.ends_inside and start < stop:
            stop -= 1
            parts = [batch.take(slice(stop, None))]
        if start < stop:
            yield batch.take(slice(start, stop))
