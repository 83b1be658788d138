"""Normalizers, with the results that tokenizers gives.

These functions are their only implementation. The core calls them once for each distinct character
with its accents, and remembers the result.
"""

import base64
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import cast, get_args

from tokenmill import _native
from tokenmill.arrays.spans import Bytes
from tokenmill.recipe.training_options import NormalizerName
from tokenmill.text.characters import Form, class_table, lower_case, normal_form, runs_of
from tokenmill.text.charsmap import Charsmap

WORD_MARK = "\u2581"  # how SentencePiece spells a space
CHARSMAP_PREFIX = "charsmap:"  # the rest of such a normalizer's name is its table
NORMAL_FORMS = ("nfc", "nfd", "nfkc", "nfkd")
_BERT_IDEOGRAPHS = (
    "([\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df\U0002a700-\U0002b81f"
    "\U0002b920-\U0002ceaf\U0002f800-\U0002fa1f])"
)


def _normal_form(form: Form, text: str) -> str:
    """Put a text into a Unicode normal form, as tokenizers does."""
    if unicodedata.is_normalized(form, text):
        return text
    # tokenizers has Unicode 9, to which later characters are inert. On the characters that it
    # knows, every later version of Unicode agrees with it.
    return runs_of("normalizable").sub(lambda run: normal_form(form, run[0]), text)


def _plain_spaces(text: str) -> str:
    """Replace each whitespace character with a space."""
    return runs_of("whitespace").sub(lambda run: " " * len(run[0]), text)


NORMALIZERS: dict[str, Callable[[str], str]] = {
    "nfc": partial(_normal_form, "NFC"),
    "nfd": partial(_normal_form, "NFD"),
    "nfkc": partial(_normal_form, "NFKC"),
    "nfkd": partial(_normal_form, "NFKD"),
    "lowercase": lambda text: text.translate(lower_case()),
    "drop-marks": lambda text: runs_of("marks").sub("", text),
    "bert-clean": lambda text: _plain_spaces(runs_of("bert-controls").sub("", text)),
    "bert-ideographs": lambda text: re.sub(_BERT_IDEOGRAPHS, r" \1 ", text),
    "bert-marks": lambda text: runs_of("bert-marks").sub("", text),
    "plain-spaces": _plain_spaces,
    "marks-to-spaces": lambda text: text.replace(WORD_MARK, " "),
}

# The values of --normalize that are not just a normalizer's name. Only decomposed accents can be
# stripped.
_NAMES_OF_CHOICE = {
    "strip-accents": ("nfd", "drop-marks"),
    "bert-accents": ("nfd", "bert-marks"),
    "bert-chinese": ("bert-ideographs",),
}


def normalizers_of(choices: Sequence[str]) -> tuple[str, ...]:
    """Return the names of the normalizers that the values of --normalize stand for."""
    return tuple(name for choice in choices for name in _NAMES_OF_CHOICE.get(choice, (choice,)))


def choices_of(names: Sequence[str]) -> tuple[str, ...]:
    """Return the values of --normalize from which `normalizers_of` gives these names.

    A normalizer that no value stands for is left out.
    """
    by_last_name = {normalizers_of([choice])[-1]: choice for choice in get_args(NormalizerName)}
    return tuple(by_last_name[name] for name in names if name in by_last_name)


def is_in_forms(names: Sequence[str], text: str) -> bool:
    """Tell whether a text is already in each of the named `NORMAL_FORMS`."""
    return all(unicodedata.is_normalized(cast(Form, name.upper()), text) for name in names)


def has_charsmap(names: Sequence[str]) -> bool:
    """Tell whether one of the named normalizers is SentencePiece's table."""
    return any(name.startswith(CHARSMAP_PREFIX) for name in names)


@cache
def normalizer(name: str) -> Callable[[str], str]:
    """Return the normalizer of this name."""
    if name in NORMALIZERS:
        return NORMALIZERS[name]
    return Charsmap(base64.b64decode(name.removeprefix(CHARSMAP_PREFIX)))


def normalize(names: Sequence[str], text: bytes) -> bytes:
    """Run the named normalizers in turn. Bytes that are not UTF-8 pass unchanged."""
    decoded = text.decode(errors="surrogateescape")
    for name in names:
        decoded = normalizer(name)(decoded)
    return decoded.encode(errors="surrogateescape")


def joining_table(for_charsmap: bool) -> Bytes:
    """Build a table of whether each code point is normalized together with the one before."""
    joins_previous = class_table({"joining": 1})
    # A charsmap works on graphemes, and CR LF is one grapheme.
    joins_previous[ord("\n")] = for_charsmap
    return joins_previous


def rewriter(names: Sequence[str]) -> _native.Rewriter:
    """Build the core's fast version of `normalize`, for many texts."""
    return _native.Rewriter(joining_table(has_charsmap(names)), partial(normalize, names))
