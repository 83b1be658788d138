"""Appending the translation of a similar sentence from a translation memory."""

import numpy as np

from tokenmill.opennmt.example import Example
from tokenmill.opennmt.lines import read_pairs
from tokenmill.opennmt.transforms.base import Transform, library

_MAX_SCORES = 1 << 23  # at a time


class FuzzyMatch(Transform):
    def load(self) -> None:
        options = self.options
        self._rapidfuzz = library("rapidfuzz")
        memory = [
            pair
            for pair in read_pairs(options.tm_path, "tm_path", options.tm_delimiter)
            if options.fuzzymatch_min_length <= len(pair[0]) <= options.fuzzymatch_max_length
        ]
        self._sources = [source.strip() for source, _ in memory]
        self._targets = [target.strip() for _, target in memory]
        self.changes_nothing = options.fuzzy_corpus_ratio <= 0 or not memory

    def run(self, examples: list[Example], seed: str) -> list[Example]:
        options = self.options
        wanted = [
            (example, text)
            for example in examples
            if options.fuzzy_token not in (text := " ".join(example.src))
            and options.fuzzymatch_min_length < len(text) < options.fuzzymatch_max_length
        ]
        step = max(1, _MAX_SCORES // len(self._sources))
        for start in range(0, len(wanted), step):
            self._match(wanted[start : start + step])
        return examples

    def _match(self, wanted: list[tuple[Example, str]]) -> None:
        # The scores are rounded, as in training, so the first of several close entries wins.
        scores = self._rapidfuzz.process.cdist(
            [text for _, text in wanted],
            self._sources,
            scorer=self._rapidfuzz.fuzz.ratio,
            dtype=np.uint8,
            score_cutoff=self.options.fuzzy_threshold,
        )
        for (example, text), row in zip(wanted, scores, strict=True):
            if 0 < row[best := row.argmax()] < 100:
                example.set_source(
                    f"{text}{self.options.fuzzy_token}{self._targets[best]}".split(" ")
                )
