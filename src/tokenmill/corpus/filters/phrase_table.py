"""The phrases of an evaluation set, in the form in which the core looks for them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from tokenmill import _native
from tokenmill.arrays.spans import Offsets, Spans
from tokenmill.corpus.filters.folding import folding
from tokenmill.corpus.records import Location
from tokenmill.frozen import frozen

PHRASE_WORDS = 13
MIN_PHRASE_WORDS = 8  # a text that has fewer than PHRASE_WORDS is one phrase, down to this


class TextGroup(NamedTuple):
    """Some of an evaluation set's texts, which are one field of records of one file."""

    file: str
    noun: str  # what the numbers of their locations count
    field: str | None  # None in plain text


@frozen
class PhraseTable:
    """Each distinct phrase of some texts has a slot. The arrays are native/filter/phrases.h's."""

    anchors: NDArray[np.uint64]
    hashes: NDArray[np.uint64]
    owners: NDArray[np.uint32]
    groups: list[TextGroup]
    group_of_text: Offsets
    number_of_text: Offsets  # its line or row
    item_of_text: Offsets  # how many records begin on that line before its own
    warnings: list[str]  # from reading the texts

    def find(self, texts: Spans) -> tuple[Offsets, Offsets]:
        """Return the index of a text and a slot for each distinct phrase that each text has."""
        found = _native.find_phrases(folding(), texts, self.anchors, self.hashes)
        return found >> 32, found & 0xFFFFFFFF

    def owners_of(self, slots: Offsets) -> tuple[Offsets, NDArray[np.bool_]]:
        """Return the first text with each phrase, and whether all that have it are the same."""
        owners = self.owners[slots].astype(np.int64)
        return owners >> 1, owners & 1 == 0

    @cached_property
    def own_phrases(self) -> Offsets:
        """For each text, how many phrases no text has but it and its copies."""
        counts = np.zeros(2 * len(self.number_of_text), np.int64)
        step = max(1 << 18, len(counts))
        for start in range(0, len(self.owners), step):
            counts += np.bincount(self.owners[start : start + step], minlength=len(counts))
        counts[0] -= len(self.hashes) - np.count_nonzero(self.hashes)  # the empty slots
        return counts[::2].copy()

    def location(self, text: int) -> Location:
        """Return where a text is."""
        group = self.groups[self.group_of_text[text]]
        return Location(group.file, int(self.number_of_text[text]), group.noun)

    def origin(self, text: int) -> dict[str, object]:
        """Return where a text is, as an audit says it."""
        file, unit, field = self.groups[self.group_of_text[text]]
        number, item = int(self.number_of_text[text]), int(self.item_of_text[text])
        return {"file": file, "unit": unit, "number": number, "item": item, "field": field}

    @cached_property
    def digest(self) -> str:
        """A hash of all in the set that decides which documents are skipped."""
        digest = xxhash.xxh3_128(self.hashes.data)
        digest.update(self.owners.data)
        return digest.hexdigest()
