"""What has been encoded: one stream for each data set, split and language."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from tokenmill.arrays.tokens import Ids
from tokenmill.dataset.manifest import Validation
from tokenmill.dataset.stream import OFFSET_TYPE, OFFSETS, Segment, TokenStream
from tokenmill.dataset.writer.origin_tables import OriginTable
from tokenmill.dataset.writer.volumes import VolumeHash


class StreamKey(NamedTuple):
    """Tells one stream from another."""

    dataset: int  # with --by-source, the source; otherwise 0
    split: str
    language: int

    @property
    def file_stem(self) -> str:
        """A name for its working files."""
        return f"{self.dataset}.{self.split}.{self.language}"


class EncodedStreams(msgspec.Struct):
    """The segments of every stream, as plain data that a checkpoint can hold."""

    segments: list[tuple[StreamKey, Segment]] = []  # in the order of their documents
    hashes: dict[str, VolumeHash] = {}  # of the volumes that may become shards, by file
    unknown_tokens: dict[int, int] = {}  # by data set
    # The stream that ends with a part of a document. That is not among its segment's documents.
    open_stream: StreamKey | None = None
    origin_tables: list[OriginTable] = []  # in the order of the input
    # By split, and then by source. A stream has its sources' documents one source after the other.
    source_documents: dict[str, dict[int, int]] = {}
    validation: Validation | None = None  # how it was chosen, once no more is to be cut off

    @property
    def documents(self) -> int:
        """How many documents are finished."""
        return sum(segment.documents for key, segment in self.segments if key.language == 0)

    def segments_of(self, key: StreamKey) -> list[Segment]:
        """Return the segments of one stream."""
        return [segment for owner, segment in self.segments if owner == key]

    def tokens_of(self, dataset: int) -> int:
        """Return how many tokens one data set has."""
        return sum(segment.tokens for key, segment in self.segments if key.dataset == dataset)

    def documents_of(self, source: int, split: str) -> int:
        """Return how many finished documents of one source a split has."""
        return self.source_documents.get(split, {}).get(source, 0)

    def count_documents(self, source: int, split: str, count: int) -> None:
        """Note that a split has so many more finished documents of one source."""
        total = self.documents_of(source, split) + count
        self.source_documents.setdefault(split, {})[source] = total

    def count_documents_of(self, other: "EncodedStreams") -> None:
        """Note all the finished documents of other streams."""
        for split, counts in other.source_documents.items():
            for source, count in counts.items():
                self.count_documents(source, split, count)

    def extend(self, later: "EncodedStreams") -> None:
        """Add the streams of documents that come after these."""
        self.segments += later.segments
        self.origin_tables += later.origin_tables
        self.hashes |= later.hashes
        self.count_documents_of(later)
        for dataset, count in later.unknown_tokens.items():
            self.unknown_tokens[dataset] = self.unknown_tokens.get(dataset, 0) + count

    def drop_open_document(self, empty: TokenStream, count_unknown: Callable[[Ids], int]) -> None:
        """Forget the part of a document at the end. `empty` tells where the files are."""
        key = self.open_stream
        if key is None:
            return
        (segment,) = self.segments_of(key)
        last = segment.last
        end = int(empty.folder.items(segment.file(OFFSETS), OFFSET_TYPE, last, last + 1)[0])
        dropped = empty.with_segments(
            [msgspec.structs.replace(segment, first=last, last=last + 1, start=end)]
        )
        self.unknown_tokens[key.dataset] -= sum(map(count_unknown, dropped.steps()))
        index = self.segments.index((key, segment))
        breaks = tuple(token for token in segment.breaks if token < end)
        self.segments[index] = key, msgspec.structs.replace(segment, stop=end, breaks=breaks)
        self.open_stream = None
        if self.origin_tables:
            table = self.origin_tables[-1]
            self.origin_tables[-1] = msgspec.structs.replace(table, field_bytes=table.last_fields)
