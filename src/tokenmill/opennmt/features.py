"""Source features: `word￨f0￨f1`. Each token has its own, and keeps them when the text changes."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache

from tokenmill.text.characters import normal_form

SEPARATOR = "￨"
Features = tuple[str, ...]

_MARKUP = re.compile(r"｟mrk_[^｠]*｠|[￭▁\s]|@@$")
_BYTE_PIECE = re.compile(r"<0x([0-9A-F]{2})>")
_LOOKS_BACK = re.compile(r"￭|｟mrk_end_")


def take_features(
    words: list[str], count: int, defaults: Features
) -> tuple[list[str], list[Features]]:
    """The bare words, and the features of each. Raises ValueError if the line breaks the rule."""
    if defaults and not any(SEPARATOR in word for word in words):
        return words, [defaults] * len(words)
    fields = [word.split(SEPARATOR) if word else [""] * (count + 1) for word in words]
    for word, parts in zip(words, fields, strict=True):
        if len(parts) != count + 1:
            raise ValueError(f"{word[:80]!r} has {len(parts) - 1} of {count} features")
    return [parts[0] for parts in fields], [tuple(parts[1:]) for parts in fields]


@lru_cache(1 << 16)
def _letters(token: str) -> bytes:
    """What is left of a token's text through tokenizing, changes of case and normalizing."""
    if byte := _BYTE_PIECE.fullmatch(token):
        return bytes.fromhex(byte[1])
    letters = normal_form("NFKD", _MARKUP.sub("", token).casefold())
    return "".join(c for c in letters if not unicodedata.combining(c)).encode()


def origins(old: Sequence[str], new: Sequence[str]) -> list[int]:
    """For each new token, the old one that its first letter came from, or else the nearest."""
    owners = [index for index, token in enumerate(old) for _ in _letters(token)] or [0]
    before, after = (b"".join(map(_letters, tokens)) for tokens in (old, new))
    sources: Sequence[int] = range(len(after)) if before == after else _matched(before, after)
    found, position = [], 0
    for token in new:
        size = len(_letters(token))
        # Markup has no letters. What closes something belongs to the token before, all else to
        # the one after.
        at = max(0, position - 1) if not size and _LOOKS_BACK.match(token) else position
        source = sources[at] if at < len(sources) else len(owners)
        found.append(owners[min(source, len(owners) - 1)])
        position += size
    return found


def _matched(before: bytes, after: bytes) -> list[int]:
    """For each byte of `after`, its place in `before`."""
    # Comparing takes quadratic time, unless frequent letters may be passed over.
    matcher = SequenceMatcher(None, before, after, autojunk=len(after) > 2000)
    places = []
    for _, start, end, new_start, new_end in matcher.get_opcodes():
        size = new_end - new_start
        # What replaces a stretch is spread over it. What is inserted goes with the byte before.
        first = start if end > start else max(0, start - 1)
        places += [first + step * (end - start) // size for step in range(size)]
    return places
