"""Joining and renumbering origins, and writing a data set's own.

The origins come from the tables of a job's assignments, or from finished data sets.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from tokenmill.arrays.lazy import LazyArray, concatenated
from tokenmill.arrays.spans import offsets_of
from tokenmill.dataset.hashing import HashingFile
from tokenmill.dataset.manifest import REMEDY, FileRecord, Manifest
from tokenmill.dataset.origins import (
    NO_FIELDS,
    NO_FILE,
    ORIGIN_DOCUMENTS,
    ORIGIN_FIELDS,
    ORIGIN_FILES,
    FileEntry,
    OriginFiles,
    open_origins,
    record_type,
)
from tokenmill.dataset.stream import ORIGINS, STEP_BYTES, TokenStream, bytes_of
from tokenmill.dataset.writer.origin_tables import OriginTable, column_type
from tokenmill.dataset.writer.shards import write_hashed
from tokenmill.errors import InputError, reading
from tokenmill.frozen import frozen
from tokenmill.storage.folders import Folder

_NO_TABLE = 2**64 - 1  # the key in a record whose origin is not known
_CACHED_RECORDS = 1 << 13  # renumbering passes over them once for each of their numbers
_ENTRY = msgspec.json.Decoder(FileEntry)


class TableFiles(NamedTuple):
    """A table, and where its files are."""

    table: OriginTable
    folder: Folder
    source_name: str = ""  # for those of its files that belong to no named source


@frozen
class JoinedOrigins:
    """All that the column `ORIGINS` of some streams points to."""

    tables: Sequence[TableFiles]
    fields: tuple[str, ...]  # the names of those that are kept

    def of_source(self, source: int) -> "JoinedOrigins":
        """Return the part that one source's documents point to."""
        tables = [each for each in self.tables if each.table.source == source]
        return JoinedOrigins(tables, self.fields)


def join_origins(
    datasets: Sequence[tuple[str, Folder, Manifest]],
) -> tuple[JoinedOrigins, list[dict[str, LazyArray]]]:
    """Join the origins of finished data sets, each of which comes after a name for its source.

    Also returns the column `ORIGINS` of each, under "train" and "val". It has a record for each
    document, however the shards divide them. A source that has a name already keeps it.
    """
    kept = (name for *_, each in datasets if each.origins for name in each.origins.fields)
    fields = tuple(dict.fromkeys(kept))
    item = column_type(bool(fields))
    tables: list[TableFiles] = []
    columns = []
    for source, (name, folder, manifest) in enumerate(datasets):
        parts = dict(enumerate(open_origins(folder, manifest), len(tables)))
        for key, part in parts.items():
            sizes = part.size(ORIGIN_FILES), part.size(ORIGIN_FIELDS)
            tables.append(TableFiles(OriginTable(key, part.prefix, source, *sizes), folder, name))
        columns.append({split: _column(parts, manifest, split, item) for split in ("train", "val")})
    return JoinedOrigins(tables, fields), columns


def _column(
    parts: Mapping[int, OriginFiles], manifest: Manifest, split: str, item: np.dtype[Any]
) -> LazyArray:
    """Return a finished split's records, each with the key of its part."""
    keys = list(parts)

    def unknown(start: int, stop: int) -> NDArray[Any]:
        return np.full((stop - start) * item.itemsize, 0xFF, np.uint8).view(item)

    def read(index: int, start: int, stop: int) -> NDArray[Any]:
        stored = parts[keys[index]].records(split, start, stop)
        records = unknown(start, stop)
        for name in stored.dtype.names or ():
            records[name] = stored[name]
        records["table"] = keys[index]
        return records

    if parts:
        return concatenated([part.documents[split] for part in parts.values()], item, read)
    name = ".".join([split, *manifest.languages[:1]])
    documents = manifest.splits[name].documents if name in manifest.splits else 0
    return LazyArray(documents, item, unknown)


def origin_names(has_fields: bool) -> list[str]:
    """Name the files that `write_origins` writes."""
    return [ORIGIN_DOCUMENTS, ORIGIN_FILES, *([ORIGIN_FIELDS] if has_fields else [])]


