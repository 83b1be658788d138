"""Appending encoded batches, in order, to the files of their streams.

`PositionAssigner` decides where everything goes, from lengths alone. `_StreamFiles` writes the
small columns, and leaves the ids to the workers.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from tokenmill.arrays.columns import IDS, EncodedDocuments
from tokenmill.arrays.spans import Offsets, Spans
from tokenmill.arrays.texts import Texts
from tokenmill.dataset.stream import OFFSET_TYPE, OFFSETS, Schema, Segment, bytes_of
from tokenmill.dataset.writer.encode import DECIDING_BYTES, EncodedBatch, Fragment, is_validation
from tokenmill.dataset.writer.encoded_streams import EncodedStreams, StreamKey
from tokenmill.dataset.writer.volumes import VolumePlan, VolumeWriter, open_after
from tokenmill.runtime.backlog import Backlog


class Placement(NamedTuple):
    """Documents, or a fragment of one, with their place at the end of a stream."""

    key: StreamKey
    encoded: EncodedDocuments
    ends: Offsets  # in the stream, of the documents that end here
    begins_documents: bool  # false for all but the first fragment of a document


class PositionAssigner:
    """Keeps count of each stream's documents and tokens, and decides the split of fragments."""

    def __init__(self, val_fraction: float, earlier: EncodedStreams) -> None:
        self.documents = Counter({key: segment.last for key, segment in earlier.segments})
        self.tokens = Counter({key: segment.stop for key, segment in earlier.segments})
        self.open_stream = earlier.open_stream
        # The first fragments of a document, until they have enough text to decide its split.
        self.undecided: list[Fragment] = []
        self._val_fraction = val_fraction

    def assign(self, batch: EncodedBatch) -> Iterator[Placement]:
        """Place the next batch."""
        if batch.before:
            yield from self._assign_fragment(batch.before, batch)
        for split, encoded in batch.splits.items():
            yield self._place(StreamKey(batch.dataset, split, batch.language), encoded)
        if batch.after:
            yield from self._assign_fragment(batch.after, batch)

    def _assign_fragment(self, fragment: Fragment, batch: EncodedBatch) -> Iterator[Placement]:
        self.undecided.append(fragment)
        key = self.open_stream
        begins = key is None
        if key is None:
            text = b"".join(each.text for each in self.undecided)
            if len(text) < DECIDING_BYTES and not fragment.is_last:
                return
            is_val = is_validation(Texts.of(Spans.of([text])), self._val_fraction)[0]
            key = StreamKey(batch.dataset, "val" if is_val else "train", batch.language)
        for each in self.undecided:
            yield self._place(key, each.encoded, begins, each.is_last)
            begins = False
        self.undecided.clear()
        self.open_stream = None if fragment.is_last else key

    def _place(
        self, key: StreamKey, encoded: EncodedDocuments, begins: bool = True, ends: bool = True
    ) -> Placement:
        offsets = encoded.offsets[1:] if ends else encoded.offsets[:0]
        placement = Placement(key, encoded, offsets + self.tokens[key], begins)
        self.documents[key] += len(offsets)
        self.tokens[key] += len(encoded.ids)
        return placement


class _StreamFiles:
    """The sibling files of one stream, open for appending."""

    def __init__(
        self, folder: Path, schema: Schema, kept: Segment, is_open: bool, ids: VolumeWriter
    ) -> None:
        """Open the files, and cut off whatever they hold beyond `kept`."""
        self.ids = ids
        self._files: dict[str, BinaryIO] = {}
        sizes = schema.file_sizes(kept, is_open)
        # The offsets begin with a 0, which a new file gets by growing.
        for column in (OFFSETS, *schema.columns):
            if column != IDS:
                file = kept.file(column)
                self._files[column] = open_after(folder / Path(file).name, sizes[file])

    def write(self, placement: Placement) -> None:
        encoded = placement.encoded
        self.ids.append(encoded.ids, placement.ends, placement.begins_documents)
        self._files[OFFSETS].write(placement.ends.astype(OFFSET_TYPE).data)
        for column, values in encoded.token_columns.items():
            if column != IDS:
                self._files[column].write(bytes_of(values))
        if placement.begins_documents:
            for column, values in encoded.document_columns.items():
                self._files[column].write(bytes_of(values))

    def flush(self) -> None:
        for file in self._files.values():
            file.flush()

    def close(self) -> None:
        self.ids.close()
        for file in self._files.values():
            with suppress(OSError):  # all that matters has been flushed
                file.close()


class StreamWriter:
    """Appends encoded batches to local files, after what those held `earlier`.

    The segments that it reports are named as if `folder` were called `prefix`.
    """

    def __init__(
        self,
        folder: Path,
        prefix: str,
        schema: Schema,
        val_fraction: float,
        earlier: EncodedStreams,
        plan: VolumePlan,
        backlog: Backlog,
    ) -> None:
        self._folder = folder
        self._prefix = prefix
        self._schema = schema
        self._plan = plan
        self._backlog = backlog
        self._earlier = earlier
        self._positions = PositionAssigner(val_fraction, earlier)
        self._unknown_tokens = Counter(earlier.unknown_tokens)
        self._counted = EncodedStreams()  # for the documents of each source
        self._counted.count_documents_of(earlier)
        self._files: dict[StreamKey, _StreamFiles] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._backlog.abandon()
        for files in self._files.values():
            files.close()

    @property
    def holds_back(self) -> bool:
        """Whether some of what it was given is not in `streams` yet."""
        return bool(self._positions.undecided)

    def write(self, batches: list[EncodedBatch]) -> None:
        """Append the next batch, in each of its languages."""
        for batch in batches:
            self._unknown_tokens[batch.dataset] += batch.unknown_tokens
            for placement in self._positions.assign(batch):
                self._files_of(placement.key).write(placement)
                if batch.language == 0:
                    ended = len(placement.ends)
                    self._counted.count_documents(batch.source, placement.key.split, ended)

    def _files_of(self, key: StreamKey) -> _StreamFiles:
        if key not in self._files:
            earlier = self._earlier
            nothing = Segment(self._name_of(key), 0, 0, 0, 0)
            (kept,) = earlier.segments_of(key) or [nothing]
            token_bytes = self._schema.token_columns[IDS].itemsize
            ids = VolumeWriter(
                self._folder, kept, token_bytes, earlier.hashes, self._plan, self._backlog
            )
            is_open = key == earlier.open_stream
            self._files[key] = _StreamFiles(self._folder, self._schema, kept, is_open, ids)
        return self._files[key]

    def _name_of(self, key: StreamKey) -> str:
        return f"{self._prefix}/{key.file_stem}"

    def streams(self) -> EncodedStreams:
        """Wait until the files have all that was given, and return what they hold."""
        positions = self._positions
        files_by_key = {key: self._files_of(key) for key in positions.tokens}
        self._backlog.wait()
        streams = EncodedStreams([], {}, dict(self._unknown_tokens), positions.open_stream)
        streams.count_documents_of(self._counted)
        for key, files in files_by_key.items():
            files.flush()
            documents, tokens = positions.documents[key], positions.tokens[key]
            segment = Segment(self._name_of(key), 0, documents, 0, tokens, tuple(files.ids.breaks))
            streams.segments.append((key, segment))
            streams.hashes |= files.ids.hashes()
        return streams
