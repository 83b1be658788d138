"""How much memory training takes, beyond that of Python and its libraries.

The rates are fitted to measured peaks, which `benchmarks/memory.py` compares with them.
"""

from typing import NamedTuple

from tokenmill.counts import Extent
from tokenmill.recipe.schema import Recipe


class _Rates(NamedTuple):
    """Bytes of memory."""

    fixed: int
    per_word: int
    per_word_byte: int
    per_token: int


_RATES = {
    "bpe": _Rates(0, 16, 12, 1000),
    "char-bpe": _Rates(0, 16, 12, 1000),
    "char": _Rates(0, 16, 12, 1000),
    "wordpiece": _Rates(0, 16, 12, 1000),
    "word": _Rates(0, 16, 12, 1000),
    "unigram": _Rates(0, 16, 12, 1000),
    "syllable": _Rates(0, 16, 12, 1000),
}
_PER_PHRASE_BYTE = 10


def memory_for_training(recipe: Recipe, words: Extent, phrases: Extent) -> int:
    rates = _RATES[recipe.model]
    tokens = min(recipe.vocab_size, words.word_bytes + phrases.word_bytes)
    return (
        rates.fixed
        + rates.per_word * words.words
        + rates.per_word_byte * words.word_bytes
        + rates.per_token * tokens
        + _PER_PHRASE_BYTE * phrases.word_bytes
    )
