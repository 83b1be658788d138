"""Estimating how much memory a process takes to train.

The rates are fitted to peaks on natural text, which `benchmarks/memory.py` compares with them.
"""

from typing import NamedTuple

from tokenmill.counts.table import CountsSize
from tokenmill.recipe.schema import Recipe


class MemoryRates(NamedTuple):
    """The bytes of memory that a trainer takes, for each thing that it grows with."""

    fixed: int = 110 * 10**6
    per_word: int = 16
    per_word_byte: int = 1
    per_segment_byte: int = 0
    per_token: int = 1000


MERGING = MemoryRates(per_word_byte=8, per_token=600)  # for every model that learns merges
_PER_PHRASE_BYTE = 10
# Each language has its own counts of pairs. This covers many small ones, which track nearly all.
_PER_PARITY_WORD = 100


def memory_for_training(
    recipe: Recipe, words: CountsSize, segments: CountsSize, phrases: CountsSize
) -> int:
    """Estimate the peak memory of a training, in bytes."""
    rates = recipe.model_type.memory
    per_word_byte = rates.per_word_byte
    if rates is MERGING and recipe.vocab_size > 0xFFFF:
        # Beyond 16 bits, the merge loop's cell for each byte is two bytes wider.
        per_word_byte += 2
    # The words themselves are an upper bound for their distinct segments.
    segment_bytes = min(segments.word_bytes, words.word_bytes)
    tokens = min(recipe.vocab_size, words.word_bytes + phrases.word_bytes)
    return (
        rates.fixed
        + (rates.per_word + (_PER_PARITY_WORD if recipe.parity else 0)) * words.words
        + per_word_byte * words.word_bytes
        + rates.per_segment_byte * segment_bytes
        + rates.per_token * tokens
        + _PER_PHRASE_BYTE * phrases.word_bytes
    )
