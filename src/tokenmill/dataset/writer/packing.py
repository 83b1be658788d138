"""Best-fit packing: the longest pieces first, each into the fullest row that has room for it.

A piece is a document, or a part of one that is longer than a row.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tokenmill import _native
from tokenmill.arrays.columns import IDS
from tokenmill.arrays.spans import Offsets, offsets_of
from tokenmill.dataset.random_keys import random_keys
from tokenmill.dataset.stream import STEP_DOCUMENTS, Segment, TokenStream
from tokenmill.dataset.writer.options import WriteOptions
from tokenmill.dataset.writer.rearrange import Pieces, rearrange
from tokenmill.dataset.writer.shuffle import shuffle
from tokenmill.frozen import frozen
from tokenmill.runtime.resources import Resources
from tokenmill.runtime.workers import Executor
from tokenmill.tokenizer.tokenizer import engine_of

# Documents are packed a window at a time. Its size decides the rows, so memory has no say in it.
WINDOW_TOKENS = 1 << 22
_MIN_WINDOW_ROWS = 64


class Packed(NamedTuple):
    """Pieces in the order of their rows."""

    stream: TokenStream
    last_end: int  # where the input's last piece has come to end, without any padding


class _Part(NamedTuple):
    """What one task packs: a window, or some rows of a document that is longer than a window."""

    name: str
    stream: TokenStream
    first_key: int | None  # the number of its first row's random key, if it shuffles its rows


@frozen
class Packer:
    """Packs documents into rows of one length."""

    length: int
    # One value of each token column. They fill each row up, as part of its last piece.
    padding: Mapping[str, Any] | None
    seed: int | None  # of the rows' order; without one, they follow their first documents
    # If only a document's start is marked, a long one's short piece has to be its first: as the
    # last, it would have no mark, and so would run on from its neighbour in the row.
    marks_starts: bool = False

    @classmethod
    def of(cls, options: WriteOptions, length: int) -> Self:
        """Make the packer that a job's options ask for."""
        padding = None
        if options.pad_id is not None:
            padding = {IDS: engine_of(options.tokenizer).token(options.pad_id)}
            padding |= {name: np.array(c.padding) for name, c in options.extra_columns.items()}
        seed = options.recipe.seed if options.recipe.shuffle else None
        marks_starts = options.end_id is None and options.start_id is not None
        return cls(length, padding, seed, marks_starts)

    def pack(
        self, stream: TokenStream, name: str, executor: Executor, resources: Resources
    ) -> Packed:
        """Pack a stream into new files in the subfolder `name`."""
        stream = replace(stream, row_length=self.length)
        windows = [
            self._parts(window, f"{name}/{number}", number)
            for number, window in enumerate(stream.chunks(self._window_tokens, whole=True))
        ]
        pack_part = partial(self._pack_part, resources.memory.chunk(resources.workers.count))
        results = iter(list(executor.map(pack_part, (part for each in windows for part in each))))
        segments: list[Segment] = []
        tokens = last_end = 0
        for number, parts in enumerate(windows):
            written, ends = zip(*islice(results, len(parts)), strict=True)
            rows = stream.with_segments(written)
            last_end = rows.tokens - written[-1].tokens + ends[-1]
            if len(parts) > 1 and self.seed is not None:  # one document, so each row is one piece
                first = _first_key(number)
                shuffled = f"{name}/{number}.shuffled"
                rows = shuffle(rows, shuffled, self.seed, executor, resources, first)
                stream.folder.remove(f"{name}/{number}")
                last_end -= self.length * _keys_above_last(self.seed, first, rows.documents)
            segments += rows.segments
            last_end += tokens
            tokens += rows.tokens
        return Packed(stream.with_segments(segments), last_end)

    @property
    def _window_tokens(self) -> int:
        return max(WINDOW_TOKENS, _MIN_WINDOW_ROWS * self.length)

    def _parts(self, window: TokenStream, name: str, number: int) -> list[_Part]:
        """Divide a window that is one overlong document between its rows. Others stay whole."""
        if window.tokens <= self._window_tokens:
            return [_Part(name, window, _first_key(number))]
        spare = window.tokens % self.length
        if self.marks_starts:
            short, full = window.split(spare)
        else:
            full, short = window.split(window.tokens - spare)
        streams = list(full.chunks(self._window_tokens // self.length * self.length, whole=False))
        if spare:  # A shuffle numbers the rows as best fit does, with the short one last.
            streams.insert(0 if self.marks_starts and self.seed is None else len(streams), short)
        return [_Part(f"{name}/{index}", each, None) for index, each in enumerate(streams)]

    def _pack_part(self, step_bytes: int, part: _Part) -> tuple[Segment, int]:
        """Write a part's rows. Returns them, and where its last piece ends in them."""
        pieces = self._arrange(part)
        segment = rearrange(part.stream, part.name, pieces, step_bytes, self.padding)
        if not segment.documents:
            return segment, 0
        last = np.argmax(pieces.starts)
        return segment, int(pieces.offsets[last]) + int(pieces.lengths[last])

    def _arrange(self, part: _Part) -> Pieces:
        """Put a part's pieces in the order of their rows. There may be millions of them."""
        starts = self._piece_starts(part.stream.read_offsets())
        lengths = np.diff(starts, append=part.stream.tokens).astype(np.min_scalar_type(self.length))
        rows = self._rows(lengths, part.first_key)
        last_pieces = np.bincount(rows).cumsum() - 1
        order = np.argsort(rows, kind="stable")
        del rows
        starts, lengths = starts[order], lengths[order]
        del order
        offsets = offsets_of(lengths)
        if self.padding is not None:
            rooms = np.diff(offsets)
            rooms[last_pieces] += self.length - np.diff(offsets[last_pieces + 1], prepend=0)
            np.cumsum(rooms, out=offsets[1:])
        owners = None
        if part.stream.schema.document_columns:
            owners = np.searchsorted(part.stream.read_offsets(), starts, "right") - 1
        return Pieces(starts, lengths, offsets, owners)

    def _piece_starts(self, offsets: Offsets) -> Offsets:
        """Return where each piece begins. An empty document has none."""
        lengths = np.diff(offsets)
        starts, lengths = offsets[:-1][lengths > 0], lengths[lengths > 0]
        long = np.flatnonzero(lengths > self.length)
        cut_counts = (lengths[long] - 1) // self.length
        owners = long.repeat(cut_counts)
        numbers = np.arange(1, len(owners) + 1) - offsets_of(cut_counts)[:-1].repeat(cut_counts)
        cuts = starts[owners] + numbers * self.length
        if self.marks_starts:
            cuts -= -lengths[owners] % self.length
        return np.insert(starts, owners + 1, cuts)

    def _rows(self, lengths: NDArray[Any], first_key: int | None) -> Offsets:
        """Return the row of each piece, numbered in the order in which the rows are written."""
        longest_first = np.argsort(self.length - lengths, kind="stable")
        fitted = _native.best_fit(lengths[longest_first].astype(np.int64), self.length)
        count = int(fitted.max(initial=-1)) + 1
        if self.seed is None or first_key is None:
            first_pieces = np.full(count, len(lengths))
            np.minimum.at(first_pieces, fitted, longest_first)
            order = np.argsort(first_pieces)
        else:
            order = np.argsort(random_keys(self.seed, first_key, count))
        fitted = np.argsort(order)[fitted]
        rows = np.empty_like(fitted)
        rows[longest_first] = fitted
        return rows


def _first_key(window: int) -> int:
    """Return the number from which the random keys of a window's rows are made."""
    return (window + 1) << 40


def _keys_above_last(seed: int, first: int, count: int) -> int:
    """Count the rows that a shuffle puts after the last."""
    last = random_keys(seed, first + count - 1, 1)
    steps = (
        random_keys(seed, first + start, min(STEP_DOCUMENTS, count - start))
        for start in range(0, count, STEP_DOCUMENTS)
    )
    return sum(int(np.count_nonzero(keys > last)) for keys in steps)
