"""tokenizer.json and tokenizer_config.json, as tokenizers and transformers read them."""

import codecs
import json
import operator
import warnings
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from tokenmill.errors import InputError, OutputError, TokenmillWarning, reading
from tokenmill.formats.definition import Definition
from tokenmill.formats.template import post_processor
from tokenmill.models.bpe import ByteBpe
from tokenmill.recipe.schema import END_OF_TEXT, MAX_VOCAB_SIZE
from tokenmill.text.added_tokens import AddedToken
from tokenmill.text.patterns import PATTERNS, Pattern, pattern_for
from tokenmill.text.rules import TextRules

TOKENIZER_FILE, CONFIG_FILE = "tokenizer.json", "tokenizer_config.json"
FILES = (CONFIG_FILE, TOKENIZER_FILE)

Stage = dict[str, Any]
Parsed = TypeVar("Parsed")


class _Added(msgspec.Struct):
    id: int
    content: str
    special: bool = False
    normalized: bool = False
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False


class _Model(msgspec.Struct):
    vocab: dict[str, int] | list[Any]
    merges: list[str | tuple[str, str]] | None = None
    type: str | None = None  # older files have none
    dropout: float | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    ignore_merges: bool = False


class _File(msgspec.Struct):
    model: _Model
    added_tokens: list[_Added] = []
    normalizer: Stage | None = None
    pre_tokenizer: Stage | None = None


class _UnsupportedError(Exception):
    """A sound file that describes a tokenizer which we do not run."""


def read(path: Path, config_path: Path | None) -> Definition:
    original, file = _parse(path, _File)
    config = _parse(config_path, dict[str, Any])[1] if config_path else {}
    try:
        model = _read_model(file.model)
        pattern, normalizers = _read_pattern(file.pre_tokenizer), _read_normalizers(file.normalizer)
    except _UnsupportedError as error:
        raise InputError(
            f"{path} is not supported: {error}",
            "tokenmill runs byte-level BPE tokenizers, such as GPT-2's, Llama 3's and Qwen's.",
        ) from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {error}", "Copy or download it again.") from error
    listed = {token.content: token for token in file.added_tokens if token.content}
    added = tuple(msgspec.convert(list(listed.values()), list[AddedToken], from_attributes=True))
    rules = TextRules(pattern, normalizers, added, _end_token(config, added, model))
    definition = Definition(rules, model, original=original, config=config)
    for token in listed.values():
        if definition.tokens[token.id : token.id + 1] != [token.content]:
            warnings.warn(
                f"{path} gives {token.content!r} the id {token.id}, which tokenizers ignores; "
                f"it is {definition.ids[token.content]}, there and here",
                TokenmillWarning,
                stacklevel=2,
            )
    return definition


def _parse(path: Path, shape: type[Parsed]) -> tuple[bytes, Parsed]:
    with reading(path):
        data = path.read_bytes()
    try:
        if data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            data = data.decode(json.detect_encoding(data)).encode()
        # Only the standard parser takes the Infinity that transformers may write in a config.
        if shape is not _File:
            return data, msgspec.convert(json.loads(data), shape)
        return data, msgspec.json.decode(data, type=shape)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is cut off, damaged or not a {TOKENIZER_FILE if shape is _File else 'config'} "
            f"({error})",
            "Name a tokenizer.json or its folder; copy or download it again if that is what it is.",
        ) from error


def _read_model(model: _Model) -> ByteBpe:
    vocab, merges = model.vocab, model.merges
    if model.type not in (None, "BPE") or merges is None or not isinstance(vocab, dict):
        raise _UnsupportedError(f"its model is {model.type or 'not BPE'}")
    if model.dropout or model.continuing_subword_prefix or model.end_of_word_suffix:
        raise _UnsupportedError("its model has dropout, a subword prefix or a word suffix")
    size = max(vocab.values(), default=0) + 1
    if size > MAX_VOCAB_SIZE or min(vocab.values(), default=-1) < 0:
        raise _UnsupportedError(f"its ids are not all from 0 to {MAX_VOCAB_SIZE - 1:,}")
    if len(set(vocab.values())) < len(vocab):
        raise ValueError("two tokens have the same id")
    tokens = [""] * size
    for token, token_id in vocab.items():
        tokens[token_id] = token
    return ByteBpe(tokens, _read_merges(merges, vocab), model.ignore_merges)


def _read_merges(merges: list[Any], vocab: dict[str, int]) -> NDArray[np.uint32]:
    """They are pairs, or "left right" in older files."""
    is_older = bool(merges) and isinstance(merges[0], str)
    parts = " ".join(merges).split(" ") if is_older else list(chain.from_iterable(merges))
    if len(parts) != 2 * len(merges):
        raise ValueError("a merge does not have two parts")
    lefts, rights = parts[::2], parts[1::2]
    names = chain(lefts, rights, map(operator.add, lefts, rights))
    try:
        ids = np.fromiter(map(vocab.__getitem__, names), np.uint32, 3 * len(merges))
    except KeyError as error:
        raise ValueError(f"a merge needs the token {error}, which is missing") from None
    return ids.reshape(3, -1).T.copy()


