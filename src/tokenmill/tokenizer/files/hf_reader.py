"""Reading tokenizer.json. What the core cannot be shown to run alike is left to tokenizers."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from tokenmill.errors import InputError, TokenmillWarning
from tokenmill.models.alphabet import BYTE_TOKENS, Fallback, spells_all_bytes
from tokenmill.models.bpe import ByteBpe
from tokenmill.models.char_bpe import CharBpe
from tokenmill.models.library import TokenizersModel
from tokenmill.models.model import Merges, Model
from tokenmill.models.unigram import Unigram
from tokenmill.models.unsplit import with_harmless_cuts
from tokenmill.models.wordpiece import WordPiece
from tokenmill.recipe.training_options import END_OF_TEXT
from tokenmill.storage.decoding import read_utf8
from tokenmill.text.added_tokens import AddedToken
from tokenmill.text.normalizers import WORD_MARK
from tokenmill.text.rules import TextRules
from tokenmill.text.spacing import PLAIN
from tokenmill.tokenizer.files.hf_components import Component, UnsupportedError, read_components
from tokenmill.tokenizer.files.hf_document import Document
from tokenmill.tokenizer.files.hf_fingerprints import has_fingerprint_of_rules
from tokenmill.tokenizer.files.hf_marking import check_added_tokens, read_marking
from tokenmill.tokenizer.files.hf_vocab import Vocab, parse_merges
from tokenmill.tokenizer.files.scores import parse_scores
from tokenmill.tokenizer.spec import TokenizerSpec

TOKENIZER_FILE = "tokenizer.json"
_NO_WORD_LIMIT = 2**32
_NULL = msgspec.Raw(b"null")
_Pieces = list[tuple[str, msgspec.Raw]]


class _Added(msgspec.Struct):
    """An entry of `added_tokens`."""

    id: int
    content: str
    special: bool = False
    normalized: bool = False
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False


class _Model(msgspec.Struct):
    """The fields of all of the file's model types together."""

    vocab: msgspec.Raw  # these two are most of a large file, and so left unparsed
    merges: msgspec.Raw = _NULL
    type: str | None = None  # older files have none, so the other fields tell
    unk_token: str | None = None
    unk_id: int | None = None
    fuse_unk: bool = False
    byte_fallback: bool = False
    dropout: float | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    ignore_merges: bool = False
    max_input_chars_per_word: Annotated[int, msgspec.Meta(ge=0)] | None = None

    @property
    def is_bpe(self) -> bool:
        """Whether it has a list of merges, even an empty one."""
        return self.merges != _NULL

    def read_vocab(self) -> Vocab | _Pieces:
        """Read the ids of the tokens, or Unigram's list of pieces and scores."""
        if memoryview(self.vocab)[0] == ord("["):
            return msgspec.json.decode(self.vocab, type=_Pieces)
        return Vocab(self.vocab)


class _File(msgspec.Struct):
    """The parts of tokenizer.json that decide the ids."""

    model: _Model
    added_tokens: list[_Added] = []
    normalizer: Component | None = None
    pre_tokenizer: Component | None = None
    decoder: Any = None


def with_end_token(spec: TokenizerSpec) -> TokenizerSpec:
    """Set the end token that the config names, or else the usual one.

    An explicit null in the config rules the usual one out.
    """
    eos = spec.role("eos") if spec.config.get("eos_token") else None
    if "eos_token" not in spec.config and END_OF_TEXT in spec.rules.specials:
        eos = END_OF_TEXT
    return replace(spec, rules=replace(spec.rules, eos=eos or spec.rules.eos))


def read(path: Path, config: dict[str, Any]) -> TokenizerSpec:
    """Read a tokenizer.json, for the core to run if it can, and else for tokenizers."""
    return parse(read_utf8(path), config, path)


