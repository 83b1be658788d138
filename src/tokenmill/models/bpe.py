"""Byte-level byte-pair encoding."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tokenmill import _native
from tokenmill.counts import WordCounts
from tokenmill.errors import UsageError
from tokenmill.models.byte_alphabet import BYTES_IN_ORDER, spell, unspell
from tokenmill.progress import Progress
from tokenmill.recipe.schema import Recipe
from tokenmill.spans import Spans
from tokenmill.text.rules import TextRules


@dataclass(frozen=True, eq=False)
class ByteBpe:
    tokens: list[str]  # by id, in the byte alphabet; "" where an id is unused
    merges: NDArray[np.uint32]  # a row of left, right and result for each, in order
    whole_words: bool = False  # a word that is a token is taken as it is: `ignore_merges`

    @cached_property
    def token_bytes(self) -> Spans:
        return unspell(self.tokens)

    @cached_property
    def unknown_bytes(self) -> bytes:
        """The bytes of valid UTF-8 that have no token. Ours always have all."""
        single = self.token_bytes.select(self.token_bytes.lengths == 1).joined()
        return bytes(sorted(set(range(0xF5)) - {0xC0, 0xC1, *single}))

    def segmenter(self) -> _native.Segmenter:
        return _native.BpeSegmenter(self.token_bytes, self.merges.ravel(), self.whole_words)


def check(recipe: Recipe, rules: TextRules) -> list[str]:
    """Refuse what cannot be trained, and return warnings about what can."""
    smallest = 256 + len(rules.specials)
    if recipe.vocab_size < smallest:
        raise UsageError(
            f"--vocab-size {recipe.vocab_size} leaves no room for the 256 bytes and the specials",
            f"Ask for at least {smallest}.",
        )
    spellings = dict(zip(rules.specials, unspell(rules.specials), strict=True))
    for special, data in spellings.items():
        if len(data) == 1:
            raise UsageError(
                f"the special token {special!r} is also the token of a byte", "Spell it longer."
            )
    return [
        f"tokenizers and transformers will garble {special!r} when they decode it, since they take "
        "its accented letters for bytes; its id is not affected"
        for special, data in spellings.items()
        if data and not special.isascii()
    ]


def train(counts: WordCounts, recipe: Recipe, rules: TextRules, progress: Progress) -> ByteBpe:
    """Ids 0-255 are the bytes, merge i is 256 + i, and the specials come last."""
    wanted = recipe.vocab_size - 256 - len(rules.specials)
    progress.start("Learning merges", wanted, "merges")
    pairs = _native.learn_merges(
        counts._words,
        counts._counts,
        token_of_byte=np.argsort(BYTES_IN_ORDER).tolist(),
        max_merges=wanted,
        min_count=recipe.min_count,
        max_token_bytes=recipe.max_token_bytes,
        # A learned token with a special's spelling would get its id, and text could forge it.
        forbidden=list(unspell(rules.specials)),
        report=progress.update,
    ).reshape(-1, 2)
    results = np.arange(256, 256 + len(pairs))
    our_ids = np.concatenate([BYTES_IN_ORDER, results])
    merges = np.column_stack([our_ids[pairs], results]).astype(np.uint32)
    tokens = list(spell(bytes(range(256))))
    for left, right, _ in merges.tolist():
        tokens.append(tokens[left] + tokens[right])
    return ByteBpe([*tokens, *rules.specials], merges)
