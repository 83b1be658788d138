"""Translation pairs: a record is used only if it has a text in every language."""

import numpy as np

from tokenmill.arrays.texts import LANGUAGE_JOINT
from tokenmill.corpus.filters.base import Filter, FilterContext
from tokenmill.corpus.records import RecordError, Records

_STRAY_JOINT = RecordError("U+FFFF in a pair", "the text holds U+FFFF, which is not for text")
_ONE_TEXT = _STRAY_JOINT._replace(
    detail="this is one text, not one for each language",
    remedy="For line-aligned files, use --parallel SRC TGT.",
)


class CompletePairs(Filter):
    """Drops pairs with a blank side, and refuses those that hashes could not tell apart."""

    forbids_cuts = True  # a cut would take the languages out of line

    def __init__(self, context: FilterContext) -> None:
        super().__init__(context)
        self._count = len(context.languages)

    def apply(self, records: Records) -> None:
        """Check every side of every record that is kept."""
        kept = np.flatnonzero(records.kept)
        languages = records.texts.take(kept).languages
        blank = []
        for index, *sides in zip(kept.tolist(), *languages, strict=True):
            if len(sides) != self._count:
                records.errors[index] = _ONE_TEXT
            elif any(LANGUAGE_JOINT in side for side in sides):
                records.errors[index] = _STRAY_JOINT
            elif not all(side.decode().strip() for side in sides):
                blank.append(index)
        records.drop(np.array(blank, np.int64), "blank side")
