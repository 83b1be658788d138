"""The published rank files. Their patterns and special tokens are only in their makers' code."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import field
from functools import partial

from tokenmill.frozen import frozen_value
from tokenmill.recipe.training_options import END_OF_TEXT


@frozen_value
class Maker:
    """What a rank file's maker uses it with."""

    name: str
    pattern: str
    specials: Callable[[int], dict[int, str]]  # by id, given the first id after the ranks
    roles: Mapping[str, str] = field(default_factory=lambda: {"eos_token": END_OF_TEXT})
    normalizers: tuple[str, ...] = ()


def _marked(names: str) -> list[str]:
    return [f"<|{name}|>" for name in names.split()]


def _numbered(stem: str, start: int, stop: int) -> list[str]:
    return [f"<|{stem}_{number}|>" for number in range(start, stop)]


def _at(ids: dict[int, str], first_id: int) -> dict[int, str]:
    return {token_id: f"<|{name}|>" for token_id, name in ids.items()}


def _llama3(first_id: int) -> dict[int, str]:
    reserved = partial(_numbered, "reserved_special_token")
    tokens = [
        *_marked("begin_of_text end_of_text"),
        *reserved(0, 2),
        *_marked("finetune_right_pad_id step_id start_header_id end_header_id"),
        *_marked("eom_id eot_id python_tag image"),
        *reserved(2, 246),
    ]
    return dict(enumerate(tokens, first_id))


def _llama4(first_id: int) -> dict[int, str]:
    text, vision, reasoning = (
        partial(_numbered, f"{kind}_reserved_special_token")
        for kind in ("text_post_train", "vision", "reasoning")
    )
    tokens = [
        *_marked("begin_of_text end_of_text fim_prefix fim_middle fim_suffix"),
        *_marked("header_start header_end eom eot step"),
        *text(0, 6),
        *_marked("python_start python_end finetune_right_pad"),
        *text(8, 69),
        *_marked("image_start image_end"),
        *vision(0, 2),
        *_marked("tile_x_separator tile_y_separator"),
        *vision(2, 6),
        *_marked("image vision_reserved_special_token_6 patch"),
        *vision(7, 1048),
        *reasoning(0, 8),
        *_marked("reasoning_thinking_start reasoning_thinking_end"),
    ]
    tokens += _numbered("reserved_special_token", 0, 2048 - len(tokens))
    return dict(enumerate(tokens, first_id))


def _qwen(first_id: int) -> dict[int, str]:
    tokens = [*_marked("endoftext im_start im_end"), *_numbered("extra", 0, 205)]
    return dict(enumerate(tokens, first_id))


def _kimi(first_id: int) -> dict[int, str]:
    """Return the 256 specials, of which each model's config names some more."""
    reserved = dict(enumerate(_numbered("reserved_token", first_id, first_id + 256), first_id))
    return reserved | {first_id: "[BOS]", first_id + 1: "[EOS]"}


def _whisper(first_id: int) -> dict[int, str]:
    """Return the first two specials. The others depend on the model's number of languages."""
    return dict(enumerate(_marked("endoftext startoftranscript"), first_id))


_GPT2_END = partial(_at, {50256: "endoftext"})
_CL100K = dict(enumerate(["endoftext", "fim_prefix", "fim_middle", "fim_suffix"], 100257))
_META_ROLES = {"bos_token": "<|begin_of_text|>", "eos_token": "<|end_of_text|>"}
KIMI = Maker("Kimi's", "kimi", _kimi, {"bos_token": "[BOS]", "eos_token": "[EOS]"})

# By the start of the file's SHA-256.
_MAKERS = {
    "306cd27f03c1a714": Maker("r50k_base", "gpt2", _GPT2_END),
    "94b5ca7dff4d0076": Maker("p50k_base", "gpt2", _GPT2_END),
    "223921b76ee99bde": Maker(
        "cl100k_base", "cl100k", partial(_at, _CL100K | {100276: "endofprompt"})
    ),
    "446a9538cb6c348e": Maker(
        "o200k_base", "o200k", partial(_at, {199999: "endoftext", 200018: "endofprompt"})
    ),
    "b34b360dbb493e78": Maker("Whisper's", "gpt2", _whisper),
    "82e9d31979e92ab9": Maker(
        "Llama 3's", "llama3", _llama3, _META_ROLES | {"pad_token": "<|finetune_right_pad_id|>"}
    ),
    "d0bdbaf59b0762c8": Maker(
        "Llama 4's", "o200k", _llama4, _META_ROLES | {"pad_token": "<|finetune_right_pad|>"}
    ),
    "b2b1b8dfb5cc5f02": Maker("Qwen's", "qwen2", _qwen, normalizers=("nfc",)),
    "b6c497a7469b33ce": KIMI,
}


def maker_of(data: bytes) -> Maker | None:
    """Recognize a published rank file, whichever line ends it has been given."""
    lines = b"".join(line + b"\n" for line in data.splitlines() if line)
    return _MAKERS.get(hashlib.sha256(lines).hexdigest()[:16])
