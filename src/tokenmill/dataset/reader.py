"""Reading token files back, in any layout."""

import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, cast, overload

import msgspec
import numpy as np
import xxhash

from tokenmill.arrays.lazy import LazyArray
from tokenmill.arrays.tokens import Ids, TokenArrays, main_ids
from tokenmill.catalog import LAYOUTS
from tokenmill.dataset.joining import JOINING_TRAITS, joined_arrays, joined_offsets
from tokenmill.dataset.likeness import check_alike
from tokenmill.dataset.manifest import (
    MANIFEST_FILE,
    Manifest,
    read_manifest,
)
from tokenmill.dataset.origins import Origin, OriginFiles, find_origin, open_origins
from tokenmill.dataset.pinned import PinnedFolder, replaced
from tokenmill.dataset.sampling import Batches, LabelledWindows, Windows
from tokenmill.dataset.shard_arrays import ShardArrays
from tokenmill.dataset.stored_tokenizer import stored_tokenizer
from tokenmill.errors import UsageError, reading
from tokenmill.storage.folders import Folder, LocalFolder, PathLike, folder_at
from tokenmill.tokenizer.tokenizer import Tokenizer


class TokenDataset(TokenArrays):
    """One split of a folder that `build` or `encode` wrote, memory-mapped.

    It is a sequence of documents, each an array with its separator; `ids` is all of them. Of
    translation data it is one language: the first, unless another is named.

    A list of folders opens as one, with their documents in that order. They may differ in layout,
    but need the same tokenizer, tokens around each document, and packing.
    """

    def __new__(cls, path: object = None, *more: object, **keywords: object) -> "TokenDataset":
        """Choose the class that joins folders, if there is a list of them."""
        is_list = cls is TokenDataset and not isinstance(path, str | os.PathLike)
        return super().__new__(_JoinedDataset if is_list else cls)

    def __init__(
        self, path: PathLike | Sequence[PathLike], split: str = "train", language: str | None = None
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"{type(self).__name__} opens one folder", "Use TokenDataset itself.")
        folder = named = folder_at(path)
        if isinstance(named, LocalFolder):  # the working folder or a link may change later
            folder = LocalFolder(Path(os.path.realpath(named.path)))
        with reading(named):
            manifest_version = folder.version(MANIFEST_FILE)
        manifest = _find_manifest(named)
        if manifest.languages and not language and split in manifest.splits:  # as in train.en
            split, _, language = split.rpartition(".")
        self.path: Any = named.path if isinstance(named, LocalFolder) else path
        self.split = split
        self.languages = tuple(manifest.languages)
        self.language = language or next(iter(self.languages), None)
        name = f"{split}.{self.language}" if self.language else split
        if name not in manifest.splits:
            raise UsageError(
                f"{path} has no split {name!r}", f"It has {', '.join(manifest.splits)}."
            )
        self._folder = folder
        self._manifest = manifest
        self._cut_ends = manifest.splits[name].cut_ends or []
        pinned = PinnedFolder(folder, str(named), manifest, manifest_version)
        self._pinned = pinned
        self._shards = ShardArrays(pinned, manifest, manifest.splits[name].shards)
        if isinstance(folder, LocalFolder):  # at a URL, this would cost requests for each file
            self._shards.check_sizes()
        super().__init__(cast(Ids, self._shards.ids()), cast(Ids, self._shards.offsets()))

    def __reduce__(self) -> tuple[object, ...]:
        folder = self._folder
        path = folder.path if isinstance(folder, LocalFolder) else self.path
        return type(self), (path, self.split, self.language), self._identity()

    def __setstate__(self, identity: str) -> None:
        """Check that a copy, such as a data loader's worker makes, has opened the same data."""
        if identity != self._identity():
            raise replaced(self.path)

    def _identity(self) -> str:
        return xxhash.xxh3_128_hexdigest(msgspec.json.encode(self._manifest))

    @overload
    def __getitem__(self, index: int) -> Ids: ...
    @overload
    def __getitem__(self, index: slice) -> list[Ids]: ...
    def __getitem__(self, index: int | slice) -> Ids | list[Ids]:
        if isinstance(index, slice) or self._manifest.packing is None:
            return super().__getitem__(index)
        ids = super().__getitem__(index)
        return self._without_padding(ids, int(self.offsets[index % len(self) + 1]))

    def __iter__(self) -> Iterator[Ids]:
        end = 0
        for ids in super().__iter__():
            end += len(ids)
            yield self._without_padding(ids, end)

    def _without_padding(self, ids: Ids, end: int) -> Ids:
        """Trim the padding that a packed row's last document is stored with."""
        packing = self._manifest.packing
        if packing is None or packing.pad_id is None or end % packing.length:
            return ids
        for cut_end in self._cut_ends:
            if end - len(ids) < cut_end < end:  # it has no separator
                return ids[: cut_end - end]
        is_own = main_ids(ids) != packing.pad_id
        if self._manifest.has_masks:  # the stop token may look like padding, but it is trained
            is_own |= np.asarray(self.masks[end - len(ids) : end], bool)
        others = np.flatnonzero(is_own)
        if not len(others):
            return ids[:1]
        length = others[-1] + 1
        record = self._manifest.tokenizer
        if packing.pad_id == record.separator_id and record.separator_id != record.start_id:
            length += 1  # the document's own separator looks like padding
        return ids[:length]

    @property
    def parts(self) -> "tuple[TokenDataset, ...]":
        """A data set for each of its folders."""
        return (self,)

    @property
    def manifest(self) -> dict[str, Any]:
        """The content of manifest.json. Of several folders, ask each of `parts`."""
        return dict(msgspec.to_builtins(self._manifest))

    @property
    def columns(self) -> dict[str, int]:
        """The columns of a token's row and how many values each has; empty for plain ids."""
        return dict(self._manifest.columns)

    @cached_property
    def masks(self) -> Ids:
        """The loss mask of conversations: for each of `ids`, 1 if it is trained, and else 0."""
        if not self._manifest.has_masks:
            raise UsageError(f"{self.path} has no loss mask", "Only --chat writes one.")
        return cast(Ids, self._shards.mask())

    def mask(self, index: int) -> Ids:
        """Return the loss mask of one conversation, which is as long as its ids."""
        length = len(self[index])
        start = int(self.offsets[index % len(self)])
        return self.masks[start : start + length]

    def column(self, name: str) -> Ids:
        """Return one column of `ids`, or a column that is stored beside them."""
        extra_columns = self._manifest.extra_columns or {}
        if name in extra_columns:
            return cast(Ids, self._shards.extra_column(name, extra_columns[name]))
        if name not in self.columns:
            known = f"It has {', '.join([*self.columns, *extra_columns]) or 'plain ids'}."
            raise UsageError(f"{self.path} has no column {name!r}", known)
        index = list(self.columns).index(name)
        ids = self.ids
        if isinstance(ids, np.ndarray):
            return ids[:, index]
        return LazyArray(len(ids), ids.dtype, lambda start, stop: ids[start:stop][:, index])

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer that made the ids, from the data set's own copy."""
        return stored_tokenizer(self._folder, self._manifest)

    def text(self, index: int) -> str:
        """Decode a document, without its start token and separator."""
        record = self._manifest.tokenizer
        ids = self[index]
        if len(ids) and main_ids(ids)[0] == record.start_id:
            ids = ids[1:]
        if len(ids) and main_ids(ids)[-1] == record.separator_id:
            ids = ids[:-1]
        return self.tokenizer.decode(ids)

    def document_at(self, token: int) -> int:
        """Return the index of the document that holds `ids[token]`, or that it pads."""
        if not -len(self.ids) <= token < len(self.ids):
            raise IndexError(f"there is no token {token}; there are {len(self.ids)}")
        return bisect_right(cast(Any, self.offsets), int(token) % len(self.ids), key=int) - 1

    def origin(self, index: int) -> Origin | None:
        """Return where a document came from, or None if the data set is too old to know.

        Each piece of a packed document has that document's origin.
        """
        return find_origin(self._origins, self.split, range(len(self))[index])

    @cached_property
    def _origins(self) -> list[OriginFiles]:
        return open_origins(self._pinned, self._manifest)

    def windows(self, length: int, stride: int | None = None, *, labels: bool = False) -> Windows:
        """Return windows of `length` tokens as int64, one every `stride` (by default `length`).

        Of conversations, each is a pair of the ids and their loss mask. With `labels`, each is a
        dict of `input_ids` and `labels` for transformers' `Trainer`, in which padding and what the
        mask leaves out have the label -100.

        The result is a sequence. Its `documents(i)` is the range of the documents in window i.
        """
        stride = length if stride is None else stride
        if not labels:
            return Windows(self, length, stride, self._manifest.has_masks)
        if self.columns:
            raise UsageError("labels need plain ids, and these tokens are rows of values")
        packing = self._manifest.packing
        padded_row = packing.length if packing and packing.pad_id is not None else None
        return LabelledWindows(self, length, stride, self._manifest.has_masks, padded_row)

    def batches(
        self,
        size: int,
        length: int,
        *,
        stride: int | None = None,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
        start: int = 0,
        epochs: int = 1,
    ) -> Batches:
        """Return one rank's batches of `size` windows, in an order set by `seed` and the epoch.

        To resume, pass the number of steps that are done as `start`. Of conversations, each batch
        is a pair of the ids and their loss mask.

        The result is a sequence. Its `documents(i)` has a range of documents for each window of
        batch i, and `origin` tells where those came from.
        """
        return Batches(self.windows(length, stride), size, seed, rank, world_size, start, epochs)


