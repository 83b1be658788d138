"""The checkpoint from which a stopped `encode` or `build` resumes."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from tokenmill.arrays.columns import IDS
from tokenmill.corpus.resume import ResumePoint
from tokenmill.corpus.scheduling.base import Scheduler
from tokenmill.corpus.spool import SpoolRecord
from tokenmill.dataset.manifest import FileRecord, Name
from tokenmill.dataset.overlap import Overlap
from tokenmill.dataset.stream import OFFSETS, Schema, Segment
from tokenmill.dataset.writer.encoded_streams import EncodedStreams
from tokenmill.dataset.writer.identity import Identity, library_versions
from tokenmill.errors import OutputError
from tokenmill.runtime.summary import Summary
from tokenmill.runtime.system import sync
from tokenmill.storage.atomic import Output
from tokenmill.storage.folders import Folder, LocalFolder, files_beside
from tokenmill.storage.stage import CHECKPOINT_FILE

FORMAT_NAME = "tokenmill-checkpoint"
FORMAT_VERSION = 6
_MAX_PAUSE_SECONDS = 30.0  # the pause between checkpoints doubles up to this
_WORK_NAME = re.compile(r"\.work-[0-9a-f]+")


class Trained(msgspec.Struct):
    """A `build`'s finished training. The tokenizer's files are in the stage."""

    files: dict[str, FileRecord]  # the tokenizer's
    summary: Summary
    spooled: SpoolRecord | None  # if the documents are in the spool


class EncodeProgress(msgspec.Struct):
    """How far the encoding of one corpus has come."""

    # The streams of the assignments that are complete, and those of the one that was under way.
    finished: EncodedStreams = msgspec.field(default_factory=EncodedStreams)
    unfinished: EncodedStreams = msgspec.field(default_factory=EncodedStreams)
    resume_point: ResumePoint | None = None  # just where the streams end
    file_start: ResumePoint | None = None  # the last point at the start of a file
    stats: dict[str, Any] | None = None  # the saved `ReadStats`, once all is encoded

    @property
    def documents(self) -> int:
        """How many documents are encoded to their end."""
        return self.finished.documents + self.unfinished.documents


class WrittenShard(msgspec.Struct):
    """A shard whose files are complete."""

    files: dict[Name, FileRecord]
    rows: int | None = None  # if its layout makes the packed rows itself


class RenamedIds(msgspec.Struct):
    """The shard that a volume of ids becomes, or has become."""

    name: Name
    bytes: int  # that the shard keeps of it


class State(msgspec.Struct):
    """The content of the checkpoint's file."""

    format: str
    version: int
    identity: Identity
    scheduler: str
    libraries: dict[str, str] = {}  # their versions
    columns: list[str] = []  # of the streams
    # Named anew for each start, since a cluster may still be running the tasks of the last.
    work: str = msgspec.field(default_factory=lambda: f".work-{os.urandom(4).hex()}")
    trained: Trained | None = None
    encoding: dict[str, EncodeProgress] = {}  # of the training input, and of any for validation
    overlap: Overlap | None = None  # the validation documents that are in training too
    renamed: dict[str, RenamedIds] = {}  # by the volume's file
    written: dict[str, WrittenShard] = {}  # by the shard's stem

    def segments(self) -> Iterator[tuple[Segment, bool]]:
        """Yield every segment that has been encoded, and whether it ends inside a document."""
        for progress in self.encoding.values():
            for streams in (progress.finished, progress.unfinished):
                for key, segment in streams.segments:
                    yield segment, key == streams.open_stream

    def extents(self) -> Iterator[tuple[str, int]]:
        """Yield each file of the streams and origins, with a number that grows when it does."""
        for segment, _ in self.segments():
            yield from ((volume.file, volume.stop) for volume in segment.volumes(0, segment.stop))
            for column in {OFFSETS, *self.columns} - {IDS}:
                yield segment.file(column), segment.last + segment.stop
        yield from self.origin_files().items()

    def origin_files(self) -> dict[str, int]:
        """Return the size of each file of the origins' tables."""
        return {
            name: size
            for progress in self.encoding.values()
            for table in (*progress.finished.origin_tables, *progress.unfinished.origin_tables)
            for name, size in table.sizes.items()
        }


