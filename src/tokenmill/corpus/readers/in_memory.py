"""Documents from Python: an iterable of texts, an Arrow table, or a `datasets` data set.

They are consumed once, on the caller's thread.
"""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any

from tokenmill.arrays.spans import Spans
from tokenmill.arrays.texts import Texts
from tokenmill.corpus.readers.base import ReadRequest
from tokenmill.corpus.readers.blocks import Block, Cut
from tokenmill.corpus.records import Location, Locations, ReadTask, RecordError, Records
from tokenmill.errors import UsageError

_BYTES_PER_TEXT = 32  # of a Python object, so that many tiny texts fill a read task too
_DATASET_BATCH_ROWS = 1000
_DATASET_CLASSES = ("Dataset", "IterableDataset", "DatasetDict", "IterableDatasetDict")


def _is_from_datasets(value: object) -> bool:
    """Tell whether a value is a data set of the `datasets` library, without importing that."""
    library = sys.modules.get("datasets")
    if library is None:
        return False
    return isinstance(value, tuple(getattr(library, name) for name in _DATASET_CLASSES))


def is_table(value: object) -> bool:
    """Tell whether a value has named columns, and is no mere iterable of texts.

    Arrow's stream protocol also covers the data frames of pandas and Polars.
    """
    has_columns = hasattr(value, "columns") or hasattr(value, "schema")
    return _is_from_datasets(value) or (has_columns and hasattr(value, "__arrow_c_stream__"))


def memory_tasks(texts: Any, request: ReadRequest) -> Iterator[ReadTask]:
    """Plan the read tasks of a table or of an iterable of texts."""
    if is_table(texts):
        return _table_tasks(texts, request)
    if request.options.chat:
        return _conversation_tasks(texts, request)
    return _text_tasks(texts, request.task_bytes)


def _conversation_tasks(items: Iterable[object], request: ReadRequest) -> Iterator[ReadTask]:
    """Read records, or bare lists of messages, as the lines of a JSON Lines file would be read."""
    from tokenmill.corpus.readers.json_lines import JsonLinesReader

    def read(task: ReadTask) -> list[Records]:
        (lines,) = task.read()
        assert isinstance(lines, Records)
        block = Block.of_file("texts", b"\n".join(lines.texts.joined), Cut(0), Cut(0))
        records = JsonLinesReader(request).parse(block)
        records.locate, records.locate_all = lines.locate, lines.locate_all
        return [records]

    for task in _text_tasks(map(_as_json, items), request.task_bytes):
        yield task._replace(read=partial(read, task))


def _as_json(item: object) -> bytes:
    record = {"messages": item} if isinstance(item, list | tuple) else item
    try:
        return json.dumps(record if isinstance(record, Mapping) else {}).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"a conversation of texts= is not plain data: {error}") from None


def _table_tasks(table: Any, request: ReadRequest) -> Iterator[ReadTask]:
    import pyarrow as pa

    from tokenmill.corpus.readers.tables import TableLayout

    if _is_from_datasets(table):
        batches = _dataset_batches(table, request.options.split)
    else:
        batches = iter(pa.RecordBatchReader.from_stream(table))
    first = next(batches, None)
    if first is not None:
        layout = TableLayout("the table", first.schema, request)
        yield from layout.tasks(chain([first], batches), request.task_bytes)


def _dataset_batches(dataset: Any, split: str) -> Iterator[Any]:
    for part in _choose_splits(dataset, split):
        # Unlike the table underneath, this follows `select`, `filter` and `shuffle`.
        for table in part.with_format("arrow").iter(_DATASET_BATCH_ROWS):
            yield from table.to_batches()


def _choose_splits(dataset: Any, split: str) -> list[Any]:
    if not isinstance(dataset, Mapping):
        return [dataset]
    if split == "all":
        return list(dataset.values())
    if split not in dataset:
        raise UsageError(f"the data set has no split {split!r}", f"It has {', '.join(dataset)}.")
    return [dataset[split]]


def _text_tasks(texts: Iterable[object], task_bytes: int) -> Iterator[ReadTask]:
    group: list[bytes] = []
    errors: dict[int, RecordError] = {}
    size = 0
    is_first = True
    for text in texts:
        if hasattr(text, "as_py"):  # from an Arrow column
            text = text.as_py()
        if isinstance(text, str):
            # A lone surrogate is then reported as invalid UTF-8, under the same policy.
            text = text.encode(errors="surrogatepass")
        elif not isinstance(text, bytes | bytearray):
            reason = "null text" if text is None else "not text"
            detail = f"this is {type(text).__name__}, not str or bytes"
            errors[len(group)] = RecordError(reason, detail)
            text = b""
        group.append(bytes(text))
        size += len(text) + _BYTES_PER_TEXT
        if size >= task_bytes:
            yield ReadTask(partial(_read_texts, group, errors), size, is_first)
            group = []
            errors = {}
            size = 0
            is_first = False
    yield ReadTask(partial(_read_texts, group, errors), size, is_first)


def _read_texts(texts: list[bytes], errors: dict[int, RecordError]) -> list[Records]:
    records = Records(Texts.of(Spans.of(texts)), _locate, errors, len(texts))
    records.locate_all = partial(Locations.counting, "texts", len(texts), "index", 0)
    records.encoding_applies = False
    return [records]


def _locate(index: int, offset: int) -> Location:
    return Location("texts", index, "index")
