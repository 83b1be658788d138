"""Writing tokenizer.json and tokenizer_config.json, as tokenizers and transformers read them."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tokenmill.errors import OutputError
from tokenmill.models.bpe import ByteBpe
from tokenmill.models.char_bpe import CharBpe
from tokenmill.models.unigram import Unigram
from tokenmill.models.wordpiece import WordPiece
from tokenmill.tokenizer.files import hf_reader
from tokenmill.tokenizer.files.format import TokenizerFormat
from tokenmill.tokenizer.files.hf_components import describe_components
from tokenmill.tokenizer.files.hf_config import CONFIG_FILE, GENERIC_CLASS, settings_of_copy
from tokenmill.tokenizer.files.hf_marking import describe_marking
from tokenmill.tokenizer.files.hf_reader import TOKENIZER_FILE
from tokenmill.tokenizer.files.template import post_processor
from tokenmill.tokenizer.spec import TokenizerSpec

SENTENCEPIECE_FILE = "tokenizer.model"
FILES = (CONFIG_FILE, TOKENIZER_FILE)


def write(spec: TokenizerSpec, folder: Path) -> TokenizerSpec:
    """Write the files, check that they load as this tokenizer, and return what they load as."""
    files = contents(spec)
    folder.mkdir(exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    if spec.original:  # then the same bytes are proof enough
        saved = spec
        is_same = (folder / spec.original[0]).read_bytes() == spec.original[1]
    else:
        saved = hf_reader.read(folder / TOKENIZER_FILE, json.loads(files[CONFIG_FILE]))
        is_same = runs_alike(saved, spec)
        saved = replace(saved, template=spec.template, pair_template=spec.pair_template)
    if not is_same:
        raise OutputError("the saved tokenizer would give other ids", "Please report this.")
    return saved


def contents(spec: TokenizerSpec) -> dict[str, bytes]:
    """Return the content of each file, by name."""
    name, data = spec.original or (TOKENIZER_FILE, describe(spec))
    config = settings_of_copy(spec.config, spec.rules.added, spec)
    config["eos_token"] = spec.rules.eos
    # A model's own class would swap in its pre-tokenizer, and change the ids.
    if name == TOKENIZER_FILE:
        config |= {"tokenizer_class": GENERIC_CLASS, "clean_up_tokenization_spaces": False}
    else:
        config.pop("tokenizer_class", None)
        config.pop("legacy", None)
    return {name: data, CONFIG_FILE: json.dumps(config, indent=2).encode() + b"\n"}


def runs_alike(loaded: TokenizerSpec, meant: TokenizerSpec) -> bool:
    """Tell whether a file has loaded as the rules and the model that it was written from."""
    if loaded.library is not None:  # then its own fingerprint is that of its bytes
        loaded = replace(loaded, library=None)
    return loaded.fingerprint == meant.fingerprint


def describe(spec: TokenizerSpec, **changes: Any) -> bytes:
    """Return a spec as tokenizer.json. `changes` replace its top-level entries."""
    rules = spec.rules
    model = _describe_model(spec)
    kind = "word" if model["type"] == "WordLevel" else spec.model.kind
    byte_fallback = model.get("byte_fallback", False)
    if rules.spacing.marking:
        components = describe_marking(rules.spacing.marking, byte_fallback)
    else:
        components = describe_components(rules, kind, byte_fallback)
    document = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [{"id": spec.ids[t.content], **asdict(t)} for t in rules.added],
        "normalizer": components["normalizer"],
        "pre_tokenizer": components["pre_tokenizer"],
        "post_processor": post_processor(spec.template, spec.ids, spec.pair_template),
        "decoder": components["decoder"],
        "model": model,
    }
    return msgspec.json.format(msgspec.json.encode(document | changes), indent=2)


def _describe_model(spec: TokenizerSpec) -> dict[str, Any]:
    model = spec.model
    vocab = spec.ids
    tokens = spec.tokens
    unknown = None if model.unknown_id is None else tokens[model.unknown_id]
    if isinstance(model, Unigram):
        pieces = list(zip(tokens, model.scores.tolist(), strict=True))
        return {
            "type": "Unigram",
            "unk_id": model.unknown_id,
            "vocab": pieces,
            "byte_fallback": model.fallback.to_bytes,
        }
    if isinstance(model, WordPiece):
        if model.prefix is None:
            return {"type": "WordLevel", "vocab": vocab, "unk_token": unknown}
        return {
            "type": "WordPiece",
            "unk_token": unknown,
            "continuing_subword_prefix": model.prefix,
            "max_input_chars_per_word": model.max_characters,
            "vocab": vocab,
        }
    assert isinstance(model, ByteBpe | CharBpe)
    lefts, rights = np.array(tokens, object)[model.merges.T[:2]].tolist()
    return {
        "type": "BPE",
        "dropout": None,
        "unk_token": unknown,
        "continuing_subword_prefix": None,
        "end_of_word_suffix": None,
        "fuse_unk": isinstance(model, CharBpe) and model.fallback.fuse,
        "byte_fallback": isinstance(model, CharBpe) and model.fallback.to_bytes,
        "ignore_merges": isinstance(model, ByteBpe) and model.whole_words,
        "vocab": vocab,
        "merges": list(zip(lefts, rights, strict=True)),
    }


TOKENIZER_JSON = TokenizerFormat(FILES, write)
