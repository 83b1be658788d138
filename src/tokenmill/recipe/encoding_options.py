"""The options for token files: validation, separators, layout, order and conversations."""

import re
from dataclasses import KW_ONLY
from datetime import datetime
from typing import Literal

from tokenmill.catalog import LAYOUTS
from tokenmill.frozen import frozen
from tokenmill.recipe.options import ASSIGNMENTS, NO_DEFAULT, Check, between, count_option, option
from tokenmill.recipe.quantities import parse_count

DEFAULT_CHAT_DATE = "2025-01-01"  # it decides tokens, so it never changes


def is_plain_name(name: str) -> bool:
    """Tell whether a name is safe as part of a file's name."""
    return bool(re.fullmatch(r"\w[\w-]{0,59}", name))


def _is_date(text: str) -> bool:
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return False
    return True


@frozen
class EncodingOptions:
    """The options that say how documents become token files."""

    _: KW_ONLY
    val_fraction: float = option(
        0.01,
        "encode",
        "the fraction of the documents that is held out for validation",
        "F",
        check=Check(lambda value: 0 <= value < 1, "at least 0 and less than 1"),
        everyday=True,
    )
    val_tokens: int | None = count_option(
        None, "encode", "instead, hold out this many of the last tokens for validation"
    )
    val: tuple[str, ...] = option(
        (),
        "encode",
        "instead, read validation text from these inputs, in pairs if the input is parallel",
        "INPUT...",
        accepts="Paths",
    )
    separator: str | None = option(
        None,
        "tokens",
        "the token after each document, or none (default: the end token)",
        "TOKEN",
        none_unsets=False,
    )
    add_bos: bool = option(False, "tokens", "put the start token before each document")
    format: str = option(
        "bin",
        "encode",
        "the layout of the files (bin is bare little-endian ids)",
        among=LAYOUTS.keys,
        everyday=True,
        also="mix",
        also_with={"help": "the layout of the files (default: the inputs')", "default": NO_DEFAULT},
    )
    name: str | None = option(
        None,
        "encode",
        "a prefix for the names of the files",
        "PREFIX",
        check=Check(is_plain_name, "letters, digits, - and _"),
        also="mix",
    )
    shard_tokens: int | None = count_option(
        None, "encode", "write numbered shards of this many tokens", everyday=True, also="mix"
    )
    shuffle: bool = option(
        False, "encode", "shuffle the documents over the whole output", everyday=True, also="mix"
    )
    pack: int | None = option(
        None,
        "encode",
        "pack the documents into rows of this many tokens, cutting only longer ones",
        "LENGTH",
        parse=parse_count,
        check=between(2, 1 << 22),
        everyday=("encode", "mix"),
        also="mix",
        also_with={
            "help": "pack the documents into rows of this many tokens, or none (default: as in "
            "the inputs)"
        },
    )
    by_source: bool = option(False, "encode", "write each source of the recipe as its own data set")
    max_tokens: int | None = count_option(
        None,
        "tokens",
        "use at most this many tokens",
        everyday=("encode", "mix"),
        also="mix",
        also_with={
            "help": "the most training tokens; with weights, small inputs repeat to reach it"
        },
    )
    max_passes: int = count_option(
        4,
        "encode",
        "how often a source with a weight may be used, to reach --max-tokens",
        between(1, 10**4),
        also="mix",
        stored_if_set=True,
    )

    train_on: Literal["assistant", "last", "all"] = option(
        "assistant",
        "chat",
        "the tokens to train on: every reply of the assistant, its last, or all",
        stored_if_set=True,
    )
    per_turn: bool = option(
        False,
        "chat",
        "make one example for each reply, with the messages before it",
        stored_if_set=True,
    )
    max_length: int | None = count_option(
        None,
        "chat",
        "skip conversations with more tokens (default: the length of --pack)",
        between(2),
        stored_if_set=True,
    )
    truncate: bool = option(
        False, "chat", "cut longer conversations, instead of skipping them", stored_if_set=True
    )
    chat_variable: tuple[str, ...] = option(
        (),
        "chat",
        "set a variable of the template, such as enable_thinking=false",
        "NAME=VALUE",
        check=ASSIGNMENTS,
        accepts="str | Sequence[str] | Mapping[str, Any]",
        stored_if_set=True,
    )
    chat_date: str | None = option(
        None,
        "chat",
        f"the date that the template takes for today (default: {DEFAULT_CHAT_DATE})",
        "DATE",
        check=Check(_is_date, "a date such as 2026-03-01"),
        stored_if_set=True,
    )
