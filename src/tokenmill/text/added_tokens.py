"""Special and other added tokens, which are cut out of a text before it is pre-tokenized."""

import unicodedata
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Offsets, Spans
from tokenmill.frozen import frozen_value

_MAX_CHARACTER_BYTES = 4
_JOINERS = "\u200c\u200d"
_SEPARATOR_CONTROLS = "\x1c\x1d\x1e\x1f"  # whitespace to Python, but not to tokenizers


@frozen_value
class AddedToken:
    """A token that is matched in the text as a whole, with the flags of tokenizer.json.

    The fields and their order are part of fingerprints.
    """

    content: str
    special: bool = True
    normalized: bool = False  # it is matched in the normalized text
    single_word: bool = False  # it is not matched next to a word character
    lstrip: bool = False  # it swallows the whitespace before it
    rstrip: bool = False  # it swallows the whitespace after it


@frozen_value
class Finds:
    """The matches of some spellings in some texts, in order. Each array has an entry per match."""

    owners: Offsets  # the index of its text
    starts: Offsets  # offsets in the texts' buffer
    ends: Offsets
    spellings: Offsets  # the index of its spelling

    def __len__(self) -> int:
        return len(self.owners)


class Finder:
    """A search for several spellings at once. An empty spelling is never found."""

    def __init__(self, spellings: Sequence[bytes]) -> None:
        self.spellings = spellings
        self._lengths = np.array([len(spelling) for spelling in spellings], np.int64)
        self._native = _native.TokenFinder(Spans.of(spellings))

    def __reduce__(self) -> tuple[object, ...]:
        return Finder, (self.spellings,)

    def find(self, texts: Spans) -> Finds:
        """Find the spellings. Of matches that overlap, the leftmost wins, and then the longest."""
        owners, starts, spellings = self._native.find(texts).reshape(-1, 3).T.copy()
        return Finds(owners, starts, starts + self._lengths[spellings], spellings)


def outside_of(finds: Finds, spans: Spans) -> Finds:
    """Keep the matches that overlap none of some spans, which are in order, in the same buffer."""
    following = spans.ends.searchsorted(finds.starts, "right")
    keep = np.append(spans.starts, len(spans.data))[following] >= finds.ends
    return Finds(finds.owners[keep], finds.starts[keep], finds.ends[keep], finds.spellings[keep])


def apply_flags(
    finds: Finds, texts: Spans, tokens: Sequence[AddedToken], parse_specials: bool
) -> Finds:
    """Keep the matches that their tokens' flags allow, widened by the whitespace they swallow."""
    is_wanted = np.array([parse_specials or not token.special for token in tokens])
    needs_context = np.array([each.single_word or each.lstrip or each.rstrip for each in tokens])
    keep = is_wanted[finds.spellings]
    starts = finds.starts.copy()
    ends = finds.ends.copy()
    buffer = texts.data.data
    for index in np.flatnonzero(keep & needs_context[finds.spellings]).tolist():
        token = tokens[finds.spellings[index]]
        owner = finds.owners[index]
        before = buffer[texts.starts[owner] : starts[index]]
        after = buffer[ends[index] : texts.ends[owner]]
        if token.single_word and _touches_word(before, after):
            keep[index] = False
        if token.lstrip:
            starts[index] -= _whitespace_bytes(before, backwards=True)
        if token.rstrip:
            ends[index] += _whitespace_bytes(after, backwards=False)
    return _without_overlaps(
        Finds(finds.owners[keep], starts[keep], ends[keep], finds.spellings[keep])
    )


def _without_overlaps(finds: Finds) -> Finds:
    """Let no match start before the one before it ends.

    If a token lies within the whitespace that another swallowed, the text goes on after that
    token, as in tokenizers. So its start may come to be after its end.
    """
    starts = finds.starts.copy()
    in_same_text = finds.owners[1:] == finds.owners[:-1]
    np.maximum(starts[1:], finds.ends[:-1], out=starts[1:], where=in_same_text)
    return Finds(finds.owners, starts, finds.ends, finds.spellings)


def _decode(data: memoryview) -> str:
    return str(data, errors="surrogateescape")


def _touches_word(before: memoryview, after: memoryview) -> bool:
    """Tell whether the text before a match ends, or the text after it begins, in a word."""
    last = _decode(before[-_MAX_CHARACTER_BYTES:])[-1:]
    first = _decode(after[:_MAX_CHARACTER_BYTES])[:1]
    return any(map(_is_word_character, last + first))


def _is_word_character(character: str) -> bool:
    category = unicodedata.category(character)
    return category[0] in "LM" or category in ("Nd", "Nl", "Pc") or character in _JOINERS


def _is_whitespace(character: str) -> bool:
    return character.isspace() and character not in _SEPARATOR_CONTROLS


def _whitespace_bytes(data: memoryview, backwards: bool) -> int:
    """Measure the whitespace at one end of `data`, without decoding all of it."""
    window = 16
    while True:
        text = _decode(data[-window:])[::-1] if backwards else _decode(data[:window])
        size = len("".join(takewhile(_is_whitespace, text)).encode())
        # Nearer to its edge, the window may have cut a whitespace character in two.
        if size + _MAX_CHARACTER_BYTES <= window:
            return size
        window *= 4
