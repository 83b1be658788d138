"""Colour, and keeping users' text from being taken for terminal commands."""

import os
import re
from typing import TextIO

BOLD, DIM, RED, YELLOW = "1", "2", "1;31", "1;33"

# Controls, the marks that reorder text, line and paragraph separators, and lone surrogates.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def has_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    return bool(os.environ.get("FORCE_COLOR")) or stream.isatty()


def paint(text: str, style: str, stream: TextIO) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if has_colour(stream) else text


def printable(text: str, keep: str = "") -> str:
    """The text with control characters written as escapes, except those in `keep`."""
    return _UNSAFE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def notice(label: str, style: str, message: str, stream: TextIO) -> None:
    print(f"{paint(label + ':', style, stream)} {printable(message)}", file=stream)
