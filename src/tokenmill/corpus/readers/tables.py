"""Arrow record batches as records: the shared part of Parquet, Arrow files and tables in memory."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokenmill.arrays.spans import Offsets, Spans, offsets_of
from tokenmill.chat.conversation import RECORD_FIELDS
from tokenmill.corpus.readers.base import ReadRequest
from tokenmill.corpus.readers.fields import (
    MissingColumnError,
    NestedColumnError,
    find_column,
    join_texts,
    missing_field,
    not_text,
    records_of,
)
from tokenmill.corpus.readers.nested import as_json, is_structured
from tokenmill.corpus.records import FieldValues, Kind, Location, Locations, ReadTask, Records
from tokenmill.errors import InputError

_VIEW_TYPES = [pa.string_view(), pa.binary_view()]
_TEXT_TYPES = [pa.string(), pa.large_string(), pa.binary(), pa.large_binary(), *_VIEW_TYPES]
_ROWS_PER_WINDOW = 1 << 18  # that are measured at once
_BYTES_PER_ROW = 32  # for its offsets and flags, so that many tiny rows fill a read task too
_MAX_TYPE_CHARACTERS = 200


class _Column(NamedTuple):
    path: tuple[str, ...]  # the names of the structs around it, and its own
    type: pa.DataType

    @property
    def name(self) -> str:
        return ".".join(self.path)


def _value_type(stored: pa.DataType) -> pa.DataType:
    """Return a type without any dictionary encoding or extension around it."""
    if pa.types.is_dictionary(stored):
        return _value_type(stored.value_type)
    return stored.storage_type if isinstance(stored, pa.BaseExtensionType) else stored


def _is_list(stored: pa.DataType) -> bool:
    return isinstance(stored, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _class_names(schema: pa.Schema, path: tuple[str, ...]) -> dict[bytes, bytes]:
    """Return a column's classes by their numbers, if `datasets` has saved it as a ClassLabel."""
    try:
        feature = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        for name in path:
            feature = feature[name]
        names = feature["names"] if feature["_type"] == "ClassLabel" else []
        return {b"%d" % number: str(name).encode() for number, name in enumerate(names)}
    except (LookupError, TypeError, ValueError, RecursionError):
        return {}


def _all_columns(fields: Iterable[pa.Field], parents: tuple[str, ...] = ()) -> Iterator[_Column]:
    """Yield every column, and after each struct the columns inside it."""
    for field in fields:
        path = (*parents, field.name)
        yield _Column(path, field.type)
        if pa.types.is_struct(field.type):
            yield from _all_columns(field.type, path)