class _JoinedDataset(TokenDataset):
    """Several folders as one. Its `_manifest` is the first one's, for what they have in common."""

    def __init__(
        self, path: Sequence[PathLike], split: str = "train", language: str | None = None
    ) -> None:
        is_ordered = isinstance(path, Iterable) and not isinstance(path, Set | bytes)
        paths = list(path) if is_ordered else []
        if not paths or not all(isinstance(each, str | os.PathLike) for each in paths):
            raise UsageError("TokenDataset takes a folder, or a list of one or more folders")
        self.__setstate__(tuple(TokenDataset(each, split, language) for each in paths))

    def __reduce__(self) -> tuple[object, ...]:
        return TokenDataset.__new__, (_JoinedDataset,), self._parts  # each checks itself

    def __setstate__(self, parts: Any) -> None:
        self._parts: tuple[TokenDataset, ...] = parts
        named = [(str(part.path), part._folder, part._manifest) for part in parts]
        check_alike(named, JOINING_TRAITS)
        first = parts[0]
        self.path = [part.path for part in parts]
        self.split, self.languages, self.language = first.split, first.languages, first.language
        self._folder, self._manifest = first._folder, first._manifest
        self._firsts = [0, *accumulate(map(len, parts))]
        ids = joined_arrays([part.ids for part in parts])
        offsets = joined_offsets(
            [part.offsets for part in parts], [len(part.ids) for part in parts]
        )
        TokenArrays.__init__(self, cast(Ids, ids), cast(Ids, offsets))

    def _find(self, index: int) -> tuple[TokenDataset, int]:
        """Return the part that has a document, and its index there."""
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no document {index}; there are {len(self)}")
        index %= len(self)
        number = bisect_right(self._firsts, index) - 1
        return self._parts[number], index - self._firsts[number]

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return super().__getitem__(index)
        part, index = self._find(index)
        return part[index].astype(self.ids.dtype, copy=False)

    def __iter__(self) -> Iterator[Ids]:
        return (ids.astype(self.ids.dtype, copy=False) for part in self._parts for ids in part)

    @property
    def parts(self) -> tuple[TokenDataset, ...]:
        return self._parts

    @property
    def manifest(self) -> dict[str, Any]:
        if len(self._parts) > 1:
            raise UsageError("each folder has a manifest of its own", "Ask each of `parts`.")
        return self._parts[0].manifest

    @cached_property
    def masks(self) -> Ids:
        return cast(Ids, joined_arrays([part.masks for part in self._parts]))

    def column(self, name: str) -> Ids:
        return cast(Ids, joined_arrays([part.column(name) for part in self._parts]))

    def origin(self, index: int) -> Origin | None:
        part, index = self._find(index)
        return part.origin(index)


def _find_manifest(folder: Folder) -> Manifest:
    """Read a folder's manifest, or make one up if a layout knows the folder as another's work."""
    with reading(folder):
        if not folder.size(MANIFEST_FILE):
            for layout in LAYOUTS.values():
                if manifest := layout.manifest_of_foreign(folder):
                    return manifest
    return read_manifest(folder)


def manifest_of(dataset: TokenDataset) -> Manifest:
    """Unwrap the manifest, which is what the code inside tokenmill works on."""
    return dataset._manifest
