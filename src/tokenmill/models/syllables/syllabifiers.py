"""Syllabifiers by name. Each cuts a lower-cased run of letters into syllables."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain, pairwise

from tokenmill.errors import UsageError, suggest
from tokenmill.models.syllables.letters import is_vowel
from tokenmill.recipe.functions import NamedFunction

Syllabifier = Callable[[str], Sequence[str]]

DEFAULT = "spelling"
_LONGEST_HYPHENATED = 64


def syllabifier_for(name: str) -> Syllabifier:
    """Return a built-in syllabifier, or the function that the user has named."""
    if isinstance(name, NamedFunction):
        return _checked(name)
    if name == DEFAULT:
        return _by_spelling()
    if name.startswith("pyphen:"):
        return _hyphenator(name.removeprefix("pyphen:"))
    raise UsageError(
        f"the syllabifier {name} is not built in, and a function that only a file names is not run",
        "If you trust it, name it yourself with --syllabifier MODULE:FUNCTION. The built-in ones "
        "are spelling and pyphen:LANGUAGE.",
    )


def cut_all(syllabify: Syllabifier, words: str) -> str:
    """Cut many words. A space follows each of them, and each syllable of the result."""
    syllables = chain.from_iterable(map(syllabify, words.split(" ")[:-1]))
    return " ".join([*syllables, ""])


def cut_all_by_name(name: str, words: str) -> str:
    """Do as `cut_all` with a built-in syllabifier. This runs in another interpreter."""
    return cut_all(_built_in(name), words)


@cache
def _built_in(name: str) -> Syllabifier:
    return syllabifier_for(name)


def _checked(named: NamedFunction) -> Syllabifier:
    """Wrap a user's function, so that its errors and wrong results are reported with the word."""
    remedy = "It has to return a list of syllables that are not empty and join to the word."

    def syllabify(word: str) -> list[str]:
        try:
            result = named.function(word)
            syllables = list(result)
            is_valid = not isinstance(result, str) and all(syllables) and "".join(syllables) == word
        except Exception as error:
            raise UsageError(f"{named} failed on {word[:80]!r}: {error!r}", remedy) from error
        if not is_valid:
            shown = result if isinstance(result, str) else syllables
            raise UsageError(f"{named} cut {word[:80]!r} into {shown[:80]!r}", remedy)
        return syllables

    return syllabify


def _hyphenator(language: str) -> Syllabifier:
    """Make a syllabifier from pyphen's hyphenation patterns for a language."""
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
        patterns.hd.cache.clear()  # or it would keep every word
        syllables = []
        for start, end in pairwise([*cuts, len(word)]):
            syllables += _cut_other_scripts(word[start:end])
        return syllables

    return syllabify


def _has_vowel(text: str) -> bool:
    return any(map(is_vowel, text))


def _cut_other_scripts(syllable: str) -> list[str]:
    """Cut a syllable again by its spelling, unless it is all Latin, Greek or Cyrillic."""
    codes = map(ord, syllable)
    is_european = all(code < 0x530 or 0x1E00 <= code < 0x2000 for code in codes)
    return [syllable] if is_european else _by_spelling()(syllable)


@cache
def _by_spelling() -> Callable[[str], list[str]]:
    """Import the default syllabifier late, so that other models do not wait for its regexes."""
    from tokenmill.models.syllables.spelling import syllabify

    return syllabify
