"""A worker's share of encoding: a batch becomes the ids for each split."""

from dataclasses import dataclass

import numpy as np

from tokenmill import _native
from tokenmill.corpus.batch import Batch
from tokenmill.spans import Mask, Spans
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


@dataclass(frozen=True)
class PartEncoder:
    tokenizer: Tokenizer
    parse_specials: bool
    separator: int | None
    val_fraction: float

    def __call__(self, batch: Batch) -> Part:
        documents, before, after = batch.documents, None, None
        if batch.resumes:
            before = self._fragment(documents, 0, len(documents) > 1 or not batch.continues)
            documents = documents.select(slice(1, None))
        if batch.continues and len(documents):
            after = self._fragment(documents, len(documents) - 1, is_last=False)
            documents = documents.select(slice(-1))
        chosen = is_validation(documents, self.val_fraction)
        train, val = (self._encode(documents.select(side)) for side in (~chosen, chosen))
        return Part(before, train, val, after)

    def _encode(self, documents: Spans, ended: bool = True) -> TokenArrays:
        separator = self.separator if ended else None
        return self.tokenizer._encode_documents(documents, self.parse_specials, separator)

    def _fragment(self, documents: Spans, index: int, is_last: bool) -> Fragment:
        ids = self._encode(documents.select(slice(index, index + 1)), is_last).ids
        text = documents.data[documents.starts[index] : documents.ends[index]][:DECIDING_BYTES]
        return Fragment(ids, text.tobytes(), is_last)
