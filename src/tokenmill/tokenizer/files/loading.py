"""Choosing the reader for a tokenizer's file. The rarer readers are imported when needed."""

import re
from pathlib import Path

from tokenmill.errors import UsageError, reading
from tokenmill.storage.decoding import read_utf8, to_utf8
from tokenmill.tokenizer.files import bare_files, hf_reader
from tokenmill.tokenizer.files.bare_files import MERGES_FILE, VOCAB_FILE, LoadOverrides
from tokenmill.tokenizer.files.hf_config import (
    FolderConfig,
    Settings,
    read_config,
    read_settings,
    refuse_lfs_pointer,
)
from tokenmill.tokenizer.files.hf_reader import TOKENIZER_FILE
from tokenmill.tokenizer.files.locate import DATASET_SUBFOLDER, USUAL_FILES, WORD_PIECES_FILE
from tokenmill.tokenizer.spec import TokenizerSpec

_HEAD_BYTES = 1 << 16
_RANK_LINE = re.compile(rb"[A-Za-z0-9+/=]+ \d+\r?\n")
# The first piece of a ModelProto: its length, its text's length, the text, and the score's tag.
_FIRST_PIECE = re.compile(rb"\n.\n.[^\n]{1,100}?\x15", re.DOTALL)
_JSON_OBJECT = re.compile(rb"\s*\{\s*[\"}]")
_TEKKEN_KEY = re.compile(rb'"token_bytes"\s*:\s*"|"default_num_special_tokens"\s*:')
_ADDED_TOKENS_KEY = re.compile(rb'"added_tokens"\s*:\s*\[')
_SYLLABLES_KEY = re.compile(rb'"syllable_to_id"\s*:\s*\{')
_UNKNOWN_LINE = re.compile(rb"^\[UNK\]\r?$", re.MULTILINE)


def read_spec(
    path: Path, overrides: LoadOverrides, syllabifier: str | None = None, as_folder: bool = False
) -> TokenizerSpec:
    """Read a tokenizer's file, in the format that its content shows.

    A file that is complete in itself gives its own library's ids, and takes only roles and chat
    templates from the configs beside it. `as_folder` gives AutoTokenizer's ids instead.
    """
    kind = _recognize(path)
    if syllabifier and kind != "syllables":
        raise UsageError(f"{path} has no syllables", "Leave out --syllabifier.")
    if kind not in ("pair", "merges-bin", "ranks"):
        _refuse_overrides(path, overrides)
    # Configs belong to the files with the usual names only.
    has_config = as_folder or path.name in USUAL_FILES
    if kind == "syllables":
        from tokenmill.tokenizer.files import syllable_vocab

        settings = read_settings(path.parent) if has_config else {}
        return syllable_vocab.read(path, settings or _settings_of_copy(path), syllabifier)
    if kind == "merges-bin":
        return bare_files.read_merges_bin(path, overrides)
    if kind == "gguf":
        from tokenmill.tokenizer.files import gguf_reader

        return gguf_reader.read(path)
    needs_class = as_folder or kind in ("pair", "word-pieces")
    config = read_config(path.parent, needs_class) if has_config else FolderConfig()
    if kind == TOKENIZER_FILE and not as_folder:
        return hf_reader.read(path, config.settings | _unset_defaults(config))
    from tokenmill.tokenizer.files import model_folder, sentencepiece_reader

    match kind:
        case "pair":
            return model_folder.read_vocab_and_merges(path.parent, overrides, config)
        case "word-pieces":
            return model_folder.read_word_pieces(path, config)
        case "ranks":
            from tokenmill.tokenizer.files.rank_files import read_ranks

            return read_ranks(path, overrides, config)
        case "tekken":
            from tokenmill.tokenizer.files.rank_files import read_tekken

            return read_tekken(path, config.settings)
        case "sentencepiece" if as_folder:
            return model_folder.read_sentencepiece(path, config)
        case "sentencepiece":
            return sentencepiece_reader.read_sentencepiece(path, config.settings)
    return model_folder.read_tokenizer_json(path, config)


def _unset_defaults(config: FolderConfig) -> Settings:
    """Return the defaults of the config's class, for the settings that the config leaves out."""
    if not config.class_name:
        return {}
    from tokenmill.tokenizer.files.hf_classes import CLASSES

    known = CLASSES.get(config.class_name)
    return {k: v for k, v in known.defaults.items() if k not in config.settings} if known else {}


def _recognize(path: Path) -> str:
    """Name a file's format by its content, or else, as for a damaged file, by its name."""
    with reading(path), path.open("rb") as file:
        raw_head = file.read(_HEAD_BYTES)
    head = to_utf8(raw_head)
    refuse_lfs_pointer("it", head)
    suffix = path.suffix.lower()
    if raw_head.startswith(b"GGUF"):
        return "gguf"
    if _FIRST_PIECE.match(raw_head):
        return "sentencepiece"
    if _RANK_LINE.match(head):
        return "ranks"
    is_json = _JSON_OBJECT.match(head) is not None
    if is_json and _TEKKEN_KEY.search(head):
        return "tekken"
    if is_json and _ADDED_TOKENS_KEY.search(head):
        return TOKENIZER_FILE
    if suffix == ".json" and path.name != TOKENIZER_FILE and _SYLLABLES_KEY.search(read_utf8(path)):
        return "syllables"
    if path.name in (VOCAB_FILE, MERGES_FILE):
        return "pair"
    if suffix == ".bin":
        return "merges-bin"
    if not is_json and (_UNKNOWN_LINE.search(head) or path.name == WORD_PIECES_FILE):
        return "word-pieces"
    by_suffix = {".tiktoken": "ranks", ".model": "sentencepiece", ".spm": "sentencepiece"}
    return TOKENIZER_FILE if is_json else by_suffix.get(suffix, TOKENIZER_FILE)


def _refuse_overrides(path: Path, overrides: LoadOverrides) -> None:
    if overrides != LoadOverrides():
        raise UsageError(
            f"{path} has its own pattern and specials",
            "--pattern and --special are for rank files, GPT-2's vocab.json and merges .bin files.",
        )


def _settings_of_copy(path: Path) -> Settings:
    """Return the settings for a data set's vocab.json, from beside its copy in the subfolder."""
    copy = path.parent / DATASET_SUBFOLDER / path.name
    is_same = copy.is_file() and read_utf8(copy) == read_utf8(path)
    return read_settings(copy.parent) if is_same else {}
