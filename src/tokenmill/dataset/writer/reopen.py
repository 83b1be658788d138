"""Finished data sets as streams again, so that the writer can make another data set of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import field
from functools import partial
from itertools import product
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tokenmill.arrays.columns import IDS, MASK
from tokenmill.arrays.lazy import Array, concatenated
from tokenmill.catalog import LAYOUTS
from tokenmill.dataset.manifest import MANIFEST_FILE, Manifest, Shard, read_manifest
from tokenmill.dataset.pinned import replaced
from tokenmill.dataset.scanning import Scanner
from tokenmill.dataset.shard_arrays import ShardArrays
from tokenmill.dataset.stream import (
    OFFSET_TYPE,
    OFFSETS,
    ORIGINS,
    STEP_BYTES,
    Segment,
    TokenStream,
)
from tokenmill.dataset.writer.encoded_streams import EncodedStreams, StreamKey
from tokenmill.dataset.writer.options import WriteOptions
from tokenmill.dataset.writer.reframe import reframe
from tokenmill.dataset.writer.splits import split_keys
from tokenmill.errors import reading
from tokenmill.frozen import frozen
from tokenmill.recipe.quantities import plural
from tokenmill.runtime.resources import Resources
from tokenmill.runtime.workers import CountingExecutor, Executor
from tokenmill.storage.folders import Folder, Result


class InputDataset(NamedTuple):
    """A finished data set that a job reads."""

    name: str
    folder: Folder
    manifest: Manifest
    versions: dict[str, str | None]  # that its files had at first

    @classmethod
    def open(cls, name: str, folder: Folder) -> Self:
        """Read its manifest, and note the version of each file."""
        with reading(folder):
            versions = {MANIFEST_FILE: folder.version(MANIFEST_FILE)}
            manifest = read_manifest(folder)
            versions |= {file: folder.version(file) for file in manifest.files}
        return cls(name, folder, manifest, versions)

    def check_unchanged(self) -> None:
        """Raise an error if any file is no longer the one that was opened."""
        with reading(self.folder):
            if any(self.folder.version(file) != old for file, old in self.versions.items()):
                raise replaced(self.folder)


class _BareIds(NamedTuple):
    """A split's ids, in shards that are arrays after a header."""

    folder: Folder
    shards: Sequence[Shard]
    item: np.dtype[Any]
    header_bytes: int

    def read(self, start: int, stop: int) -> Any:
        lengths = [shard.token_count for shard in self.shards]
        return concatenated(lengths, self.item, self._read_shard)[start:stop]

    def _read_shard(self, index: int, start: int, stop: int) -> Any:
        name = self.shards[index].tokens
        with reading(self.folder / name):
            return self.folder.items(name, self.item, start, stop, self.header_bytes)


@frozen
class _LinkingFolder(Folder):
    """A work folder, in which some names stand for the ids of an input. That saves copying them."""

    work: Folder
    links: dict[str, _BareIds] = field(default_factory=dict)

    def items(self, name: str, item: np.dtype[Any], start: int, stop: int, header: int = 0) -> Any:
        if name in self.links:
            return self.links[name].read(start, stop).astype(item.base, copy=False)
        return self.work.items(name, item, start, stop, header)

    def __truediv__(self, name: str) -> Folder:
        return self.work / name

    def size(self, name: str) -> int | None:
        return self.work.size(name)

    def read(self, name: str, start: int = 0, stop: int | None = None) -> bytes:
        return self.work.read(name, start, stop)

    def write(self, name: str, fill: Callable[[BinaryIO], Result], durable: bool = True) -> Result:
        return self.work.write(name, fill, durable)

    def remove(self, name: str) -> None:
        self.work.remove(name)

    def remove_if_empty(self) -> None:
        self.work.remove_if_empty()

    def sizes(self, recursive: bool = False) -> dict[str, int]:
        return self.work.sizes(recursive)

    def version(self, name: str) -> str | None:
        return self.work.version(name)


class Reopened(NamedTuple):
    """The documents of some data sets, each of which is a source."""

    streams: EncodedStreams
    work: Folder  # through which the streams' files are read
    warnings: list[str]


