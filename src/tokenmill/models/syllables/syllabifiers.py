"""The function behind a syllabifier's name. It cuts a lower-cased run of letters into pieces."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise

from tokenmill.errors import UsageError, suggest
from tokenmill.models.syllables.letters import is_vowel
from tokenmill.recipe.functions import NamedFunction

Syllabifier = Callable[[str], Sequence[str]]

DEFAULT = "spelling"
_LONGEST_HYPHENATED = 64


def syllabifier_for(name: str) -> Syllabifier:
    if isinstance(name, NamedFunction):
        return _checked(name)
    if name == DEFAULT:
        return _by_spelling()
    if name.startswith("pyphen:"):
        return _hyphenator(name.removeprefix("pyphen:"))
    raise UsageError(
        f"the syllabifier {name} is not built in, and a function is never run on a file's word",
        "If you trust it, name it yourself with --syllabifier MODULE:FUNCTION. The built-in ones "
        "are spelling and pyphen:LANGUAGE.",
    )


def _checked(named: NamedFunction) -> Syllabifier:
    def syllabify(word: str) -> list[str]:
        remedy = "It has to return a list of pieces that are not empty and join to the word."
        try:
            result = named.function(word)
            pieces = list(result)
            fits = not isinstance(result, str) and all(pieces) and "".join(pieces) == word
        except Exception as error:
            raise UsageError(f"{named} failed on {word[:80]!r}: {error!r}", remedy) from error
        if not fits:
            shown = result if isinstance(result, str) else pieces
            raise UsageError(f"{named} cut {word[:80]!r} into {shown[:80]!r}", remedy)
        return pieces

    return syllabify


def _hyphenator(language: str) -> Syllabifier:
    try:
        import pyphen
    except ImportError:
        raise UsageError("this needs the package pyphen", "Run: pip install pyphen") from None
    if pyphen.language_fallback(language) is None:
        hint = suggest(language, pyphen.LANGUAGES) or "Name one such as de_DE or fr."
        raise UsageError(f"pyphen has no patterns for {language!r}", hint)
    patterns = pyphen.Pyphen(lang=language, left=1, right=1, cache=False)

    def syllabify(word: str) -> list[str]:
        # Patterns leave other scripts whole, which would make one huge unknown token.
        if len(word) > _LONGEST_HYPHENATED or not _has_vowel(word):
            return _by_spelling()(word)
        cuts = [0]
        for cut in patterns.positions(word):
            # So close to the ends, patterns also cut off lone consonants.
            if _has_vowel(word[cuts[-1] : cut]) and _has_vowel(word[cut:]) and word[cut].isalpha():
                cuts.append(int(cut))
        patterns.hd.cache.clear()
        pieces = (word[start:end] for start, end in pairwise([*cuts, len(word)]))
        return [part for piece in pieces for part in _apart_from_other_scripts(piece)]

    return syllabify


def _has_vowel(text: str) -> bool:
    return any(map(is_vowel, text))


def _apart_from_other_scripts(piece: str) -> list[str]:
    is_european = all(ord(letter) < 0x530 or 0x1E00 <= ord(letter) < 0x2000 for letter in piece)
    return [piece] if is_european else _by_spelling()(piece)


@cache
def _by_spelling() -> Callable[[str], list[str]]:
    """Its patterns take a while to compile, which other models should not wait for."""
    from tokenmill.models.syllables.spelling import syllabify

    return syllabify