def parse(data: bytes, config: dict[str, Any], path: Path) -> TokenizerSpec:
    """Do what `read` does, with a tokenizer.json that is or was made of the file at `path`."""
    try:
        file = msgspec.json.decode(data, type=_File)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"it is cut off, damaged or not a {TOKENIZER_FILE} ({error})",
            "Name a tokenizer's file or folder; copy or download it again if that is what it is.",
        ) from error
    listed = {token.content: token for token in file.added_tokens if token.content}
    added = tuple(msgspec.convert(list(listed.values()), list[AddedToken], from_attributes=True))
    library: str | None = TokenizersModel.kind
    has_dropout = bool(file.model.dropout)
    if has_dropout:
        message = f"{path} sets BPE dropout; it is left off, so that the ids are always the same"
        warnings.warn(message, TokenmillWarning, stacklevel=2)
        file.model.dropout = None
    try:
        _check_prefix(file.model)
        vocab = file.model.read_vocab()
        rules, model = _read_natively(file, vocab, added)
        has_gaps = isinstance(vocab, Vocab) and len(vocab.tokens) > vocab.entries
        if has_gaps and set(listed).difference(model.tokens):
            raise UnsupportedError("it numbers added tokens after a vocabulary with gaps")
        if has_fingerprint_of_rules(rules, file.pre_tokenizer) and not has_dropout:
            library = None
        elif isinstance(model, ByteBpe) and file.model.unk_token and model.unknown_bytes:
            raise UnsupportedError("it is byte-level, but takes some bytes for unknown")
    except UnsupportedError as error:
        rules = TextRules(added=added)
        model = TokenizersModel(without_dropout(data) if has_dropout else data, str(error))
    except (ValueError, KeyError, TypeError, AttributeError, IndexError, OverflowError) as error:
        raise InputError(f"it is damaged: {error}", "Copy or download it again.") from error
    spec = TokenizerSpec(rules, model, (), config, (TOKENIZER_FILE, data), library)
    if file.decoder is None and isinstance(model, CharBpe | Unigram):
        spec = replace(spec, joins_with_spaces=not rules.spacing.is_marked)
    spec = with_end_token(spec)
    for token in listed.values():
        if spec.tokens[token.id : token.id + 1] != [token.content]:
            warnings.warn(
                f"{path} gives {token.content!r} the id {token.id}, which tokenizers ignores; "
                f"it is {spec.ids[token.content]}, there and here",
                TokenmillWarning,
                stacklevel=2,
            )
    return spec


def without_dropout(data: bytes) -> bytes:
    """Return a tokenizer.json that gives the same ids each time."""
    document = msgspec.json.decode(data, type=Document)
    if not document.field("dropout"):
        return data
    document.set_fields({"dropout": None})
    return document.to_bytes()


def _check_prefix(model: _Model) -> None:
    """Refuse a merge on which tokenizers would abort the process.

    It cuts the subword prefix's length off each merge's right part, even inside a character.
    """
    prefix_bytes = len((model.continuing_subword_prefix or "").encode())
    if not prefix_bytes:
        return
    for merge in parse_merges(model.merges):
        right = merge.partition(" ")[2] if isinstance(merge, str) else merge[1]
        next_byte = right.encode()[prefix_bytes : prefix_bytes + 1]
        if b"\x80" <= next_byte < b"\xc0":
            raise ValueError(f"{right!r} in a merge does not begin with the subword prefix")


