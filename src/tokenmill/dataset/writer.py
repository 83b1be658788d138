"""Appending parts, in order, to the token files of the two splits."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tokenmill.dataset.hashing import BlockHash
from tokenmill.dataset.manifest import FileRecord, Shard, Split, Validation
from tokenmill.dataset.parts import DECIDING_BYTES, Fragment, Part, is_validation
from tokenmill.spans import Spans
from tokenmill.token_arrays import Ids, TokenArrays

OFFSET_TYPE = np.dtype("<u8")
_WRITE_BACK_BYTES = 1 << 23
_ITEMS_PER_MOVE = 1 << 22


def shards_of(language: str) -> dict[str, Shard]:
    """The files of each split. Aligned data has splits such as `train.en`."""
    names = (f"{split}.{language}" if language else split for split in ("train", "val"))
    return {name: Shard(f"{name}.bin", f"{name}.offsets") for name in names}


class _ArrayFile:
    """A bare array on disk, hashed as it grows."""

    def __init__(self, path: Path, dtype: np.dtype[Any]) -> None:
        self.path, self._dtype = path, dtype
        self._file = path.open("w+b")
        self._hash = BlockHash()
        self._written_back = 0

    def __len__(self) -> int:
        return self._hash.size // self._dtype.itemsize

    def append(self, values: ArrayLike) -> None:
        data = np.ascontiguousarray(values, self._dtype).view(np.uint8).data
        self._file.write(data)
        self._hash.update(data)
        pending = self._hash.size - self._written_back
        if pending >= _WRITE_BACK_BYTES and hasattr(os, "posix_fadvise"):
            # This sets the disk to work now, so that the closing sync has little left to wait for.
            os.posix_fadvise(
                self._file.fileno(), self._written_back, pending, os.POSIX_FADV_DONTNEED
            )
            self._written_back += pending

    def mapped(self) -> Ids:
        self._file.flush()
        return np.memmap(self.path, self._dtype, "r")

    def move_tail(self, start: int, target: "_ArrayFile", subtract: int = 0) -> None:
        """Append the items from `start` on to `target`, and cut them off here."""
        self._file.seek(start * self._dtype.itemsize)
        while data := self._file.read(_ITEMS_PER_MOVE * self._dtype.itemsize):
            target.append(np.frombuffer(data, self._dtype) - self._dtype.type(subtract))
        self._hash.catch_up(self._file, self._file.truncate(start * self._dtype.itemsize))

    def finish(self, path: Path) -> FileRecord:
        self._file.close()
        self.path.rename(path)
        return FileRecord(self._hash.size, self._hash.hexdigest())

    def abandon(self) -> None:
        with suppress(OSError):
            self._file.close()


class _SplitFiles:
    def __init__(self, stem: Path, dtype: np.dtype[Any]) -> None:
        self.tokens = _ArrayFile(stem.with_suffix(".tokens"), dtype)
        self.offsets = _ArrayFile(stem.with_suffix(".offsets"), OFFSET_TYPE)
        self.offsets.append([0])

    def append(self, documents: TokenArrays) -> None:
        self.offsets.append(documents.offsets[1:] + len(self.tokens))
        self.tokens.append(documents.ids)

    def end_document(self) -> None:
        self.offsets.append([len(self.tokens)])

    def move_documents(self, kept: int, empty: "_SplitFiles") -> None:
        start = int(self.offsets.mapped()[kept])
        self.tokens.move_tail(start, empty.tokens)
        self.offsets.move_tail(kept + 1, empty.offsets, subtract=start)

    def move_tail(self, count: int, empty: "_SplitFiles") -> None:
        """Move the last `count` tokens. A document that is cut ends here and starts anew there."""
        kept = len(self.tokens) - count
        ends = self.offsets.mapped()
        whole = int(np.searchsorted(ends, np.uint64(kept), "right"))
        is_cut = ends[whole - 1] != kept
        del ends
        self.tokens.move_tail(kept, empty.tokens)
        self.offsets.move_tail(whole, empty.offsets, subtract=kept)
        if is_cut:
            self.end_document()


class SplitWriter:
    def __init__(
        self, folder: Path, dtype: np.dtype[Any], val_fraction: float, language: str
    ) -> None:
        self._folder, self._fraction, self._language = folder, val_fraction, language
        # They get their names at the end, since they may have to change places.
        self._train, self._val = (
            _SplitFiles(folder / f"{name}{language}", dtype) for name in ("first", "second")
        )
        # The document that is open: its split if that is known, else its fragments so far.
        self._open: _SplitFiles | None = None
        self._undecided: list[Fragment] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for files in (self._train, self._val):
            files.tokens.abandon()
            files.offsets.abandon()

    def write(self, part: Part) -> None:
        if part.before:
            self._write_fragment(part.before)
        self._train.append(part.train)
        self._val.append(part.val)
        if part.after:
            self._write_fragment(part.after)

    def _write_fragment(self, fragment: Fragment) -> None:
        self._undecided.append(fragment)
        if self._open is None:
            text = b"".join(earlier.text for earlier in self._undecided)
            if len(text) < DECIDING_BYTES and not fragment.is_last:
                return
            chosen = is_validation(Spans.of([text]), self._fraction)[0]
            self._open = self._val if chosen else self._train
        for earlier in self._undecided:
            self._open.tokens.append(earlier.ids)
        self._undecided.clear()
        if fragment.is_last:
            self._open.end_document()
            self._open = None

    def finish(self) -> tuple[Validation, dict[str, Split], dict[str, FileRecord]]:
        validation = self._ensure_both_splits()
        splits, records = {}, {}
        for (name, shard), files in zip(
            shards_of(self._language).items(), (self._train, self._val), strict=True
        ):
            splits[name] = Split(len(files.offsets) - 1, len(files.tokens), [shard])
            records[shard.tokens] = files.tokens.finish(self._folder / shard.tokens)
            records[shard.offsets] = files.offsets.finish(self._folder / shard.offsets)
        return validation, splits, records

    def _ensure_both_splits(self) -> Validation:
        if not self._fraction:
            return "none"
        if len(self._train.offsets) > 1 and len(self._val.offsets) > 1:
            return "hash"
        if len(self._train.offsets) == 1:
            self._train, self._val = self._val, self._train
        # Aligned data is cut between documents, so that every language is cut in the same place.
        total = len(self._train.offsets) - 1 if self._language else len(self._train.tokens)
        kept = max(1, total - max(1, int(total * self._fraction)))
        if self._language:
            self._train.move_documents(kept, self._val)
        elif kept < total:
            self._train.move_tail(total - kept, self._val)
        return "tail"
