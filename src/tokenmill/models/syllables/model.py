"""The syllable model: its four tables, the columns of its rows, and the way back to text."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import starmap
from typing import Any, NamedTuple

import msgspec
import numpy as np

from tokenmill.arrays.tokens import Ids
from tokenmill.errors import InputError, UsageError
from tokenmill.frozen import frozen
from tokenmill.models.model import Model
from tokenmill.models.syllables.analyser import Analyser
from tokenmill.models.syllables.keys import PAD, UNKNOWN, TokenType, read_key
from tokenmill.models.syllables.letters import parts
from tokenmill.recipe.functions import is_built_in


class Row(NamedTuple):
    """One token's features, in the order of the columns."""

    syllable_id: int = 0
    onset_id: int = 0
    nucleus_id: int = 0
    coda_id: int = 0
    position: int = 0
    is_capitalized: int = 0
    token_type: int = 0
    has_space_after: int = 0
    is_word_end: int = 0


COLUMNS = Row._fields
# For each column, the name under which config.json gives its number of values.
SIZE_NAMES = {
    "syllable_id": "syllables",
    "onset_id": "onsets",
    "nucleus_id": "nuclei",
    "coda_id": "codas",
    "position": "positions",
    "is_capitalized": "capitalized",
    "token_type": "token_types",
    "has_space_after": "has_space_after",
    "is_word_end": "is_word_end",
}
# A token that is not a syllable has its type in place of an onset.
ONSET_OF_TYPE = {
    TokenType.NUMBER: "<num>",
    TokenType.PUNCTUATION: "<punct>",
    TokenType.OTHER: "<special>",
}
# The entries with which each table begins.
RESERVED = {
    "syllables": (PAD, UNKNOWN),
    "onsets": (PAD, "", UNKNOWN, *ONSET_OF_TYPE.values()),
    "nuclei": (PAD, "", UNKNOWN),
    "codas": (PAD, "", UNKNOWN),
}
_TITLES = ["text", "id", "onset", "nucleus", "coda", "position", "capital", "type", "space", "end"]
_POSITIONS = ("whole", "first", "inner", "last")


def entries_of(key: str) -> tuple[TokenType, str, str, str, str]:
    """Return a key's type, and what to look up for it in each of the four tables."""
    token_type, text = read_key(key)
    if token_type is TokenType.SYLLABLE:
        return token_type, key, *parts(text)
    return token_type, key, ONSET_OF_TYPE[token_type], "", ""


@frozen
class Syllables(Model):
    """A model whose tokens are rows of features, with a table for each of the first four."""

    kind = "syllable"
    engine = "syllable"
    file_format = "syllable"
    needs_separator = False
    columns = COLUMNS

    tokens: list[str]  # the syllable table
    onsets: list[str]
    nuclei: list[str]
    codas: list[str]
    analyser: Analyser

    @property
    def tables(self) -> tuple[list[str], ...]:
        """The four tables, in the order of their columns."""
        return self.tokens, self.onsets, self.nuclei, self.codas

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of values that each column has."""
        sizes = Row(
            syllable_id=len(self.tokens),
            onset_id=len(self.onsets),
            nucleus_id=len(self.nuclei),
            coda_id=len(self.codas),
            position=len(_POSITIONS),
            is_capitalized=2,
            token_type=len(TokenType),
            has_space_after=2,
            is_word_end=2,
        )
        return tuple(sizes)

    @cached_property
    def unknown_id(self) -> int:
        """The `syllable_id` of a key that the table lacks."""
        return self.tokens.index(UNKNOWN)

    @property
    def calls_function(self) -> bool:
        """Whether its syllabifier is a function of the user's."""
        return not is_built_in(self.analyser.name)

    def identity(self) -> list[bytes]:
        """Return the other three tables and the syllabifier's name, for the fingerprint."""
        syllabifier = str(self.analyser.name)
        return [msgspec.json.encode([self.onsets, self.nuclei, self.codas, syllabifier])]

    def require_plain_ids(self, action: str) -> None:
        """Refuse the action, since each token is a row."""
        raise UsageError(
            f"a syllable tokenizer cannot be {action}", "That needs tokens that are one id each."
        )

    def as_decoded(self, text: bytes) -> bytes:
        """Shorten each run of spaces to one, since a row tells only whether a space follows."""
        return re.sub(b" +", b" ", text)

    def token_table(self, tokens: Sequence[Any]) -> list[list[str]]:
        """Return titles, and each token's text and features in words."""
        return [_TITLES, *(self._cells(Row(*token)) for token in tokens)]

    def decode(self, rows: Ids) -> bytes:
        """Put the text together from rows. A value outside its column's range is an error."""
        out_of_range = np.argwhere((rows < 0) | (rows >= self.sizes))
        if len(out_of_range):
            index, column = out_of_range[0]
            raise InputError(
                f"{rows[index, column]} is not a {COLUMNS[column]} of this tokenizer",
                "Decode with the tokenizer that made the rows.",
            )
        texts = []
        for row in starmap(Row, rows.tolist()):
            texts.append(self._text_of(row))
            if row.has_space_after:
                texts.append(" ")
        return "".join(texts).encode()

    def _parts_of(self, row: Row) -> tuple[str, str, str]:
        return self.onsets[row.onset_id], self.nuclei[row.nucleus_id], self.codas[row.coda_id]

    def _text_of(self, row: Row) -> str:
        """Return a token's text. A rare syllable is put together from its parts, if it can be."""
        _, text = read_key(self.tokens[row.syllable_id])
        if text == UNKNOWN and row.token_type == TokenType.SYLLABLE:
            syllable_parts = self._parts_of(row)
            if not any(part.startswith("<") for part in syllable_parts):
                text = "".join(syllable_parts)
        if row.is_capitalized:
            return text[:1].title() + text[1:]
        return text

    def _cells(self, row: Row) -> list[str]:
        """Describe one token, with a cell for each of `_TITLES`."""
        onset, nucleus, coda = self._parts_of(row)
        return [
            self._text_of(row),
            str(row.syllable_id),
            f"{onset} ({row.onset_id})".lstrip(),
            f"{nucleus} ({row.nucleus_id})".lstrip(),
            f"{coda} ({row.coda_id})".lstrip(),
            _POSITIONS[row.position],
            _yes_or_dash(row.is_capitalized),
            TokenType(row.token_type).name.lower(),
            _yes_or_dash(row.has_space_after),
            _yes_or_dash(row.is_word_end),
        ]


def _yes_or_dash(flag: int) -> str:
    return "yes" if flag else "-"
