"""Writing a stream's ids on the workers, in volumes that can become its shards as they are."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
import numpy as np

from tokenmill.arrays.spans import Offsets
from tokenmill.arrays.tokens import Ids
from tokenmill.dataset.hashing import BlockHash
from tokenmill.dataset.manifest import FileRecord
from tokenmill.dataset.stream import STEP_BYTES, Segment, bytes_of, volume_file
from tokenmill.runtime.backlog import Backlog
from tokenmill.runtime.system import write_back


class VolumeHash(msgspec.Struct, frozen=True, array_like=True):
    """What is known of a volume's bytes, so that they are hashed only once."""

    whole: FileRecord
    blocks: str  # the digests of its whole blocks, in case it goes on or is cut short


class VolumePlan(NamedTuple):
    """Where volumes end, and whether they are meant to become shards."""

    tokens: int | None = None  # the most in one volume; None if there is to be only one
    whole: bool = False  # whether they end between documents, as `TokenStream.chunks` has it
    become_shards: bool = False

    def breaks(self, origin: int, start: int, stop: int, borders: Offsets) -> Iterator[int]:
        """Yield those of the tokens `start` to `stop` with which a new volume begins.

        The present volume began at `origin`, and `borders` are those of the documents among these
        tokens. If a document that came in fragments turns out not to fit, its volume grows too
        long. That costs no more than a copy, since the shards are planned anew in the end.
        """
        while self.tokens is not None and stop - origin > self.tokens:
            limit = origin + self.tokens
            if self.whole:
                later = borders[np.searchsorted(borders, origin, "right") :]
                if not len(later):
                    return
                fitting = int(np.searchsorted(later, limit, "right"))
                limit = int(later[max(0, fitting - 1)])
            origin = max(limit, start)
            if origin == stop:  # a volume begins only when there is something to put in it
                return
            yield origin


class _Volume:
    """One file of ids. Its methods run on the workers, one after the other."""

    def __init__(self, path: Path, kept_bytes: int, hash: BlockHash | None) -> None:
        self.hash = hash
        self._path = path
        self._kept_bytes = kept_bytes
        self._written_back = kept_bytes
        self._file: BinaryIO | None = None

    def open(self) -> None:
        self._file = open_after(self._path, self._kept_bytes)
        if self.hash:
            self.hash.catch_up(self._file, self._kept_bytes)

    def write(self, ids: Ids) -> None:
        assert self._file
        data = bytes_of(ids)
        self._file.write(data)
        self._file.flush()
        if self.hash:
            self.hash.update(data)
            if self.hash.size - self._written_back >= STEP_BYTES:
                self._written_back = self.hash.size
                write_back(self._path, self.hash.size)

    def close(self) -> None:
        if self._file:
            self._file.close()


def open_after(path: Path, size: int) -> BinaryIO:
    """Open a file for writing after its first `size` bytes. It is cut or grown to that size."""
    path.touch()
    # Not in append mode: a run that wakes up after a takeover then writes the same bytes to the
    # same places as its successor.
    file = path.open("r+b")
    file.seek(file.truncate(size))
    return file


class VolumeWriter:
    """Has the workers append one stream's ids to its volumes in `folder`, after those `kept`."""

    def __init__(
        self,
        folder: Path,
        kept: Segment,
        token_bytes: int,
        earlier_hashes: Mapping[str, VolumeHash],
        plan: VolumePlan,
        backlog: Backlog,
    ) -> None:
        self.breaks = list(kept.breaks)
        self._folder = folder
        self._name = kept.name
        self._tokens = kept.stop
        self._plan = plan
        self._backlog = backlog
        self._volumes: dict[str, _Volume] = {}
        ranges = list(kept.volumes(0, kept.stop))
        self._earlier_hashes = {
            each.file: earlier_hashes[each.file] for each in ranges if each.file in earlier_hashes
        }
        last = ranges[-1]
        earlier = self._earlier_hashes.get(last.file)
        self._begin(last.stop * token_bytes, earlier.blocks if earlier else "")

    def append(self, ids: Ids, ends: Offsets, begins_document: bool) -> None:
        """Hand the next ids over. `ends` are those of the documents that end among them."""
        first = start = self._tokens
        self._tokens += len(ids)
        origin = self.breaks[-1] if self.breaks else 0
        borders = np.concatenate([[first], ends]) if begins_document and self._plan.whole else ends
        for end in self._plan.breaks(origin, first, self._tokens, borders):
            self._write(ids[start - first : end - first])
            self._backlog.add(self._last, self._last.close)
            self.breaks.append(end)
            self._begin()
            start = end
        self._write(ids[start - first :])

    def hashes(self) -> dict[str, VolumeHash]:
        """Return the volumes' hashes by file, if they have any. The backlog has to be done."""
        return self._earlier_hashes | {
            file: VolumeHash(FileRecord.of(volume.hash), volume.hash.blocks)
            for file, volume in self._volumes.items()
            if volume.hash
        }

    def close(self) -> None:
        """Close the files. The backlog has to be done or abandoned."""
        for volume in self._volumes.values():
            with suppress(OSError):  # all that matters has been flushed
                volume.close()

    def _begin(self, kept_bytes: int = 0, blocks: str = "") -> None:
        file = volume_file(self._name, len(self.breaks))
        hash = BlockHash(blocks) if self._plan.become_shards else None
        self._last = _Volume(self._folder / Path(file).name, kept_bytes, hash)
        self._volumes[file] = self._last
        self._backlog.add(self._last, self._last.open)

    def _write(self, ids: Ids) -> None:
        if len(ids):
            self._backlog.add(self._last, partial(self._last.write, ids), ids.nbytes)
