"""What an engine has to provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from tokenmill.arrays.spans import Offsets, Spans
from tokenmill.arrays.tokens import Ids, TokenArrays
from tokenmill.catalog import ENGINES
from tokenmill.errors import InputError, UsageError
from tokenmill.frozen import frozen
from tokenmill.text.rules import NO_TOKEN, PreparedText
from tokenmill.text.utf8 import to_spans
from tokenmill.tokenizer.spec import TokenizerSpec


@frozen
class EncodeRequest:
    """Documents to encode, and how."""

    documents: Spans
    parse_specials: bool = False  # whether a special token's spelling becomes its id
    separator: int | None = None  # the id that follows each document
    starts_inside: bool = False  # the first document is the rest of one that was begun before
    dtype: np.dtype[Any] | None = None  # of the ids, if it is not the tokenizer's own
    # Stretches of the documents in which no added token is matched. Only the core heeds this.
    as_text: Spans | None = None


class Engine(ABC):
    """Turns text into ids and back, as a spec says. It is safe to share between threads."""

    name: str  # for the summary
    decodes_bytes = True  # if not, `decode` gives U+FFFD for a part of a character

    def __init__(self, spec: TokenizerSpec) -> None:
        self.spec = spec

    def __reduce__(self) -> tuple[object, ...]:
        return engine_for, (self.spec,)

    @abstractmethod
    def encode(self, request: EncodeRequest) -> TokenArrays:
        """Encode many documents."""

    def encode_one(self, text: str | bytes) -> list[int]:
        """Encode one text, in which special tokens are ordinary text."""
        return list(self.encode(EncodeRequest(to_spans([text]))).ids.tolist())

    def encode_with_offsets(
        self, text: str, parse_specials: bool, as_text: Offsets | None = None
    ) -> tuple[Ids, Offsets]:
        """Encode one text, and return a row of start and end, in characters, for each token.

        `as_text` has a row of start and end, in bytes, for each stretch that a request would have.
        """
        self.spec.model.require_plain_ids("asked for offsets")
        raise UsageError("this tokenizer's engine gives no offsets")

    def token(self, token_id: int) -> Ids:
        """Return one token as `encode` gives it."""
        return np.array([token_id])

    @abstractmethod
    def decode(self, ids: Ids) -> bytes:
        """Decode ids that would pass `check_ids`."""

    def check_ids(self, ids: Ids) -> None:
        """Refuse an array that this tokenizer cannot have made."""
        if ids.ndim != 1 or ids.dtype.kind not in "iu":
            raise InputError("ids must be a flat sequence of whole numbers")
        size = len(self.spec.tokens)
        unknown = (ids < 0) | (ids >= size) | np.isin(ids, self._unused_ids)
        if unknown.any():
            raise InputError(
                f"{ids[unknown][0]} is not an id of this tokenizer, which has {size:,}",
                "Decode with the tokenizer that made the ids.",
            )

    @cached_property
    def _unused_ids(self) -> list[int]:
        return [i for i, token in enumerate(self.spec.tokens) if not token]


def engine_for(spec: TokenizerSpec) -> Engine:
    """Start the engine that the spec's model names, or the one that its rules call for."""
    if spec.model.engine == "native" and spec.rules.lacks_oniguruma:
        return ENGINES["without-oniguruma"](spec)
    if spec.rules.spacing.marking:
        return ENGINES["unsplit"](spec)
    return ENGINES["dropping" if spec.drops_unknown_bytes else spec.model.engine](spec)


def encode_prepared(
    encode: Callable[[Spans, Offsets], tuple[Ids, Offsets]],
    text: PreparedText,
    added_ids: list[int],
    separator: int | None,
) -> TokenArrays:
    """Encode prepared text with a native encoder, and put added tokens and separators back in."""
    # NO_TOKEN is -1, so a document's last stretch picks the last entry.
    following_ids = np.array([*added_ids, NO_TOKEN if separator is None else separator])
    ids, ends = encode(text.texts, following_ids[text.follows])
    return TokenArrays(ids, np.concatenate([[0], ends[text.follows == NO_TOKEN]]))
