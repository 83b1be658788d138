"""Megatron's indexed data set, with one sequence for each document."""

import struct
from typing import Any

import numpy as np

from tokenmill.dataset.hashing import HashingFile
from tokenmill.dataset.layouts.layout import (
    Fill,
    Finished,
    Settings,
    ShardName,
    TrainerLayout,
    require,
    require_size,
    shell_words,
    write_arrays,
)
from tokenmill.dataset.manifest import Shard
from tokenmill.dataset.tape import OFFSET_TYPE, Tape
from tokenmill.errors import InputError
from tokenmill.folders import Folder
from tokenmill.formats.locate import DATASET_SUBFOLDER
from tokenmill.lazy_arrays import Array, LazyArray

_HEADER = struct.Struct("<9sQBQQ")
_TYPE_CODES = {"uint16": 8, "int32": 4}
_LENGTH, _POSITION = np.dtype("<i4"), np.dtype("<i8")
_STEP = 1 << 20


class Megatron(TrainerLayout):
    index_suffix = ".idx"

    def id_type(self, vocab_size: int) -> np.dtype[Any]:
        return np.dtype("<u2" if vocab_size < 65500 else "<i4")

    def stem(self, name: ShardName) -> str:
        return f"{super().stem(name)}_text_document"

    def indexes(self, tape: Tape, stem: str, tokenizer_name: str) -> dict[str, Fill]:
        def write(file: HashingFile) -> None:
            file.write(_header(tape.item, count := tape.documents))
            for lengths in map(np.diff, tape.offset_steps()):
                if lengths.max() >= 2**31:
                    raise InputError(
                        "Megatron cannot hold a document of 2^31 tokens", "Pass --pack."
                    )
                file.write(lengths.astype(_LENGTH).data)
            write_arrays(file, (step[:-1] * tape.item.itemsize for step in tape.offset_steps()))
            for first in range(0, count + 1, _STEP):
                file.write(np.arange(first, min(first + _STEP, count + 1), dtype=_POSITION).data)

        return {self.index_suffix: write}

    def open_offsets(self, folder: Folder, shard: Shard, item: np.dtype[Any]) -> Array:
        _, positions, _ = _arrays(folder, shard)

        def read(start: int, stop: int) -> Any:
            end = [shard.token_count] * (stop > shard.pieces)
            return np.append(positions[start:stop] // item.itemsize, end).astype(OFFSET_TYPE)

        return LazyArray(shard.pieces + 1, OFFSET_TYPE, read)

    def verify(self, folder: Folder, shard: Shard, item: np.dtype[Any]) -> None:
        name, offsets = str(shard.offsets), self.open_offsets(folder, shard, item)
        header = folder.read(name, 0, _HEADER.size)
        require(header == _header(item, shard.pieces), folder, name, "has a wrong header")
        lengths, _, documents = _arrays(folder, shard)
        for first in range(0, shard.pieces, _STEP):
            step, stop = slice(first, first + _STEP), min(first + _STEP, shard.pieces) + 1
            fits = np.array_equal(lengths[step], np.diff(offsets[first:stop]))
            fits &= np.array_equal(documents[first:stop], np.arange(first, stop))
            require(fits, folder, name, "has lengths or documents that do not fit its positions")

    def settings(self, finished: Finished) -> Settings:
        tokenizer = ["--tokenizer-model", finished.folder / DATASET_SUBFOLDER]
        return {
            "tokenizer": shell_words(["--tokenizer-type", "HuggingFaceTokenizer", *tokenizer]),
            **blend_arguments(finished),
        }


def blend_arguments(finished: Finished) -> Settings:
    """Each shard is weighted by its tokens, which keeps the sources' own proportions."""
    arguments = {}
    for name, split in finished.manifest.splits.items():
        flag = "--train-data-path" if name.startswith("train") else "--valid-data-path"
        prefixes = [str(finished.folder / s.tokens).removesuffix(".bin") for s in split.shards]
        weights = [f"{shard.token_count / max(split.tokens, 1):.6g}" for shard in split.shards]
        blend = [word for pair in zip(weights, prefixes, strict=True) for word in pair]
        if prefixes:
            arguments[name] = shell_words([flag, *(blend if prefixes[1:] else prefixes)])
    return arguments


def _header(item: np.dtype[Any], documents: int) -> bytes:
    return _HEADER.pack(b"MMIDIDX", 1, _TYPE_CODES.get(item.name, 0), documents, documents + 1)


def _arrays(folder: Folder, shard: Shard) -> tuple[Array, Array, Array]:
    name, count = str(shard.offsets), shard.pieces
    require_size(folder, name, _HEADER.size + 20 * count + 8)
    return (
        folder.array(name, _LENGTH, count, _HEADER.size),
        folder.array(name, _POSITION, count, _HEADER.size + 4 * count),
        folder.array(name, _POSITION, count + 1, _HEADER.size + 12 * count),
    )
