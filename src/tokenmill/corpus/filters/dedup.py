"""--dedup: skip exact duplicates of earlier documents, in any source that has the option."""

import numpy as np
import xxhash

from tokenmill.corpus.audit import Audit
from tokenmill.corpus.filters.base import Filter, OrderedFilter, ReadPass, SourceName
from tokenmill.corpus.filters.dedup_index import DedupIndex, FirstHolders
from tokenmill.corpus.records import Records

_DIGESTS = "digests"  # a measurement: two 64-bit halves for each record
_HASHED_AT_ONCE = 1 << 13  # each takes some 200 bytes in Python's objects


class Dedup(Filter):
    """Hashes each document on the workers, and looks the hashes up in order."""

    drops_in_order = True
    can_resume = False  # the index is too large for a checkpoint

    def apply(self, records: Records) -> None:
        """Hash the documents that are kept."""
        kept = np.flatnonzero(records.kept)
        digests = np.zeros((len(records.texts), 2), np.uint64)
        for start in range(0, len(kept), _HASHED_AT_ONCE):
            some = kept[start : start + _HASHED_AT_ONCE]
            hashed = b"".join(map(xxhash.xxh3_128_digest, records.texts.joined.take(some)))
            digests[some] = np.frombuffer(hashed, np.uint64).reshape(-1, 2)
        records.measurements[_DIGESTS] = digests

    def ordered_half(self, reading: ReadPass, source: SourceName) -> OrderedFilter:
        """Look duplicates up in one index for all sources."""
        resources = reading.resources
        capacity = resources.memory.digests // (2 if reading.audit else 1)
        index = reading.shared("dedup", lambda: DedupIndex(capacity, resources.temp_dir))
        if reading.audit is None:
            return _Duplicates(index)
        # The audit has an index of its own, so that it cannot change which documents are kept.
        holders = reading.shared("dedup audit", lambda: FirstHolders(capacity, resources.temp_dir))
        return _AuditedDuplicates(index, holders, reading.audit)


class _Duplicates(OrderedFilter):
    def __init__(self, index: DedupIndex) -> None:
        self._index = index
        self._added = np.empty(0, np.int64)  # the latest records that went into the index

    def decide(self, records: Records) -> None:
        kept = np.flatnonzero(records.kept)
        is_new = self._index.add(records.measurements[_DIGESTS][kept].ravel())
        records.drop(kept[~is_new], "repeat")
        self._added = kept[is_new]

    def review(self, records: Records) -> None:
        # What came after a budget was met has not been read, so a later source may still use it.
        self._index.take_back(int(np.count_nonzero(self._added >= records.count)))


class _AuditedDuplicates(_Duplicates):
    """Also tells the audit which document each duplicate repeats."""

    def __init__(self, index: DedupIndex, holders: FirstHolders, audit: Audit) -> None:
        super().__init__(index)
        self._holders = holders
        self._audit = audit
        self._first = 0  # the audit's number of the first of the latest records

    def decide(self, records: Records) -> None:
        kept = np.flatnonzero(records.kept)
        super().decide(records)
        self._first = self._audit.remember()
        digests = records.measurements[_DIGESTS][kept].ravel()
        earlier = self._holders.add(digests, self._first + kept)
        is_repeat = ~records.kept[kept]
        self._audit.match_earlier(kept[is_repeat], earlier[is_repeat])

    def review(self, records: Records) -> None:
        super().review(records)
        self._holders.forget(range(self._first + records.count, self._first + len(records.kept)))
