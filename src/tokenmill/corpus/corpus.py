"""A corpus: its sources, and the pass that takes their records through the ordered filters."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from copy import copy
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from tokenmill.corpus.filters.base import ReadPass, SourceName, TokenLimit
from tokenmill.corpus.filters.budgets import Budget
from tokenmill.corpus.filters.chain import OrderedFilters
from tokenmill.corpus.origins import OriginCounter
from tokenmill.corpus.records import OpenedFiles, ReadItem, ReadTask, Records, SkippedFile
from tokenmill.corpus.resume import Position, ResumePoint
from tokenmill.corpus.source import OpenSource, advice_for_source
from tokenmill.corpus.stats import ReadStats
from tokenmill.errors import InputError, UsageError
from tokenmill.recipe.options import flag_of
from tokenmill.recipe.quantities import plural
from tokenmill.runtime.progress import Progress
from tokenmill.runtime.resources import Resources

if TYPE_CHECKING:
    from tokenmill.corpus.audit import Audit
    from tokenmill.corpus.filters.chat_examples import ChatEncoding

# An error is handed on like the rest, since a budget may be met before its turn comes.
Item = ReadItem | InputError

_SURPLUS_TASKS = 2  # how far an output may exceed its plan, in read tasks' worth


class EmptyCorpusError(InputError):
    """A pass that read all it could, and kept no document."""


class TaskOutput(NamedTuple):
    """What one read task gave, after the worker halves of the filters."""

    first: bool  # whether locations count from 1 again
    items: list[Item]


class ReadResult(NamedTuple):
    """What a worker sends back: the output of one read task, or on a cluster of several."""

    position: Position
    input_bytes: int
    outputs: Sequence[TaskOutput]
    payload: Any = None  # whatever else the scheduler wants to have back


class FilteredResult(NamedTuple):
    """A read result that has been through the ordered filters."""

    resume_point: ResumePoint  # the place before it
    records: list[Records]  # up to where a budget was met
    payload: Any


# Reads the source of this index from a position on, and yields the results in order.
ReadSource = Callable[[int, Sequence[Budget], Position], Generator[ReadResult]]


def run_read_task(
    task: ReadTask, source: OpenSource, files_before: int = 0
) -> Iterator[TaskOutput]:
    """Read one task, and run the worker halves of the filters on its records.

    There is one output, unless the task turns out to hold far more text than was planned.
    `files_before` is how many of the source's files come before those that planned the task.
    """
    items: list[Item] = []
    text_bytes = 0
    try:
        for item in task.read():
            if items and isinstance(items[-1], Records):
                text_bytes += items[-1].text_bytes
            if text_bytes > task.decoded_bytes + _SURPLUS_TASKS * source.task_bytes:
                yield TaskOutput(task.first, items)
                items = []
                text_bytes = 0
            if isinstance(item, Records):
                item.file += files_before + task.file
                source.filters.apply(item)
            items.append(item)
    except InputError as error:
        items.append(error)
    yield TaskOutput(task.first, items)


def with_origins(outputs: Iterable[TaskOutput]) -> Iterator[Item]:
    """Yield the items of some read tasks. Their origins count from the start of the first."""
    origins = OriginCounter()
    line = 0
    for first, items in outputs:
        if first:
            line = 0
        for item in items:
            if isinstance(item, Records):
                line = item.shift(0 if first else line)
                origins.place(item)
            yield item


class Corpus:
    """Sources that are read one after the other. A scheduler runs a task over its documents."""

    def __init__(self, sources: Sequence[OpenSource], resources: Resources) -> None:
        self.sources = sources
        self.resources = resources
        self.files = [file for source in sources for file in source.files]
        self.stats = ReadStats()  # of the latest pass
        self.audit: Audit | None = None  # likewise

    @property
    def size(self) -> int | None:
        """The stored bytes of all sources, or None if one can only be read once, like a pipe."""
        if any(source.size is None for source in self.sources):
            return None
        return sum(source.size or 0 for source in self.sources)

    @property
    def task_scale(self) -> int:
        """How many times their usual size its read tasks are, when threads read them."""
        return self.resources.task_scale(self.size or 0)

    @property
    def description(self) -> str:
        """Its inputs, for messages."""
        return ", ".join(source.description for source in self.sources)

    @property
    def languages(self) -> tuple[str, ...]:
        """The languages of aligned data, each of which gets its own token files."""
        found = {source.languages for source in self.sources}
        if len(found) > 1:
            listed = " and ".join(f"({', '.join(names) or 'none'})" for names in sorted(found))
            raise UsageError(
                f"the sources have different languages: {listed}", "Encode them apart."
            )
        return found.pop()

    @property
    def is_cheap_to_reread(self) -> bool:
        """Whether a second pass is possible, and no slower than reading a copy."""
        is_costly = any(source.is_remote or source.filters.is_costly for source in self.sources)
        return self.size is not None and not is_costly

    def requiring(self, whole_documents: bool, token_limit: TokenLimit | None) -> Self:
        """Return the same corpus, for a task that has these needs."""
        corpus = copy(self)
        corpus.sources = [each.requiring(whole_documents, token_limit) for each in self.sources]
        return corpus

    def with_origins(self, role: Literal["train", "val"]) -> Self:
        """Return the same corpus, as a data set's main input or as that of --val."""
        corpus = copy(self)
        corpus.sources = [each.with_origins(role) for each in self.sources]
        return corpus

    def encoding_chats(self, chat: "ChatEncoding") -> Self:
        """Return the same corpus, for a job that encodes its conversations in this way."""
        corpus = copy(self)
        corpus.sources = [each.encoding_chats(chat) for each in self.sources]
        return corpus

    def with_audit(self, audit: "Audit") -> Self:
        """Return the same corpus, each pass over which writes this audit anew."""
        corpus = copy(self)
        corpus.sources = [each.with_audit() for each in self.sources]
        corpus.audit = audit
        return corpus

    def can_resume_at(self, point: ResumePoint) -> bool:
        """Tell whether a pass that begins there gives what one from the start would."""
        if not all(source.filters.can_resume for source in self.sources):
            return False
        if point.position.task == 0:
            return True
        # Inside a file, the tasks have to be planned just as they were. Under a budget, those of a
        # remote file depend on how much seemed to be needed at the time.
        source = self.sources[point.source]
        is_planned_alike = not (source.is_remote and source.filters.stops_early)
        is_planned_alike &= self.task_scale == point.task_scale
        return is_planned_alike and source.may_cut == point.may_cut

    def filtered(
        self, read: ReadSource, phase: str | None, start: ResumePoint | None = None
    ) -> Generator[FilteredResult]:
        """Make one pass: put all that the workers `read` through the ordered filters.

        Progress is shown under the name `phase`, if there is one.
        """
        self.stats = ReadStats.restored(start.stats) if start else ReadStats()
        reading = ReadPass(self.stats, self.resources, self.audit)
        if self.audit:
            self.audit.start()
        meter = None
        for index in range(start.source if start else 0, len(self.sources)):
            source = self.sources[index]
            name = SourceName(source.name, source.description)
            filters = source.filters.ordered_halves(reading, name)
            if meter is None:
                progress = self.resources.progress if phase else Progress()
                done = start.stored_bytes if start else 0
                meter = _Meter(progress, phase or "", self.size, filters.budgets, done)
            with advice_for_source(source.name):
                yield from self._filter_source(index, read, filters, meter, start)
            start = None
            filters.close()
            if filters.ends_source:
                self.stats.add_unreached(source.name, len(source.files), self.stats.files_reached)
            self.stats.files_reached = 0
            if filters.ends_corpus:
                for later in self.sources[index + 1 :]:
                    self.stats.add_unreached(later.name, len(later.files))
                break
        if not self.stats.documents.total():
            raise self._nothing_read()
        if self.audit:
            self.audit.is_complete = True

    def _filter_source(
        self,
        index: int,
        read: ReadSource,
        filters: OrderedFilters,
        meter: "_Meter",
        start: ResumePoint | None,
    ) -> Generator[FilteredResult]:
        source = self.sources[index]
        position = start.position if start else Position()
        line = start.line if start else 0
        task_scale = self.task_scale
        origins = OriginCounter(start.last_line) if start else OriginCounter()
        if start:
            filters.restore(start.filters)
        else:
            for file in source.skipped_files:
                self.stats.add_skipped_file(file)
        with closing(read(index, filters.budgets, position)) as results:
            for result in results:
                if result.outputs and result.outputs[0].first:
                    line = 0
                point = ResumePoint(
                    index,
                    result.position,
                    source.may_cut,
                    line,
                    meter.stored_bytes,
                    self.stats.saved(),
                    filters.save(),
                    origins.last_line,
                    task_scale,
                )
                records, line = self._filter_result(result, source, filters, line)
                for each in records:
                    origins.place(each)
                yield FilteredResult(point, records, result.payload)
                meter.advance(result.input_bytes)
                if filters.ends_source:
                    return

    def _filter_result(
        self, result: ReadResult, source: OpenSource, filters: OrderedFilters, line: int
    ) -> tuple[list[Records], int]:
        """Filter and count one result, whose locations then count from their files' starts.

        `line` is how many lines of its first file come before it. The same is returned for the
        next result.
        """
        filtered = []
        for first, items in result.outputs:
            if first:
                line = 0
            for item in items:
                if isinstance(item, InputError):
                    raise item
                if isinstance(item, SkippedFile):
                    self.stats.add_skipped_file(item)
                    continue
                if isinstance(item, OpenedFiles):
                    self.stats.add_opened_files(item)
                    continue
                # A task of several files has counted their lines itself.
                line = item.shift(0 if first else line)
                filters.apply(item)
                self.stats.add_records(item, source.name, source.files_per_record)
                filtered.append(item)
                if filters.ends_source:
                    return filtered, line
        return filtered, line

    def _nothing_read(self) -> EmptyCorpusError:
        stats = self.stats
        if stats.budgets:
            flag = flag_of(stats.budgets[0]["option"])
            return EmptyCorpusError(
                f"{self.description}: the first document alone exceeds {flag}",
                "Raise it, or make smaller documents with --documents line or paragraph.",
            )
        skipped = [f"{plural(n, 'record')} ({why})" for why, n in stats.skipped.items()]
        skipped += [f"{plural(n, 'file')} ({why})" for why, n in stats.skipped_files.items()]
        after = f" after skipping {', '.join(skipped)}" if skipped else ""
        examples = stats.examples or [f"Not read: {each}" for each in stats.file_examples]
        example = f"{examples[0]}. " if examples else ""
        return EmptyCorpusError(
            f"{self.description}: the corpus is empty{after}",
            f"{example}Check the inputs and the options that filter them.",
        )


class _Meter:
    """Shows progress in the unit of the corpus's budget if it has one, and else in stored bytes."""

    def __init__(
        self,
        progress: Progress,
        phase: str,
        size: int | None,
        budgets: Sequence[Budget],
        stored_bytes: int,
    ) -> None:
        self._progress = progress
        self._budget = next((budget for budget in budgets if budget.is_shared), None)
        self.stored_bytes = stored_bytes
        if self._budget:
            progress.start(phase, self._budget.limit, self._budget.unit)
        else:
            progress.start(phase, size, "bytes")

    def advance(self, stored_bytes: int) -> None:
        self.stored_bytes += stored_bytes
        self._progress.update(self._budget.spent if self._budget else self.stored_bytes)
