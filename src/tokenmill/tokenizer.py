"""A tokenizer: text to ids and back."""

import os
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from tokenmill import _native
from tokenmill.errors import InputError, UsageError
from tokenmill.formats import hugging_face
from tokenmill.formats.definition import Definition
from tokenmill.formats.locate import locate
from tokenmill.output import PathLike, output_path, staged
from tokenmill.spans import Spans, offsets_of
from tokenmill.text.added_tokens import Finder
from tokenmill.text.rules import NO_TOKEN, to_utf8
from tokenmill.token_arrays import TokenArrays
from tokenmill.workers import Workers

SpecialText = Literal["text", "parse", "error"]
_BYTES_PER_TASK = 1 << 19


class Tokenizer:
    """Immutable, picklable and safe to share between threads. `train` and `load` make one."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self._rules = definition.rules
        kind = _native.WordEncoder16 if self.dtype.itemsize == 2 else _native.WordEncoder32
        self._encoder = kind(self._rules.splitter, definition.model.segmenter())

    @classmethod
    def load(cls, source: PathLike) -> Self:
        """Open a tokenizer.json, a tokenizer's or a data set's folder, or a model on the Hub."""
        definition = hugging_face.read(*locate(source))
        try:
            return cls(definition)
        except (InputError, UsageError) as error:
            raise InputError(f"{os.fspath(source)} cannot be used: {error}") from error

    def save(self, folder: PathLike, *, overwrite: bool = False) -> None:
        """Write tokenizer.json and tokenizer_config.json, which transformers opens too."""
        with staged(output_path(folder), hugging_face.FILES, overwrite) as stage:
            hugging_face.write(self._definition, stage)

    def __len__(self) -> int:
        return len(self._definition.tokens)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tokenizer) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._definition,)

    def __repr__(self) -> str:
        return f"<Tokenizer: byte-level BPE, {len(self):,} tokens, {self._rules.pattern}>"

    @property
    def vocab_size(self) -> int:
        """The highest id plus one, specials included: the rows that an embedding needs."""
        return len(self)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of its ids in arrays and files: uint16 if the highest id fits, else uint32."""
        return np.dtype("<u2" if len(self) <= 1 << 16 else "<u4")

    @property
    def fingerprint(self) -> str:
        """A SHA-256 of everything that decides the ids."""
        return self._definition.fingerprint

    @property
    def special_tokens(self) -> dict[str, int]:
        return {special: self._definition.ids[special] for special in self._rules.specials}

    @property
    def eos_token(self) -> str | None:
        return self._rules.eos

    @property
    def eos_id(self) -> int | None:
        return None if self._rules.eos is None else self._definition.ids[self._rules.eos]

    def token_to_id(self, token: str) -> int | None:
        """Tokens are spelled as in tokenizer.json, with `Ġ` for a space. None if there is none."""
        return self._definition.ids.get(token)

    def id_to_token(self, token_id: int) -> str | None:
        return (self._definition.tokens[token_id] or None) if 0 <= token_id < len(self) else None

    def tokens(self, text: str | bytes, *, special_text: SpecialText = "text") -> list[str]:
        """The token strings of a text, as `id_to_token` spells them."""
        return [self._definition.tokens[i] for i in self.encode(text, special_text=special_text)]

    def encode(self, text: str | bytes, *, special_text: SpecialText = "text") -> list[int]:
        """The ids of a text or of any bytes, with nothing added.

        A special token's spelling is ordinary text, unless `special_text` is "parse" (it becomes
        its id) or "error".
        """
        if special_text != "text" or not self._rules.only_splits:
            ids: list[int] = self.encode_batch([text], special_text=special_text).ids.tolist()
            return ids
        return self._encoder.encode_one(to_utf8(text))

    def encode_batch(
        self,
        texts: Iterable[str | bytes],
        *,
        special_text: SpecialText = "text",
        workers: int | None = None,
    ) -> TokenArrays:
        """The ids of many texts, as arrays. A large batch is shared among the usable cores."""
        if isinstance(texts, str | bytes):
            raise UsageError("encode_batch takes many texts", "For one, use encode.")
        if workers is not None and workers < 1:
            raise UsageError(f"workers cannot be {workers}")
        documents = Spans.of([to_utf8(text, "a text of the batch") for text in texts])
        parse = self._parses_specials(special_text, documents)
        tasks = np.flatnonzero(np.diff(documents.starts // _BYTES_PER_TASK)) + 1
        if not len(tasks):
            return self._encode_documents(documents, parse)
        shares = (documents.select(slice(*span)) for span in pairwise([0, *tasks, len(documents)]))
        with Workers(workers) as pool:
            parts = list(pool.map(lambda share: self._encode_documents(share, parse), shares))
        offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
        return TokenArrays(np.concatenate([part.ids for part in parts]), offsets)

    def _parses_specials(self, special_text: str, documents: Spans) -> bool:
        if special_text not in ("auto", "text", "parse", "error"):
            raise UsageError(
                f"special_text cannot be {special_text!r}", "Use text, parse or error."
            )
        specials = self._rules.specials
        if special_text == "error" and (
            finds := Finder([*map(str.encode, specials)]).find(documents)
        ):
            raise InputError(
                f"the text spells the special token {specials[finds.spellings[0]]}",
                'Pass special_text="text" or "parse".',
            )
        return special_text == "parse"

    @cached_property
    def _added_ids(self) -> list[int]:
        return [self._definition.ids[token.content] for token in self._rules.added]

    def _encode_documents(
        self, documents: Spans, parse_specials: bool, separator: int | None = None
    ) -> TokenArrays:
        pieces = self._rules.pieces(documents, parse_specials)
        # NO_TOKEN is -1, so a document's last piece picks the last entry.
        follows = np.array([*self._added_ids, NO_TOKEN if separator is None else separator])
        ids, ends = self._encoder.encode(pieces.texts, follows[pieces.follows])
        return TokenArrays(ids, np.append(0, ends[pieces.follows == NO_TOKEN]))

    def decode(self, ids: ArrayLike, *, errors: str = "replace") -> str:
        """The text of some ids, specials included. `errors` handles a character that is cut."""
        return self.decode_bytes(ids).decode(errors=errors)

    def decode_bytes(self, ids: ArrayLike) -> bytes:
        try:
            array = np.atleast_1d(ids)
        except ValueError:  # lists of several lengths
            array = np.empty((1, 1))
        if not array.size:
            return b""
        if array.ndim != 1 or array.dtype.kind not in "iu":
            raise InputError("ids must be a flat sequence of whole numbers")
        unknown = (array < 0) | (array >= len(self))
        if not unknown.any():
            pieces = self._bytes_of_ids.select(array)
            unknown = pieces.lengths == 0
        if unknown.any():
            raise InputError(
                f"{array[unknown][0]} is not an id of this tokenizer, which has {len(self):,}",
                "Decode with the tokenizer that made the ids.",
            )
        return pieces.joined()

    @cached_property
    def _bytes_of_ids(self) -> Spans:
        """Added tokens, and any that are not in the byte alphabet, stand for their own text."""
        spelled, tokens = self._definition.model.token_bytes, self._definition.tokens
        padding = (0, len(tokens) - len(spelled))
        table = Spans(spelled.data, np.pad(spelled.starts, padding), np.pad(spelled.ends, padding))
        # An added token may be an ordinary one as well, and then the model's meaning holds.
        made_by_model = (table.lengths == 1) | np.isin(
            np.arange(len(tokens)), self._definition.model.merges[:, 2]
        )
        literal = [*np.flatnonzero(table.lengths == 0).tolist(), *self._added_ids]
        return table.replace({i: tokens[i].encode() for i in literal if not made_by_model[i]})
