"""Dividing each split into shards, and writing those in their layout."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from tokenmill.arrays.columns import IDS, MASK
from tokenmill.catalog import LAYOUTS
from tokenmill.corpus.scheduling.base import Scheduler
from tokenmill.dataset.hashing import BlockHash, HashingFile
from tokenmill.dataset.layouts.base import Layout, ShardName, write_arrays
from tokenmill.dataset.manifest import FileRecord, Shard
from tokenmill.dataset.stream import STEP_BYTES, TokenStream
from tokenmill.dataset.writer.checkpoint import Checkpoint, RenamedIds, WrittenShard
from tokenmill.dataset.writer.options import WriteOptions
from tokenmill.dataset.writer.splits import SplitKey, Splits
from tokenmill.dataset.writer.volumes import VolumeHash, VolumePlan
from tokenmill.frozen import frozen
from tokenmill.recipe.schema import Recipe
from tokenmill.runtime.sizes import Sizes
from tokenmill.runtime.system import sync, write_back
from tokenmill.storage.folders import Folder, LocalFolder

Result = TypeVar("Result")


@frozen
class ShardTask:
    """Writes one shard and the files beside it, on any thread or machine."""

    stream: TokenStream
    target: Folder
    stem: str  # its files' names without their suffixes
    recipe: Recipe
    tokenizer_name: str
    volume_hash: VolumeHash | None = None  # if the shard takes over the volume that it begins

    @property
    def _layout(self) -> Layout:
        return LAYOUTS[self.recipe.format]

    @property
    def shard(self) -> Shard:
        """Its entry in the manifest."""
        stream = self.stream
        tokens_file = self.stem + self._layout.suffix
        index_file = self.stem + self._layout.index_suffix
        return Shard(tokens_file, index_file, stream.tokens, stream.documents, stream.continues)

    @property
    def volume(self) -> str | None:
        """The volume whose start is just this shard's ids, if there is one."""
        if len(self.stream.segments) != 1 or not self.stream.tokens:
            return None
        (segment,) = self.stream.segments
        first, *others = segment.volumes(segment.start, segment.stop)
        return None if first.start or others else first.file

    @property
    def possible_files(self) -> list[str]:
        """The names of all the files that it may write."""
        return [*(self.stem + suffix for suffix in self._layout.suffixes), *self._column_files]

    @property
    def _column_files(self) -> dict[str, str]:
        """The files of the columns besides the ids, with the column of each."""
        files = {
            self._layout.column_file(self.stem, c): c for c in self.stream.schema.extra_columns
        }
        return {name: column for name, column in files.items() if name}

    def write(self) -> WrittenShard:
        """Write the files. It does no harm to do that twice."""
        stream, layout = self.stream, self._layout
        written = WrittenShard({})
        name = self.shard.tokens
        if self.volume_hash is None:
            written.files[name], written.rows = write_hashed(
                self.target, name, lambda file: layout.write_tokens(stream, file, self.recipe)
            )
        else:
            written.files[name] = self._rename_ids(name, self.volume_hash)
        indexes = layout.indexes(stream, self.stem.rpartition("/")[2], self.tokenizer_name)
        siblings = {self.stem + suffix: fill for suffix, fill in indexes.items()}
        for sibling, column in self._column_files.items():
            siblings[sibling] = partial(_write_column, stream, column)
        for sibling, fill in siblings.items():
            written.files[sibling], _ = write_hashed(self.target, sibling, fill)
        return written

    def _rename_ids(self, name: str, known: VolumeHash) -> FileRecord:
        """Make the stream's own volume the shard, so that no token is copied."""
        stream = self.stream
        assert isinstance(stream.folder, LocalFolder) and isinstance(self.target, LocalFolder)
        assert self.volume
        source = stream.folder.path / self.volume
        path = self.target.path / name
        if source.exists():  # or else a stopped run has come this far
            path.parent.mkdir(parents=True, exist_ok=True)
            source.replace(path)
        record = known.whole
        with path.open("r+b") as file:
            size = file.truncate(stream.tokens * stream.item.itemsize)
            if size != record.bytes:
                digest = BlockHash(known.blocks)
                digest.catch_up(file, size)
                record = FileRecord.of(digest)
        sync(path)  # here, side by side with the others
        return record


def _write_column(stream: TokenStream, column: str, file: HashingFile) -> None:
    write_arrays(file, stream.steps(column))


class _LocalFile(HashingFile):
    """Sets the disk to work while it is written, so that its sync has little to wait for."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._path = Path(file.name)
        self._written_back = 0

    def write(self, data: Any, /) -> int:
        size = super().write(data)
        if self.hash.size - self._written_back >= STEP_BYTES:
            self._written_back = self.hash.size
            write_back(self._path, self.hash.size)
        return size


def write_hashed(
    folder: Folder, name: str, fill: Callable[[HashingFile], Result], durable: bool = True
) -> tuple[FileRecord, Result]:
    """Store what `fill` writes, and return the file's size and hash with the result of `fill`."""

    def fill_and_hash(file: BinaryIO) -> tuple[FileRecord, Result]:
        hashing = _LocalFile(file) if isinstance(folder, LocalFolder) else HashingFile(file)
        result = fill(hashing)
        return FileRecord.of(hashing.hash), result

    return folder.write(name, fill_and_hash, durable)


