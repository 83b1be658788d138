"""A tokenizer as plain data: what file formats read and write."""

import hashlib
from dataclasses import astuple, field
from functools import cached_property
from itertools import count
from typing import Any

import msgspec
import numpy as np

from tokenmill.arrays.spans import Spans
from tokenmill.frozen import frozen
from tokenmill.models.model import Model, NativeModel, ids_among
from tokenmill.text.rules import TextRules


@frozen
class TokenizerSpec:
    """A tokenizer's rules for text, its model, and the settings that are saved with them."""

    rules: TextRules
    model: Model
    template: tuple[str, ...] = ()  # "$A" for a text, and the specials that others put around it
    # What transformers reads beside the ids: special tokens' roles, a chat template.
    config: dict[str, Any] = field(default_factory=dict)
    # The name and bytes of the file that it was loaded from, if a copy has to be that file.
    original: tuple[str, bytes] | None = None
    # The kind of `LibraryModel` whose fingerprint it has, whichever engine runs it.
    library: str | None = None
    joins_with_spaces: bool = False  # in decoding, as tokenizers does for a file with no decoder
    drops_unknown_bytes: bool = False  # instead of refusing a text that has one
    # The parts for a pair, with their type ids. By default, each text gets all of `template`.
    pair_template: tuple[tuple[str, int], ...] = ()

    @cached_property
    def tokens(self) -> list[str]:
        """Each id's spelling. Added tokens that the model lacks follow it, as in tokenizers."""
        size = len(self.model.tokens)
        return self.model.tokens + [token for token, i in self.added_ids.items() if i >= size]

    @cached_property
    def added_ids(self) -> dict[str, int]:
        """Each added token's id, in their order. It is far quicker to make than `ids`."""
        added = dict.fromkeys(token.content for token in self.rules.added)
        known = ids_among(self.model.tokens, added)
        new_ids = count(len(self.model.tokens))
        return {token: known[token] if token in known else next(new_ids) for token in added}

    def id_of(self, token: str) -> int | None:
        """Return a token's id, if it has one. An added token needs no index of all the others."""
        if token in self.added_ids:
            return self.added_ids[token]
        return self.ids.get(token) if token else None

    def __contains__(self, token: object) -> bool:
        return isinstance(token, str) and self.id_of(token) is not None

    @cached_property
    def ids(self) -> dict[str, int]:
        """Each spelling's id. Of two ids with one spelling, the later counts."""
        ids = dict(zip(self.tokens, range(len(self.tokens)), strict=True))
        ids.pop("", None)
        return ids

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the ids: uint16 if every column fits, else uint32."""
        largest_size = max(len(self.tokens), *self.model.sizes)
        return np.dtype("<u2" if largest_size <= 1 << 16 else "<u4")

    @property
    def refused_bytes(self) -> bytes:
        """The bytes that make a text an error."""
        return b"" if self.drops_unknown_bytes else self.model.unknown_bytes

    @cached_property
    def bytes_of_ids(self) -> Spans:
        """What each id stands for inside a text, spaces included. Needs a native model."""
        assert isinstance(self.model, NativeModel)
        known = self.model.decoded(self.rules)
        padding = (0, len(self.tokens) - len(known))
        table = Spans(known.data, np.pad(known.starts, padding), np.pad(known.ends, padding))
        own_spellings = np.flatnonzero(table.lengths == 0).tolist()
        return table.replace({i: self.tokens[i].encode() for i in own_spellings})

    def token_bytes(self) -> list[bytes]:
        """Return `bytes_of_ids` as a list."""
        return list(self.bytes_of_ids)

    def role(self, name: str) -> str | None:
        """Return the token that the config names as `bos`, `pad` and so on, if it exists."""
        named = self.config.get(f"{name}_token")
        if isinstance(named, dict):  # an added token with its flags
            named = named.get("content")
        return named if named in self else None

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 of all that decides the ids. Stored in manifests, so it must never change."""
        if self.library is None:
            return self._digest(self.rules, self.model.kind, self.model.identity())
        assert self.original is not None
        rules = TextRules(added=self.rules.added, eos=self.rules.eos)
        return self._digest(rules, self.library, [self.original[1]])

    def _digest(self, rules: TextRules, kind: str, identity: list[bytes]) -> str:
        fields = [
            rules.pattern.regex,
            rules.normalizers,
            rules.spacing.name,
            [astuple(token) for token in rules.added],
            rules.eos,
            kind,
            self.tokens,
        ]
        digest = hashlib.sha256(msgspec.json.encode(fields))
        for part in identity:
            digest.update(part)
        return digest.hexdigest()
