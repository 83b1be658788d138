"""WordPiece, and its case without inner pieces: the `word` model."""

import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Spans
from tokenmill.frozen import frozen
from tokenmill.models.alphabet import character_counts, choose_alphabet
from tokenmill.models.memory_use import MERGING, MemoryRates
from tokenmill.models.merge_tree import segmented_chunks
from tokenmill.models.merges import learn_merges, spell_out
from tokenmill.models.model import NativeModel, Training, blank_out, settings_bytes
from tokenmill.models.model_type import ONE_VOCABULARY, ModelType
from tokenmill.text.rules import NO_TOKEN, TextRules
from tokenmill.text.spacing import DROPPED

INNER_PREFIX = "##"
_PATTERNS = ("bert", "words", "spaces")  # those that tokenizer.json can run without the spaces
_SPARE_MERGES = 64  # text that holds ## can make two merges spell one token
_NOTICEABLE = 0.001  # of the text
_MORE_CHARACTERS = "For more characters, raise --vocab-size or --character-coverage"


@frozen
class WordPiece(NativeModel):
    """A model that takes the longest piece from the left of a word, again and again."""

    kind = "wordpiece"

    tokens: list[str]
    unknown: int
    prefix: str | None = INNER_PREFIX  # marks a piece inside a word; None for whole words only
    max_characters: int = 100  # a longer word is unknown

    @property
    def unknown_id(self) -> int:
        """The id of a word that the pieces cannot spell."""
        return self.unknown

    def _inner_text(self, token: str) -> str:
        """Return the text that a piece matches inside a word, or "" if it cannot stand there."""
        if self.prefix is None or not token.startswith(self.prefix):
            return ""
        return token.removeprefix(self.prefix)

    def segmenter(self, rules: TextRules) -> _native.Segmenter:
        """Build a segmenter that drops the space before a word, and takes the longest matches."""
        tokens = blank_out(self.tokens, set(rules.specials))
        first = Spans.of([token.encode() for token in tokens])
        inner = Spans.of([self._inner_text(token).encode() for token in tokens])
        matcher = _native.LongestMatchSegmenter(first, inner, self.unknown, self.max_characters)
        return _native.FinishingSegmenter(
            matcher, rules.spacing.word_space, len(tokens), Spans.empty(0), NO_TOKEN
        )

    def decoded(self, rules: TextRules) -> Spans:
        """Return each piece's text, with a space before those that begin a word."""
        texts = []
        for token in self.tokens:
            if token:
                texts.append(self._inner_text(token) or f" {token}")
            else:
                texts.append("")
        return Spans.of([text.encode() for text in texts])

    def identity(self) -> list[bytes]:
        """Return the settings, for the fingerprint."""
        return [settings_bytes(self.unknown, self.prefix, self.max_characters)]


def train(training: Training) -> WordPiece:
    """Learn WordPiece as tokenizers does: by BPE, with separate symbols for inside a word."""
    specials = training.rules.specials
    inside_words = _characters_inside(training.counts.words)
    counted = character_counts(training.counts)
    alphabet = sorted(choose_alphabet(training, counted, two_tokens=inside_words))
    inner = [character for character in alphabet if character in inside_words]
    merges = learn_merges(
        training,
        [character.encode() for character in alphabet + inner],
        wanted=training.room - len(alphabet) - len(inner) + _SPARE_MERGES,
        forbidden=[special.encode() for special in specials],
        first_inner=len(alphabet),
    )
    symbols = alphabet + [INNER_PREFIX + character for character in inner]
    pieces = dict.fromkeys(spell_out(symbols, merges, INNER_PREFIX))
    learned = [piece for piece in pieces if piece not in specials]
    tokens, _ = training.arrange(learned[: training.room])
    model = WordPiece(tokens, training.unknown_id(tokens))
    remedy = _long_word_remedy(training) if len(alphabet) == len(counted) else _MORE_CHARACTERS
    _warn_of_unknown_words(training, model, remedy)
    return model


def _long_word_remedy(training: Training) -> str:
    remedy = "Those have over 100 characters"
    if "bert-ideographs" in training.rules.normalizers or training.recipe.like:
        return remedy
    return f"{remedy}; for Chinese, add --normalize bert-chinese"


def _warn_of_unknown_words(training: Training, model: WordPiece, remedy: str) -> None:
    """Warn if the words that become the unknown token are a noticeable part of the text."""
    table = training.counts
    unknown_bytes = 0.0
    segmented = segmented_chunks(model, training.rules, table)
    for chunk, (words, counts) in zip(table.chunks(), segmented, strict=True):
        single = np.flatnonzero(np.diff(words.offsets) == 1)
        unknown = single[words.ids[words.offsets[single]] == model.unknown]
        unknown_bytes += float(counts[unknown] @ chunk.words.lengths[unknown].astype(float))
    fraction = unknown_bytes / table.size.text_bytes
    if fraction >= _NOTICEABLE:
        training.warnings.append(
            f"{fraction:.1%} of the training text is in words that become "
            f"{model.tokens[model.unknown]}. {remedy}"
        )


def _characters_inside(words: Spans) -> set[str]:
    """Return the characters that occur after the first of a word."""
    lead_bytes = words.data[words.starts]
    first_character_bytes = 1 + np.searchsorted([0xC0, 0xE0, 0xF0], lead_bytes, "right")
    rests = Spans(words.data, words.starts + first_character_bytes, words.ends)
    return set(rests.joined().decode(errors="ignore"))


def train_words(training: Training) -> WordPiece:
    """Make a vocabulary of the commonest words, ties in byte order."""
    table = training.counts
    recipe = training.recipe
    specials = set(training.rules.specials)
    is_candidate = table.counts >= recipe.min_count
    if recipe.max_token_bytes:
        is_candidate &= table.words.lengths <= recipe.max_token_bytes
    # Only the words that are common enough to have a chance are decoded and sorted.
    top_counts = np.sort(table.counts[is_candidate])[::-1][: training.room + len(specials)]
    if len(top_counts):
        is_candidate &= table.counts >= top_counts[-1]
    counted = zip(table.counts[is_candidate].tolist(), table.words.take(is_candidate), strict=True)
    ranked = sorted((-count, word.decode(errors="replace")) for count, word in counted)
    distinct = dict.fromkeys(word for _, word in ranked)
    learned = [word for word in distinct if word not in specials]
    tokens, _ = training.arrange(learned[: training.room])
    model = WordPiece(tokens, training.unknown_id(tokens), prefix=None, max_characters=2**32)
    _warn_of_unknown_words(training, model, _rare_word_remedy(training, len(learned)))
    return model


def _rare_word_remedy(training: Training, candidates: int) -> str:
    """Name the limit that keeps words out of a vocabulary of whole words."""
    if candidates >= training.room:
        return "For more whole words, raise --vocab-size"
    if training.recipe.min_count > 1:
        return "For more whole words, lower --min-count"
    return "For more whole words, raise --max-token-bytes"


WORDPIECE = ModelType(
    train,
    memory=MERGING,
    options=(*ONE_VOCABULARY, "character_coverage"),
    pattern="bert",
    patterns=_PATTERNS,
    spacing=DROPPED,
    unk="[UNK]",
)
WORD = ModelType(
    train_words,
    memory=MemoryRates(per_word_byte=2),
    options=ONE_VOCABULARY,
    pattern="words",
    patterns=_PATTERNS,
    spacing=DROPPED,
)
