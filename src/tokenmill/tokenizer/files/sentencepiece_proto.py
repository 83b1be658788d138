"""The fields of a SentencePiece .model file, which is a protocol buffer."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from tokenmill import _native
from tokenmill.arrays.spans import Spans
from tokenmill.frozen import frozen_value

# The types of pieces. GGUF uses the same numbers.
NORMAL = 1
UNKNOWN = 2
CONTROL = 3
USER_DEFINED = 4
UNUSED = 5
BYTE = 6
# The types of models.
UNIGRAM = 1
BPE = 2

_PIECE_KEY = _TEXT_KEY = 0x0A
_SCORE_KEY = 0x15
_TYPE_KEY = 0x18
_VARINT = 0
_DELIMITED = 2
_FIXED_SIZES = {1: 8, 5: 4}
_ROLE_FIELDS = {"bos": (46, b"<s>"), "eos": (47, b"</s>"), "pad": (48, b"<pad>")}


@frozen_value
class ModelProto:
    """What a .model file says about encoding and decoding, under the names of its fields."""

    pieces: list[str]
    scores: list[float]
    types: NDArray[np.uint8]
    model_type: int
    byte_fallback: bool
    treat_whitespace_as_suffix: bool
    unk_surface: bytes | None
    roles: dict[str, str]  # the pieces that would be "bos", "eos" and "pad"
    precompiled_charsmap: bytes
    add_dummy_prefix: bool
    remove_extra_whitespaces: bool
    escape_whitespaces: bool
    has_denormalizer: bool


def parse(data: bytes) -> ModelProto:
    """Parse a .model file, or raise ValueError."""
    starts, ends = [], []  # of the pieces' messages
    specs: dict[int, bytes] = {}
    at = 0
    try:
        while at < len(data):
            if data[at] == _PIECE_KEY and (size := data[at + 1]) < 0x80:
                starts.append(at + 2)
                ends.append(at := at + 2 + size)
                continue
            number, value, at = _field(data, at)
            if isinstance(value, int):
                continue
            if number == 1:
                starts.append(at - len(value))
                ends.append(at)
            else:  # a message that comes twice is merged
                specs[number] = specs.get(number, b"") + value
        if at > len(data):
            raise IndexError
        buffer = np.frombuffer(data, np.uint8)
        messages = Spans(buffer, np.array(starts, np.int64), np.array(ends, np.int64))
        pieces, scores, types = _pieces(messages)
        trainer, normalizer = _Message(specs[2]), _Message(specs[3])
        denormalizer = _Message(specs.get(5, b""))
    except LookupError as error:
        raise ValueError("a field is cut off or missing") from error
    if specs.get(4):
        raise ValueError("it has a test of its own")
    roles = {
        role: (trainer.text(number) or default).decode()
        for role, (number, default) in _ROLE_FIELDS.items()
    }
    return ModelProto(
        pieces,
        scores,
        types,
        model_type=trainer.number(3, UNIGRAM),
        byte_fallback=bool(trainer.number(35, 0)),
        treat_whitespace_as_suffix=bool(trainer.number(24, 0)),
        unk_surface=trainer.text(44) if 44 in trainer else None,
        roles=roles,
        precompiled_charsmap=normalizer.text(2),
        add_dummy_prefix=bool(normalizer.number(3, 1)),
        remove_extra_whitespaces=bool(normalizer.number(4, 1)),
        escape_whitespaces=bool(normalizer.number(5, 1)),
        has_denormalizer=bool(denormalizer.text(2)),
    )


def _pieces(messages: Spans) -> tuple[list[str], list[float], NDArray[np.uint8]]:
    """Return the pieces' texts, scores and types."""
    data, starts, ends = messages.data, messages.starts, messages.ends
    byte_at = partial(data.take, mode="clip")
    # Nearly all are a short text, a score and perhaps a type, and need no general parsing.
    text_ends = starts + 2 + byte_at(starts + 1)
    has_type = (
        (ends == text_ends + 7) & (byte_at(ends - 2) == _TYPE_KEY) & (byte_at(ends - 1) < 0x80)
    )
    is_plain = (has_type | (ends == text_ends + 5)) & (byte_at(text_ends) == _SCORE_KEY)
    is_plain &= (byte_at(starts) == _TEXT_KEY) & (byte_at(starts + 1) < 0x80)
    texts = _native.decode_texts(Spans(data, (starts + 2) * is_plain, text_ends * is_plain))
    scores = byte_at(text_ends[:, None] + np.arange(1, 5)).view("<f4").ravel()
    types = bytearray(np.where(has_type, byte_at(ends - 1), NORMAL).astype(np.uint8))
    for index in np.flatnonzero(~is_plain).tolist():
        piece = _Message(messages[index])
        texts[index], types[index] = piece.text(1).decode(), piece.number(3, NORMAL)
        (scores[index],) = np.frombuffer(piece.text(2, bytes(4)), "<f4")
    return texts, scores.tolist(), np.frombuffer(types, np.uint8)


class _Message(dict[int, int | bytes]):
    """The last value of each field, by its number."""

    def __init__(self, data: bytes) -> None:
        super().__init__()
        at = 0
        while at < len(data):
            number, value, at = _field(data, at)
            self[number] = value

    def text(self, number: int, default: bytes = b"") -> bytes:
        value = self.get(number, default)
        if not isinstance(value, bytes):
            raise ValueError("a field has a wrong type")
        return value

    def number(self, number: int, default: int) -> int:
        value = self.get(number, default)
        if not isinstance(value, int):
            raise ValueError("a field has a wrong type")
        return value


def _field(data: bytes, at: int) -> tuple[int, int | bytes, int]:
    """Read a field of a message. Returns its number, its value and the offset after it."""
    key, at = _varint(data, at)
    if not 0 < key >> 3 < 1 << 29:
        raise ValueError("a field has no valid number")
    if key & 7 == _VARINT:
        return key >> 3, *_varint(data, at)
    size, at = _varint(data, at) if key & 7 == _DELIMITED else (_FIXED_SIZES[key & 7], at)
    if at + size > len(data):
        raise IndexError
    return key >> 3, data[at : at + size], at + size


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Read a number, and return it with the offset after it."""
    if data[at] < 0x80:
        return data[at], at + 1
    value = 0
    for index in range(10):
        byte = data[at + index]
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise ValueError("a number is too long")