def plan_shards(
    splits: Splits, prefix: str, target: Folder, options: WriteOptions
) -> dict[SplitKey, list[ShardTask]]:
    """Divide each split of one data set into shards, by lengths alone, and name them."""
    recipe, layout = options.recipe, options.layout
    is_sharded = recipe.shard_tokens or layout.usual_shard_tokens
    shards = {key: _divide(stream, options) for key, stream in splits.streams.items()}
    plan: dict[SplitKey, list[ShardTask]] = {}
    for key, streams in shards.items():
        val_shards = len(shards[key._replace(split="val")])
        plan[key] = []
        for number, stream in enumerate(streams):
            name = ShardName(
                recipe.name, key.name, number if is_sharded else None, val_shards, recipe.chat
            )
            stem = prefix + layout.stem(name)
            plan[key].append(ShardTask(stream, target, stem, recipe, options.tokenizer_name))
    return plan


def plan_volumes(options: WriteOptions, sizes: Sizes) -> VolumePlan:
    """Let the volumes end where the shards will, if those are bare ids in the input's order."""
    recipe = options.recipe
    if recipe.pack or recipe.shuffle or recipe.is_mixture or options.layout.header_bytes != 0:
        token_bytes = options.schema.token_columns[IDS].itemsize
        return VolumePlan(max(1, sizes.volume_bytes // token_bytes))
    return VolumePlan(_shard_tokens(options), _keeps_documents_whole(options), become_shards=True)


def _row_tokens(options: WriteOptions) -> int:
    """Return what a shard's length is a multiple of, since shards end where rows do."""
    return options.recipe.pack if options.recipe.pack and options.layout.pads else 1


def _shard_tokens(options: WriteOptions) -> int | None:
    """Return the most tokens in a shard, or None if the output is not sharded."""
    size = options.recipe.shard_tokens or options.layout.usual_shard_tokens
    if size is None:
        return None
    row = _row_tokens(options)
    most = options.layout.max_shard_tokens(options.schema.token_columns[IDS])
    return max(1, min(size, most) // row) * row


def _keeps_documents_whole(options: WriteOptions) -> bool:
    if options.layout.whole_documents:
        return True
    return not options.layout.pads if options.recipe.pack else MASK in options.schema.token_columns


def _divide(stream: TokenStream, options: WriteOptions) -> list[TokenStream]:
    layout = options.layout
    size = _shard_tokens(options)
    if size is None:
        return [stream] if stream.tokens or layout.keeps_empty_splits else []
    if not stream.tokens:
        return []
    shards = list(stream.chunks(size, _keeps_documents_whole(options)))
    if layout.joins_short_shard and len(shards) > 1 and shards[-1].tokens < size:
        joined = shards[-2].followed_by(shards[-1])
        row, most = _row_tokens(options), layout.max_shard_tokens(stream.item)
        half = -(-joined.tokens // (2 * row)) * row
        shards[-2:] = [joined] if joined.tokens <= most else joined.split(half)
    return shards


def write_shards(
    tasks: Sequence[ShardTask],
    hashes: Mapping[str, VolumeHash],
    scheduler: Scheduler,
    checkpoint: Checkpoint,
) -> dict[str, WrittenShard]:
    """Write the shards that the checkpoint does not have yet. Returns all of them, by stem."""
    written = checkpoint.state.written
    to_copy = []
    to_rename = []
    for task in tasks:
        if task.stem in written:
            continue
        volume = task.volume
        if volume and volume in hashes and isinstance(task.target, LocalFolder):
            to_rename.append(replace(task, volume_hash=hashes[volume]))
            size = task.stream.tokens * task.stream.item.itemsize
            checkpoint.state.renamed[volume] = RenamedIds(task.shard.tokens, size)
        else:
            to_copy.append(task)
    checkpoint.save()

    progress = scheduler.resources.progress
    progress.start("Writing shards", sum(task.stream.tokens for task in to_copy), "tokens")
    done = 0
    for task, files in zip(to_copy, scheduler.executor.map(ShardTask.write, to_copy), strict=True):
        written[task.stem] = files
        done += task.stream.tokens
        progress.update(done)
        checkpoint.check_owner()
        if checkpoint.is_due:
            checkpoint.save()
    # A file that becomes a shard is cut short, so all that is copied from it has to be safe first.
    if to_copy and to_rename:
        checkpoint.save()
    renamed = scheduler.resources.workers.map(ShardTask.write, to_rename)
    for task, files in zip(to_rename, renamed, strict=True):
        written[task.stem] = files
    return written