def _read_natively(
    file: _File, vocab: Vocab | _Pieces, added: tuple[AddedToken, ...]
) -> tuple[TextRules, Model]:
    """Return rules and a model that the core runs, or raise `UnsupportedError`."""
    model = file.model
    tokens = [piece for piece, _ in vocab] if isinstance(vocab, list) else vocab.tokens
    if model.is_bpe and not isinstance(vocab, list):
        components = (file.normalizer, file.pre_tokenizer, file.decoder)
        if marking := read_marking(*components, model.byte_fallback):
            check_added_tokens(marking, added)
            rules = TextRules(spacing=marking.spacing(), added=added)
            return _read_unsplit(model, vocab, rules)
    rules, is_byte_level = read_components(file.normalizer, file.pre_tokenizer)
    rules = replace(rules, added=added)
    if not is_byte_level and rules.spacing != PLAIN and any(token.normalized for token in added):
        raise UnsupportedError("it matches added tokens between normalizing and splitting")
    if is_byte_level and not model.is_bpe:
        raise UnsupportedError("its model is byte-level, but not BPE")
    if isinstance(vocab, list):
        scores = parse_scores([bytes(score) for _, score in vocab])
        fallback = _fallback(model, tokens, model.unk_id, rules, fuse=True)
        return rules, Unigram(tokens, scores, fallback)
    if not model.is_bpe:
        return rules, _read_wordpiece(model, vocab, rules)
    merges = _plain_merges(model, vocab)
    if is_byte_level:
        return rules, ByteBpe(tokens, merges, model.ignore_merges)
    _check_character_merges(model, vocab, merges, rules)
    unknown_id = vocab.get(model.unk_token or "")
    fallback = _fallback(model, tokens, unknown_id, rules, fuse=model.fuse_unk)
    return rules, CharBpe(tokens, merges, fallback)


def _plain_merges(model: _Model, vocab: Vocab) -> Merges:
    """Return the merges of a BPE model, if they alone decide its ids."""
    if model.continuing_subword_prefix or model.end_of_word_suffix:
        raise UnsupportedError("its model has a subword prefix or a word suffix")
    return vocab.merges(model.merges)


def _check_character_merges(model: _Model, vocab: Vocab, merges: Merges, rules: TextRules) -> None:
    never_merged = list(rules.specials)
    if model.byte_fallback:
        never_merged += BYTE_TOKENS
    if model.ignore_merges or np.isin(merges, vocab.ids_of(never_merged)).any():
        raise UnsupportedError("it takes whole words, or merges special or byte tokens")


def _read_unsplit(model: _Model, vocab: Vocab, rules: TextRules) -> tuple[TextRules, CharBpe]:
    """Return the rules and the model of SentencePiece-style BPE, such as Llama 2's or Gemma's."""
    merges = _plain_merges(model, vocab)
    _check_character_merges(model, vocab, merges, rules)
    unknown_id = vocab.get(model.unk_token or "")
    if model.byte_fallback:
        has_fallback = spells_all_bytes(set(vocab.tokens))
    else:
        has_fallback = unknown_id is not None and unknown_id not in merges
    if not has_fallback or WORD_MARK not in vocab:
        raise UnsupportedError("it lacks an unknown token, a byte token or the word mark")
    characters = [*rules.specials, *([] if model.byte_fallback else [model.unk_token or ""])]
    if any(token in vocab and len(token) == 1 for token in characters):
        raise UnsupportedError("one of its characters is a special token")
    bpe = CharBpe(vocab.tokens, merges, Fallback(unknown_id, model.byte_fallback, model.fuse_unk))
    return with_harmless_cuts(rules, bpe), bpe


def _read_wordpiece(model: _Model, vocab: Vocab, rules: TextRules) -> WordPiece:
    """Return a WordPiece model. Without a subword prefix, it is one of whole words."""
    unknown_id = vocab.get(model.unk_token or "")
    if unknown_id is None or not rules.spacing.drops_spaces:
        raise UnsupportedError("its words keep their spaces, or it has no unknown token")
    max_characters = _NO_WORD_LIMIT
    if model.max_input_chars_per_word is not None:
        max_characters = min(model.max_input_chars_per_word, _NO_WORD_LIMIT)
    return WordPiece(vocab.tokens, unknown_id, model.continuing_subword_prefix, max_characters)


def _fallback(
    model: _Model, tokens: list[str], unknown_id: int | None, rules: TextRules, fuse: bool
) -> Fallback:
    """Return what becomes of characters that have no token, if the tokens for that exist."""
    needed: set[str] = set()
    if model.byte_fallback:
        needed.update(BYTE_TOKENS)
    if rules.spacing.is_marked:
        needed.add(WORD_MARK)
    if unknown_id is None or not 0 <= unknown_id < len(tokens) or not needed.issubset(tokens):
        raise UnsupportedError("it lacks an unknown token, a byte token or the word mark")
    return Fallback(unknown_id, model.byte_fallback, fuse)
