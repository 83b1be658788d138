"""Byte-level byte-pair encoding."""

from functools import cached_property

import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Spans
from tokenmill.frozen import frozen
from tokenmill.models.byte_alphabet import BYTES_IN_ORDER, spell, unspell
from tokenmill.models.memory_use import MERGING
from tokenmill.models.merges import learn_merges, spell_out
from tokenmill.models.model import Merges, NativeModel, Training, settings_bytes
from tokenmill.models.model_type import ONE_VOCABULARY, ModelType, ambiguous_special, check_room
from tokenmill.models.parity import PARITY_OPTIONS
from tokenmill.models.superwords import learn_superwords
from tokenmill.recipe.schema import Recipe
from tokenmill.text.rules import TextRules
from tokenmill.text.spacing import PLAIN

_UTF8_BYTES = frozenset(range(0xF5)) - {0xC0, 0xC1}  # those that well-formed text can hold


@frozen
class ByteBpe(NativeModel):
    """A BPE model whose smallest tokens are bytes, like GPT-2's."""

    kind = "bpe"

    tokens: list[str]  # in the byte alphabet
    merges: Merges
    whole_words: bool = False  # a word that is a token is taken as it is: `ignore_merges`

    @cached_property
    def token_bytes(self) -> Spans:
        """The bytes that each token spells."""
        return unspell(self.tokens)

    @property
    def unknown_bytes(self) -> bytes:
        """The bytes that UTF-8 text can hold, and for which there is no token."""
        known = self.token_bytes.take(self.token_bytes.lengths == 1).joined()
        return bytes(sorted(_UTF8_BYTES.difference(known)))

    def segmenter(self, rules: TextRules) -> _native.Segmenter:
        """Build a segmenter that applies the merges to a word's bytes."""
        return _native.BpeSegmenter(self.decoded(rules), self.merges.ravel(), self.whole_words)

    def decoded(self, rules: TextRules) -> Spans:
        """Return each token's bytes. An added token has none, unless BPE can give it as well."""
        table = self.token_bytes
        added = {token.content for token in rules.added}
        is_only_added = np.fromiter(map(added.__contains__, self.tokens), bool, len(table))
        is_only_added[self.merges.ravel()] = False
        is_only_added &= table.lengths > 1
        return Spans(table.data, table.starts, np.where(is_only_added, table.starts, table.ends))

    def identity(self) -> list[bytes]:
        """Return `whole_words` and the merges, for the fingerprint."""
        return [settings_bytes(self.whole_words), self.merges.astype("<u4").tobytes()]


def train(training: Training) -> ByteBpe:
    """Learn byte-level BPE. The 256 bytes get ids by their values, and the merges follow."""
    alphabet = [bytes([byte]) for byte in BYTES_IN_ORDER]
    wanted = training.room - training.recipe.superwords
    forbidden = unspell(training.rules.specials)
    merges = learn_merges(training, alphabet, wanted, list(forbidden))
    # The trainer numbered the bytes in the order that breaks ties, and not by their values.
    final_ids = np.concatenate([BYTES_IN_ORDER, merges[:, 2]]).astype(np.uint32)
    merges = final_ids[merges]
    model = _from_merges(merges)
    if training.phrases is not None:
        more = learn_superwords(training, training.phrases, model.token_bytes, merges, forbidden)
        model = _from_merges(np.concatenate([merges, more]))
    tokens, first_id = training.arrange(model.tokens)
    return ByteBpe(tokens, model.merges + np.uint32(first_id))


def _from_merges(merges: Merges) -> ByteBpe:
    """Make the model of the 256 bytes and these merges, without specials."""
    return ByteBpe(spell_out(spell(bytes(range(256))), merges), merges)


def _check(recipe: Recipe, rules: TextRules) -> list[str]:
    """Refuse a special that spells one byte, and warn of those that other libraries garble."""
    check_room(recipe, rules)
    warnings = []
    for special, as_bytes in zip(rules.specials, unspell(rules.specials), strict=True):
        if len(as_bytes) == 1:
            raise ambiguous_special(special)
        if as_bytes and not special.isascii():
            warnings.append(
                f"tokenizers and transformers will garble {special!r} when they decode it, since "
                "they take its accented letters for bytes; its id is not affected"
            )
    return warnings


BPE = ModelType(
    train,
    memory=MERGING,
    options=(*ONE_VOCABULARY, "superwords", "superword_sample", *PARITY_OPTIONS),
    check=_check,
    pattern="qwen3.5",
    more_patterns=("deepseek", "aya", "falcon"),
    spacing=PLAIN,
    unk=None,
    is_byte_level=True,
)
