"""Documents on their way to be counted or encoded."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Self

import numpy as np

from tokenmill.arrays.columns import Columns, EncodedDocuments, take
from tokenmill.arrays.spans import Offsets, Rows, Spans, offsets_of
from tokenmill.arrays.texts import Texts
from tokenmill.corpus.resume import ResumePoint
from tokenmill.frozen import frozen
from tokenmill.text.cuts import Cutter

TEXT = "text"  # the column that is always there
EXAMPLES = "examples"  # of a conversation, as `Examples`
EXAMPLE = "example"  # as `EncodedDocuments`, once each example is a document of its own
_PROBE_BYTES = 4096  # how far past the ideal place a safe cut is looked for


@frozen
class Examples:
    """Encoded conversations. Number i has the examples from `bounds[i]` to `bounds[i + 1]`."""

    bounds: Offsets
    documents: EncodedDocuments

    @property
    def tokens(self) -> Offsets:
        """The number of tokens in each conversation's examples."""
        return np.diff(self.documents.offsets[self.bounds])

    def take(self, rows: Rows) -> "Examples":
        """Return these conversations, which have to be in their order."""
        counts = np.diff(self.bounds)
        is_taken = np.zeros(len(counts), bool)
        is_taken[rows] = True
        return Examples(offsets_of(counts[rows]), self.documents.take(is_taken.repeat(counts)))


@frozen
class Batch:
    """Documents that passed the filters. The first and the last may be parts of longer ones."""

    columns: Columns  # `TEXT`, and whatever the filters added
    source: int = 0
    parse_specials: bool = False
    starts_inside: bool = False  # the first document goes on from the batch before
    ends_inside: bool = False  # the last document goes on in the next batch
    may_cut: bool = True  # whether `divide` may cut inside a document
    resume_point: ResumePoint | None = None  # where reading could begin, to give this batch first
    file: int = 0  # in its source, of the first file that its read task has

    @property
    def texts(self) -> Texts:
        """The documents' texts."""
        texts: Texts = self.columns[TEXT]
        return texts

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Rows) -> Self:
        """Return these documents, which have to be in their order, with all their columns."""
        indices = np.arange(len(self))[rows]
        if len(indices) == len(self):
            return self
        return replace(
            self,
            columns=take(self.columns, indices),
            starts_inside=self.starts_inside and 0 in indices[:1],
            ends_inside=self.ends_inside and len(self) - 1 in indices[-1:],
        )

    def as_examples(self) -> Self:
        """Make each example of a conversation a document, with its conversation's other columns."""
        if EXAMPLES not in self.columns:
            return self
        columns = dict(self.columns)
        examples = columns.pop(EXAMPLES)
        owners = np.arange(len(self)).repeat(np.diff(examples.bounds))
        return replace(self, columns=take(columns, owners) | {EXAMPLE: examples.documents})

    def divide(self, cutter: Cutter, size: int) -> Iterator[Self]:
        """Yield batches of about `size` bytes, so that even one huge record keeps every core busy.

        Each part of a document that is cut has that document's values in the other columns.
        """
        if not self.may_cut or self.texts.lengths.sum() <= 2 * size:
            if len(self):
                yield self
            return
        (texts,) = self.texts.languages
        long = np.flatnonzero(texts.lengths > 2 * size).tolist()
        found = [(index, cut) for index in long for cut in _cuts(texts, index, cutter, size)]
        owners, cuts = np.array(found, np.int64).reshape(-1, 2).T
        parts, origins = texts.remove(owners, cuts, cuts)
        columns = take(self.columns, origins) | {TEXT: Texts.of(parts)}
        # A batch ends at every cut, and wherever it is full.
        is_cut = origins[1:] == origins[:-1]
        is_full = np.diff(np.cumsum(parts.lengths) // size) > 0
        borders = np.flatnonzero(np.r_[True, is_cut | is_full, True]).tolist()
        is_inside = np.r_[self.starts_inside, is_cut, self.ends_inside].tolist()
        for start, end in pairwise(borders):
            yield replace(
                self,
                columns=take(columns, slice(start, end)),
                starts_inside=is_inside[start],
                ends_inside=is_inside[end],
                resume_point=None if start else self.resume_point,
            )


def skip_documents(batches: Iterable[Batch], count: int) -> Iterator[Batch]:
    """Leave out the first `count` documents."""
    for batch in batches:
        if not count:
            yield batch
        elif count < len(batch):
            yield replace(batch, resume_point=None).take(slice(count, None))
        ended = len(batch) - batch.ends_inside
        count -= min(count, ended)


def _cuts(texts: Spans, index: int, cutter: Cutter, size: int) -> Iterator[int]:
    """Yield a safe cut about every `size` bytes of one text, as offsets in the buffer."""
    start = int(texts.starts[index])
    end = int(texts.ends[index])
    reach = min(size, _PROBE_BYTES)
    for goal in range(start + size, end - size, size):
        origin = max(start, goal - cutter.context)
        window = texts.data[origin : min(end, goal + reach + cutter.context)].tobytes()
        if cut := next(cutter.cuts(window, goal - origin, goal - origin + reach), None):
            yield origin + cut
