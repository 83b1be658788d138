"""The syllable model's engine: the core splits and caches words, and Python finds syllables."""

import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Offsets, Spans
from tokenmill.arrays.tokens import Ids, TokenArrays
from tokenmill.errors import InputError
from tokenmill.models.syllables.model import Syllables
from tokenmill.models.syllables.rows import RowMaker
from tokenmill.tokenizer.engines.base import EncodeRequest, Engine, encode_prepared
from tokenmill.tokenizer.spec import TokenizerSpec


class SyllableEngine(Engine):
    """Runs `Syllables`, whose tokens are rows of features."""

    name = "native, with syllables from Python"

    def __init__(self, spec: TokenizerSpec) -> None:
        super().__init__(spec)
        assert isinstance(spec.model, Syllables)
        self._model = spec.model
        self._code_of = spec.model.analyser.code_of
        self._encoder = _native.BatchEncoder(spec.rules.splitter)
        self._added_codes = [self._code_of(token.content) for token in spec.rules.added]
        self._rows_of = RowMaker(spec.model)

    def encode(self, request: EncodeRequest) -> TokenArrays:
        """Encode many documents into rows."""
        rules = self.spec.rules
        text = rules.prepare(request.documents, request.parse_specials, request.starts_inside)
        separator = None
        if request.separator is not None:
            separator = self._code_of(self._model.tokens[request.separator])
        codes = encode_prepared(self._codes_of, text, self._added_codes, separator)
        # Rows are many times the text's size, so they are made in their final type.
        rows = self._rows_of(codes.ids, request.dtype or self.spec.dtype)
        return TokenArrays(rows, codes.offsets)

    def _codes_of(self, texts: Spans, follows: Offsets) -> tuple[Ids, Offsets]:
        analyse = self._model.analyser.analyse
        return self._encoder.encode(texts, follows, lambda *new: analyse(Spans.between(*new)))

    def token(self, token_id: int) -> Ids:
        """Return the row of one token."""
        code = self._code_of(self._model.tokens[token_id])
        return self._rows_of(np.array([code], np.uint32), self.spec.dtype)

    def check_ids(self, ids: Ids) -> None:
        """Refuse an array that is not rows of whole numbers. Decoding checks their values."""
        width = len(self._model.columns)
        if ids.shape[1:] != (width,) or ids.dtype.kind not in "iu":
            raise InputError(f"this tokenizer decodes rows of {width} whole numbers")

    def decode(self, ids: Ids) -> bytes:
        """Put the text together from rows."""
        return self._model.decode(ids)
