"""Giving a finished data set's documents the start token and separator of another, without padding.

A document is copied as three pieces: what comes before its text's tokens, those, and what comes
after. A mark that it has keeps its values in the other columns, wherever it goes.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenmill.arrays.columns import IDS, MASK
from tokenmill.arrays.spans import Offsets, offsets_of
from tokenmill.arrays.tokens import main_ids
from tokenmill.catalog import LAYOUTS
from tokenmill.dataset.manifest import Manifest
from tokenmill.dataset.stream import OFFSET_TYPE, OFFSETS, STEP_DOCUMENTS, Segment, TokenStream
from tokenmill.dataset.writer.options import WriteOptions
from tokenmill.dataset.writer.rearrange import Pieces, copy_tokens
from tokenmill.frozen import frozen
from tokenmill.runtime.resources import Resources
from tokenmill.runtime.workers import Executor
from tokenmill.tokenizer.tokenizer import engine_of


class Frame(NamedTuple):
    """The ids that are around each document."""

    start_id: int | None
    end_id: int | None
    separator_first: bool  # whether the start is the separator

    @classmethod
    def of(cls, manifest: Manifest) -> "Frame":
        """Return that of a finished data set."""
        record, is_first = manifest.tokenizer, LAYOUTS[manifest.layout].separator_first
        return cls(record.start_id, None if is_first else record.separator_id, is_first)


class Reframed(NamedTuple):
    """Documents in their new frame."""

    stream: TokenStream
    mended: int  # how many had been cut, and have been given a mark that they lacked
    unpadded_tokens: int  # that they had before


class _Chunk(NamedTuple):
    name: str
    stream: TokenStream
    start: int  # its offset in the split


def reframe(
    stream: TokenStream,
    manifest: Manifest,
    split: str,
    options: WriteOptions,
    name: str,
    executor: Executor,
    resources: Resources,
) -> Reframed:
    """Fit a split to the options. What changes goes into new files in the subfolder `name`."""
    old = Frame.of(manifest)
    new = Frame(options.start_id, options.end_id, options.layout.separator_first)
    packing = manifest.packing
    if old == new and not packing and manifest.validation not in ("tail", "last"):
        return Reframed(stream, 0, stream.tokens)
    # If the new rows divide the old, a piece that filled a row still needs no separator.
    keeps_cuts = bool(packing and options.recipe.pack and packing.length % options.recipe.pack == 0)
    step_bytes = min(resources.sizes.shuffle_bytes, resources.memory.chunk(resources.workers.count))
    reframer = _Reframer(
        old,
        new,
        _store_marks(stream, f"{name}/marks", options),
        packing.length if packing else 0,
        packing.pad_id if packing else None,
        manifest.splits[split].cut_ends or [],
        keeps_cuts,
        step_bytes,
    )
    chunks = []
    start = 0
    step_tokens = step_bytes // sum(item.itemsize for item in stream.schema.token_columns.values())
    for number, chunk in enumerate(stream.chunks(step_tokens, True, STEP_DOCUMENTS // 4)):
        chunks.append(_Chunk(f"{name}/{number}", chunk, start))
        start += chunk.tokens
    results = list(executor.map(reframer.run, chunks))
    return Reframed(
        stream.with_segments(segment for segments, _, _ in results for segment in segments),
        sum(mended for _, mended, _ in results),
        sum(tokens for _, _, tokens in results),
    )


def _store_marks(stream: TokenStream, name: str, options: WriteOptions) -> Segment:
    """Write the start token and the end token, for the documents that lack them."""
    marks = Segment(name, 0, 1, 0, 2)
    engine = engine_of(options.tokenizer)
    values: dict[str, Any] = {
        IDS: [engine.token(each or 0) for each in (options.start_id, options.end_id)]
    }
    values |= {column: [extra.padding] * 2 for column, extra in options.extra_columns.items()}
    for column, item in stream.schema.token_columns.items():
        stream.store(marks.file(column), partial(list, [np.array(values[column], item.base)]))
    return marks


@frozen
class _Reframer:
    old: Frame
    new: Frame
    marks: Segment
    row_length: int  # or 0
    pad_id: int | None
    cut_ends: list[int]
    keeps_cuts: bool
    step_bytes: int

    def run(self, chunk: _Chunk) -> tuple[tuple[Segment, ...], int, int]:
        """Return a chunk's new segments, and the other two figures of `Reframed`."""
        stream, old, new = chunk.stream, self.old, self.new
        offsets = stream.read_offsets()
        ids: Any = stream.open_tokens(IDS)
        if stream.documents > 1 or self.pad_id is not None:  # a single one may be of any length
            ids = stream.read_column()
        starts = offsets[:-1]
        ends = offsets[1:] if self.pad_id is None else self._unpadded_ends(chunk, offsets, ids)
        has_start = _is_at(ids, starts, ends > starts, old.start_id)
        has_end = _is_at(ids, ends - 1, ends > starts + has_start, old.end_id)

        # Where each document's marks are to be copied from, or -1 if it gets none.
        own_start, own_end = np.where(has_start, starts, -1), np.where(has_end, ends - 1, -1)
        if old.separator_first != new.separator_first:
            own_start, own_end = own_end, own_start
        may_lack = self.keeps_cuts & (ends - starts == self.row_length)
        may_lack_start = may_lack if new.separator_first else np.full(len(starts), self.keeps_cuts)
        adds_start = (own_start < 0) & ~may_lack_start & (new.start_id is not None)
        adds_end = (own_end < 0) & ~may_lack & (new.end_id is not None)
        own_start[adds_start], own_end[adds_end] = stream.tokens, stream.tokens + 1

        mended, unpadded = int(np.count_nonzero(adds_start | adds_end)), int((ends - starts).sum())
        if old == new and not mended and unpadded == stream.tokens:
            return stream.segments, 0, unpadded
        sources = np.column_stack([own_start, starts + has_start, own_end]).clip(0)
        lengths = np.column_stack(
            [own_start >= 0, ends - has_end - starts - has_start, own_end >= 0]
        )
        pieces = Pieces(sources.ravel(), lengths.ravel(), offsets_of(lengths.ravel()), None)
        return (self._write(chunk, pieces),), mended, unpadded

    def _unpadded_ends(self, chunk: _Chunk, offsets: Offsets, ids: NDArray[Any]) -> Offsets:
        """Return where each piece's own tokens end. A row's last is stored with the padding."""
        is_own = main_ids(ids) != self.pad_id
        if MASK in chunk.stream.schema.token_columns:  # a stop token that looks like it is trained
            is_own |= chunk.stream.read_column(MASK).view(bool)
        run_ends = np.append(0, np.flatnonzero(is_own & ~np.append(is_own[1:], False)) + 1)
        starts, ends = offsets[:-1], offsets[1:]
        own_ends = np.maximum(run_ends[np.searchsorted(run_ends, ends, "right") - 1], starts)
        if self.pad_id == self.old.end_id:
            own_ends += 1  # its separator looks like padding
        is_padded = ((ends + chunk.start) % self.row_length == 0) & ~is_own[ends - 1]
        found = np.where(is_padded, own_ends.clip(starts + 1, ends), ends)
        for cut_end in self.cut_ends:  # such a document has no separator
            end = cut_end - chunk.start
            found[(starts < end) & (end < ends)] = end
        return found

    def _write(self, chunk: _Chunk, pieces: Pieces) -> Segment:
        stream = chunk.stream
        segment = Segment(chunk.name, 0, stream.documents, 0, int(pieces.offsets[-1]))
        stream.store(segment.file(OFFSETS), lambda: [pieces.offsets[::3].astype(OFFSET_TYPE)])
        with_marks = stream.with_segments([*stream.segments, self.marks])
        copy_tokens(with_marks, segment, pieces, self.step_bytes)
        for column in stream.schema.document_columns:
            stream.store(segment.file(column), partial(stream.steps, column))
        return segment


def _is_at(ids: Any, places: Offsets, is_inside: NDArray[np.bool_], wanted: int | None) -> Any:
    """Tell for each place whether it is inside its document, and has the wanted id."""
    found = np.zeros(len(places), bool)
    if wanted is not None and is_inside.any():
        inside = places[is_inside]
        tokens = ids[inside] if isinstance(ids, np.ndarray) else np.array([ids[inside[0]]])
        found[is_inside] = main_ids(tokens) == wanted
    return found
