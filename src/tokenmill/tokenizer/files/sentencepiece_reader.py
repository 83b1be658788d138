"""Reading a SentencePiece .model. What the core cannot be shown to run alike is left to it."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenmill.errors import reading
from tokenmill.models.alphabet import BYTE_TOKENS, Fallback
from tokenmill.models.char_bpe import CharBpe
from tokenmill.models.library import UNKNOWN_TEXT, SentencePieceModel
from tokenmill.models.model import Model
from tokenmill.models.scored_merges import merges_by_score
from tokenmill.models.unigram import Unigram
from tokenmill.models.unsplit import with_harmless_cuts
from tokenmill.recipe.training_options import MAX_VOCAB_SIZE
from tokenmill.text import charsmap
from tokenmill.text.added_tokens import AddedToken
from tokenmill.text.rules import TextRules
from tokenmill.text.spacing import Marking, Prefix
from tokenmill.tokenizer.files import sentencepiece_proto
from tokenmill.tokenizer.files.hf_components import UnsupportedError
from tokenmill.tokenizer.files.hf_reader import with_end_token
from tokenmill.tokenizer.files.hf_writer import SENTENCEPIECE_FILE
from tokenmill.tokenizer.files.sentencepiece_proto import (
    BPE,
    BYTE,
    CONTROL,
    NORMAL,
    UNIGRAM,
    UNKNOWN,
    USER_DEFINED,
    ModelProto,
)
from tokenmill.tokenizer.spec import TokenizerSpec

_MAX_PIECE_LENGTH = 512  # the most that SentencePiece trains

_Parts = tuple[TextRules, Model, dict[str, str]]  # the last has the token of each role


def read_sentencepiece(path: Path, config: dict[str, Any]) -> TokenizerSpec:
    """Read a SentencePiece model. Its control and unknown pieces are the special tokens."""
    with reading(path):
        return spec_of_model(path.read_bytes(), config)


def spec_of_model(data: bytes, config: dict[str, Any]) -> TokenizerSpec:
    """Read a .model file's bytes, for the core to run if it can, and else for SentencePiece."""
    try:
        rules, model, roles = _read_natively(data)
    except UnsupportedError as error:
        rules, model, roles = _read_with_library(SentencePieceModel(data, str(error)))
    config = {f"{role}_token": token for role, token in roles.items()} | config
    original = (SENTENCEPIECE_FILE, data)
    spec = TokenizerSpec(rules, model, (), config, original, SentencePieceModel.kind)
    return with_end_token(spec)


def _read_with_library(model: SentencePieceModel) -> _Parts:
    processor = model.processor
    tokens = model.tokens
    specials = [
        t for i, t in enumerate(tokens) if processor.is_control(i) or processor.is_unknown(i)
    ]
    ids = {"bos": processor.bos_id(), "eos": processor.eos_id(), "pad": processor.pad_id()}
    roles = {role: tokens[i] for role, i in ids.items() if i >= 0}
    return TextRules(added=tuple(map(AddedToken, specials))), model, roles


def _read_natively(data: bytes) -> _Parts:
    """Return what the core runs, or raise `UnsupportedError`."""
    try:
        proto = sentencepiece_proto.parse(data)
    except ValueError as error:  # the library says whether it is damaged
        raise UnsupportedError(str(error)) from error
    _check_settings(proto)
    _check_pieces(proto)
    marking = Marking(
        Prefix.ALWAYS if proto.add_dummy_prefix else Prefix.NEVER,
        strips_prefix=proto.add_dummy_prefix or proto.remove_extra_whitespaces,
        charsmap=proto.precompiled_charsmap,
        symbols=tuple(_of_type(proto, USER_DEFINED)),
        squeezes=proto.remove_extra_whitespaces,
    )
    specials = tuple(map(AddedToken, _of_type(proto, CONTROL, UNKNOWN)))
    rules = TextRules(spacing=marking.spacing(), added=specials)
    controls = _of_type(proto, CONTROL)
    roles = {role: piece for role, piece in proto.roles.items() if piece in controls}
    (unknown_id,) = _of_type(proto, UNKNOWN).values()
    fallback = Fallback(unknown_id, proto.byte_fallback, not proto.byte_fallback)
    if proto.model_type == UNIGRAM:
        return rules, Unigram(proto.pieces, _unigram_scores(proto), fallback), roles
    normal = proto.pieces.copy()
    for piece_id in np.flatnonzero(proto.types != NORMAL).tolist():
        normal[piece_id] = ""
    if not _has_all_characters(normal):
        raise UnsupportedError("some of its pieces have characters that are no pieces")
    merges = merges_by_score(normal, proto.scores)
    if merges is None:
        raise UnsupportedError("some of its pieces have the same score")
    model = CharBpe(proto.pieces, merges, fallback)
    return with_harmless_cuts(rules, model), model, roles


def _has_all_characters(pieces: list[str]) -> bool:
    """Tell whether each character of the pieces is a piece too."""
    is_missing = np.zeros(sys.maxunicode + 1, bool)
    is_missing[np.frombuffer("".join(pieces).encode("utf-32-le"), "<u4")] = True
    is_missing[[ord(piece) for piece in pieces if len(piece) == 1]] = False
    return not is_missing.any()


def _of_type(proto: ModelProto, *types: int) -> dict[str, int]:
    """Return the pieces of some types, with their ids."""
    ids = np.flatnonzero(np.isin(proto.types, types)).tolist()
    return {proto.pieces[i]: i for i in ids}


def _check_settings(proto: ModelProto) -> None:
    if proto.model_type not in (UNIGRAM, BPE):
        raise UnsupportedError("it is neither BPE nor Unigram")
    if proto.treat_whitespace_as_suffix or not proto.escape_whitespaces:
        raise UnsupportedError("it marks words in another way")
    if proto.precompiled_charsmap and not charsmap.is_sound(proto.precompiled_charsmap):
        raise UnsupportedError("its normalization table is unusual")
    if proto.has_denormalizer or proto.unk_surface not in (None, UNKNOWN_TEXT):
        raise UnsupportedError("it decodes in another way")


def _check_pieces(proto: ModelProto) -> None:
    pieces = proto.pieces
    if not {NORMAL} <= set(proto.types.tolist()) <= {NORMAL, UNKNOWN, CONTROL, USER_DEFINED, BYTE}:
        raise UnsupportedError("it has unused pieces, or no normal ones")
    text = "".join(pieces)
    is_usual = (
        len(set(pieces)) == len(pieces) <= MAX_VOCAB_SIZE
        and all(pieces)
        and max(map(len, pieces)) <= _MAX_PIECE_LENGTH
        and " " not in text
        and "\0" not in text
        and len(_of_type(proto, UNKNOWN)) == 1
        and _of_type(proto, BYTE).keys() == set(BYTE_TOKENS if proto.byte_fallback else ())
        and all(len(piece) > 1 for piece in _of_type(proto, CONTROL, UNKNOWN))
        and np.isfinite(proto.scores).all()
    )
    if not is_usual:
        raise UnsupportedError("some of its pieces are unusual")


def _unigram_scores(proto: ModelProto) -> NDArray[np.float32]:
    """Return the scores that count, as floats. An unknown character's follows from the worst."""
    scores = np.where(proto.types == NORMAL, proto.scores, 0).astype(np.float32)
    if not scores.min() < 0:
        raise UnsupportedError("its scores are no logarithms of probabilities")
    for symbol, symbol_id in _of_type(proto, USER_DEFINED).items():
        scores[symbol_id] = 0.1 * (len(symbol.encode()) - 1)
    return scores
