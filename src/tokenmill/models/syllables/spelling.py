"""Cut a word into syllables by its spelling alone.

One pattern matches an English syllable, and a much smaller one a syllable of any other language.
Every repeat in them is bounded, which keeps the pieces short and the time linear.
"""

import re
import unicodedata
from functools import lru_cache

from tokenmill.models.syllables.letters import is_vowel, split_letters

_V = "[aeiouy]"
_C = "[^aeiouy]"

# Looks back from just after an e, and is true where that e is not sounded.
_SILENT_E = rf"""
    (?<={_C}e) (?<![^aeiouylrw]le) (?<![^aeiouyr]re)
    (?: $
      | d (?<![td]ed) $
      | s (?<![cgsxz]es) (?<![cs]hes) $
      | (?:ly|ments?|ful|less|ness)
    )
"""

# Looks both ways from between two vowels, and is true where they are sounded apart.
_HIATUS = r"""
    ing
  | (?<=i) (?<![cstx]i) [aou]
  | (?<=u) [ao]
  | (?<=e) o
  | (?<=y) (?!e[sd]?$)
"""

# Vowel letters that stand for a consonant.
_GLIDE = rf"""
    u (?<=[qg]u) (?={_V})
  | y (?<=^y) (?={_V})
"""

_ONSET = r"""
    s?(?:[cp][lr]?|tr?|qu) | [bfg][lr] | (?:d|th|ph|ch)r | s[klmnw] | s?ch | [pstw]h
  | [bdfgjlmnrsvwz] | (?<!c)k | (?<!g)h | [dfgkptz]le
"""

_ENGLISH_SYLLABLE = re.compile(
    rf"""
    {_C}{{0,4}}+ (?:{_GLIDE})?
    {_V} (?: (?={_V}) (?!{_HIATUS}) . ){{0,3}}+
    (?: .{{0,7}}? (?= $ | (?:{_ONSET})? (?: [aiouy] | e(?!{_SILENT_E}) ) ) | {_C}{{0,4}} )
    | .
    """,
    re.VERBOSE,
)

# Other words are matched as a string of these kinds, one for each letter.
_VOWEL = "a"
_LONE_VOWEL = "я"  # Cyrillic: a syllable even beside another vowel
_OBSTRUENT = "t"
_LIQUID = "r"
_AITCH = "h"
_CLOSER = "ь"  # belongs with the letter before it
_OTHER_CONSONANT = "n"
_STANDS_ALONE = "字"

_CONSONANT_KINDS = {
    **dict.fromkeys("bcdfgkptβγδθκπτφχбвгдкптфх", _OBSTRUENT),
    **dict.fromkeys("lrłλρлр", _LIQUID),
    **dict.fromkeys("ьъиу", _CLOSER),  # и and у are here as the bases of й and ў
    "h": _AITCH,
}

_CONSONANT = f"[{_OBSTRUENT}{_LIQUID}{_AITCH}{_CLOSER}{_OTHER_CONSONANT}]"
_OTHER_SYLLABLE = re.compile(
    rf"""
    {_CONSONANT}{{0,5}}+ (?: {_VOWEL}{{1,4}}+ | {_LONE_VOWEL} )
    (?: {_CONSONANT}{{0,6}}?
        (?= (?: {_OBSTRUENT}{_AITCH}?{_LIQUID} | (?!{_CLOSER}){_CONSONANT}[{_AITCH}{_CLOSER}]? )?
            [{_VOWEL}{_LONE_VOWEL}] )
      | {_CONSONANT}{{0,6}} )
    | .
    """,
    re.VERBOSE,
)


def syllabify(word: str) -> list[str]:
    """Cut a run of letters and combining marks into non-empty slices that join to it."""
    lowered = word.lower()
    if lowered.isascii():
        syllables = _ENGLISH_SYLLABLE.findall(lowered)
        return syllables if lowered == word else _cut_like(syllables, word)
    letters = split_letters(word)
    kinds = "".join(map(_kind, letters))
    return ["".join(letters[m.start() : m.end()]) for m in _OTHER_SYLLABLE.finditer(kinds)]


def _cut_like(syllables: list[str], word: str) -> list[str]:
    end = 0
    return [word[end : (end := end + len(syllable))] for syllable in syllables]


@lru_cache(maxsize=1 << 14)
def _kind(letter: str) -> str:
    base = unicodedata.normalize("NFD", letter[0].lower())[0]
    script = unicodedata.name(base, "").partition(" ")[0]
    if script not in ("LATIN", "GREEK", "CYRILLIC"):
        return _STANDS_ALONE
    if is_vowel(letter):
        return _LONE_VOWEL if script == "CYRILLIC" else _VOWEL
    return _CONSONANT_KINDS.get(base, _OTHER_CONSONANT)