class Checkpoint:
    """A job's state, which is saved now and then. Making one takes up any that is in the stage."""

    def __init__(self, identity: Identity, scheduler: Scheduler, output: Output) -> None:
        self._output = output
        self._stage = output.stage
        self._work_parent = scheduler.work_folder(LocalFolder(output.stage), output.scratch)
        self._pause = scheduler.resources.sizes.checkpoint_seconds
        self._due = time.monotonic() + self._pause
        self._unsynced_paths: list[Path] = []
        self._synced_extents: set[tuple[str, int]] = set()
        self.state = State(FORMAT_NAME, FORMAT_VERSION, identity, scheduler.name)
        if (self._stage / CHECKPOINT_FILE).exists():
            self._take_up()

    @property
    def work(self) -> Folder:
        """The folder of the streams' files."""
        return self._work_parent / self.state.work

    @property
    def is_due(self) -> bool:
        """Whether it is time to save. It never is for input that cannot be read again."""
        return self.state.identity.inputs is not None and time.monotonic() >= self._due

    def check_owner(self) -> None:
        """Raise an error if another run has taken the output over. It is cheap to call often."""
        self._output.check_owner()

    def start_again(self) -> None:
        """Remove all the work that has been done."""
        self._output.clear()
        self.state = self._new_state()

    def forget_lost_work(self, schema: Schema) -> None:
        """Compare the files with the state, so that what is gone or cut off is made again."""
        state = self.state
        names = [name for shard in state.written.values() for name in shard.files]
        names += [renamed.name for renamed in state.renamed.values()]
        shard_sizes = files_beside(self._output.target, names)
        lost = [
            stem
            for stem, shard in state.written.items()
            if any(shard_sizes.get(name) != record.bytes for name, record in shard.files.items())
        ]
        # A file that has become a shard is cut short, so no other can be copied from it again.
        if state.encoding and not self._has_streams(schema, {} if lost else shard_sizes):
            self._forget_tokens()
        elif lost:
            state.written = {stem: each for stem, each in state.written.items() if stem not in lost}
            self._write()
        self.state.columns = list(schema.columns)

    def sync_before_saving(self, *paths: Path) -> None:
        """Name files that the state refers to, besides those of its streams."""
        self._unsynced_paths += paths

    def save(self) -> None:
        """Save the checkpoint, unless the job is still too young to be worth it."""
        if self.is_due or (self._stage / CHECKPOINT_FILE).exists():
            self._write()
            self._pause = min(2 * self._pause, _MAX_PAUSE_SECONDS)
            self._due = time.monotonic() + self._pause

    def _write(self) -> None:
        """Write the checkpoint's file, after syncing the data that it refers to."""
        self.check_owner()
        self.state.libraries = self.state.libraries or library_versions()
        extents = set(self.state.extents())
        paths = self._unsynced_paths
        if isinstance(work := self.work, LocalFolder):  # at a URL, a file is whole or absent
            paths += [work.path / name for name, _ in sorted(extents - self._synced_extents)]
        files = [path for path in paths if path.exists()]
        folders = {up for path in files for up in path.parents if up.is_relative_to(self._stage)}
        for path in (*files, *folders):
            sync(path)
        self._unsynced_paths = []
        self._synced_extents = extents
        data = msgspec.json.encode(self.state)
        LocalFolder(self._stage).write(CHECKPOINT_FILE, lambda file: file.write(data))

    def _take_up(self) -> None:
        """Keep as much of a stopped run's work as still holds."""
        old = _load(self._stage / CHECKPOINT_FILE)
        change = self._change_from(old) if old else "a checkpoint that this tokenmill cannot read"
        if change and not self._output.overwrite:
            raise OutputError(
                f"{self._output.folder} holds an unfinished run with {change}",
                "Repeat that run's command to finish it, or pass --overwrite to start again.",
            )
        if old is None or change:
            self.start_again()
            return
        scheduler = self.state.scheduler
        self.state = msgspec.structs.replace(old, identity=self.state.identity, scheduler=scheduler)
        if old.scheduler == scheduler:
            self._write()
        else:
            self._forget_tokens()

    def _change_from(self, old: State) -> str | None:
        if change := self.state.identity.change_from(old.identity):
            return change
        present = library_versions()
        changed = (name for name in old.libraries if present.get(name) != old.libraries[name])
        return next((f"{name} {old.libraries[name]}" for name in changed), None)

    def _has_streams(self, schema: Schema, shard_sizes: Mapping[str, int]) -> bool:
        """Tell whether the streams' files hold all that the state tells of."""
        sizes = self.work.sizes(recursive=True)
        needed = self.state.origin_files()
        for segment, is_open in self.state.segments():
            needed |= schema.file_sizes(segment, is_open)
        for volume, renamed in self.state.renamed.items():
            if volume not in sizes and shard_sizes.get(renamed.name, 0) >= renamed.bytes:
                needed.pop(volume, None)
        return all(sizes.get(name, 0) >= size for name, size in needed.items())

    def _forget_tokens(self) -> None:
        """Keep only the training, and give the room of the rest back."""
        old = self.state
        self.state = self._new_state()
        self.state.trained = old.trained
        self._synced_extents = set()
        self._write()
        for parent in (LocalFolder(self._stage), self._output.scratch):
            parent.remove(old.work)
        for name in (name for shard in old.written.values() for name in shard.files):
            self._output.target.remove(name)

    def _new_state(self) -> State:
        return State(FORMAT_NAME, FORMAT_VERSION, self.state.identity, self.state.scheduler)


def _load(path: Path) -> State | None:
    """Read a checkpoint's file. Returns None if it is damaged, or of another version."""
    try:
        state = msgspec.json.decode(path.read_bytes(), type=State)
    except (ValueError, RecursionError):
        return None
    return state if state.version == FORMAT_VERSION and _WORK_NAME.fullmatch(state.work) else None
