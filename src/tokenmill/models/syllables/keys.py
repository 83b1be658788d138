"""The keys of the syllable table: a syllable's own text, or a character wrapped in its type."""

import re
from enum import IntEnum
from string import digits, punctuation

from tokenmill.text.characters import runs_of

PAD = "<pad>"
UNKNOWN = "<unk>"
_WRAPPED = re.compile(r"<(num|punct|char)_(.+)>", re.DOTALL)


class TokenType(IntEnum):
    """The values of the column `token_type`."""

    SYLLABLE = 0
    NUMBER = 1
    PUNCTUATION = 2
    OTHER = 3


_TYPES = {"num": TokenType.NUMBER, "punct": TokenType.PUNCTUATION, "char": TokenType.OTHER}


def is_letters(text: str) -> bool:
    """Tell whether a text is one or more letters and combining marks, and nothing else."""
    return text.isalpha() if text.isascii() else bool(runs_of("letters").fullmatch(text))


def key_of_character(character: str) -> str:
    """Return the key of a character that is not a letter. CR and CR LF get the key of LF."""
    if runs_of("numbers").match(character):
        return f"<num_{character}>"
    if runs_of("bert-punctuation").match(character):  # Unicode's, and all of ASCII's
        return f"<punct_{character}>"
    return "<char_\n>" if character.startswith("\r") else f"<char_{character}>"


def read_key(key: str) -> tuple[TokenType, str]:
    """Return a key's type and text. A special token is OTHER, and stands for itself."""
    if is_letters(key):
        return TokenType.SYLLABLE, key
    if wrapped := _WRAPPED.fullmatch(key):
        return _TYPES[wrapped[1]], wrapped[2]
    return TokenType.OTHER, key


def always_kept() -> list[str]:
    """Return the keys that every syllable table has: ASCII's digits and punctuation, and LF."""
    return [key_of_character(character) for character in f"{digits}{punctuation}\n"]
