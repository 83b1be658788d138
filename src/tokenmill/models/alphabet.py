"""What the models that begin with characters share: the alphabet, word marks and byte fallback."""

from collections.abc import Collection, Sequence

import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Spans, character_starts, offsets_of
from tokenmill.counts.table import CountsTable
from tokenmill.errors import InputError
from tokenmill.frozen import frozen
from tokenmill.models.model import Training, ids_among, settings_bytes
from tokenmill.text.normalizers import WORD_MARK
from tokenmill.text.rules import NO_TOKEN, TextRules

BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def character_counts(counts: CountsTable) -> dict[str, int]:
    """Count the characters of the counted text. The commonest come first, ties by code point."""
    totals = np.zeros(0x110000 + 1, np.uint64)
    for chunk in counts.chunks():
        _native.count_characters(chunk.words, chunk.counts, totals)
    if totals[-1]:
        raise InputError("this model needs words that are UTF-8", "Use --model bpe.")
    found = {chr(code): int(totals[code]) for code in np.flatnonzero(totals).tolist()}
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def choose_alphabet(
    training: Training, counted: dict[str, int], two_tokens: Collection[str] = ()
) -> list[str]:
    """Choose the commonest characters, until they reach the coverage or fill the vocabulary.

    `counted` comes from `character_counts`. A character takes one token, unless it is among
    `two_tokens`. If any are left out, the training gets a warning.
    """
    candidates = list(counted)
    if training.rules.spacing.is_marked and " " in counted:
        # Without its word mark, a model could not even restore the spaces.
        candidates.remove(" ")
        candidates.insert(0, " ")
    total = sum(counted.values())
    room = training.room
    chosen = []
    covered = 0
    for character in candidates:
        room -= 2 if character in two_tokens else 1
        if room < 0 or covered >= training.recipe.character_coverage * total:
            break
        chosen.append(character)
        covered += counted[character]
    if len(chosen) < len(counted):
        fate = "are spelled as bytes" if training.recipe.byte_fallback else "become unknown"
        training.warnings.append(
            f"{len(counted) - len(chosen):,} of {len(counted):,} characters, "
            f"{1 - covered / total:.3%} of the text, are not in the vocabulary and {fate}"
        )
    return chosen


def spelling_of(text: str, rules: TextRules) -> str:
    """Spell a token's text as files do: with word marks for spaces, if the rules use them."""
    return text.replace(" ", WORD_MARK) if rules.spacing.is_marked else text


def token_texts(tokens: Sequence[str], rules: TextRules, byte_fallback: bool) -> Spans:
    """Return the text that each token matches. It is empty for specials and byte tokens."""
    never_matched = set(rules.specials)
    if byte_fallback:
        never_matched.update(BYTE_TOKENS)
    is_blank = np.fromiter(map(never_matched.__contains__, tokens), bool, len(tokens))
    characters = offsets_of(np.fromiter(map(len, tokens), np.int64, len(tokens)))
    joined = "".join(tokens)
    if rules.spacing.is_marked:
        if " " in joined:  # every space of a text counts as a mark, so such a token matches nothing
            is_blank |= [" " in token for token in tokens]
        joined = joined.replace(WORD_MARK, " ")
    data = np.frombuffer(joined.encode(), np.uint8)
    offsets = character_starts(data)[characters]
    return Spans(data, offsets[:-1], np.where(is_blank, offsets[:-1], offsets[1:]))


def spells_all_bytes(tokens: Collection[str]) -> bool:
    """Tell whether each byte has its byte token, or is a character that has a token.

    Gemma has a tab in place of that byte's token.
    """
    return all(
        token in tokens or (byte < 0x80 and chr(byte) in tokens)
        for byte, token in enumerate(BYTE_TOKENS)
    )


@frozen
class Fallback:
    """A model's way to encode a character that has no token: as bytes, or as the unknown token."""

    unknown_id: int | None  # it may be missing only with `to_bytes`
    to_bytes: bool  # then `spells_all_bytes` holds for the vocabulary
    fuse: bool = False  # whether several unknown characters in a row are one token

    def segmenter(
        self, inner: _native.Segmenter, tokens: list[str], parts: Sequence[bytes], rules: TextRules
    ) -> _native.Segmenter:
        """Wrap a segmenter, so that characters without a token fall back.

        `parts` are bytes of such characters, and `inner` gives `len(tokens) + i` for `parts[i]`.
        """
        byte_ids = [token_id.to_bytes(4, "little") for token_id in self._byte_ids(tokens)]

        def packed_ids(part: bytes) -> bytes:
            if self.to_bytes:
                return b"".join(byte_ids[byte] for byte in part)
            assert self.unknown_id is not None
            # Only a character's first part is replaced, so that it gets one unknown token.
            continues_character = part[0] & 0xC0 == 0x80
            return b"" if continues_character else self.unknown_id.to_bytes(4, "little")

        replacements = Spans.of([packed_ids(part) for part in parts])
        fused_id = self.unknown_id if self.fuse and self.unknown_id is not None else NO_TOKEN
        return _native.FinishingSegmenter(
            inner, rules.spacing.word_space, len(tokens), replacements, fused_id
        )

    def decoded(self, tokens: list[str], rules: TextRules) -> Spans:
        """Return the bytes that each id stands for, those of byte tokens included."""
        byte_ids = self._byte_ids(tokens)
        single_bytes = {token_id: bytes([byte]) for byte, token_id in enumerate(byte_ids)}
        return token_texts(tokens, rules, self.to_bytes).replace(single_bytes)

    def identity(self) -> bytes:
        """Return its settings, for the fingerprint."""
        return settings_bytes(self.unknown_id, self.to_bytes, self.fuse)

    def _byte_ids(self, tokens: list[str]) -> list[int]:
        """Return the id of each byte's token, or none at all without byte fallback."""
        if not self.to_bytes:
            return []
        ids = ids_among(tokens, BYTE_TOKENS)
        return [
            ids[token] if token in ids else tokens.index(chr(byte))
            for byte, token in enumerate(BYTE_TOKENS)
        ]