def _steps(stage: Stage | None, key: str) -> list[Stage]:
    if stage is None:
        return []
    if stage["type"] != "Sequence":
        return [stage]
    return [step for inner in stage[key] for step in _steps(inner, key)]


def _read_normalizers(stage: Stage | None) -> tuple[str, ...]:
    kinds = [step["type"] for step in _steps(stage, "normalizers")]
    if set(kinds) - {"NFC"}:
        raise _UnsupportedError(f"it normalizes with {', '.join(kinds)}")
    return ("nfc",) if kinds else ()


def _read_pattern(stage: Stage | None) -> Pattern:
    steps = _steps(stage, "pretokenizers")
    if not steps or steps[-1]["type"] != "ByteLevel":
        raise _UnsupportedError("it is not byte-level")
    *splits, byte_level = steps
    if byte_level.get("add_prefix_space", True):
        raise _UnsupportedError("it adds a space before each text")
    match splits, byte_level.get("use_regex", True):
        case [], use_regex:
            return PATTERNS["gpt2" if use_regex else "none"]
        case [{"type": "Digits", "individual_digits": True}], True:
            return PATTERNS["gpt2-digits"]
        case [{"type": "Split", "pattern": {"Regex": str(regex)}} as split], False:
            pattern = pattern_for(regex)
            # A named pattern leaves no gaps, so removing them changes nothing.
            keeps_matches = split["behavior"] == "Removed" and split["invert"] and pattern.scanner
            if split["behavior"] == "Isolated" or keeps_matches:
                return pattern
    raise _UnsupportedError(f"it splits in several steps ({', '.join(s['type'] for s in steps)})")


def _end_token(config: dict[str, Any], added: tuple[AddedToken, ...], model: ByteBpe) -> str | None:
    specials = [token.content for token in added if token.special]
    named = config.get("eos_token")
    named = named.get("content") if isinstance(named, dict) else named
    if named and (named in (token.content for token in added) or named in model.tokens):
        return str(named)
    # An explicit null means none, so that a tokenizer saved without one loads without one.
    return END_OF_TEXT if END_OF_TEXT in specials and "eos_token" not in config else None


def write(definition: Definition, folder: Path) -> Definition:
    """Write both files, check that they load as this tokenizer, and return what they load as."""
    config = definition.config | {
        # A model's own class would swap in its splitting, and change the ids.
        "tokenizer_class": "PreTrainedTokenizerFast",
        "eos_token": definition.rules.eos,
        "clean_up_tokenization_spaces": False,
    }
    config.pop("auto_map", None)
    folder.mkdir(exist_ok=True)
    (folder / TOKENIZER_FILE).write_bytes(definition.original or _describe(definition))
    (folder / CONFIG_FILE).write_text(json.dumps(config, indent=2) + "\n")
    if definition.original:  # then the same bytes are proof enough
        saved, same = definition, (folder / TOKENIZER_FILE).read_bytes() == definition.original
    else:
        saved = read(folder / TOKENIZER_FILE, folder / CONFIG_FILE)
        same = saved.fingerprint == definition.fingerprint
    if not same:
        raise OutputError("the saved tokenizer would give other ids", "Please report this.")
    return saved


def _describe(definition: Definition) -> bytes:
    rules, tokens = definition.rules, definition.model.tokens
    is_gpt2 = rules.pattern.name == "gpt2"
    byte_level = {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": True,
        "use_regex": is_gpt2,
    }
    pre_tokenizer: Stage = byte_level
    if rules.pattern.regex is not None and not is_gpt2:
        pattern = {"Regex": rules.pattern.regex}
        split = {"type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": False}
        pre_tokenizer = {"type": "Sequence", "pretokenizers": [split, byte_level]}
    document = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [{"id": definition.ids[t.content], **asdict(t)} for t in rules.added],
        "normalizer": None,
        "pre_tokenizer": pre_tokenizer,
        "post_processor": post_processor(definition.template, definition.ids),
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            "dropout": None,
            "unk_token": None,
            "continuing_subword_prefix": None,
            "end_of_word_suffix": None,
            "fuse_unk": False,
            "byte_fallback": False,
            "ignore_merges": definition.model.whole_words,
            "vocab": definition.ids,
            "merges": [(tokens[a], tokens[b]) for a, b, _ in definition.model.merges.tolist()],
        },
    }
    return msgspec.json.format(msgspec.json.encode(document), indent=2) + b"\n"
