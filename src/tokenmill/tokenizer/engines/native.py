"""The engine of the native core: a splitter, a cache of words, and the model's segmenter."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Offsets
from tokenmill.arrays.tokens import Ids, TokenArrays
from tokenmill.models.model import NativeModel
from tokenmill.tokenizer.engines.base import EncodeRequest, Engine, encode_prepared
from tokenmill.tokenizer.spec import TokenizerSpec

if TYPE_CHECKING:
    from tokenmill.tokenizer.offsets import OffsetFinder


class NativeDecoder(Engine):
    """The half of an engine that decodes any `NativeModel`."""

    def __init__(self, spec: TokenizerSpec) -> None:
        super().__init__(spec)
        assert isinstance(spec.model, NativeModel)
        self._model = spec.model
        self._rules = spec.rules

    @cached_property
    def _added_ids(self) -> list[int]:
        return [self.spec.added_ids[token.content] for token in self._rules.added]

    def decode(self, ids: Ids) -> bytes:
        """Join the tokens' bytes, without the spaces that encoding put before the text."""
        if self.spec.joins_with_spaces:
            return " ".join(self.spec.tokens[i] for i in ids.tolist()).encode()
        texts = self.spec.bytes_of_ids.take(ids)
        spacing = self._rules.spacing
        if spacing.is_marked or spacing.drops_spaces:
            begins_text = np.zeros(len(ids), bool)
            begins_text[0] = True
            if spacing.always_prefixes:  # then the text after an added token got a space too
                is_added = np.isin(ids[:-1], self._added_ids)
                begins_text[1:] = is_added & (ids[:-1] != self._model.unknown_id)
            texts.starts[begins_text & (texts.data[texts.starts] == ord(" "))] += 1
        return texts.joined()


class NativeEngine(NativeDecoder):
    """Runs any `NativeModel`."""

    name = "native"

    def __init__(self, spec: TokenizerSpec) -> None:
        super().__init__(spec)
        encoder = _native.WordEncoder16 if spec.dtype.itemsize == 2 else _native.WordEncoder32
        self._encoder = encoder(spec.rules.splitter, self._model.segmenter(spec.rules))
        self._only_splits = spec.rules.only_splits

    def encode(self, request: EncodeRequest) -> TokenArrays:
        """Encode many documents, without the GIL."""
        text = self._rules.prepare(
            request.documents, request.parse_specials, request.starts_inside, request.as_text
        )
        arrays = encode_prepared(self._encoder.encode, text, self._added_ids, request.separator)
        return TokenArrays(np.asarray(arrays.ids, request.dtype), arrays.offsets)

    def encode_one(self, text: str | bytes) -> list[int]:
        """Encode one text, in a single native call if it needs no preparing."""
        if self._only_splits or self._rules.leaves_alone(text):
            ids = self._encoder.encode_one(text)
            if ids is not None:
                return ids
        return super().encode_one(text)

    def encode_with_offsets(
        self, text: str, parse_specials: bool, as_text: Offsets | None = None
    ) -> tuple[Ids, Offsets]:
        """Encode one text, and then work out where its tokens are."""
        return self._offset_finder.encode(text.encode(), parse_specials, as_text)

    @cached_property
    def _offset_finder(self) -> "OffsetFinder":
        from tokenmill.tokenizer.offsets import OffsetFinder

        return OffsetFinder(self.spec, self._encoder.encode)
