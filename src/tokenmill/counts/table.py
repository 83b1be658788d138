"""How often each word occurs: all that a trainer needs to know about a corpus."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tokenmill import _native
from tokenmill.arrays.spans import Offsets, Rows, Spans
from tokenmill.errors import InputError, UsageError
from tokenmill.frozen import frozen
from tokenmill.text.rules import TextRules
from tokenmill.text.spacing import WordSpace

# The most that is copied at once. A row group of a count file is one such chunk.
CHUNK_WORDS = 1 << 17
CHUNK_BYTES = 1 << 22


class CountsSize(NamedTuple):
    """How much a table of counts holds."""

    words: int = 0  # distinct ones
    word_bytes: int = 0
    total: int = 0  # words, repeats included
    text_bytes: float = 0.0

    @classmethod
    def sum(cls, sizes: Iterable["CountsSize"]) -> "CountsSize":
        """Add sizes up, and refuse a sum that could make a word's or a pair's count overflow."""
        whole = cls(*map(sum, zip(cls(), *sizes, strict=True)))
        if whole.total >= 2**63:
            raise InputError("the counts add up to more than 2^63", "Scale them down.")
        if whole.text_bytes >= 2**63:
            raise InputError(
                "the counts stand for more than 2^63 bytes of text", "Scale them down."
            )
        return whole


@frozen
class CountsTable:
    """Distinct words with 64-bit counts, and the rules by which they were split."""

    words: Spans  # in no particular order
    counts: NDArray[np.uint64]
    rules: TextRules

    @classmethod
    def from_counter(
        cls, counter: _native.WordCounter, rules: TextRules, threads: int = 1
    ) -> "CountsTable":
        """Take the counts out of a native counter, which is left empty."""
        data, offsets, counts = counter.finish(threads)
        words = Spans.between(data, offsets)
        has_space = data[words.starts] == ord(" ")
        if rules.spacing.drops_spaces and has_space.any():
            bare_words = Spans(data, words.starts + has_space, words.ends)
            return CountsTable.sum([CountsTable(bare_words, counts, rules)])
        table = CountsTable(words, counts, rules)
        if rules.spacing.word_space is WordSpace.DROP_IF_ALONE:
            table = table.take(~has_space | (words.lengths > 1))
        return table.checked()

    @staticmethod
    def sum(tables: Iterable["CountsTable"]) -> "CountsTable":
        """Add tables up in memory. A word may repeat, within a table too."""
        counter = _native.WordCounter()
        rules = None
        size = CountsSize()
        for table in tables:
            rules = combine_rules(rules or table.rules, table.rules)
            size = CountsSize.sum([size, table.size])
            counter.add(table.words, table.counts)
        if rules is None:
            raise UsageError("no counts were given")
        data, offsets, counts = counter.finish(1)
        return CountsTable(Spans.between(data, offsets), counts, rules)

    @staticmethod
    def concatenate(chunks: Iterable["CountsTable"], rules: TextRules) -> "CountsTable":
        """Make one table of chunks that have no word in common. Its buffers grow in place."""
        data = bytearray()
        offsets = bytearray(8)  # the first is 0
        counts = bytearray()
        for chunk in chunks:
            offsets += (len(data) + np.cumsum(chunk.words.lengths)).data
            data += _native.join(chunk.words).data
            counts += np.ascontiguousarray(chunk.counts).data
        words = Spans.between(np.frombuffer(data, np.uint8), np.frombuffer(offsets, np.int64))
        return CountsTable(words, np.frombuffer(counts, np.uint64), rules)

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def size(self) -> CountsSize:
        """How much it holds."""
        return CountsSize.sum(map(_measure, self.chunks()))

    @property
    def total(self) -> int:
        """The number of words, repeats included."""
        return self.size.total

    def checked(self) -> Self:
        """Return this table, after refusing counts that are too large to train on."""
        _ = self.size
        return self

    def take(self, rows: Rows) -> "CountsTable":
        """Return these rows. The words' bytes are not copied."""
        return CountsTable(self.words.take(rows), self.counts[rows], self.rules)

    def chunks(self, order: Offsets | None = None) -> Iterator["CountsTable"]:
        """Yield the rows a bounded number at a time, in `order` if there is one."""
        start = 0
        while start < len(self.counts):
            rows = slice(start, start + CHUNK_WORDS)
            chunk = self.take(rows if order is None else order[rows])
            fitting = int(np.cumsum(chunk.words.lengths).searchsorted(CHUNK_BYTES, "right"))
            count = max(1, fitting)
            yield chunk.take(slice(count))
            start += count

    def ranked_chunks(self, threads: int = 1) -> Iterator["CountsTable"]:
        """Yield chunks in the order of `items`."""
        return self.chunks(_native.rank_words(self.words, self.counts, threads))

    def items(self) -> Iterator[tuple[bytes, int]]:
        """Yield each word and its count, the commonest first, ties in byte order."""
        for chunk in self.ranked_chunks():
            yield from zip(chunk.words, chunk.counts.tolist(), strict=True)

    def in_memory(self) -> "CountsTable":
        """Return the same counts, loaded if they are on disk."""
        return self

    def at_least(self, count: int) -> "CountsTable":
        """Return the words of that count or more, in memory."""
        chunks = (chunk.take(chunk.counts >= count) for chunk in self.chunks())
        return self.concatenate(chunks, self.rules)

    def scaled(self, factor: float) -> "CountsTable":
        """Return the counts times `factor`, rounded. Words that round to 0 are dropped."""
        if not 0 < factor * max(self.total, 1) < 2**63:
            raise UsageError(f"counts cannot be scaled by {factor}")
        if factor == int(factor):  # exact, even beyond a float's 53 bits
            counts = self.counts * np.uint64(factor)
        else:
            counts = np.rint(self.counts * factor).astype(np.uint64)
        return CountsTable(self.words, counts, self.rules).take(counts > 0).checked()


def _measure(chunk: CountsTable) -> CountsSize:
    lengths = chunk.words.lengths
    # The halves are added apart, so that a sum beyond 64 bits shows.
    high = int((chunk.counts >> 32).sum())
    low = int((chunk.counts & 0xFFFFFFFF).sum())
    text_bytes = float((chunk.counts * lengths.astype(float)).sum())
    return CountsSize(len(chunk), int(lengths.sum()), (high << 32) + low, text_bytes)


def combine_rules(first: TextRules, second: TextRules) -> TextRules:
    """Return the rules of the sum of two tables, or refuse if they made words in different ways."""
    if first.word_rules != second.word_rules:
        raise InputError(
            f"counts made by {first.word_rules} cannot be added to those by {second.word_rules}",
            "Count all the text with one --pattern, --model and --normalize.",
        )
    if first.normalizers != second.normalizers:
        raise InputError(
            "counts that were normalized by different tables cannot be added",
            "Count all the text with one --like.",
        )
    return replace(first, added=tuple(dict.fromkeys(first.added + second.added)))
