"""A tokenizer as plain data: what file formats read and write."""

import hashlib
from dataclasses import astuple, dataclass, field
from functools import cached_property
from typing import Any

import msgspec

from tokenmill.models.bpe import ByteBpe
from tokenmill.text.rules import TextRules


@dataclass(frozen=True, eq=False)
class Definition:
    rules: TextRules
    model: ByteBpe
    template: tuple[str, ...] = ()
    # What a loaded file says beyond the ids, such as a chat template. It is saved again as it was.
    original: bytes | None = None
    config: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def tokens(self) -> list[str]:
        """By id. Added tokens that the model lacks follow it, in order, as in tokenizers."""
        added = [token.content for token in self.rules.added]
        known = set(added).intersection(self.model.tokens)
        return self.model.tokens + [content for content in added if content not in known]

    @cached_property
    def ids(self) -> dict[str, int]:
        ids = dict(zip(self.tokens, range(len(self.tokens)), strict=True))
        ids.pop("", None)
        return ids

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 of all that decides the ids. Stored in manifests, so it must never change."""
        rules = self.rules
        added = [astuple(token) for token in rules.added]
        parts = [rules.pattern.regex, rules.normalizers, added, rules.eos, self.model.whole_words]
        digest = hashlib.sha256(msgspec.json.encode([*parts, self.tokens]))
        digest.update(self.model.merges.astype("<u4").tobytes())
        return digest.hexdigest()