class TableLayout:
    """Where the wanted fields are in a schema, which has to have the text fields as text."""

    def __init__(self, name: str, schema: pa.Schema, request: ReadRequest) -> None:
        if b"tokenmill" in (schema.metadata or {}) and schema.names == ["word", "count"]:
            raise InputError(f"{name} holds word counts, not text", "Give it to `train --counts`.")
        self._name = name
        self._options = request.options
        columns = list(_all_columns(schema))
        names = [column.name for column in columns]
        self._leaf_names = [each.name for each in columns if not pa.types.is_struct(each.type)]
        self.paths: dict[str, tuple[str, ...]] = {}  # of the wanted fields that it has
        self._class_names: dict[str, dict[bytes, bytes]] = {}
        for field in request.fields:
            index = find_column(field, names, name)
            if index is not None:
                self._check_type(field, _value_type(columns[index].type))
                self.paths[field] = columns[index].path
                if pa.types.is_integer(columns[index].type):
                    self._class_names[field] = _class_names(schema, self.paths[field])
            elif field in self._options.required_fields:
                problem, remedy = missing_field(field, self._leaf_names, "the table")
                raise MissingColumnError(f"{name}: {problem}", remedy).with_names(self._leaf_names)
        if not self.paths:
            problem, _ = missing_field("messages", self._leaf_names, "the table")
            raise InputError(f"{name}: {problem}", "Name the list of messages with --text-field.")

    def _check_type(self, field: str, value_type: pa.DataType) -> None:
        if self._options.chat and field in (*RECORD_FIELDS, *self._options.text_field):
            return
        if field in self._options.text_field:
            part_type = _value_type(value_type.value_type) if _is_list(value_type) else value_type
            if part_type not in (*_TEXT_TYPES, pa.null()):
                kind = f"of type {str(value_type)[:_MAX_TYPE_CHARACTERS]}"
                problem, remedy = not_text(field, kind)
                error = NestedColumnError if is_structured(value_type) else InputError
                raise error(f"{self._name}: {problem}", remedy)
        elif pa.types.is_nested(value_type):
            raise InputError(
                f"{self._name}: the field {field!r} is not a single value", "Choose another field."
            )

    def locate(self, index: int, offset: int) -> Location:
        """Return the location of a batch's row."""
        return Location(self._name, index + 1, "row")

    def locate_all(self, rows: int) -> Locations:
        """Return the locations of all of a batch's rows."""
        return Locations.counting(self._name, rows, "row")

    def records(self, *batches: pa.RecordBatch) -> list[Records]:
        """Return the records of neighbouring batches, after checking that they are not damaged."""
        with self._blame_file():
            for batch in batches:
                batch.validate()
            columns = {
                field: _in_one_buffer([self._read(_array_at(batch, path)) for batch in batches])
                for field, path in self.paths.items()
            }
        for field, names in self._class_names.items():
            columns[field] = columns[field]._replace(class_names=names)
        records = records_of(columns, self._options, self.locate, lambda: self._leaf_names)
        records.locate_all = partial(self.locate_all, records.count)
        records.encoding_applies = False
        return [records]

    def _read(self, array: pa.Array) -> FieldValues:
        return (
            as_json(array)
            if self._options.chat and is_structured(array.type)
            else _read_column(array)
        )

    def tasks(self, batches: Iterable[pa.RecordBatch], task_bytes: int) -> Iterator[ReadTask]:
        """Slice the batches into read tasks of about `task_bytes`."""
        is_first = True
        for batch in batches:
            batch_bytes = batch.nbytes
            for part in self.slices(batch, task_bytes):
                input_bytes = batch_bytes * len(part) // len(batch)
                yield ReadTask(partial(self.records, part), input_bytes, is_first)
                is_first = False

    def slices(self, batch: pa.RecordBatch, size: int) -> Iterator[pa.RecordBatch]:
        """Slice a batch into parts whose wanted fields take about `size` bytes once decoded."""
        return (part for part, _ in self._measured_slices(batch, size))

    def grouped_slices(
        self, batches: Iterable[pa.RecordBatch], size: int
    ) -> Iterator[list[pa.RecordBatch]]:
        """Yield lists of about `size` decoded bytes: a slice of a large batch, or small batches."""
        neighbours: list[pa.RecordBatch] = []
        held_bytes = 0
        for batch in batches:
            for part, part_bytes in self._measured_slices(batch, size):
                if neighbours and held_bytes + part_bytes > size:
                    yield neighbours
                    neighbours = []
                    held_bytes = 0
                neighbours.append(part)
                held_bytes += part_bytes
        if neighbours:
            yield neighbours

    def _measured_slices(
        self, batch: pa.RecordBatch, size: int
    ) -> Iterator[tuple[pa.RecordBatch, int]]:
        for window_start in range(0, len(batch), _ROWS_PER_WINDOW):
            window = batch.slice(window_start, _ROWS_PER_WINDOW)
            with self._blame_file():
                window.validate()
                lengths = (_text_lengths(_array_at(window, path)) for path in self.paths.values())
                offsets = offsets_of(sum(lengths, _BYTES_PER_ROW))
            if offsets[-1] <= size:
                yield window, int(offsets[-1])
                continue
            starts = np.flatnonzero(np.diff(offsets[:-1] // size, prepend=-1))
            for start, stop in pairwise([*starts.tolist(), len(window)]):
                yield window.slice(start, stop - start), int(offsets[stop] - offsets[start])

    @contextmanager
    def _blame_file(self) -> Iterator[None]:
        try:
            yield
        except pa.ArrowException as error:
            raise InputError(f"{self._name} is damaged: {error}", "Copy it again.") from error

    def longest_text(self, batch: pa.RecordBatch) -> int:
        """Return the most bytes that a row can take from the dictionaries of a batch."""
        arrays = (_array_at(batch, path) for path in self.paths.values())
        dictionaries = (each.dictionary for each in arrays if pa.types.is_dictionary(each.type))
        return sum(int(_text_lengths(each).max(initial=0)) for each in dictionaries)


def _array_at(batch: pa.RecordBatch, path: tuple[str, ...]) -> pa.Array:
    array = batch.column(path[0])
    for name in path[1:]:
        array = array.flatten()[array.type.get_field_index(name)]  # keeps the struct's own nulls
    return array


def _text_lengths(array: pa.Array) -> Offsets:
    """Return the bytes of each text without decoding it, and 0 for values that are not text."""
    if isinstance(array, pa.ExtensionArray):
        return _text_lengths(array.storage)
    if pa.types.is_struct(array.type):
        return sum(map(_text_lengths, array.flatten()), np.zeros(len(array), np.int64))
    if _is_list(array.type):
        return np.diff(offsets_of(_text_lengths(array.flatten()))[_list_offsets(array)])
    if pa.types.is_dictionary(array.type) and len(array.dictionary):
        # The index of a null may be anything.
        return _text_lengths(array.dictionary).take(_numbers(array.indices), mode="clip")
    if array.type in _VIEW_TYPES:  # 16 bytes each, which begin with the length
        views = np.frombuffer(array.buffers()[1] or b"", np.uint32, 4 * (array.offset + len(array)))
        return views[4 * array.offset :: 4].astype(np.int64)
    if array.type == pa.large_binary():
        array = array.view(pa.large_string())
    if array.type in _TEXT_TYPES:
        return np.maximum(Spans.from_arrow(array).lengths, 0)
    return np.zeros(len(array), np.int64)


def _numbers(array: pa.Array) -> Offsets:
    """Return an array of whole numbers, including whatever lies under its nulls."""
    kind = "i" if pa.types.is_signed_integer(array.type) else "u"
    item = np.dtype(f"{kind}{array.type.byte_width}")
    numbers = np.frombuffer(array.buffers()[1], item, len(array), array.offset * item.itemsize)
    return numbers.astype(np.int64)


def _list_offsets(lists: pa.Array) -> Offsets:
    """Return where each list begins among the flattened items, and where the last one ends."""
    lists.validate(full=True)
    return offsets_of(_numbers(lists.value_lengths().fill_null(0)))


def _read_column(array: pa.Array) -> FieldValues:
    """Return a column's values as text: a view of the array or its dictionary, if that is text."""
    array = _decoded(array)
    if pa.types.is_dictionary(array.type):
        return _look_up(array)
    is_text = array.type in _TEXT_TYPES or _is_list(array.type)
    kinds = np.full(len(array), Kind.STRING if is_text else Kind.OTHER, np.uint8)
    if array.null_count:
        kinds[np.asarray(array.is_null())] = Kind.NULL
    if _is_list(array.type):
        parts = list(_read_column(array.flatten()).texts)
        bounds = pairwise(_list_offsets(array).tolist())
        return FieldValues(kinds, Spans.of([join_texts(parts[start:end]) for start, end in bounds]))
    values = Spans.from_arrow(array if is_text else array.cast(pa.string()))
    if not _lie_in_buffer(values):
        raise pa.ArrowInvalid("its offsets lie outside its text")
    return FieldValues(kinds, values)


def _look_up(array: pa.DictionaryArray) -> FieldValues:
    """Decode a dictionary. Arrow's own way costs a slow import, and fails on views of strings."""
    if not len(array):  # which may lack its buffers
        return FieldValues.missing(0)
    entries = _read_column(array.dictionary)
    kinds = np.full(len(array), Kind.NULL, np.uint8)
    rows = np.asarray(array.indices.is_valid()) if array.indices.null_count else slice(None)
    indices = _numbers(array.indices)[rows]
    if ((indices < 0) | (indices >= len(entries.kinds))).any():
        raise pa.ArrowInvalid("an index lies outside its dictionary")
    starts, ends = np.zeros((2, len(array)), np.int64)
    kinds[rows] = entries.kinds[indices]
    starts[rows], ends[rows] = entries.values.starts[indices], entries.values.ends[indices]
    return FieldValues(kinds, Spans(entries.values.data, starts, ends))


def _in_one_buffer(parts: Sequence[FieldValues]) -> FieldValues:
    """Join the parts of a column, in a buffer that holds each value in turn and nothing else.

    A part may be a view of a far larger array or dictionary, and some filters copy a whole buffer.
    """
    values = parts[0].values
    if len(parts) == 1 and len(values) and np.array_equal(values.starts[1:], values.ends[:-1]):
        start = values.starts[0]
        own = Spans(
            values.data[start : values.ends[-1]], values.starts - start, values.ends - start
        )
        return FieldValues(parts[0].kinds, own)
    kinds = np.concatenate([part.kinds for part in parts])
    return FieldValues(kinds, Spans.concatenate([part.values for part in parts]))


def _decoded(array: pa.Array) -> pa.Array:
    """Return the same values in a type that is text, or that Arrow can turn into text."""
    if array.type == pa.uuid() or pa.types.is_interval(array.type):
        return pa.array([value and str(value) for value in array.to_pylist()], pa.string())
    if isinstance(array, pa.ExtensionArray):
        return _decoded(array.storage)
    return array.cast(pa.large_binary()) if pa.types.is_fixed_size_binary(array.type) else array


def _lie_in_buffer(values: Spans) -> bool:
    if not len(values):
        return True
    are_in_order = values.lengths.min() >= 0
    return bool(are_in_order and values.starts[0] >= 0 and values.ends[-1] <= len(values.data))
