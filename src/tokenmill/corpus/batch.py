"""Documents on their way to be counted or encoded."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tokenmill.corpus import reader
from tokenmill.spans import Spans
from tokenmill.text.cuts import Cutter

_PROBE_BYTES = 4096


@dataclass(frozen=True)
class Batch:
    """Valid, non-empty documents. The first and the last may be parts of longer ones."""

    documents: Spans
    resumes: bool = False  # the first goes on from the batch before
    continues: bool = False  # the last goes on in the next batch

    def divide(self, cutter: Cutter) -> Iterator["Batch"]:
        """Batches of about a unit's size, so that even one huge record keeps every core busy."""
        size, documents = reader.UNIT_BYTES, self.documents
        if documents.lengths.sum() <= 2 * size:
            yield self
            return
        long = np.flatnonzero(documents.lengths > 2 * size).tolist()
        found = [(index, cut) for index in long for cut in _cuts(documents, index, cutter, size)]
        owners, cuts = np.array(found, np.int64).reshape(-1, 2).T
        pieces, source = documents.remove(owners, cuts, cuts)
        inside = np.r_[self.resumes, source[1:] == source[:-1], self.continues]
        full = np.diff(np.cumsum(pieces.lengths) // size) > 0
        for start, end in pairwise(np.flatnonzero(np.r_[True, full | inside[1:-1], True]).tolist()):
            yield Batch(pieces.select(slice(start, end)), bool(inside[start]), bool(inside[end]))


def _cuts(documents: Spans, index: int, cutter: Cutter, size: int) -> Iterator[int]:
    start, end = int(documents.starts[index]), int(documents.ends[index])
    for goal in range(start + size, end - size, size):
        origin, reach = max(start, goal - cutter.context), min(size, _PROBE_BYTES)
        window = documents.data[origin : min(end, goal + reach + cutter.context)].tobytes()
        if cut := next(cutter.cuts(window, goal - origin, goal - origin + reach), None):
            yield origin + cut
