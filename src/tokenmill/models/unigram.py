"""The Unigram model (Kudo, 2018), which spells a word with the likeliest sequence of pieces."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenmill import _native
from tokenmill.arrays.spans import Spans
from tokenmill.frozen import frozen
from tokenmill.models.alphabet import (
    BYTE_TOKENS,
    Fallback,
    character_counts,
    choose_alphabet,
    spelling_of,
    token_texts,
)
from tokenmill.models.memory_use import MemoryRates
from tokenmill.models.model import NativeModel, Training
from tokenmill.models.model_type import ModelType
from tokenmill.models.unigram_pieces import learn_pieces, segment_chunks
from tokenmill.text.rules import TextRules

# Other readers match every piece against the text. This keeps them from choosing a special's.
_NEVER_CHOSEN = -1000.0


@frozen
class Unigram(NativeModel):
    """A vocabulary of pieces, each with a score: the logarithm of its probability."""

    kind = "unigram"

    tokens: list[str]
    scores: NDArray[np.floating[Any]]  # 32 bits wide if they add up as in SentencePiece
    fallback: Fallback

    @property
    def unknown_id(self) -> int | None:
        """The id of the unknown token."""
        return self.fallback.unknown_id

    def segmenter(self, rules: TextRules) -> _native.Segmenter:
        """Build a segmenter that finds the pieces with the best sum of scores."""
        pieces = token_texts(self.tokens, rules, self.fallback.to_bytes)
        inner: _native.Segmenter
        if self.scores.dtype == np.float32:
            inner = _native.FloatBestPathSegmenter(pieces, self.scores.astype(np.float32))
        else:
            inner = _native.BestPathSegmenter(pieces, self.scores.astype(np.float64))
        single_bytes = [bytes([byte]) for byte in range(256)]
        return self.fallback.segmenter(inner, self.tokens, single_bytes, rules)

    def decoded(self, rules: TextRules) -> Spans:
        """Return each piece's text, with spaces for word marks."""
        return self.fallback.decoded(self.tokens, rules)

    def identity(self) -> list[bytes]:
        """Return the fallback's settings and the scores, for the fingerprint."""
        return [self.fallback.identity(), self.scores.astype("<f8").tobytes()]


def train(training: Training) -> Unigram:
    """Learn Unigram. The ids go to the byte tokens if asked for, then the likeliest pieces."""
    rules = training.rules
    alphabet = choose_alphabet(training, character_counts(training.counts))
    byte_tokens = BYTE_TOKENS if training.recipe.byte_fallback else []
    # Other readers would sooner choose a special for its spelling than an unknown character. So
    # each character of those spellings gets a piece, even if the text lacks it.
    unseen = sorted(set("".join([*rules.specials, *byte_tokens])).difference(alphabet))
    unseen = unseen[: training.room - len(alphabet)]
    learned = learn_pieces(training, alphabet, training.room - len(unseen))
    learned |= dict.fromkeys(unseen, min(learned.values()))

    ranked = sorted((-score, spelling_of(text, rules)) for text, score in learned.items())
    tokens, first_id = training.arrange(byte_tokens + [piece for _, piece in ranked])
    first_piece = first_id + len(byte_tokens)
    scores = np.full(len(tokens), _NEVER_CHOSEN)
    scores[first_piece : first_piece + len(ranked)] = [-cost for cost, _ in ranked]
    fallback = Fallback(training.unknown_id(tokens), to_bytes=bool(byte_tokens), fuse=True)
    return Unigram(tokens, scores, fallback)


UNIGRAM = ModelType(
    train,
    memory=MemoryRates(per_word_byte=2, per_segment_byte=34, per_token=1800),
    segments=segment_chunks,
)
