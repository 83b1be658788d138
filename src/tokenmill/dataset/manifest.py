"""manifest.json: what a data set holds and how it was made. It has no times and no settings."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from tokenmill.errors import InputError, reading
from tokenmill.summary import Summary

MANIFEST_FILE = "manifest.json"
FORMAT_NAME, FORMAT_VERSION = "tokenmill-dataset", 1

Validation = Literal["none", "hash", "tail"]


class Header(msgspec.Struct):
    format: str
    version: int


class Input(msgspec.Struct):
    path: str
    bytes: int | None


class TokenizerRecord(msgspec.Struct):
    fingerprint: str
    vocab_size: int
    separator: str | None
    separator_id: int | None
    start_id: int | None


class Shard(msgspec.Struct):
    tokens: str
    offsets: str


class Split(msgspec.Struct):
    documents: int
    tokens: int
    shards: list[Shard]


class FileRecord(msgspec.Struct):
    bytes: int
    hash: str


class Manifest(Header):
    recipe: dict[str, Any]
    tokenizer: TokenizerRecord
    dtype: Literal["uint16", "uint32"]
    counts: dict[str, Any]
    validation: Validation
    languages: list[str]
    splits: dict[str, Split]
    hash_algorithm: str
    files: dict[str, FileRecord]
    inputs: list[Input]

    def write(self, folder: Path) -> None:
        (folder / MANIFEST_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")

    def describe(self, summary: Summary) -> None:
        summary.corpus = {name: value for name, value in self.counts.items() if name != "tokens"}
        summary.input_files, summary.special_text = (
            len(self.inputs),
            self.recipe.get("special_text"),
        )
        summary.vocab_size, summary.separator = self.tokenizer.vocab_size, self.tokenizer.separator
        summary.dtype, summary.validation = self.dtype, self.validation
        summary.splits = {
            name: {"documents": split.documents, "tokens": split.tokens}
            for name, split in self.splits.items()
        }
        summary.tokens = sum(split.tokens for split in self.splits.values())
        summary.bytes_per_token = round(self.counts.get("bytes", 0) / max(summary.tokens, 1), 4)


def is_foreign(path: Path) -> bool:
    """Whether there is a file at `path` that does not begin as our manifests do."""
    if not path.is_file():
        return False
    with reading(path), path.open("rb") as file:
        return FORMAT_NAME.encode() not in file.read(4096)


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST_FILE
    with reading(path):
        if not path.is_file() or is_foreign(path):
            raise InputError(
                f"{folder} is not a finished data set: it has no {MANIFEST_FILE} of tokenmill's",
                "Name a folder that `build` or `encode` wrote. A text's tokens are shown with -t.",
            )
        data = path.read_bytes()
    try:
        if (version := msgspec.json.decode(data, type=Header).version) <= FORMAT_VERSION:
            return msgspec.json.decode(data, type=Manifest)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged: {error}", "Copy it again, or encode again."
        ) from error
    raise InputError(f"{path} has format version {version}", "Upgrade tokenmill.")
