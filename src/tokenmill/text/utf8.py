"""Turning the text that a caller passes into bytes."""

from collections.abc import Iterable

from tokenmill import _native
from tokenmill.arrays.spans import Spans
from tokenmill.errors import InputError


def to_utf8(text: str | bytes, name: str = "the text") -> bytes:
    """Encode a string as UTF-8, and pass bytes through. Errors call the text by `name`."""
    if isinstance(text, bytes):
        return text
    if isinstance(text, bytearray | memoryview):
        return bytes(text)
    if not isinstance(text, str):
        raise InputError(f"{name} is {type(text).__name__}, not str or bytes")
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"{name} has a lone surrogate at index {error.start}, which is not Unicode text",
            "Pass the original bytes instead.",
        ) from None


def to_spans(texts: Iterable[str | bytes], name: str = "the text") -> Spans:
    """Do as `to_utf8` for many texts, and put them into one buffer."""
    if not isinstance(texts, list | tuple):
        # An iterator may fill the same buffer again for its next text, so that is copied at once.
        texts = [text if isinstance(text, str) else to_utf8(text, name) for text in texts]
    held = tuple(texts)
    if joined := _native.encode_texts(held):
        return Spans.between(*joined)
    return Spans.of([to_utf8(text, name) for text in held])
