"""Reading token files back."""

from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tokenmill.dataset.manifest import read_manifest
from tokenmill.dataset.writer import OFFSET_TYPE
from tokenmill.errors import InputError, UsageError, reading
from tokenmill.formats.locate import DATASET_SUBFOLDER
from tokenmill.output import PathLike
from tokenmill.token_arrays import Ids, TokenArrays
from tokenmill.tokenizer import Tokenizer

_REMEDY = "Copy the folder again, or encode again."


class TokenDataset(TokenArrays):
    """One split of a folder that `build` or `encode` wrote, memory-mapped.

    It is a sequence of documents, each an array that ends with its separator; `ids` is all of them.
    """

    def __init__(self, path: PathLike, split: str = "train", language: str | None = None) -> None:
        self.path, self.split = Path(path).expanduser(), split
        self._manifest = manifest = read_manifest(self.path)
        # Of aligned data, it is one language: the first, unless another is named.
        self.languages = tuple(manifest.languages)
        self.language = language or next(iter(self.languages), None)
        split = f"{split}.{self.language}" if self.language else split
        if split not in manifest.splits:
            raise UsageError(
                f"{path} has no split {split!r}", f"It has {', '.join(manifest.splits)}."
            )
        sizes = manifest.splits[split]
        if len(sizes.shards) != 1:
            raise InputError(f"{path}: the manifest lists {len(sizes.shards)} shards", _REMEDY)
        super().__init__(
            self._map(sizes.shards[0].tokens, np.dtype(manifest.dtype), sizes.tokens),
            self._map(sizes.shards[0].offsets, OFFSET_TYPE, sizes.documents + 1),
        )

    def _map(self, name: str, dtype: np.dtype[Any], count: int) -> Ids:
        path = self.path / Path(name).name
        with reading(path):
            if (size := path.stat().st_size) != count * dtype.itemsize:
                raise InputError(
                    f"{path} has {size:,} bytes, but the manifest says {count * dtype.itemsize:,}",
                    _REMEDY,
                )
            return np.asarray(np.memmap(path, dtype, "r")) if count else np.empty(0, dtype)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.path, self.split, self.language)

    @property
    def manifest(self) -> dict[str, Any]:
        """The content of manifest.json."""
        return dict(msgspec.to_builtins(self._manifest))

    @cached_property
    def tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.load(self.path / DATASET_SUBFOLDER)
        if tokenizer.fingerprint != self._manifest.tokenizer.fingerprint:
            raise InputError(f"{self.path}: its tokenizer is not the one that made it", _REMEDY)
        return tokenizer

    def text(self, index: int) -> str:
        """A document, decoded, without its start token and separator."""
        ids = self[index]
        ids = ids[1:] if len(ids) and ids[0] == self._manifest.tokenizer.start_id else ids
        ends_with_separator = len(ids) and ids[-1] == self._manifest.tokenizer.separator_id
        return self.tokenizer.decode(ids[:-1] if ends_with_separator else ids)