def reopen(
    inputs: Sequence[InputDataset],
    origins: Sequence[Mapping[str, Array]],
    options: WriteOptions,
    work: Folder,
    executor: Executor,
    resources: Resources,
) -> Reopened:
    """Turn every split into a stream such as encoding with these options gives.

    `origins` has the column of each input, by split.
    """
    folder = _LinkingFolder(work)
    empty = TokenStream(folder, options.schema)
    keys = split_keys(options.languages)
    segments = {}
    copies = []
    for (source, dataset), key in product(enumerate(inputs), keys):
        manifest = dataset.manifest
        split = manifest.splits[key.name]
        segment = Segment(f"input/{source}.{key.name}", 0, split.documents, 0, split.tokens)
        segments[source, key] = segment
        for column in (OFFSETS, *options.schema.columns) if split.documents else ():
            header_bytes = LAYOUTS[manifest.layout].header_bytes
            if column == IDS and header_bytes is not None:
                link = _BareIds(dataset.folder, split.shards, manifest.item, header_bytes)
                folder.links[segment.file(column)] = link
            elif column == ORIGINS:
                copies.append((segment.file(column), partial(_steps, origins[source][key.split])))
            else:
                steps = partial(_column_steps, dataset, split.shards, column, empty.item)
                copies.append((segment.file(column), steps))
    reader = CountingExecutor(resources.workers, resources.progress, "Reading")
    list(reader.map(lambda copy: empty.store(*copy), copies))

    streams = EncodedStreams()
    warnings: list[str] = []
    executor = CountingExecutor(executor, resources.progress, "Converting")
    for source, dataset in enumerate(inputs):
        mended = unpadded_tokens = 0
        for key in keys:
            segment = segments[source, key]
            stream, name = empty.with_segments([segment]), f"{segment.name}.reframed"
            result = reframe(stream, dataset.manifest, key.name, options, name, executor, resources)
            mended += result.mended
            unpadded_tokens += result.unpadded_tokens
            language = options.languages.index(key.language) if key.language else 0
            stream_key = StreamKey(0, key.split, language)
            streams.segments += [(stream_key, each) for each in result.stream.segments]
            if language == 0:
                streams.count_documents(source, key.split, segment.documents)
        warnings += _warnings(dataset, mended, unpadded_tokens)
    streams.unknown_tokens[0] = sum(
        each.manifest.counts.get("unknown_tokens", 0) for each in inputs
    )
    return Reopened(streams, folder, warnings)


def _column_steps(
    dataset: InputDataset, shards: Sequence[Shard], column: str, item: np.dtype[Any]
) -> Iterator[NDArray[Any]]:
    """Read a split's offsets or one of its columns, as a stream's file has it."""
    manifest = dataset.manifest
    scanner = Scanner(dataset.folder, manifest)
    if column == OFFSETS:
        yield np.zeros(1, OFFSET_TYPE)
        yield from (ends.astype(OFFSET_TYPE) for ends in scanner.ends(shards))
    elif column == IDS:
        yield from (ids.astype(item.base) for shard in shards for ids in scanner.ids(shard))
    elif column == MASK:  # which each layout stores in its own way
        yield from (mask for shard in shards for mask in scanner.masks(shard))
    else:
        record = (manifest.extra_columns or {})[column]
        yield from _steps(
            ShardArrays(scanner.folder, manifest, shards).extra_column(column, record)
        )


def _steps(array: Array) -> Iterator[NDArray[Any]]:
    step = STEP_BYTES // array.dtype.itemsize
    return (array[start : start + step] for start in range(0, len(array), step))


def _warnings(dataset: InputDataset, mended: int, unpadded_tokens: int) -> Iterator[str]:
    packing = dataset.manifest.packing
    if mended:
        cause = "packing" if packing else "the validation split"
        yield (
            f"{dataset.name} has {plural(mended, 'part')} of documents that {cause} had cut; each "
            "is now a document of its own, with the tokens that mark one"
        )
    lost = dataset.manifest.counts.get("tokens", unpadded_tokens) - unpadded_tokens
    if packing and lost > 0:
        yield (
            f"{plural(lost, 'token')} at the ends of the rows of {dataset.name} could not be told "
            "from padding, and are left out; to keep them, mix a data set that is not packed"
        )
