"""Normalizers, with the results that tokenizers gives."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from tokenmill.spans import Spans


@cache
def _normalizable_runs() -> re.Pattern[str]:
    _, _, table = Path(__file__).with_name("normalization_ranges.txt").read_text().partition("\n")
    ranges = re.sub("[0-9A-F]+", lambda code: f"\\U{code[0]:0>8}", table)
    return re.compile(f"[{''.join(ranges.split())}]+")


def _nfc(text: str) -> str:
    if unicodedata.is_normalized("NFC", text):
        return text
    # tokenizers has Unicode 9, to which later characters are inert. On the characters that it
    # knows, every later version of Unicode agrees with it.
    return _normalizable_runs().sub(lambda run: unicodedata.normalize("NFC", run[0]), text)


NORMALIZERS: dict[str, Callable[[str], str]] = {"nfc": _nfc}


def normalize(text: bytes, names: Sequence[str]) -> bytes:
    """Bytes that are not UTF-8 pass unchanged."""
    if not names or text.isascii():
        return text
    decoded = normalized = text.decode(errors="surrogateescape")
    for name in names:
        normalized = NORMALIZERS[name](normalized)
    return text if normalized is decoded else normalized.encode(errors="surrogateescape")


def normalize_all(texts: Spans, names: Sequence[str]) -> Spans:
    if not names:
        return texts
    pairs = ((text, normalize(text, names)) for text in texts)
    return texts.replace({index: new for index, (old, new) in enumerate(pairs) if new is not old})
