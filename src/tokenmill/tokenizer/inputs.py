"""Encoding the texts that a caller passes: on threads, cut to fit, and in their template."""

import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tokenmill.arrays.spans import Offsets, Spans, offsets_of
from tokenmill.arrays.tokens import TokenArrays
from tokenmill.errors import InputError, UsageError
from tokenmill.runtime.workers import Workers
from tokenmill.text.added_tokens import Finder
from tokenmill.text.rules import NO_TOKEN
from tokenmill.text.utf8 import to_spans, to_utf8
from tokenmill.tokenizer.engines.base import EncodeRequest, Engine
from tokenmill.tokenizer.templates import (
    Arrangement,
    Framing,
    Side,
    Template,
    Templates,
    Truncation,
    choose_side,
    read_templates,
)

SpecialText = Literal["text", "parse", "error"]
_BYTES_PER_TASK = 1 << 19
_BYTES_COUNTED_AT_ONCE = 1 << 24


class InputEncoder:
    """The work behind `Tokenizer`'s methods for encoding. An input is a text, or a pair."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._spec = engine.spec
        self._rules = engine.spec.rules

    @cached_property
    def _templates(self) -> Templates | None:
        return read_templates(self._spec)

    def template(self, is_pair: bool, add_special_tokens: bool) -> Template:
        """Return the template for one text or a pair, with or without its special tokens."""
        if not is_pair and not add_special_tokens:
            return Templates().single
        if add_special_tokens and self._templates is None:
            raise UsageError(
                "the tokenizer's file does not say which special tokens its model expects",
                "Load the model's folder, or add bos_id and eos_id yourself.",
            )
        templates = self._templates or Templates()
        if not add_special_tokens:
            templates = templates.without_specials()
        return templates.pair if is_pair else templates.single

    def framing(
        self,
        is_pair: bool,
        add_special_tokens: bool,
        max_length: int | None,
        truncation: Truncation | None,
        truncation_side: Side | None,
    ) -> Framing:
        """Check the options for templates and truncation, and return them as one value."""
        side = choose_side(truncation_side, "truncation_side", self._spec.config)
        return Framing(self.template(is_pair, add_special_tokens), max_length, truncation, side)

    def encode_framed(
        self,
        texts: Iterable[str | bytes],
        pairs: Iterable[str | bytes] | None,
        framing: Framing,
        special_text: SpecialText,
        workers: int | None,
    ) -> tuple[TokenArrays, Arrangement]:
        """Encode texts, cut them to fit, and put them into their template."""
        given = [texts] if pairs is None else [texts, pairs]
        encoded = [self.encode_whole(each, special_text, workers) for each in given]
        if len(encoded[0]) != len(encoded[-1]):
            raise UsageError(f"there are {len(encoded[0]):,} texts, but {len(encoded[1]):,} pairs")
        lengths: Offsets = np.array([np.diff(each.offsets) for each in encoded], np.int64)
        arrangement = framing.arrange(lengths)
        specials = [
            self._engine.token(each).astype(self._spec.dtype) for each in framing.special_ids
        ]
        pool = np.concatenate([*(each.ids for each in encoded), *specials])
        return TokenArrays(pool[arrangement.picks], arrangement.offsets), arrangement

    def encode_whole(
        self,
        texts: Iterable[str | bytes],
        special_text: SpecialText,
        workers: int | None,
        first: int = 0,
    ) -> TokenArrays:
        """Encode each text whole and alone. Errors number the texts from `first`."""
        if isinstance(texts, str | bytes):
            raise UsageError("a batch takes many texts", "For one, use encode.")
        if workers is not None and workers < 1:
            raise UsageError(f"workers cannot be {workers}")
        documents = to_spans(texts, "a text of the batch")
        parse = self._parses_specials(special_text, documents)
        try:
            return self._encode_documents(documents, parse, workers)
        except InputError as error:
            raise self._at_unknown_byte(documents, parse, first) or error from None

    def encode_with_offsets(
        self, text: str, pair: str | None, framing: Framing, special_text: SpecialText
    ) -> tuple[list[int], list[tuple[int, int]]]:
        """Encode one input, and return its ids and each one's span of characters."""
        texts = [text] if pair is None else [text, pair]
        if not all(isinstance(each, str) for each in texts):
            raise InputError("offsets count characters, so the text has to be a str")
        parse = self._parses_specials(special_text, to_spans(texts))
        ids, spans = zip(*(self._engine.encode_with_offsets(t, parse) for t in texts), strict=True)
        picks = framing.arrange(np.array([[len(each)] for each in ids])).picks
        specials = np.array(framing.special_ids, np.int64)
        starts, ends = np.concatenate([*spans, np.zeros((len(specials), 2), np.int64)])[picks].T
        offsets = list(zip(starts.tolist(), ends.tolist(), strict=True))
        return np.concatenate([*ids, specials])[picks].tolist(), offsets

    def count_tokens(
        self, texts: Iterable[str | bytes], special_text: SpecialText, workers: int | None
    ) -> NDArray[np.int64]:
        """Count each text's tokens, while holding only a bounded part of the texts."""
        counts = []
        done = 0
        for group in _groups(texts):
            offsets = self.encode_whole(group, special_text, workers, done).offsets
            counts.append(np.diff(offsets).astype(np.int64))
            done += len(group)
        return np.concatenate(counts)

    def _at_unknown_byte(self, documents: Spans, parse: bool, first: int) -> InputError | None:
        """Return the error for the first text that has a byte without a token, if one has."""
        refused = self._spec.refused_bytes
        prepared = self._rules.prepare(documents, parse)
        found = Finder([bytes([byte]) for byte in refused]).find(prepared.texts)
        if not found:
            return None
        index = first + np.count_nonzero(prepared.follows[: found.owners[0]] == NO_TOKEN)
        byte = refused[found.spellings[0]]
        return InputError(
            f"text {index}: the tokenizer has no token for byte 0x{byte:02X}",
            "To leave out such bytes, load it with drop_unknown_bytes=True.",
        )

    def _encode_documents(self, documents: Spans, parse: bool, workers: int | None) -> TokenArrays:
        # A new task begins with the first document in each stretch of so many bytes.
        task_starts = np.flatnonzero(np.diff(documents.starts // _BYTES_PER_TASK)) + 1
        if len(task_starts) == 0:
            return self._engine.encode(EncodeRequest(documents, parse))
        requests = (
            EncodeRequest(documents.take(slice(start, stop)), parse)
            for start, stop in pairwise([0, *task_starts, len(documents)])
        )
        with Workers(workers) as pool:
            parts = list(pool.map(self._engine.encode, requests))
        offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
        return TokenArrays(np.concatenate([part.ids for part in parts]), offsets)

    def _parses_specials(self, special_text: str, documents: Spans) -> bool:
        """Tell whether special tokens become their ids, or refuse texts that spell one out."""
        if special_text not in ("auto", "text", "parse", "error"):
            raise UsageError(
                f"special_text cannot be {special_text!r}", "Use text, parse or error."
            )
        if special_text == "error":
            specials = self._rules.specials
            found = Finder([special.encode() for special in specials]).find(documents)
            if found:
                raise InputError(
                    f"the text spells the special token {specials[found.spellings[0]]}",
                    'Pass special_text="text" or "parse".',
                )
        return special_text == "parse"


def _groups(texts: Iterable[str | bytes]) -> Iterator[list[bytes]]:
    """Yield the texts in lists of a bounded size. The last list may be empty."""
    if isinstance(texts, str | bytes):
        raise UsageError("count_tokens_batch takes many texts", "For one, use count_tokens.")
    group = []
    size = 0
    for text in texts:
        group.append(to_utf8(text, "a text of the batch"))
        size += sys.getsizeof(group[-1])
        if size >= _BYTES_COUNTED_AT_ONCE:
            yield group
            group, size = [], 0
    yield group