def write_origins(
    origins: JoinedOrigins, streams: Sequence[TokenStream], target: Folder, prefix: str
) -> dict[str, FileRecord]:
    """Write the origins of these streams' documents, and return the files by name.

    Their bytes do not depend on how the tables divide the input.
    """
    # No checkpoint counts on them, and publishing syncs them.
    write = partial(write_hashed, target, durable=False)
    files = {}
    tables = origins.tables
    name = prefix + ORIGIN_FILES
    files[name], first_files = write(name, partial(_join_files, tables))
    if origins.fields:
        name = prefix + ORIGIN_FIELDS
        files[name], _ = write(name, partial(_join_fields, tables))
    renumber = _Renumbering(origins, first_files)

    def write_records(file: HashingFile) -> None:
        for stream in streams:
            for records in stream.steps(ORIGINS):
                for start in range(0, len(records), _CACHED_RECORDS):
                    file.write(bytes_of(renumber(records[start : start + _CACHED_RECORDS])))

    name = prefix + ORIGIN_DOCUMENTS
    files[name], _ = write(name, write_records)
    return files


def _steps(folder: Folder, name: str, size: int) -> Iterator[bytes]:
    for start in range(0, size, STEP_BYTES):
        with reading(folder / name):
            yield folder.items(name, np.dtype("u1"), start, min(start + STEP_BYTES, size)).tobytes()


def _join_fields(tables: Sequence[TableFiles], file: HashingFile) -> None:
    for table, folder, _ in tables:
        for data in _steps(folder, table.prefix + ORIGIN_FIELDS, table.field_bytes):
            file.write(data)


def _join_files(tables: Sequence[TableFiles], file: HashingFile) -> list[int]:
    """Write one table of files, and return the index that each table's first line gets.

    A file that goes on from one table into the next gets one line.
    """
    firsts = []
    count = 0
    last = b""
    for table in tables:
        firsts.append(count)
        for number, lines in enumerate(_file_lines(table)):
            if number == 0 and lines[0] == last:
                firsts[-1] -= 1
                del lines[0]
            file.write(b"".join(line + b"\n" for line in lines))
            count += len(lines)
            last = lines[-1] if lines else last
    return firsts


def _file_lines(files: TableFiles) -> Iterator[list[bytes]]:
    """Read a table's lines, some at a time."""
    name = files.table.prefix + ORIGIN_FILES
    rest = b""
    for data in _steps(files.folder, name, files.table.file_bytes):
        *lines, rest = (rest + data).split(b"\n")
        if files.source_name:
            try:
                lines = [_with_source(line, files.source_name) for line in lines]
            except ValueError as error:
                raise InputError(f"{files.folder / name} is damaged: {error}", REMEDY) from None
        if lines:
            yield lines


def _with_source(line: bytes, source: str) -> bytes:
    entry = _ENTRY.decode(line)
    return msgspec.json.encode(msgspec.structs.replace(entry, source=entry.source or source))


class _Renumbering:
    """Turns records that point into their own tables into those that point into the joined one."""

    def __init__(self, origins: JoinedOrigins, first_files: Sequence[int]) -> None:
        tables = [each.table for each in origins.tables]
        field_starts = offsets_of([table.field_bytes for table in tables])[:-1].tolist()
        rows = [
            (table.key, first_file, table.lines_before, field_start)
            for table, first_file, field_start in zip(
                tables, first_files, field_starts, strict=True
            )
        ]
        columns = np.array(sorted([*rows, (_NO_TABLE, 0, 0, 0)]), np.uint64).T
        self._keys, self._first_files, self._lines_before, self._field_starts = columns
        self._has_fields = bool(origins.fields)

    def __call__(self, records: NDArray[Any]) -> NDArray[Any]:
        keys = records["table"]
        # One table is the usual case, and needs no look-up for each record.
        tables = np.searchsorted(self._keys, keys[:1] if (keys == keys[0]).all() else keys)
        stored = np.empty(len(records), record_type(self._has_fields))
        stored["item"] = records["item"]
        stored["number"] = records["number"] + self._lines_before[tables]
        stored["file"] = _moved(records["file"], self._first_files[tables], NO_FILE)
        if self._has_fields:
            stored["fields"] = _moved(records["fields"], self._field_starts[tables], NO_FIELDS)
        return stored


def _moved(pointers: NDArray[Any], distances: NDArray[Any], nowhere: int) -> NDArray[Any]:
    if not distances.any():
        return pointers
    return np.where(pointers == nowhere, pointers, pointers + distances)
