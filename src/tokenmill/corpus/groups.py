"""Dividing documents into named groups: by a field's value, by language, or by source."""

from collections.abc import Iterator
from typing import NamedTuple, Self
from unicodedata import normalize

import numpy as np

from tokenmill.arrays.spans import Spans
from tokenmill.corpus.batch import Batch
from tokenmill.corpus.corpus import Corpus
from tokenmill.corpus.filters.label import LABEL
from tokenmill.corpus.inputs.find import shown_input
from tokenmill.corpus.readers.parallel import UNNAMED_PAIR, languages_of_files
from tokenmill.corpus.source import OpenSource, ParallelSource
from tokenmill.errors import InputError
from tokenmill.frozen import frozen_value
from tokenmill.recipe.naming import short_names

MAX_GROUPS = 1000
NO_VALUE = "(none)"  # the group of documents whose label is empty


class GroupTexts(NamedTuple):
    """One group's part of a batch."""

    name: str
    texts: Spans
    starts_inside: bool  # the first text goes on from the batch before
    # The groups of this batch that have the same content, if it is translations.
    translations: tuple[str, ...] = ()


@frozen_value
class Grouping:
    """The groups of a corpus: its documents' labels, or else their languages, or its sources."""

    flag: str  # the option that asks for groups
    sources: tuple[str, ...]
    # For each source, the languages of each pair of files. Other sources have one entry.
    languages: tuple[tuple[tuple[str, ...], ...], ...]

    @classmethod
    def of(cls, corpus: Corpus, flag: str) -> Self:
        """Name the groups of a corpus."""
        names = tuple(source.name for source in corpus.sources)
        return cls(flag, names, tuple(map(_languages_by_pair, corpus.sources)))

    def split(self, batch: Batch) -> Iterator[GroupTexts]:
        """Yield the texts of each group that the batch has documents of."""
        if LABEL in batch.columns:
            yield from self._split_by_label(batch)
            return
        pairs = self.languages[batch.source]
        languages = pairs[batch.file // 2] if len(pairs) > 1 else pairs[0]
        names = languages or [self.sources[batch.source]]
        for name, texts in zip(names, batch.texts.languages, strict=True):
            yield GroupTexts(name, texts, batch.starts_inside, languages)

    def _split_by_label(self, batch: Batch) -> Iterator[GroupTexts]:
        indices_by_label: dict[bytes, list[int]] = {}
        for index, label in enumerate(batch.columns[LABEL]):
            indices_by_label.setdefault(label, []).append(index)
        self.check_count(len(indices_by_label))
        for label, indices in indices_by_label.items():
            # Values that look alike would make groups that nobody can tell apart.
            name = normalize("NFC", label.decode(errors="backslashreplace")).strip()
            texts = batch.texts.take(np.array(indices)).interleaved()
            yield GroupTexts(name or NO_VALUE, texts, batch.starts_inside and indices[0] == 0)

    def check_count(self, count: int) -> None:
        """Refuse a number of groups that suggests a field of ids or of free text."""
        if count > MAX_GROUPS:
            raise InputError(
                f"the documents fall into more than {MAX_GROUPS:,} groups",
                f"Give {self.flag} a field with fewer values, or choose some with --where.",
            )


def _languages_by_pair(source: OpenSource) -> tuple[tuple[str, ...], ...]:
    """Name each pair's languages by its own extensions, or else by what tells its files apart."""
    pairs = source.file_groups()
    if not isinstance(source, ParallelSource) or len(pairs) == 1:
        return (source.languages,)
    own = [languages_of_files([pair]) for pair in pairs]
    names = short_names([shown_input(file.name) for file in source.files])
    return tuple(
        tuple(names[2 * index : 2 * index + 2]) if languages == UNNAMED_PAIR else languages
        for index, languages in enumerate(own)
    )
