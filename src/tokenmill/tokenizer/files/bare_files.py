"""Tokenizer files that hold less than tokenizer.json. The rest is assumed, or given by the user."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tokenmill.errors import InputError, reading
from tokenmill.frozen import frozen_value
from tokenmill.models.bpe import ByteBpe
from tokenmill.models.byte_alphabet import spell, unspell
from tokenmill.models.merges import spell_out
from tokenmill.recipe.training_options import END_OF_TEXT
from tokenmill.storage.decoding import read_utf8
from tokenmill.text.added_tokens import AddedToken
from tokenmill.text.patterns import PATTERNS, Pattern, pre_tokenizers_of
from tokenmill.text.rules import TextRules
from tokenmill.tokenizer.files.hf_config import refuse_lfs_pointer
from tokenmill.tokenizer.files.hf_reader import with_end_token
from tokenmill.tokenizer.files.hf_vocab import by_id, read_merges
from tokenmill.tokenizer.spec import TokenizerSpec

VOCAB_FILE = "vocab.json"
MERGES_FILE = "merges.txt"
COPY_AGAIN = "Copy or download it again."
_MAX_TOTAL_BYTES = 1 << 28
_MAX_MISSING_BYTES = 32  # a vocabulary that lacks more is not byte-level
_MAX_LOST_MERGES = 0.01  # for each merge, since a vocabulary may have had a few words added


@frozen_value
class LoadOverrides:
    """What the user says about a file that does not say it itself."""

    pattern: Pattern | None = None
    specials: tuple[str, ...] = ()  # they follow the file's last id


def _make_spec(
    model: ByteBpe, overrides: LoadOverrides, specials: Sequence[str], config: dict[str, Any]
) -> TokenizerSpec:
    """Complete a model with the file's specials, and with the user's specials and pattern."""
    names = dict.fromkeys([*specials, *overrides.specials])
    known = set(names).intersection(model.tokens)
    model = replace(model, tokens=model.tokens + [name for name in names if name not in known])
    rules = TextRules(
        pre_tokenizers_of(overrides.pattern or PATTERNS["gpt2"]),
        added=tuple(map(AddedToken, names)),
    )
    return with_end_token(TokenizerSpec(rules, model, config=config))


def parse_pair(folder: Path) -> tuple[dict[str, int], list[str], ByteBpe]:
    """Return the vocabulary and the merges in GPT-2's pair of files, and the model of the two."""
    vocab_data, merges_data = (read_utf8(folder / name) for name in (VOCAB_FILE, MERGES_FILE))
    refuse_lfs_pointer(VOCAB_FILE, vocab_data)
    refuse_lfs_pointer(MERGES_FILE, merges_data)
    try:
        vocab = msgspec.json.decode(vocab_data, type=dict[str, int])
        lines = merges_data.decode().replace("\r\n", "\n").split("\n")
        if lines[0].startswith("#version"):
            del lines[0]
        listed = [line for line in lines if line]
        model = ByteBpe(by_id(vocab), read_merges(listed, vocab))
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is damaged, or not byte-level BPE: {error}", COPY_AGAIN) from error
    if len(model.unknown_bytes) > _MAX_MISSING_BYTES:
        raise InputError("it is not byte-level BPE", "Use the model's tokenizer.json.")
    # Special tokens come from no merge either, but seldom are two other tokens joined.
    unmerged = _unmerged(model)
    lost = [
        token
        for token, text in zip(unmerged, unspell(unmerged), strict=True)
        if text and any(token[:i] in vocab and token[i:] in vocab for i in range(1, len(token)))
    ]
    if len(lost) > len(listed) * _MAX_LOST_MERGES:
        raise InputError(
            f"{MERGES_FILE} is empty or cut off: no merge makes {len(lost):,} of the tokens, "
            f"such as {lost[0]!r}",
            COPY_AGAIN,
        )
    return vocab, listed, model


def _unmerged(model: ByteBpe) -> list[str]:
    """List the tokens that are no byte and come from no merge."""
    made = set(model.merges[:, 2].tolist())
    return [token for i, token in enumerate(model.tokens) if len(token) > 1 and i not in made]


def read_pair(folder: Path, overrides: LoadOverrides, config: dict[str, Any]) -> TokenizerSpec:
    """Read GPT-2's pair of files. A token that is no byte and comes from no merge is special."""
    _, _, model = parse_pair(folder)
    specials = _unmerged(model)
    if {"</s>", END_OF_TEXT} <= set(specials):  # as in RoBERTa, where the second is a leftover
        config = {"eos_token": None} | config
    return _make_spec(model, overrides, specials, config)


def read_merges_bin(path: Path, overrides: LoadOverrides) -> TokenizerSpec:
    """Read a count and then (left, right, new id) triples, all uint32. Ids 0-255 are the bytes."""
    with reading(path):
        data = path.read_bytes()
    count = int.from_bytes(data[:4], "little")
    if len(data) != 4 + 12 * count:
        raise InputError(
            f"it has {len(data):,} bytes, but {count:,} merges need {4 + 12 * count:,}", COPY_AGAIN
        )
    merges = np.frombuffer(data, "<u4", offset=4).reshape(-1, 3).astype(np.uint32)
    new_ids = merges[:, 2]
    is_misnumbered = new_ids != 256 + np.arange(count)
    uses_later_token = merges[:, :2].max(axis=1, initial=0) >= new_ids
    wrong = is_misnumbered | uses_later_token
    if wrong.any():
        raise InputError(
            f"merge {wrong.argmax()} has a wrong new id, or uses a later token", COPY_AGAIN
        )
    # A few merges can double a token's length again and again, so measure before spelling.
    lengths = [1] * 256
    for left, right, _ in merges.tolist():
        lengths.append(min(lengths[left] + lengths[right], _MAX_TOTAL_BYTES))
    if sum(lengths) >= _MAX_TOTAL_BYTES:
        raise InputError("its tokens exceed 256 MiB", COPY_AGAIN)
    tokens = spell_out(spell(bytes(range(256))), merges)
    return _make_spec(ByteBpe(tokens, merges), overrides, [], {})
