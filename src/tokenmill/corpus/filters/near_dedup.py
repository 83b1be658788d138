"""--near-dedup: skip documents that are much like an earlier one, in any source with the option.

The workers make each document's MinHash signature. In order, its bands are then looked up, and
each leads to the first document that had it. The whole signatures of those candidates decide.
Skipped documents are remembered like the others, so no decision depends on an earlier decision.
"""

import math
from typing import NamedTuple

import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Bytes, Mask, Offsets
from tokenmill.corpus.audit import Audit
from tokenmill.corpus.filters.base import Filter, FilterContext, OrderedFilter, ReadPass, SourceName
from tokenmill.corpus.filters.conversations import dialogues
from tokenmill.corpus.filters.dedup_index import FirstHolders
from tokenmill.corpus.filters.folding import folding
from tokenmill.corpus.records import Records
from tokenmill.runtime.resources import Resources
from tokenmill.storage.row_log import RowLog

REASON = "near-duplicate"
SIGNATURE_BYTES = 128  # kSignatureBytes in native/filter/minhash.h

# Measurements: the records that have words and so a signature, and those signatures.
_SIGNED = "signed"
_SIGNATURES = "signatures"
_MIN_BAND_BYTES = 4  # with fewer, a large corpus would use up the values that a band can have
_CANDIDATE_CHANCE = 0.9  # of a pair that has just the similarity that is asked for
_BANDS_PER_STEP = 1 << 15


def band_bytes(similarity: float) -> int:
    """Return the widest band with which a pair of this similarity is likely to share one."""
    widths = range(_MIN_BAND_BYTES, SIGNATURE_BYTES + 1)
    chances = {width: 1 - (1 - similarity**width) ** (SIGNATURE_BYTES // width) for width in widths}
    return max(
        (width for width in widths if chances[width] >= _CANDIDATE_CHANCE), default=widths[0]
    )


class NearDedup(Filter):
    """Signs each document on the workers, and compares the signatures in order."""

    drops_in_order = True
    can_resume = False  # the index is too large for a checkpoint
    task_divisor = 4  # a signature may be many times as long as its text

    def __init__(self, context: FilterContext) -> None:
        super().__init__(context)
        self._lowest_similarity = context.lowest_similarity or self.options.similarity

    def apply(self, records: Records) -> None:
        """Sign the documents that are kept."""
        kept = np.flatnonzero(records.kept)
        flat, has_words = _native.minhash(folding(), records.texts.joined.take(kept))
        signatures = flat.reshape(-1, SIGNATURE_BYTES)
        if self.options.chat:
            # A long system prompt or list of tools would make all its conversations alike. Without
            # it, so would a fixed question about a passage in the prompt. Each way gets half.
            flat, has_dialogue = _native.minhash(folding(), dialogues(records, kept))
            rows = has_dialogue > 0
            signatures[rows, 1::2] = flat.reshape(-1, SIGNATURE_BYTES)[rows, 1::2]
        if not has_words.all():
            kept, signatures = kept[has_words > 0], signatures[has_words > 0]
        records.measurements[_SIGNED] = kept
        records.measurements[_SIGNATURES] = signatures

    def ordered_half(self, reading: ReadPass, source: SourceName) -> OrderedFilter:
        """Compare with one index for all sources."""
        width = band_bytes(self._lowest_similarity)
        index = reading.shared("near-dedup", lambda: SignatureIndex(width, reading.resources))
        reporter = None
        if audit := reading.audit:
            reporter = reading.shared("near audit", lambda: _Reporter(audit, reading.resources))
        return _NearDuplicates(index, self.options.similarity, reporter)


class Nearest(NamedTuple):
    """For each of some signatures, the most similar earlier one among its candidates."""

    numbers: Offsets  # the earliest of any that tie
    equal_bytes: Offsets  # 0 if there is no candidate, and the number then means nothing


class SignatureIndex:
    """The signatures of the documents so far, numbered from 0, and the bands that lead to them."""

    def __init__(self, band_bytes: int, resources: Resources) -> None:
        memory = resources.memory
        self._band_bytes = band_bytes
        self._bands = SIGNATURE_BYTES // band_bytes
        self._holders = FirstHolders(memory.digests, resources.temp_dir)
        self._signatures = RowLog(SIGNATURE_BYTES, memory.rows, resources.temp_dir)

    def __len__(self) -> int:
        return len(self._signatures)

    def add(self, signatures: Bytes) -> Nearest:
        """Add signatures, and compare each with all before it."""
        steps = np.array_split(signatures, 1 + len(signatures) * self._bands // _BANDS_PER_STEP)
        numbers, equal_bytes = zip(*map(self._add, steps), strict=True)
        return Nearest(np.concatenate(numbers), np.concatenate(equal_bytes))

    def _add(self, signatures: Bytes) -> Nearest:
        numbers = np.arange(len(signatures))[:, None] + len(self)
        self._signatures.append(signatures)
        digests = _native.band_digests(signatures.ravel(), self._band_bytes)
        holders = self._holders.add(digests, numbers.repeat(self._bands))
        candidates = np.sort(holders.reshape(-1, self._bands), axis=1)
        is_new = (np.diff(candidates, axis=1, prepend=-1) > 0) & (candidates < numbers)
        rows, bands = is_new.nonzero()
        earlier = self._signatures.take(candidates[rows, bands])
        equal_bytes = np.zeros(candidates.shape, np.int64)
        equal_bytes[rows, bands] = (earlier == signatures[rows]).sum(axis=1, dtype=np.uint8)
        best = np.arange(len(signatures)), equal_bytes.argmax(axis=1)
        return Nearest(candidates[best], equal_bytes[best])

    def forget_last(self, count: int) -> None:
        """Go on as if the last `count` signatures had not been added. Their numbers stay used."""
        self._holders.forget(range(len(self) - count, len(self)))


class _Reporter:
    """Tells the audit which document each near-duplicate is nearest to."""

    def __init__(self, audit: Audit, resources: Resources) -> None:
        self._audit = audit
        # The audit's number for each of the index's.
        self._numbers = RowLog(8, resources.memory.rows // 4, resources.temp_dir)

    def report(self, added: Offsets, nearest: Nearest, is_near: Mask) -> None:
        self._numbers.append((self._audit.remember() + added)[:, None].view(np.uint8))
        earlier = self._numbers.take(nearest.numbers[is_near]).view(np.int64).ravel()
        similarities = nearest.equal_bytes[is_near] / SIGNATURE_BYTES
        self._audit.match_earlier(added[is_near], earlier, similarities)


class _NearDuplicates(OrderedFilter):
    def __init__(
        self, index: SignatureIndex, similarity: float, reporter: _Reporter | None
    ) -> None:
        self._reporter = reporter
        self._index = index
        self._least_equal_bytes = math.ceil(similarity * SIGNATURE_BYTES)
        self._added = np.empty(0, np.int64)  # the latest records that went into the index

    def decide(self, records: Records) -> None:
        signed = records.measurements[_SIGNED]
        is_kept = records.kept[signed]
        self._added = signed[is_kept]
        nearest = self._index.add(records.measurements[_SIGNATURES][is_kept])
        is_near = nearest.equal_bytes >= self._least_equal_bytes
        records.drop(self._added[is_near], REASON)
        if self._reporter:
            self._reporter.report(self._added, nearest, is_near)

    def review(self, records: Records) -> None:
        # What came after a budget was met has not been read, so a later source may still use it.
        self._index.forget_last(int(np.count_nonzero(self._added >= records.count)))
