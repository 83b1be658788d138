"""What a model has to provide, and what it is trained from."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import field
from itertools import compress, count
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from tokenmill import _native
from tokenmill.arrays.spans import Spans
from tokenmill.counts.table import CountsTable
from tokenmill.errors import UsageError
from tokenmill.frozen import frozen_value
from tokenmill.recipe.schema import Recipe
from tokenmill.runtime.progress import Progress
from tokenmill.runtime.summary import Summary
from tokenmill.runtime.workers import Workers
from tokenmill.text.rules import TextRules

Merges = NDArray[np.uint32]  # for each merge in order, a row of three ids: left, right and result


class Model(ABC):
    """A vocabulary and the data of its algorithm. A model is frozen."""

    kind: ClassVar[str]
    engine: ClassVar[str]  # a name in `catalog.ENGINES`
    file_format: ClassVar[str] = "tokenizer.json"  # a name in `catalog.TOKENIZER_FORMATS`
    needs_separator: ClassVar[bool] = True  # whether token files have one unless the user says not
    columns: ClassVar[tuple[str, ...]] = ()  # of a token's row, if it is more than an id
    tokens: list[str]  # each id's spelling in tokenizer.json, or "" if the id is unused

    @property
    def calls_function(self) -> bool:
        """Whether its ids depend on a function of the user's, which no fingerprint covers."""
        return False

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of values that each column has."""
        return (len(self.tokens),)

    @property
    def unknown_id(self) -> int | None:
        """The id for text that has no token, if there is such an id."""
        return None

    @property
    def unknown_bytes(self) -> bytes:
        """The bytes that the model can neither encode nor replace with an unknown token."""
        return b""

    def require_plain_ids(self, action: str) -> None:  # noqa: B027
        """Refuse an action, such as "exported", that needs each token to be one id."""

    def as_decoded(self, text: bytes) -> bytes:
        """Return what a normalized text comes back as after encoding and decoding."""
        return text

    def token_table(self, tokens: Sequence[Any]) -> list[list[str]] | None:
        """Return titles and a row of cells for each token, if a table shows them best."""
        return None

    @abstractmethod
    def identity(self) -> list[bytes]:
        """Return what decides the ids besides the tokens. Stored fingerprints depend on it."""


class NativeModel(Model):
    """A model whose words the core segments."""

    engine = "native"

    @abstractmethod
    def segmenter(self, rules: TextRules) -> _native.Segmenter:
        """Build what turns a word into ids. It never gives a special, except the unknown token."""

    @abstractmethod
    def decoded(self, rules: TextRules) -> Spans:
        """Return the bytes that each id stands for; none if it stands for its own spelling."""


@frozen_value
class Language:
    """One language of parity-aware BPE."""

    name: str
    counts: CountsTable
    parallel_text: CountsTable | None  # all languages have one, or none has
    ratio: float  # its length for the same content, if there is no parallel text


@frozen_value
class Training:
    """All that a trainer is given: the word counts, the options, and where to report."""

    counts: CountsTable
    recipe: Recipe
    rules: TextRules
    progress: Progress
    workers: Workers
    summary: Summary = field(default_factory=lambda: Summary("train"))
    phrases: CountsTable | None = None  # for superwords: a sample, split by their pattern
    # The merges that were learned from each alphabet. The sizes of a sweep have this in common.
    merges: dict[tuple[bytes, ...], Merges] | None = None
    last_specials: Collection[str] = ()  # these follow the learned tokens, wherever the others are
    languages: Sequence[Language] = ()  # with --parity, the parts of `counts`

    @property
    def warnings(self) -> list[str]:
        """The warnings for the user, to which a trainer may append."""
        return self.summary.warnings

    @property
    def room(self) -> int:
        """The number of tokens to learn, besides the specials and the bytes."""
        return room_for_learning(self.recipe, self.rules)

    def arrange(self, learned: Sequence[str]) -> tuple[list[str], int]:
        """Put the specials before or after the learned tokens, as the recipe says.

        Returns all tokens in the order of their ids, and the id of the first learned one.
        """
        specials = self.rules.specials
        where = self.recipe.specials_at
        if where == "last" or (where == "auto" and self.recipe.model_type.is_byte_level):
            return [*learned, *specials], 0
        last = set(self.last_specials)
        first = [special for special in specials if special not in last]
        return [*first, *learned, *(special for special in specials if special in last)], len(first)

    def unknown_id(self, tokens: list[str]) -> int:
        """Return the id of the recipe's unknown token among the arranged tokens."""
        return tokens.index(self.recipe.special_roles["unk"])


def room_for_learning(recipe: Recipe, rules: TextRules) -> int:
    """Count the tokens that --vocab-size leaves besides specials and bytes, or refuse it."""
    is_byte_level = recipe.model_type.is_byte_level
    has_bytes = is_byte_level or recipe.byte_fallback
    fixed = len(rules.specials)
    if has_bytes:
        fixed += 256
    # A model of characters needs at least one.
    smallest = fixed if is_byte_level else fixed + 1
    if recipe.vocab_size < smallest:
        what = "the 256 bytes and the specials" if has_bytes else "more than the specials"
        raise UsageError(
            f"--vocab-size {recipe.vocab_size} leaves no room for {what}",
            f"Ask for at least {smallest}.",
        )
    return recipe.vocab_size - fixed


def settings_bytes(*values: object) -> bytes:
    """Serialize a model's settings for `identity`. Stored fingerprints depend on the format."""
    return repr(values).encode()


def ids_among(tokens: Sequence[str], wanted: Iterable[str]) -> dict[str, int]:
    """Look up a few tokens, without indexing them all. Of two ids, the later counts."""
    ids = compress(count(), map(set(wanted).__contains__, tokens))
    return {tokens[token_id]: token_id for token_id in ids}


def blank_out(tokens: Sequence[str], unwanted: Collection[str]) -> list[str]:
    """Replace the unwanted tokens with empty strings, so that the others keep their ids."""
    return ["" if token in unwanted else token for token in tokens]
