"""Word counts that stay on disk until somebody needs all of them at once."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from tokenmill.arrays.spans import Offsets, Spans
from tokenmill.counts.file import read_chunks, read_rules
from tokenmill.counts.table import CountsSize, CountsTable
from tokenmill.storage.folders import PathLike
from tokenmill.text.rules import TextRules

ReadChunks = Callable[[], Iterator[CountsTable]]


class StoredTable(CountsTable):
    """A table on disk. Measuring, saving and choosing the common words all go chunk by chunk."""

    def __init__(
        self,
        rules: TextRules,
        read: ReadChunks,
        read_ranked: ReadChunks | None = None,
        size: CountsSize | None = None,
    ) -> None:
        self._read = read
        self._read_ranked = read_ranked
        # The base class is frozen, so its attributes cannot be assigned.
        vars(self)["rules"] = rules
        if size is not None:
            vars(self)["size"] = size

    def __reduce__(self) -> tuple[object, ...]:
        return CountsTable, (self.words, self.counts, self.rules)

    def __len__(self) -> int:
        return self.size.words

    @cached_property
    def _loaded(self) -> CountsTable:
        return self.concatenate(self._read(), self.rules)

    @property
    def words(self) -> Spans:
        """All the words, which are loaded for this."""
        return self._loaded.words

    @property
    def counts(self) -> NDArray[np.uint64]:
        """All the counts, which are loaded for this."""
        return self._loaded.counts

    def in_memory(self) -> CountsTable:
        """Load the table."""
        return self._loaded

    def chunks(self, order: Offsets | None = None) -> Iterator[CountsTable]:
        """Yield chunks from the disk. Only an `order` makes it load the table."""
        return self._read() if order is None else self._loaded.chunks(order)

    def ranked_chunks(self, threads: int = 1) -> Iterator[CountsTable]:
        """Yield chunks in the order of `items`, from the disk if they are ranked there."""
        return self._read_ranked() if self._read_ranked else self._loaded.ranked_chunks(threads)


def open_counts(path: PathLike) -> StoredTable:
    """Open a count file without loading it."""
    return StoredTable(read_rules(path), partial(read_chunks, path))
