"""Counting the tokens that a corpus would be encoded to, and the lengths of its documents."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from tokenmill.arrays.spans import Offsets
from tokenmill.corpus.batch import Batch
from tokenmill.corpus.corpus import Corpus
from tokenmill.corpus.scheduling.base import Assignment, Scheduler
from tokenmill.dataset.lengths import TokenTally
from tokenmill.dataset.writer.encode import DocumentEncoder, EncodedBatch
from tokenmill.frozen import frozen


@dataclass
class TokenCounts:
    """The tallies of a corpus. A document of aligned data has the tokens of all its languages."""

    by_source: defaultdict[int, TokenTally] = field(default_factory=lambda: defaultdict(TokenTally))
    by_language: defaultdict[int, TokenTally] = field(
        default_factory=lambda: defaultdict(TokenTally)
    )
    unknown_tokens: int = 0

    def add(self, source: int, lengths: Offsets) -> None:
        """Count documents whose lengths are given as a row for each language."""
        self.by_source[source].add(lengths.sum(axis=0))
        for language, own in enumerate(lengths if len(lengths) > 1 else ()):
            self.by_language[language].add(own)

    def merge(self, other: Self) -> None:
        """Count the documents of another part of the corpus too."""
        for source, tally in other.by_source.items():
            self.by_source[source].merge(tally)
        for language, tally in other.by_language.items():
            self.by_language[language].merge(tally)
        self.unknown_tokens += other.unknown_tokens

    @property
    def total(self) -> TokenTally:
        """The tally of all documents."""
        total = TokenTally()
        for tally in self.by_source.values():
            total.merge(tally)
        return total


class _Measured(NamedTuple):
    """The lengths of a batch's documents, or of its parts of them, with a row for each language."""

    source: int
    lengths: Offsets
    ends_inside: bool
    unknown_tokens: int


@frozen
class _CountTask:
    """Encodes one assignment just as for a data set, and keeps only the lengths."""

    encoder: DocumentEncoder
    task_bytes: int

    def __call__(self, assignment: Assignment) -> TokenCounts:
        counts = TokenCounts()
        batches = self.encoder.resized(assignment.batches, self.task_bytes)
        begun: Offsets | int = 0  # the tokens so far of a document that spans batches
        for source, lengths, ends_inside, unknown in assignment.workers.map(self._measure, batches):
            lengths[:, :1] += begun
            begun = lengths[:, -1:] if ends_inside else 0
            counts.add(source, lengths[:, :-1] if ends_inside else lengths)
            counts.unknown_tokens += unknown
        return counts

    def _measure(self, batch: Batch) -> _Measured:
        languages = self.encoder.encode(batch)
        lengths = np.array([np.concatenate([*_lengths_of(each)]) for each in languages], np.int64)
        unknown = sum(each.unknown_tokens for each in languages)
        return _Measured(batch.source, lengths, batch.ends_inside, unknown)


def _lengths_of(batch: EncodedBatch) -> Iterable[Offsets]:
    if batch.before:
        yield batch.before.encoded.lengths
    yield from (documents.lengths for documents in batch.splits.values())
    if batch.after:
        yield batch.after.encoded.lengths


def count_corpus_tokens(
    corpus: Corpus, encoder: DocumentEncoder, scheduler: Scheduler
) -> TokenCounts:
    """Count the tokens of a corpus. The encoder must put every document into the same split."""
    counts = TokenCounts()
    with scheduler.spill_space(corpus, None) as space:
        task = _CountTask(encoder, scheduler.resources.sizes.task_bytes)
        for _, part in scheduler.run(corpus, task, "Counting tokens", space.folder):
            counts.merge(part)
    return counts
