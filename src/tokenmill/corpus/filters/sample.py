"""--sample and --train-sample: seeded choices that do not depend on how the work is divided."""

from collections.abc import Iterable, Iterator

import numpy as np
import xxhash
from numpy.typing import NDArray

from tokenmill import _native
from tokenmill.arrays.spans import Mask, Spans
from tokenmill.corpus.batch import Batch
from tokenmill.corpus.filters.base import Filter
from tokenmill.corpus.records import Records


class Sample(Filter):
    """Keeps a fraction of the documents, chosen by a hash of their text."""

    def apply(self, records: Records) -> None:
        """Drop the documents that are not chosen."""
        hashes = _native.hash_texts(records.texts.joined)
        records.drop(~is_chosen(hashes, self.options.seed, self.options.sample), "not in --sample")


def is_chosen(keys: NDArray[np.uint64], seed: int, fraction: float) -> Mask:
    """Make a draw for each key, which succeeds with this chance."""
    salt = np.full_like(keys, xxhash.xxh3_64_intdigest(b"", seed))
    data = np.column_stack([keys, salt]).astype("<u8").view(np.uint8).ravel()
    draws = _native.hash_texts(Spans.between(data, np.arange(len(keys) + 1) * 16))
    return draws <= np.uint64(min(int(fraction * 2**64), 2**64 - 1))


def sample_batches(
    batches: Iterable[Batch], seed: int, fraction: float, documents_before: int = 0
) -> Iterator[Batch]:
    """Choose documents by their number in the corpus, which also works for parts of documents."""
    seen = documents_before
    for batch in batches:
        first = seen - batch.starts_inside
        seen = first + len(batch)
        keep = is_chosen(np.arange(first, seen, dtype=np.uint64), seed, fraction)
        if keep.any():
            yield batch.take(keep)
