"""A copy on disk of documents that can be read only once, for a job that needs them twice."""

import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from tokenmill import _native
from tokenmill.corpus.batch import Batch
from tokenmill.progress import Progress
from tokenmill.spans import Spans, offsets_of

_HEADER = struct.Struct("<Q??")  # documents, resumes, continues


class Spool:
    def __init__(self, path: Path) -> None:
        self._path = path

    def record(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        with self._path.open("wb") as file:
            for batch in batches:
                file.write(_HEADER.pack(len(batch.documents), batch.resumes, batch.continues))
                file.write(offsets_of(batch.documents.lengths).data)
                file.write(_native.join(batch.documents).data)
                yield batch

    def replay(self, progress: Progress, stage: str) -> Iterator[Batch]:
        progress.start(stage, self._path.stat().st_size, "bytes")
        with self._path.open("rb") as file:
            while header := file.read(_HEADER.size):
                count, resumes, continues = _HEADER.unpack(header)
                offsets = np.frombuffer(file.read(8 * (count + 1)), np.int64)
                data = np.frombuffer(file.read(offsets[-1]), np.uint8)
                yield Batch(Spans.between(data, offsets), resumes, continues)
                progress.update(file.tell())
        self._path.unlink()
