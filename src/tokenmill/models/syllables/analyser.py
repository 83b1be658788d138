"""Turning words into syllable tokens, before any vocabulary is applied.

A token's key is its entry in the syllable table. A token is held as one number, its code: its key's
number, then two bits of position and two flags. The core lower-cases words and remembers their
tokens, so only the cutting of a new word is done here.
"""

from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from tokenmill import _native
from tokenmill.arrays.spans import Offsets, Spans, offsets_of
from tokenmill.errors import InputError
from tokenmill.models.syllables.keys import is_letters, key_of_character
from tokenmill.models.syllables.syllabifiers import (
    Syllabifier,
    cut_all,
    cut_all_by_name,
    syllabifier_for,
)
from tokenmill.recipe.functions import NamedFunction
from tokenmill.runtime import interpreters
from tokenmill.runtime.locks import RenewedLock
from tokenmill.text.characters import TABLE_SIZE, class_table, lower_case

Codes = NDArray[np.uint32]

# The low bits of a code, as in native/encode/syllable_analyser.h.
FLAG_BITS = 4
POSITION_SHIFT = 2
CAPITALIZED = 2
SPACE_AFTER = 1
# The positions of a token in its word.
WHOLE, FIRST, INNER, LAST = range(4)

WORDS_PER_STEP = 1 << 14
_MAX_CACHED_BYTES = 1 << 23
# Fewer letters are not worth another interpreter, and more might pass one of its limits.
_LETTERS_TO_SEND = range(1 << 13, 1 << 22)


class Analyser:
    """Cuts words into codes with a named syllabifier. It is safe to share between threads.

    It remembers the words that it has cut, so encoding gains from what training has seen.
    """

    def __init__(self, syllabifier: str) -> None:
        self.name = syllabifier
        self._core = _native.SyllableAnalyser(_lower_letters())
        self._lock = RenewedLock()  # a syllabifier need not be safe for threads
        self._is_shared = False  # whether two threads have ever had many words to cut at once

    def __reduce__(self) -> tuple[object, ...]:
        return Analyser, (self.name,)

    @cached_property
    def syllabify(self) -> Syllabifier:
        """The syllabifier. It is looked up late, since decoding does without it."""
        return syllabifier_for(self.name)

    def code_of(self, key: str) -> int:
        """Return the code of a key as a whole word, with no flags."""
        return self._core.code_of(key.encode())

    def keys_from(self, first: int) -> list[str]:
        """Return the keys that were seen so far, from the one with this number on."""
        return self._core.keys_from(first)

    def analyse(self, words: Spans) -> tuple[Codes, Offsets]:
        """Return the codes of some words' tokens, and each word's offset among them.

        The words have to come from the `syllables` pre-tokenizer.
        """
        all_codes = []
        all_counts = []
        for start in range(0, len(words), WORDS_PER_STEP):
            _native.check_interrupt()
            step = words.take(slice(start, start + WORDS_PER_STEP))
            codes, offsets = self._core.analyse(step, self._keys_of, _MAX_CACHED_BYTES)
            all_codes.append(codes)
            all_counts.append(np.diff(offsets))
        return np.concatenate(all_codes), offsets_of(np.concatenate(all_counts))

    def _keys_of(self, letters: bytes, others: bytes) -> str:
        """Return the keys of new words. A space follows each word, and each key."""
        characters = others.decode(errors="replace").split(" ")[:-1]
        return self._cut(letters.decode()) + "".join(f"{_as_one_key(c)} " for c in characters)

    def _cut(self, letters: str) -> str:
        """Cut words into syllables, in another interpreter if threads would wait for each other."""
        syllabify = self.syllabify
        if len(letters) in _LETTERS_TO_SEND and not isinstance(self.name, NamedFunction):
            # From then on no thread cuts many words here, where it would keep the GIL from all.
            self._is_shared |= self._lock.current.locked()
            if self._is_shared:
                function = f"{cut_all_by_name.__module__}:{cut_all_by_name.__name__}"
                syllables: str = interpreters.call(function, self.name, letters)
                return syllables
        with self._lock.current:
            return cut_all(syllabify, letters)


def _as_one_key(word: str) -> str:
    """Return the key of a word that is not letters."""
    if len(word) > 1 and word != "\r\n":
        raise InputError(
            f"{word[:80]!r} is not a word that the syllables pre-tokenizer gives",
            "Count the text with tokenmill.",
        )
    return key_of_character(word)


@cache
def _lower_letters() -> Codes:
    """Build a table of each letter in lower case. Other characters, such as Ⅷ and Ⓐ, have 0."""
    table = np.zeros(TABLE_SIZE, np.uint32)
    letters = np.flatnonzero(class_table({"letters": 1}))
    table[letters] = letters
    for code, lower in lower_case().items():
        if is_letters(lower):
            table[code] = ord(lower[0])
    return table
