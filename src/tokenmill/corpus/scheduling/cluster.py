"""Running a task on a cluster, each of whose workers reads one partition at a time.

A worker sends back only the metadata of its records, which goes through the same ordered filters
as local records do. Where those drop records, as deduplication and budgets do, each partition is
read twice: for its metadata, and then for the task, with the filters' decisions.
"""

import math
import os
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import groupby, islice, tee
from pathlib import Path
from typing import Any, Generic, NamedTuple

from tokenmill.corpus.batch import Batch
from tokenmill.corpus.corpus import (
    Corpus,
    FilteredResult,
    Item,
    ReadResult,
    TaskOutput,
    run_read_task,
    with_origins,
)
from tokenmill.corpus.filters.budgets import Budget
from tokenmill.corpus.records import Records
from tokenmill.corpus.resume import Position, ResumePoint
from tokenmill.corpus.scheduling.base import (
    Assignment,
    ProgressListener,
    Result,
    Resumption,
    Scheduler,
)
from tokenmill.corpus.scheduling.handover import Handover
from tokenmill.corpus.scheduling.metadata import RecordMetadata
from tokenmill.corpus.scheduling.partitions import PackedMask, Partition, partitions_of
from tokenmill.corpus.source import FileSource, OpenSource
from tokenmill.errors import InputError, UsageError
from tokenmill.frozen import frozen_value
from tokenmill.runtime.cluster import Cluster
from tokenmill.runtime.memory import Memory, default_budget
from tokenmill.runtime.resources import Resources
from tokenmill.runtime.sizes import Sizes
from tokenmill.runtime.workers import Inline
from tokenmill.storage.files import InputFile
from tokenmill.storage.folders import Folder, LocalFolder
from tokenmill.storage.spill_space import SharedSpace, SpillSpace


class ClusterScheduler(Scheduler):
    """Gives each partition to one call of the task, on any worker. A call may be made twice."""

    name = "cluster"
    reads_in_process = False

    def __init__(self, cluster: Cluster, resources: Resources) -> None:
        self._cluster = cluster
        self.executor = cluster
        self.resources = resources

    def run(
        self,
        corpus: Corpus,
        task: Callable[[Assignment], Result],
        phase: str,
        work: Folder | None,
        resumption: Resumption | None = None,
        numbered: bool = False,
        listener: ProgressListener | None = None,
    ) -> Iterator[tuple[ResumePoint | None, Result]]:
        """Yield each partition's result. The listener hears nothing, since tasks are short."""
        assert work is not None
        start, skip = resumption or Resumption()
        sources = [source.with_files([]) for source in corpus.sources]
        worker = _PartitionWorker(
            sources, task, self.resources.temp_dir, work / "metadata", self.resources.sizes
        )
        drops_in_order = any(source.filters.drops_in_order for source in corpus.sources)
        reads_twice = drops_in_order or numbered or skip > 0
        first_read = worker.survey if reads_twice else worker.survey_and_run
        read = partial(self._read_source, corpus, first_read)
        with closing(corpus.filtered(read, phase, start)) as results:
            if not reads_twice:
                for point, _, result in _by_partition(results):
                    yield point, result
                return
            done = skip + (start.documents if start else 0)
            sent: deque[tuple[ResumePoint, Partition]] = deque()

            def decided() -> Iterator[Partition]:
                for point, partition, _ in _by_partition(results):
                    if point.documents >= done:
                        sent.append((point, partition))
                        yield partition

            for result in self._cluster.map(worker.run_on_kept, decided()):
                point, partition = sent.popleft()
                _check_pins(partition)
                yield point, result

    def _read_source(
        self,
        corpus: Corpus,
        read: Callable[[Partition], tuple[Handover, Any]],
        index: int,
        budgets: Sequence[Budget],
        start: Position,
    ) -> Generator[ReadResult]:
        """Read each partition on the cluster, and yield its metadata a read task at a time."""
        min_bytes = self.resources.sizes.partition_bytes
        partitions = islice(
            partitions_of(corpus.sources[index], index, min_bytes), start.file, None
        )
        sent, kept_here = tee(partitions)
        with closing(self._cluster.map(read, sent)) as answers:
            for (metadata, result), partition in zip(answers, kept_here, strict=True):
                _check_pins(partition)
                position = Position(partition.number)
                for output in metadata.take():
                    yield ReadResult(position, 0, [output], _Origin(partition))
                end = _Origin(partition, is_last=True, result=result)
                yield ReadResult(position, partition.input_bytes, [], end)

    def check_workers(self, corpus: Corpus, shared: Folder) -> None:
        """Have every worker read a byte of the input, and exchange a file with this machine."""
        has_texts = any(
            isinstance(source, FileSource) and source.texts is not None for source in corpus.sources
        )
        if has_texts or any(file.size is None and not file.store.remote for file in corpus.files):
            raise UsageError(
                "a cluster's workers cannot read a pipe, or texts in this process",
                "Save the text where they can reach it.",
            )
        for file in corpus.files:
            file.store.pin()
        files = [source.files[end] for source in corpus.sources for end in (0, -1)]
        probes = shared / f"probes-{os.urandom(4).hex()}"
        probes.write("client", lambda file: file.write(b"\n"), durable=False)
        try:
            self._cluster.check(self.resources.progress, partial(_probe, files, probes))
        finally:
            probes.remove("")
        if available := self._cluster.memory_per_thread():
            budget = min(self.resources.memory.total, default_budget(available))
            self.resources = replace(self.resources, memory=Memory(budget))

    def work_folder(self, local: Folder, shared: Folder) -> Folder:
        """Choose the folder that every machine can reach."""
        return shared

    @contextmanager
    def spill_space(self, corpus: Corpus, shared: Folder | None) -> Iterator[SpillSpace]:
        """Lend a hidden folder beside the output, or else in the temporary folder."""
        temp_dir = self.resources.temp_dir
        parent = shared or LocalFolder(temp_dir or Path(tempfile.gettempdir()))
        folder = parent / f".counts-{os.urandom(4).hex()}"
        try:
            self.check_workers(corpus, folder)
            yield SharedSpace(folder, temp_dir)
        finally:
            folder.remove("")

    def close(self) -> None:
        """Close the connection to the cluster, if it was made for this job."""
        self._cluster.close()


