"""What `extend` may not add, if some text is to keep its ids.

The first new merge to happen in a word joins two old tokens that stand side by side there. So the
text keeps its ids if no new merge joins such a pair, and no new token is a character of it.
"""

from collections.abc import Iterator
from dataclasses import field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tokenmill.arrays.spans import Spans
from tokenmill.counts.table import CountsTable
from tokenmill.frozen import frozen
from tokenmill.models.alphabet import character_counts
from tokenmill.models.char_bpe import CharBpe
from tokenmill.models.merge_tree import Bpe, pair_keys, segmenting
from tokenmill.text.rules import TextRules

Keys = NDArray[np.int64]  # as `pair_keys` makes them


class Survey(NamedTuple):
    """How often a text has each pair of old tokens and each character, for each of its tokens."""

    pairs: Keys  # ascending
    pair_rates: NDArray[np.float64]
    character_rates: dict[str, float]  # only for a model of characters

    @classmethod
    def of(cls, model: Bpe, rules: TextRules, counts: CountsTable) -> Self:
        """Survey the counted words of a text."""
        segment = segmenting(model, rules)
        pairs, total = np.empty(0, np.int64), 0.0
        times: NDArray[Any] = np.empty(0)
        for chunk in _as_the_model_may_meet_them(model, counts):
            tokens = segment(chunk.words)
            weights = np.repeat(chunk.counts.astype(float), np.diff(tokens.offsets))
            total += weights.sum()
            starts_word = np.zeros(len(tokens.ids) + 1, bool)
            starts_word[tokens.offsets] = True
            is_inside = ~starts_word[1:-1]
            keys = np.append(pairs, pair_keys(tokens.ids)[is_inside])
            pairs, which = np.unique(keys, return_inverse=True)
            times = np.bincount(which, np.append(times, weights[1:][is_inside]))
        total = max(total, 1)
        characters = character_counts(counts) if isinstance(model, CharBpe) else {}
        return cls(pairs, times / total, {each: n / total for each, n in characters.items()})


@frozen
class Protection:
    """The pairs of old tokens that may not merge, and the characters that may not be added."""

    pairs: Keys = field(default_factory=lambda: np.empty(0, np.int64))
    characters: frozenset[str] = frozenset()
    ruled_out: float = 0.0  # the number of those pairs in the new text, for each of its tokens

    @classmethod
    def of(cls, protected: Survey, new: Survey, tolerance: float) -> Self:
        """Bar all that the protected text has more than `tolerance` times as often as the new."""
        new_rates = np.zeros(len(protected.pairs))
        _, here, there = np.intersect1d(protected.pairs, new.pairs, True, return_indices=True)
        new_rates[here] = new.pair_rates[there]
        is_barred = protected.pair_rates > tolerance * new_rates
        characters = frozenset(
            character
            for character, rate in protected.character_rates.items()
            if rate > tolerance * new.character_rates.get(character, 0)
        )
        return cls(protected.pairs[is_barred], characters, float(new_rates[is_barred].sum()))

    def barred(self, alphabet_ids: list[int], size: int) -> NDArray[np.uint64]:
        """Return the pairs for the core's trainer, whose alphabet is some of `size` tokens."""
        index_of_id = np.full(size, -1, np.int64)
        index_of_id[alphabet_ids] = np.arange(len(alphabet_ids))
        left, right = index_of_id[self.pairs >> 32], index_of_id[self.pairs & 0xFFFFFFFF]
        return np.sort(((left << 32) + right)[(left >= 0) & (right >= 0)]).astype(np.uint64)


def _as_the_model_may_meet_them(model: Bpe, counts: CountsTable) -> Iterator[CountsTable]:
    for chunk in counts.chunks():
        yield chunk
        if isinstance(model, CharBpe):
            # Counting puts a word mark before every text, but not every such tokenizer does.
            words = chunk.words
            has_mark = words.data[words.starts] == ord(" ")
            unmarked = Spans(words.data, words.starts + 1, words.ends)
            yield CountsTable(unmarked, chunk.counts, chunk.rules).take(has_mark)
