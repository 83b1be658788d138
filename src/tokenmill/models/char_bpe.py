"""Byte-pair encoding over characters, and its case without merges: the `char` model."""

from functools import partial

import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Spans, offsets_of
from tokenmill.frozen import frozen
from tokenmill.models.alphabet import (
    BYTE_TOKENS,
    Fallback,
    character_counts,
    choose_alphabet,
    spelling_of,
    token_texts,
)
from tokenmill.models.memory_use import MERGING, MemoryRates
from tokenmill.models.merges import learn_merges, spell_out
from tokenmill.models.model import Merges, NativeModel, Training
from tokenmill.models.model_type import CHARACTERS, ModelType
from tokenmill.models.parity import PARITY_OPTIONS
from tokenmill.text.rules import TextRules
from tokenmill.text.spacing import PLAIN


@frozen
class CharBpe(NativeModel):
    """A BPE model whose smallest tokens are characters, like SentencePiece's."""

    kind = "char-bpe"

    tokens: list[str]
    merges: Merges
    fallback: Fallback

    @property
    def unknown_id(self) -> int | None:
        """The id of the unknown token, if there is one."""
        return self.fallback.unknown_id

    def segmenter(self, rules: TextRules) -> _native.Segmenter:
        """Build a byte-level segmenter whose first merges put each known character together."""
        texts = token_texts(self.tokens, rules, self.fallback.to_bytes)
        is_character = np.fromiter(map(len, self.tokens), np.int64, len(texts)) == 1
        characters = np.flatnonzero(is_character & (texts.lengths > 0))
        ids = dict(zip(texts.take(characters), characters.tolist(), strict=True))
        # Single bytes and the beginnings of characters get ids after the vocabulary's.
        beginnings = {character[:end] for character in ids for end in range(1, len(character))}
        single_bytes = {bytes([byte]) for byte in range(256)}
        parts = sorted((beginnings | single_bytes) - ids.keys())
        ids |= {part: part_id for part_id, part in enumerate(parts, len(texts))}
        character_merges = [
            (ids[text[:-1]], ids[text[-1:]], result)
            for text, result in ids.items()
            if len(text) > 1
        ]
        table = Spans.between(
            np.frombuffer(texts.joined() + b"".join(parts), np.uint8),
            offsets_of(np.append(texts.lengths, list(map(len, parts)))),
        )
        # A merge of tokens that match no text can never happen.
        is_matched = (table.lengths > 0).take(self.merges)
        own_merges = self.merges if is_matched.all() else self.merges[is_matched.all(axis=1)]
        merges = np.concatenate([np.array(character_merges, np.uint32).ravel(), own_merges.ravel()])
        inner: _native.Segmenter = _native.BpeSegmenter(table, merges, False)
        symbols = self.symbols(rules)
        if symbols.lengths.any():
            inner = _native.SymbolSegmenter(inner, symbols)
        return self.fallback.segmenter(inner, self.tokens, parts, rules)

    def symbols(self, rules: TextRules) -> Spans:
        """Return the text of each id that is one of SentencePiece's user-defined symbols."""
        marking = rules.spacing.marking
        symbols = set(marking.symbols if marking else ())
        ids = [i for i, token in enumerate(self.tokens) if token in symbols] if symbols else []
        texts = token_texts([self.tokens[i] for i in ids], rules, byte_fallback=False)
        return Spans.empty(len(self.tokens)).replace(dict(zip(ids, texts, strict=True)))

    def decoded(self, rules: TextRules) -> Spans:
        """Return each token's text, with spaces for word marks."""
        return self.fallback.decoded(self.tokens, rules)

    def identity(self) -> list[bytes]:
        """Return the fallback's settings and the merges, for the fingerprint."""
        return [self.fallback.identity(), self.merges.astype("<u4").tobytes()]


def train(training: Training, with_merges: bool = True) -> CharBpe:
    """Learn character-level BPE.

    The ids go to the byte tokens if asked for, the characters in the order of their spellings, and
    then the merges.
    """
    rules = training.rules
    to_bytes = training.recipe.byte_fallback
    byte_tokens = BYTE_TOKENS if to_bytes else []
    alphabet = choose_alphabet(training, character_counts(training.counts))
    alphabet.sort(key=lambda character: spelling_of(character, rules))
    wanted = training.room - len(alphabet) if with_merges else 0
    forbidden = [token.encode() for token in (*rules.specials, *byte_tokens)]
    symbols = [character.encode() for character in alphabet]
    merges = learn_merges(training, symbols, wanted, forbidden)
    learned = [spelling_of(text, rules) for text in spell_out(alphabet, merges)]
    tokens, first_id = training.arrange(byte_tokens + learned)
    fallback = Fallback(training.unknown_id(tokens), to_bytes)
    return CharBpe(tokens, merges + np.uint32(first_id + len(byte_tokens)), fallback)


CHAR_BPE = ModelType(
    train, memory=MERGING, options=(*CHARACTERS, *PARITY_OPTIONS), more_patterns=("words",)
)
CHAR = ModelType(
    partial(train, with_merges=False),
    memory=MemoryRates(fixed=170 * 10**6, per_word_byte=2, per_token=0),
    pattern="qwen3.5",
    spacing=PLAIN,
    has_size=False,
)
