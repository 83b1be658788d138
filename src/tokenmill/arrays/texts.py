"""The texts of many documents, in one column for each language."""

from functools import cached_property, reduce
from typing import Self

import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Offsets, Rows, Spans, offsets_of
from tokenmill.frozen import frozen

# U+FFFF, which is not for text. It decides stored samples and splits, so it never changes.
LANGUAGE_JOINT = "\uffff".encode()


@frozen
class Texts:
    """A text for each document and language. Only translation data has more than one language.

    Each language needs a buffer of its own, since rewriting or joining copies whole buffers.
    """

    languages: tuple[Spans, ...]

    @classmethod
    def of(cls, *languages: Spans) -> Self:
        """Put columns of the same length together."""
        return cls(languages)

    def __len__(self) -> int:
        return len(self.languages[0])

    def take(self, rows: Rows) -> "Texts":
        """Return these documents. No text is copied."""
        return Texts(tuple(texts.take(rows) for texts in self.languages))

    @property
    def lengths(self) -> Offsets:
        """The bytes of each document, in all its languages."""
        return reduce(np.add, (texts.lengths for texts in self.languages))

    @property
    def joined_lengths(self) -> Offsets:
        """The lengths of `joined`, without making it."""
        return self.lengths + len(LANGUAGE_JOINT) * (len(self.languages) - 1)

    @cached_property
    def joined(self) -> Spans:
        """One text that stands for each document in hashes and limits: its languages, joined."""
        first, *others = self.languages
        if not others:
            return first
        joint = Spans.of([LANGUAGE_JOINT]).take(np.zeros(len(self), np.int64))
        columns = [first]
        for texts in others:
            columns += [joint, texts]
        data = _native.join(_interleave(columns))
        return Spans.between(data, offsets_of(self.joined_lengths))

    def interleaved(self) -> Spans:
        """Return every text: the first document's in each language, then the second's."""
        return _interleave(list(self.languages))


def _interleave(columns: list[Spans]) -> Spans:
    if len(columns) == 1:
        return columns[0]
    shifts = offsets_of([len(column.data) for column in columns])[:-1]
    starts = np.column_stack([column.starts for column in columns]) + shifts
    ends = np.column_stack([column.ends for column in columns]) + shifts
    return Spans(np.concatenate([column.data for column in columns]), starts.ravel(), ends.ravel())
