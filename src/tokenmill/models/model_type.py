"""What a value of --model stands for: its trainer, its defaults and the options that it takes."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from tokenmill.catalog import MODELS
from tokenmill.counts.table import CountsTable
from tokenmill.errors import UsageError
from tokenmill.frozen import frozen_value
from tokenmill.models.alphabet import BYTE_TOKENS
from tokenmill.models.memory_use import MemoryRates
from tokenmill.models.model import Model, NativeModel, Training, room_for_learning
from tokenmill.recipe.groups import MODEL_GROUPS
from tokenmill.recipe.options import flag_of, options_of
from tokenmill.recipe.schema import Recipe
from tokenmill.text.normalizers import WORD_MARK
from tokenmill.text.rules import TextRules
from tokenmill.text.spacing import MARKED, Spacing

# Every model takes these training options, and those that its model type lists.
_COMMON_OPTIONS = ("min_count", "min_word_count", "chat_template", "copies")
# The options of a model whose tokens are single ids, and of one that also begins with characters.
ONE_VOCABULARY = (
    *("vocab_size", "max_token_bytes", "specials_at", "export"),
    *("template", "pair_template", "unk"),
)
CHARACTERS = (*ONE_VOCABULARY, "character_coverage", "byte_fallback")


def check_room(recipe: Recipe, rules: TextRules) -> None:
    """Refuse a --vocab-size, or a sweep's smallest, that cannot hold what it has to."""
    smallest = replace(recipe, vocab_size=min(recipe.sweep, default=recipe.vocab_size))
    room = room_for_learning(smallest, rules)
    if room < recipe.superwords:
        raise UsageError(
            f"--vocab-size {smallest.vocab_size} has room for {room:,} merges, "
            f"not for {recipe.superwords:,} superwords",
            "About a fifth of the vocabulary is a good number.",
        )


def ambiguous_special(special: str) -> UsageError:
    """Make the error for a special token that is spelled as an ordinary token could be."""
    return UsageError(
        f"the special token {special!r} could also be the spelling of an ordinary token",
        "Spell it another way.",
    )


def _check_character_model(recipe: Recipe, rules: TextRules) -> list[str]:
    """Refuse a special that is one character or a byte token, or that holds the word mark."""
    check_room(recipe, rules)
    for special in rules.specials:
        if len(special) == 1 or special in BYTE_TOKENS or WORD_MARK in special:
            raise ambiguous_special(special)
    return []


@frozen_value
class ModelType:
    """A value of --model. The defaults are those of a model like SentencePiece's."""

    train: Callable[[Training], Model]
    memory: MemoryRates
    options: Collection[str] = CHARACTERS  # those that it takes besides the common ones
    # Before any text is read: refuses what cannot be trained, and returns warnings.
    check: Callable[[Recipe, TextRules], list[str]] = _check_character_model
    pattern: str = "spaces"  # the default of --pattern
    spacing: Spacing = MARKED
    unk: str | None = "<unk>"  # the default of --unk
    min_count: int = 2  # the default of --min-count
    is_byte_level: bool = False
    # The class of what it trains, which names the engine, the file format and a token's columns.
    model_class: type[Model] = NativeModel  # type: ignore[type-abstract]
    # The only patterns that it works with, if it does not take every general one.
    patterns: tuple[str, ...] | None = None
    # Or else those that it takes besides the general ones.
    more_patterns: tuple[str, ...] = ()
    # The groups of options that are its own, and are left out of other models' stored recipes.
    option_groups: tuple[str, ...] = ()
    has_size: bool = True  # whether it learns as many tokens as --vocab-size has room for
    # Counts the parts of words that it learns from, if its memory depends on those.
    segments: Callable[[CountsTable], Iterator[CountsTable]] | None = None


def check_training(recipe: Recipe, rules: TextRules) -> list[str]:
    """Refuse what cannot be trained, and return warnings about what can."""
    model_type = recipe.model_type
    if recipe.copies > 1 and not recipe.export:
        raise UsageError("--copies writes an export several times", "Name one with --export.")
    accepted = (*_COMMON_OPTIONS, *model_type.options)
    for name in (*options_of(Recipe, ["train", *MODEL_GROUPS]), "unk"):
        is_changed = getattr(recipe, name) != getattr(Recipe, name)
        if is_changed and name not in accepted:
            models = [model for model, other in MODELS.items() if name in other.options]
            raise UsageError(
                f"--model {recipe.model} has no {flag_of(name)}",
                f"It is for --model {', '.join(models)}. "
                f"This one takes {', '.join(map(flag_of, model_type.options))}.",
            )
    return model_type.check(recipe, rules)
