"""--decontaminate: skip documents that share a phrase with an evaluation set.

A phrase such as a licence's first line may be in any number of documents. So a phrase does not
count while too many of the source's documents so far have had it. That needs no second pass. A
document with half of a text's own phrases is a copy of that text, and is always skipped.
"""

from collections import Counter

import numpy as np

from tokenmill.arrays.spans import Mask, Offsets
from tokenmill.corpus.audit import members
from tokenmill.corpus.filters.base import Filter, FilterContext, OrderedFilter, ReadPass, SourceName
from tokenmill.corpus.filters.phrase_table import PhraseTable
from tokenmill.corpus.records import Records
from tokenmill.recipe.quantities import plural

REASON = "in --decontaminate"

# Measurements, each with two rows: records, and the texts that they are copies of; and the
# other records, once for each phrase that they have, and the slots of those phrases.
_COPIES = "copies"
_PHRASES = "phrases"
# A phrase is common if more of n documents have it than this times the square root of n. A fixed
# number would let a much quoted text stay in a large corpus. A fixed share would be too few for a
# small corpus, and would let each licence take millions of documents from a large one.
_COMMON_FACTOR = 5
# One text that takes so many documents, and such a part of the source, is likely to be a mistake.
_SUSPECT_DOCUMENTS = 20
_SUSPECT_FRACTION = 0.1


class Decontaminate(Filter):
    """Finds the phrases on the workers, and tells in order which of them have become common."""

    drops_in_order = True
    can_resume = False  # there is a count for every phrase

    def __init__(self, context: FilterContext) -> None:
        super().__init__(context)
        assert context.phrases is not None
        self._table = context.phrases

    def apply(self, records: Records) -> None:
        """Find the phrases in the documents that are kept."""
        kept = np.flatnonzero(records.kept)
        found, slots = self._table.find(records.texts.joined.take(kept))
        holders = kept[found]
        copies = self._copies(holders, slots)
        is_excerpt = ~np.isin(holders, copies[0])
        records.measurements[_COPIES] = copies
        records.measurements[_PHRASES] = np.stack([holders[is_excerpt], slots[is_excerpt]])

    def _copies(self, holders: Offsets, slots: Offsets) -> Offsets:
        """Return the records that have half of a text's own phrases, each with one such text."""
        texts, is_own = self._table.owners_of(slots)
        pairs, shared = np.unique((holders << 32 | texts)[is_own], return_counts=True)
        holders, texts = pairs >> 32, pairs & 0xFFFFFFFF
        is_copy = 2 * shared >= self._table.own_phrases[texts]
        return _best_of_each(holders[is_copy], texts[is_copy], shared[is_copy])

    def ordered_half(self, reading: ReadPass, source: SourceName) -> OrderedFilter:
        """Count each phrase's documents in this source alone, so that no small one is emptied."""
        reading.stats.remark(*self._table.warnings)
        return _Contaminated(self._table, self.options.common_after, reading, source)


def _best_of_each(holders: Offsets, texts: Offsets, shared: Offsets) -> Offsets:
    """Return each record once, with the first of the texts with which it shares the most."""
    order = np.lexsort((texts, -shared, holders))
    best = order[np.diff(holders[order], prepend=-1) > 0]
    return np.stack([holders[best], texts[best]])


class _Contaminated(OrderedFilter):
    def __init__(
        self, table: PhraseTable, common_after: int | None, reading: ReadPass, source: SourceName
    ) -> None:
        self._table = table
        self._seen = np.zeros(len(table.hashes), np.uint32)  # the documents with each slot's phrase
        self._compared = 0  # the documents that no earlier filter skipped, before the latest
        self._numbers = np.empty(0, np.int64)  # the same, up to and with each of the latest records
        self._common_after = common_after
        self._stats = reading.stats
        self._audit = reading.audit
        self._source = source
        self._phrases = self._skipped = np.empty((2, 0), np.int64)  # of the latest records
        self._records_read = 0
        self._skipped_by_text: Counter[int] = Counter()
        self._kept_by_text: Counter[int] = Counter()  # in spite of a common phrase

    def decide(self, records: Records) -> None:
        copies, phrases = records.measurements[_COPIES], records.measurements[_PHRASES]
        self._phrases = phrases = phrases[:, records.kept[phrases[0]]]
        self._numbers = self._compared + np.cumsum(records.kept)
        excerpts = self._main_texts(phrases[:, self._is_rare(*phrases)])
        self._skipped = np.hstack([copies[:, records.kept[copies[0]]], excerpts])
        records.drop(np.sort(self._skipped[0]), REASON)
        if self._audit:
            for index, text in self._skipped.T.tolist():
                self._audit.match(index, members(**self._table.origin(text)))

    def _is_rare(self, holders: Offsets, slots: Offsets) -> Mask:
        """Tell for each find, in the order of their documents, whether its phrase still counts."""
        order = np.argsort(slots, kind="stable")
        before = np.empty(len(slots), np.int64)
        before[order] = np.arange(len(slots)) - slots[order].searchsorted(slots[order])
        most = self._common_after or np.sqrt(_COMMON_FACTOR**2 * self._numbers[holders])
        is_rare: Mask = self._seen[slots] + before + 1 <= most
        return is_rare

    def _main_texts(self, phrases: Offsets) -> Offsets:
        """Return each of these finds' records once, with the text that most of them are from."""
        texts, _ = self._table.owners_of(phrases[1])
        pairs, shared = np.unique(phrases[0] << 32 | texts, return_counts=True)
        return _best_of_each(pairs >> 32, pairs & 0xFFFFFFFF, shared)

    def review(self, records: Records) -> None:
        # What came after a budget was met has not been read, and so is not counted.
        holders, slots = self._phrases
        slots, counts = np.unique(slots[holders < records.count], return_counts=True)
        self._seen[slots] = np.minimum(self._seen[slots] + counts, np.iinfo(np.uint32).max)
        self._compared = int(self._numbers[: records.count].max(initial=self._compared))
        self._records_read += records.count
        self._skipped_by_text.update(self._skipped[1, self._skipped[0] < records.count].tolist())
        kept = self._main_texts(self._phrases[:, records.kept[holders]])
        self._kept_by_text.update(kept[1].tolist())

    def close(self) -> None:
        del self._seen  # the next source's counts need the room
        source = self._source.description
        for text, count in _most_common(self._kept_by_text):
            self._stats.remark(
                f"{source}: {plural(self._kept_by_text.total(), 'document')} kept that share only "
                f"common phrases with the evaluation set, {count:,} with "
                f"{self._table.location(text)}; to skip them too, pass --common-after 1B"
            )
        for text, count in _most_common(self._skipped_by_text):
            if count > max(_SUSPECT_DOCUMENTS, _SUSPECT_FRACTION * self._records_read):
                self._stats.remark(
                    f"{source}: {count:,} of {self._records_read:,} documents were skipped for "
                    f"{self._table.location(text)} alone; if that is no test, take it out of the "
                    "evaluation set or choose other fields with --decontaminate-field"
                )


def _most_common(counts: Counter[int]) -> list[tuple[int, int]]:
    """Return the first of the texts with the highest count, if there are any."""
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:1]
