"""The trainer of each --model, and the checks that come before any text is read."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from tokenmill.errors import UsageError
from tokenmill.models import bpe, char_bpe, unigram, wordpiece
from tokenmill.models.alphabet import BYTE_TOKENS
from tokenmill.models.byte_alphabet import unspell
from tokenmill.models.model import Model, Training, room_for_learning
from tokenmill.models.syllables import training as syllables
from tokenmill.options import flag_of, options_of
from tokenmill.recipe.schema import Recipe
from tokenmill.text.normalizers import WORD_MARK
from tokenmill.text.rules import TextRules

TRAINERS: dict[str, Callable[[Training], Model]] = {
    "bpe": bpe.train,
    "char-bpe": char_bpe.train,
    "char": char_bpe.train,
    "unigram": unigram.train,
    "wordpiece": wordpiece.train,
    "word": wordpiece.train_words,
    "syllable": syllables.train,
}
_NOT_FOR_SYLLABLES = (
    "vocab_size",
    "max_token_bytes",
    "byte_fallback",
    "character_coverage",
    "specials_at",
    "export",
    "template",
    "unk",
)


def check(recipe: Recipe, rules: TextRules) -> list[str]:
    """Refuse what cannot be trained, and return warnings about what can."""
    if recipe.model != "bpe":
        _refuse(recipe, ["superwords"], "It is for --model bpe.")
    if recipe.model == "syllable":
        _refuse(recipe, _NOT_FOR_SYLLABLES, "Its sizes are set by --max-syllables and the like.")
        syllables.check(recipe, rules.specials)
        return []
    _refuse(recipe, options_of(Recipe, ["syllables"]), "It is for --model syllable.")
    if recipe.byte_fallback and recipe.model in ("bpe", "wordpiece", "word"):
        raise UsageError(
            f"--model {recipe.model} has no --byte-fallback",
            "It is for char-bpe, unigram and char.",
        )
    smallest = replace(recipe, vocab_size=min(recipe.sweep, default=recipe.vocab_size))
    if (room := room_for_learning(smallest, rules)) < recipe.superwords:
        raise UsageError(
            f"--vocab-size {smallest.vocab_size} has room for {room:,} merges, "
            f"not for {recipe.superwords:,} superwords",
            "About a fifth of the vocabulary is a good number.",
        )
    is_bytes = recipe.model == "bpe"
    spellings = dict(zip(rules.specials, unspell(rules.specials), strict=True))
    for special, data in spellings.items():
        taken = len(special) == 1 or special in BYTE_TOKENS or WORD_MARK in special
        if len(data) == 1 if is_bytes else taken:
            raise UsageError(
                f"the special token {special!r} could also be the token of a byte or a piece",
                "Spell it another way.",
            )
    return [
        f"tokenizers and transformers will garble {special!r} when they decode it, since they take "
        "its accented letters for bytes; its id is not affected"
        for special, data in spellings.items()
        if is_bytes and data and not special.isascii()
    ]


def _refuse(recipe: Recipe, names: Iterable[str], remedy: str) -> None:
    for name in names:
        if getattr(recipe, name) != getattr(Recipe, name):
            raise UsageError(f"--model {recipe.model} has no {flag_of(name)}", remedy)