def _check_pins(partition: Partition) -> None:
    for file in partition.files:
        file.store.check_pin()


class _Origin(NamedTuple):
    """The payload of a read result: the partition that it is from."""

    partition: Partition
    is_last: bool = False
    result: Any = None  # the task's, with the last one


def _by_partition(
    results: Iterable[FilteredResult],
) -> Iterator[tuple[ResumePoint, Partition, Any]]:
    """Yield the point before each partition, the partition with what is kept of it, and its result.

    A budget may end a partition early. The ordered filters have then not seen its last result.
    """
    for _, group in groupby(
        results, lambda each: (each.resume_point.source, each.resume_point.position)
    ):
        first = None
        kept = []
        for point, filtered, origin in group:
            first = first or point
            kept += [PackedMask.of(records.kept) for records in filtered]
            if origin.is_last:
                break
        assert first is not None
        decided = origin.partition._replace(kept=kept, documents_before=first.documents)
        yield first, decided, origin.result


def _probe(files: Sequence[InputFile], probes: Folder) -> None:
    for file in files:
        if file.store.seekable and file.size:
            file.store.read(file.size - 1, file.size)
    if probes.size("client") is None:
        raise InputError("it does not see the files that this machine writes to the output")
    probes.write(os.urandom(8).hex(), lambda file: file.write(b"\n"), durable=False)


class _OnePartition(Assignment):
    is_local = False
    max_result_bytes = 0  # so that no bulk passes through the client

    def __init__(
        self, partition: Partition, batches: Iterable[Batch], temp_dir: Path | None
    ) -> None:
        self.name = f"{partition.source}-{partition.number}"
        self.number = partition.number
        self.batches = batches
        self.workers = Inline()
        self.documents_before = partition.documents_before
        self._temp_dir = temp_dir

    @contextmanager
    def workspace(self, folder: Folder) -> Iterator[Path]:
        """Lend a folder for drafts, so that the files appear whole if the task runs twice."""
        with folder.drafts(self._temp_dir) as drafts:
            yield Path(drafts)
            for path in sorted(Path(drafts).iterdir()):
                folder.move_in(path.name, path)

    def report(self, point: ResumePoint, result: Callable[[], Any] | None) -> None:
        pass


@frozen_value
class _PartitionWorker(Generic[Result]):
    """What the workers are sent, once."""

    sources: Sequence[OpenSource]  # without their files
    task: Callable[[Assignment], Result]
    temp_dir: Path | None
    metadata_folder: Folder
    sizes: Sizes

    def survey(self, partition: Partition) -> tuple[Handover, None]:
        """Read a partition for its metadata alone."""
        metadata = Handover(self.metadata_folder, self.sizes.metadata_bytes)
        for output in self._read(partition):
            metadata.add(_metadata_of(output))
        return metadata, None

    def survey_and_run(self, partition: Partition) -> tuple[Handover, Result]:
        """Read a partition once, for both its metadata and the task."""
        metadata = Handover(self.metadata_folder, self.sizes.metadata_bytes)

        def noted(outputs: Iterable[TaskOutput]) -> Iterator[TaskOutput]:
            for output in outputs:
                metadata.add(_metadata_of(output))
                yield output

        def all_records() -> Iterator[Records]:
            for item in with_origins(noted(self._read(partition))):
                if isinstance(item, Records):
                    yield item

        return metadata, self._run(partition, all_records())

    def run_on_kept(self, partition: Partition) -> Result:
        """Read a partition again, and give the task what the ordered filters have kept."""

        def kept_records() -> Iterator[Records]:
            items = with_origins(self._read(partition))
            found = (item for item in items if isinstance(item, Records | InputError))
            for kept in partition.kept:
                item = next(found, None)
                if isinstance(item, InputError):
                    raise item
                if item is None or len(item.kept) != kept.length:
                    name = partition.files[0].name
                    raise InputError(f"{name} changed while it was read", "Run again.")
                item.kept = kept.unpacked()
                yield item

        return self._run(partition, kept_records())

    def _run(self, partition: Partition, found: Iterable[Records]) -> Result:
        source = self.sources[partition.source]
        batches = (batch for records in found for batch in source.batches(records))
        return self.task(_OnePartition(partition, batches, self.temp_dir))

    def _read(self, partition: Partition) -> Iterator[TaskOutput]:
        source = self.sources[partition.source].with_files(partition.files)
        stretch = partition.tasks
        try:
            # A document cannot span two partitions.
            with closing(source.tasks(lambda: math.inf, may_cut=stretch is None)) as tasks:
                for task in islice(tasks, stretch.start, stretch.stop) if stretch else tasks:
                    for output in run_read_task(task, source, partition.first_file):
                        yield output
                        if any(_ends_the_job(item, source) for item in output.items):
                            return
        except InputError as error:
            yield TaskOutput(False, [error])


def _metadata_of(output: TaskOutput) -> TaskOutput:
    items: list[Item] = [
        RecordMetadata.of(item) if isinstance(item, Records) else item for item in output.items
    ]
    return TaskOutput(output.first, items)


def _ends_the_job(item: Item, source: OpenSource) -> bool:
    if isinstance(item, Records):
        return source.options.on_error == "fail" and bool(item.errors)
    return isinstance(item, InputError)
