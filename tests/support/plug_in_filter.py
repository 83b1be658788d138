"""A filter with both halves, as small as one can be."""

import numpy as np

from tokenmill.corpus.filters.base import Filter, OrderedFilter


class NewInitial(Filter):
    """Drops the documents that hold a `#`, and those that begin as the one before them does."""

    drops_in_order = True

    def apply(self, records):
        texts = list(records.texts.joined)
        records.drop(np.array([b"#" in text for text in texts], bool), "has a #")
        records.measurements["initial"] = np.array([text[:1] for text in texts], "S1")

    def ordered_half(self, reading, source):
        return SameInitial()


class SameInitial(OrderedFilter):
    def __init__(self):
        self.last = [None]  # changed in place, as a careless filter would

    def decide(self, records):
        same = []
        for index in np.flatnonzero(records.kept):
            initial = records.measurements["initial"][index].hex()
            if initial == self.last[0]:
                same.append(index)
            self.last[0] = initial
        records.drop(np.array(same, np.int64), "same initial")

    def save(self):
        return self.last

    def restore(self, state):
        self.last = state
