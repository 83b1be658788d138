"""Encoding one corpus into streams, on threads or on a cluster, with checkpoints."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import msgspec

from tokenmill.corpus.batch import Batch
from tokenmill.corpus.corpus import Corpus
from tokenmill.corpus.filters.base import TokenLimit
from tokenmill.corpus.resume import ResumePoint
from tokenmill.corpus.scheduling.base import Assignment, Resumption, Scheduler
from tokenmill.corpus.stats import ReadStats
from tokenmill.dataset.stream import TokenStream
from tokenmill.dataset.writer.append import StreamWriter
from tokenmill.dataset.writer.checkpoint import Checkpoint, EncodeProgress
from tokenmill.dataset.writer.encode import DocumentEncoder, EncodedBatch
from tokenmill.dataset.writer.encoded_streams import EncodedStreams
from tokenmill.dataset.writer.origin_tables import OriginTable, TableWriter
from tokenmill.dataset.writer.volumes import VolumePlan
from tokenmill.frozen import frozen
from tokenmill.runtime.backlog import Backlog
from tokenmill.runtime.heap import HoleLimit
from tokenmill.storage.folders import Folder

_BATCHES_PER_CHECK = 4  # of the process's memory


class _Mark(NamedTuple):
    """A resume point, and the origins' tables as they were there. They run ahead of the streams."""

    point: ResumePoint
    tables: list[OriginTable]


@frozen
class EncodeTask:
    """Encodes one assignment into files of its own. The same one always gives the same files."""

    encoder: DocumentEncoder
    work: Folder
    name: str  # of the subfolder for this corpus
    unfinished: EncodedStreams  # what a stopped run had written of the assignment
    task_bytes: int
    volumes: VolumePlan
    write_behind: int  # how many bytes of ids may wait for the workers
    hole_bytes: int  # how much memory may be free without being given back
    source_names: list[str]

    def __call__(self, assignment: Assignment) -> EncodedStreams:
        """Encode the batches on the workers, and append them in order."""
        encoder, workers = self.encoder, assignment.workers
        holes = HoleLimit(self.hole_bytes)
        prefix = f"{self.name}/{assignment.name}"
        # A table's key tells the corpus, the assignment and the source.
        first_key = (self.name == "val") << 62 | assignment.number << 30
        with (
            assignment.workspace(self.work / prefix) as folder,
            StreamWriter(
                folder,
                prefix,
                encoder.schema,
                encoder.val_fraction,
                self.unfinished,
                # Another machine's file cannot become a shard, since it may be another user's.
                self.volumes if assignment.is_local else VolumePlan(),
                Backlog(workers, self.write_behind),
            ) as writer,
            TableWriter(
                folder,
                prefix,
                first_key,
                self.source_names,
                encoder.schema,
                self.unfinished.origin_tables,
            ) as origins,
        ):

            def registered() -> Iterator[tuple[_Mark | None, Batch]]:
                for batch in encoder.resized(assignment.batches, self.task_bytes):
                    mark = _Mark(batch.resume_point, origins.tables) if batch.resume_point else None
                    yield mark, origins.register(batch)

            def written(tables: list[OriginTable]) -> EncodedStreams:
                origins.flush()
                return msgspec.structs.replace(writer.streams(), origin_tables=tables)

            for number, (mark, encoded) in enumerate(workers.map(self._encode, registered()), 1):
                if mark:
                    so_far = None if writer.holds_back else partial(written, mark.tables)
                    assignment.report(mark.point, so_far)
                writer.write(encoded)
                if number % _BATCHES_PER_CHECK == 0:
                    holes.check()
            return written(origins.tables)

    def _encode(
        self, marked: tuple[_Mark | None, Batch]
    ) -> tuple[_Mark | None, list[EncodedBatch]]:
        mark, batch = marked
        return mark, self.encoder.encode(batch)


def encode_corpus(
    corpus: Corpus,
    name: str,
    encoder: DocumentEncoder,
    scheduler: Scheduler,
    checkpoint: Checkpoint,
    volumes: VolumePlan,
    max_tokens: int | None = None,
) -> tuple[EncodedStreams, ReadStats]:
    """Encode a corpus from where the checkpoint has left it under this name.

    Returns its streams, and the account of what was read.
    """
    progress = checkpoint.state.encoding.get(name, EncodeProgress())
    limit = TokenLimit(max_tokens, encoder.encode_whole) if max_tokens else None
    corpus = corpus.requiring(encoder.needs_whole_documents, limit)
    if progress.stats is not None:
        scheduler.complete_audit(corpus, checkpoint.work)
        return progress.finished, ReadStats.restored(progress.stats)
    saver = _ProgressSaver(checkpoint, name, progress)
    resumption = saver.resume(corpus, encoder)
    resources = scheduler.resources
    task = EncodeTask(
        encoder,
        checkpoint.work,
        name,
        progress.unfinished,
        resources.sizes.task_bytes,
        volumes,
        resources.memory.write_behind(resources.workers.count),
        resources.memory.holes(resources.workers.count, corpus.task_scale),
        [source.name for source in corpus.sources],
    )
    finished = progress.finished
    results = scheduler.run(
        corpus, task, "Encoding", checkpoint.work, resumption, listener=saver.reached
    )
    for point, streams in results:
        if point:
            saver.reached(point, EncodedStreams)  # between assignments, none is unfinished
            streams.origin_tables = [
                msgspec.structs.replace(table, lines_before=point.line)
                for table in streams.origin_tables
            ]
        finished.extend(streams)
    checkpoint.state.encoding[name] = EncodeProgress(finished, stats=corpus.stats.saved())
    return finished, corpus.stats


class _ProgressSaver:
    """Keeps one corpus's entry in the checkpoint up to date."""

    def __init__(self, checkpoint: Checkpoint, name: str, earlier: EncodeProgress) -> None:
        self._checkpoint = checkpoint
        self._name = name
        self._earlier = earlier
        self._file_start = earlier.file_start

    def resume(self, corpus: Corpus, encoder: DocumentEncoder) -> Resumption:
        """Find where to go on: just where the stopped run was, if the corpus allows that.

        If not, it is read again from the start of that file or of the corpus, and the documents
        that are finished are skipped.
        """
        earlier = self._earlier
        if earlier.resume_point and corpus.can_resume_at(earlier.resume_point):
            return Resumption(earlier.resume_point)
        if earlier.unfinished.open_stream:
            empty = TokenStream(self._checkpoint.work, encoder.schema)
            earlier.unfinished.drop_open_document(empty, encoder.count_unknown)
            # The files are about to be cut short, so the checkpoint must not count on more.
            self._save(earlier.unfinished, None)
        if earlier.file_start and corpus.can_resume_at(earlier.file_start):
            return Resumption(earlier.file_start, earlier.documents - earlier.file_start.documents)
        return Resumption(None, earlier.documents)

    def reached(self, point: ResumePoint, unfinished: Callable[[], EncodedStreams] | None) -> None:
        """Note that all documents before a point are encoded, and save that if it is time."""
        self._checkpoint.check_owner()
        if point.position.task == 0:
            self._file_start = point
        if unfinished and self._checkpoint.is_due:
            self._save(unfinished(), point)

    def _save(self, unfinished: EncodedStreams, point: ResumePoint | None) -> None:
        progress = EncodeProgress(self._earlier.finished, unfinished, point, self._file_start)
        self._checkpoint.state.encoding[self._name] = progress
        self._checkpoint.save()
