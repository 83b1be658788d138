"""Words into tokens, before any vocabulary. Training and encoding share what it remembers.

A token is one number, its code: its key's number, then two bits of position and two flags.
"""

import threading
from array import array
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from tokenmill import _native
from tokenmill.models.syllables.keys import is_letters, key_of_character
from tokenmill.models.syllables.syllabifiers import Syllabifier, syllabifier_for
from tokenmill.spans import Offsets, offsets_of
from tokenmill.text.characters import lower_case

Codes = NDArray[np.uint32]

FLAG_BITS, POSITION_SHIFT, CAPITALIZED, SPACE_AFTER = 4, 2, 2, 1
WHOLE, FIRST, INNER, LAST = range(4)
_MOST_REMEMBERED, _LONGEST_REMEMBERED = 1 << 20, 64


class _KeyCodes(dict[str, int]):
    """Numbers each key when it is first seen."""

    def __init__(self) -> None:
        self.in_order: list[str] = []

    def __missing__(self, key: str) -> int:
        self[key] = code = len(self.in_order) << FLAG_BITS
        self.in_order.append(key)
        return code


class Analyser:
    def __init__(self, syllabifier: str) -> None:
        self.name = syllabifier
        self._key_codes = _KeyCodes()
        self.keys = self._key_codes.in_order
        self._known: dict[bytes, bytes] = {b"": b""}  # a word less its spaces, to its codes
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[object, ...]:
        return Analyser, (self.name,)

    @cached_property
    def syllabify(self) -> Syllabifier:
        """Looked for late, since decoding does without."""
        return syllabifier_for(self.name)

    def code_of(self, key: str) -> int:
        with self._lock:
            return self._key_codes[key]

    def analyse(self, words: Sequence[bytes]) -> tuple[Codes, Offsets]:
        """The codes of words that the `syllables` pattern cut, and where each word's begin."""
        _native.check_interrupt()
        bare = [word.rstrip(b" ") for word in words]
        with self._lock:
            if len(self._known) > _MOST_REMEMBERED:
                self._known.clear()
            known = self._known.get
            packed = [known(word) or self._learn(word) for word in bare]
        codes = np.frombuffer(bytearray().join(packed), np.uint32)
        offsets = offsets_of(np.fromiter(map(len, packed), np.int64, len(words)) // codes.itemsize)
        spaced = np.fromiter(map(bytes.__ne__, words, bare), bool, len(words))
        codes[offsets[1:][spaced & (np.diff(offsets) > 0)] - 1] |= SPACE_AFTER
        return codes, offsets

    def _learn(self, word: bytes) -> bytes:
        text = word.decode(errors="replace")
        if not is_letters(text):
            codes = array("I", [self._key_codes[key_of_character(text)]] if text else [])
        elif (lower := text.lower() if text.isascii() else text.translate(lower_case())) == text:
            codes = self._syllables(text)
        else:
            codes = array("I", self._known.get(lower.encode()) or self._learn(lower.encode()))
            self._mark_capitals(codes, text, lower)
        packed = codes.tobytes()
        if len(word) <= _LONGEST_REMEMBERED:
            self._known[word] = packed
        return packed

    def _syllables(self, word: str) -> "array[int]":
        codes = array("I", map(self._key_codes.__getitem__, self.syllabify(word)))
        if (last := len(codes) - 1) > 0:
            codes[0] |= FIRST << POSITION_SHIFT
            for index in range(1, last):
                codes[index] |= INNER << POSITION_SHIFT
            codes[last] |= LAST << POSITION_SHIFT
        return codes

    def _mark_capitals(self, codes: "array[int]", word: str, lower: str) -> None:
        if word[1:] == lower[1:]:
            codes[0] |= CAPITALIZED
            return
        if len(word) != len(lower):  # İ becomes two characters
            word = "".join(letter + letter.translate(lower_case())[1:] for letter in word)
        lengths = (len(self.keys[code >> FLAG_BITS]) for code in codes[:-1])
        for index, start in enumerate(accumulate(lengths, initial=0)):
            if word[start] != lower[start]:
                codes[index] |= CAPITALIZED
