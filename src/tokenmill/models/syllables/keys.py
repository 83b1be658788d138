"""The keys of the syllable table: a syllable's own text, or a character wrapped in its type."""

import re
from enum import IntEnum
from string import digits, punctuation

from tokenmill.text.characters import runs_of

PAD, UNKNOWN = "<pad>", "<unk>"
_WRAPPED = re.compile(r"<(num|punct|char)_(.+)>", re.DOTALL)


class TokenType(IntEnum):
    SYLLABLE, NUMBER, PUNCTUATION, OTHER = range(4)


_TYPES = {"num": TokenType.NUMBER, "punct": TokenType.PUNCTUATION, "char": TokenType.OTHER}


def is_letters(text: str) -> bool:
    return text.isalpha() if text.isascii() else bool(runs_of("letters").fullmatch(text))


def key_of_character(character: str) -> str:
    if runs_of("numbers").match(character):
        return f"<num_{character}>"
    if runs_of("bert-punctuation").match(character):  # Unicode's, and all of ASCII's
        return f"<punct_{character}>"
    return "<char_\n>" if character.startswith("\r") else f"<char_{character}>"


def read_key(key: str) -> tuple[TokenType, str]:
    """A key's type and text. A special token is OTHER, and stands for itself."""
    if wrapped := _WRAPPED.fullmatch(key):
        return _TYPES[wrapped[1]], wrapped[2]
    return TokenType.SYLLABLE if is_letters(key) else TokenType.OTHER, key


def always_kept() -> list[str]:
    return [key_of_character(character) for character in f"{digits}{punctuation}\n"]
