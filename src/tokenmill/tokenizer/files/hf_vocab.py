"""The vocabulary and the merges of a tokenizer.json, read without a large dict of Python's."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Spans
from tokenmill.models.model import Merges
from tokenmill.recipe.training_options import MAX_VOCAB_SIZE


class Vocab(Mapping[str, int]):
    """The id of each token in a model's `vocab` object. An empty token cannot be looked up."""

    def __init__(self, json: msgspec.Raw) -> None:
        """Read the object, or raise ValueError."""
        self._json = json
        if not self._scan():
            ids = self._parse()
            self.entries = len(ids)
            self.tokens = by_id(ids)
            self._index = _native.TokenIndex(Spans.of_strings(self.tokens))

    def _scan(self) -> bool:
        """Read it quickly, if distinct tokens have the ids from 0 on, in order."""
        spellings, shape = _strings(self._json)
        ids = np.arange(len(spellings))
        numbers = msgspec.json.encode(ids.tolist())[1:-1].replace(b",", b',":')
        if shape != b'{":%b}' % numbers or len(ids) > MAX_VOCAB_SIZE:
            return False
        self.entries = len(ids)
        self.tokens = _native.decode_texts(spellings)
        self._index = _native.TokenIndex(spellings)
        return np.array_equal(self._index.find(spellings), ids)

    def _parse(self) -> dict[str, int]:
        return msgspec.json.decode(self._json, type=dict[str, int])

    def __getitem__(self, token: str) -> int:
        for token_id in self.ids_of([token]):
            return token_id
        raise KeyError(token)

    def __iter__(self) -> Iterator[str]:
        return filter(None, self.tokens)

    def __len__(self) -> int:
        return len(self.tokens) - self.tokens.count("")

    def ids_of(self, tokens: Iterable[str]) -> list[int]:
        """Return the ids of those of some tokens that it has."""
        ids = self._index.find(Spans.of([token.encode() for token in tokens])).tolist()
        return [token_id for token_id in ids if token_id < len(self.tokens)]

    def merges(self, json: msgspec.Raw) -> Merges:
        """Return the left, right and new id of each merge in a list, or raise ValueError."""
        if (parts := _parts(*_strings(json))) is not None:
            results = Spans(parts.data, parts.starts[::2].copy(), parts.ends[1::2].copy())
            of_parts = self._index.find(parts).reshape(-1, 2)
            merges = np.column_stack([of_parts, self._index.find(results)])
            if merges.max(initial=0) < len(self.tokens):
                return merges
        return read_merges(parse_merges(json), self._parse())  # which says what is wrong


def _strings(json: msgspec.Raw) -> tuple[Spans, bytes]:
    """Return the strings in some JSON, and its shape, which has a quote in place of each."""
    data, offsets, shape = _native.read_json_strings(np.frombuffer(json, np.uint8))
    return Spans.between(data, offsets), shape


def _parts(texts: Spans, shape: bytes) -> Spans | None:
    """Return the two parts of each merge, with nothing between them, if it has two."""
    if shape == b"[%b]" % (b'[","],' * (len(texts) // 2))[:-1]:
        return texts
    spaces = _native.find_byte(texts.data, ord(" "))
    if shape != b"[%b]" % (b'",' * len(texts))[:-1] or len(spaces) != len(texts):
        return None
    starts = np.column_stack([texts.starts, spaces + 1]).ravel()
    ends = np.column_stack([spaces, texts.ends]).ravel()
    return Spans(texts.data, starts, ends).compact() if (starts <= ends).all() else None


def parse_merges(json: msgspec.Raw) -> list[str | tuple[str, str]]:
    """Parse a list of merges."""
    return msgspec.json.decode(json, type=list[str | tuple[str, str]] | None) or []


def by_id(vocab: dict[str, int]) -> list[str]:
    """List the tokens by their ids, with "" for an id that no token has."""
    if 0 < len(vocab) <= MAX_VOCAB_SIZE and list(vocab.values()) == list(range(len(vocab))):
        return list(vocab)
    size = max(vocab.values(), default=0) + 1
    if size > MAX_VOCAB_SIZE or min(vocab.values(), default=-1) < 0:
        raise ValueError(f"its ids are not all from 0 to {MAX_VOCAB_SIZE - 1:,}")
    if len(set(vocab.values())) < len(vocab):
        raise ValueError("two tokens have the same id")
    tokens = [""] * size
    for token, token_id in vocab.items():
        tokens[token_id] = token
    return tokens


def read_merges(merges: list[Any], vocab: dict[str, int]) -> Merges:
    """Return the left, right and new id of each merge: a pair, or "left right" in older files."""
    are_strings = bool(merges) and isinstance(merges[0], str)
    parts = " ".join(merges).split(" ") if are_strings else list(chain.from_iterable(merges))
    if len(parts) != 2 * len(merges):
        raise ValueError("a merge does not have two parts")
    lefts = parts[::2]
    rights = parts[1::2]
    tokens = chain(lefts, rights, map(operator.add, lefts, rights))
    try:
        ids = np.fromiter(map(vocab.__getitem__, tokens), np.uint32, 3 * len(merges))
    except KeyError as error:
        raise ValueError(f"a merge needs the token {error}, which is missing") from None
    return ids.reshape(3, -1).T.copy()
