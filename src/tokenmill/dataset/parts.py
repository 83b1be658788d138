"""A worker's share of encoding: a batch becomes the ids for each split."""

from dataclasses import dataclass

import numpy as np

from tokenmill import _native
from tokenmill.corpus.batch import Batch
from tokenmill.spans import Mask, Spans, offsets_of
from tokenmill.token_arrays import Ids, TokenArrays
from tokenmill.tokenizer import Tokenizer

# Only this much of a document decides its split, so a huge one is written as it is read.
DECIDING_BYTES = 1 << 16


def is_validation(documents: Spans, fraction: float) -> Mask:
    """Choose by a hash of the text, so that equal documents never straddle the split."""
    if not fraction:
        return np.zeros(len(documents), bool)
    ends = np.minimum(documents.ends, documents.starts + DECIDING_BYTES)
    hashes = _native.hash_texts(Spans(documents.data, documents.starts, ends))
    return hashes < np.uint64(int(fraction * 2**64))


@dataclass(frozen=True)
class Fragment:
    """A stretch of a document that spans batches."""

    ids: Ids
    text: bytes  # its first DECIDING_BYTES
    is_last: bool


@dataclass(frozen=True)
class Part:
    """In the corpus, `before` precedes the whole documents and `after` follows them."""

    before: Fragment | None
    train: TokenArrays
    val: TokenArrays
    after: Fragment | None

    def count(self, token_id: int) -> int:
        stretches = (self.before, self.train, self.val, self.after)
        return sum(int(np.count_nonzero(s.ids == token_id)) for s in stretches if s is not None)


@dataclass(frozen=True)
class PartEncoder:
    tokenizer: Tokenizer
    start: int | None
    separator: int | None
    val_fraction: float

    def __call__(self, batch: Batch) -> list[Part]:
        """One part for each language."""
        chosen = is_validation(batch.documents, self.val_fraction)
        if batch.sides == 1:
            return [self._part(batch, chosen)]
        texts, parse = batch.texts, batch.parse_specials
        sides = (texts.select(np.arange(i, len(texts), batch.sides)) for i in range(batch.sides))
        return [self._part(Batch(side, parse_specials=parse), chosen) for side in sides]

    def _part(self, batch: Batch, chosen: Mask) -> Part:
        whole = np.ones(len(batch.documents), bool)
        before = after = None
        if batch.resumes:
            before = self._fragment(batch, 0, is_last=len(whole) > 1 or not batch.continues)
            whole[0] = False
        if batch.continues and whole[-1]:
            after = self._fragment(batch, len(whole) - 1, is_last=False)
            whole[-1] = False
        train, val = (self._whole(batch.select(whole & side)) for side in (~chosen, chosen))
        return Part(before, train, val, after)

    def id_bytes(self, batch: Batch) -> Spans:
        """What `Batch.ids` holds."""
        arrays = self._encode(batch.texts, batch.parse_specials)
        return Spans.between(
            arrays.ids.view(np.uint8), arrays.offsets[:: batch.sides] * arrays.ids.itemsize
        )

    def _encode(
        self, documents: Spans, parse_specials: bool, resumes: bool = False, ends: bool = True
    ) -> TokenArrays:
        separator = self.separator if ends else None
        arrays = self.tokenizer._engine.encode(documents, parse_specials, separator, resumes)
        if self.start is None or resumes:
            return arrays
        ids = np.insert(arrays.ids, arrays.offsets[:-1], self.start)
        return TokenArrays(ids, arrays.offsets + np.arange(len(arrays.offsets)))

    def _whole(self, batch: Batch) -> TokenArrays:
        if batch.ids is None:
            return self._encode(batch.documents, batch.parse_specials)
        ids = _native.join(batch.ids).view(self.tokenizer.dtype)
        return TokenArrays(ids, offsets_of(batch.ids.lengths // ids.itemsize))

    def _fragment(self, batch: Batch, index: int, is_last: bool) -> Fragment:
        piece = batch.documents.select(slice(index, index + 1))
        ids = self._encode(piece, batch.parse_specials, batch.resumes and not index, is_last).ids
        text = piece.data[piece.starts[0] : piece.ends[0]][:DECIDING_BYTES]
        return Fragment(ids, text.tobytes(), is_last)
