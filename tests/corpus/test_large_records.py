"""Readers hold little besides the record at hand, however their input expands."""

import gzip
import io
import json
import random
import tracemalloc
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tokenmill
from samples import files_in, read, write
from sizes import set_sizes
from tokenmill import InputError
from tokenmill.corpus import records
from tokenmill.corpus.filters.chain import FilterChain, OrderedFilters
from tokenmill.corpus.readers import csv_rows
from tokenmill.corpus.readers.csv_dialect import NO_DELIMITER, Dialect
from tokenmill.corpus.readers.csv_rows import RowParser
from tokenmill.corpus.readers.csv_runs import CsvText

TASK_BYTES = 1 << 14
CONTAINERS = {
    "a.jsonl": ('{"text": "', "ab ", '"}\n'),
    "a.json": ('[{"text": "', "ab ", '"}]'),
    "a.csv": ('id,text\n1,"', "ab ", '"\n'),
    "lines.csv": ('id,text\n1,"', 'a ""b"" ' * 8 + "\n", '"\n'),
    "pairs.txt": ("", "ab ", "\n"),
}


def count_one_record(name, size):
    """Return the words that are counted or else the error, and the peak of memory."""
    start, filling, end = CONTAINERS[name]
    path = write(
        f"{name}.gz", gzip.compress((start + filling * (size // len(filling)) + end).encode(), 1)
    )
    inputs = {"parallel": [path, write("b.txt", "b")]} if "pairs" in name else {"inputs": path}
    tracemalloc.start()
    try:
        outcome = tokenmill.count(**inputs, workers=1).total
    except InputError as error:
        outcome = str(error)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return outcome, peak


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_record_is_refused_as_it_passes_the_limit(name, monkeypatch):
    limit = 1_100_000
    set_sizes(monkeypatch, task_bytes=TASK_BYTES)
    monkeypatch.setattr(records, "MAX_RECORD_BYTES", limit)
    monkeypatch.setattr(csv_rows, "LONG_ROW_BYTES", TASK_BYTES)
    monkeypatch.setattr("tokenmill.corpus.readers.lines._LONGEST_READ", TASK_BYTES)
    assert count_one_record(name, limit - 100)[0] > limit // 6
    error, peak = count_one_record(name, 6 * limit)
    assert f"{name}.gz" in error
    assert "exceeds the limit" in error
    assert peak < 3 * limit


@pytest.mark.parametrize("delimiter", [",", "\t", "|", NO_DELIMITER])
@pytest.mark.parametrize("spaced", [False, True])
def test_long_rows_parse_as_the_csv_module_does(delimiter, spaced, monkeypatch):
    rng = random.Random(delimiter)
    pieces = ['"', '"', '""', ",", "\t", "|", " ", "a", "bc\xe9", "\0", "\n", "\r\n", "\r"]
    for _ in range(1000):
        text = "".join(rng.choices(pieces, k=rng.randrange(30)))
        dialect = Dialect(delimiter, rng.choice(["double", "double", "none"]), spaced)
        parsed = []
        for long_row_bytes in (1000, rng.randint(3, 9)):
            monkeypatch.setattr(csv_rows, "LONG_ROW_BYTES", long_row_bytes)
            lines = CsvText(io.BytesIO(text.encode("latin-1")), 7).lines()
            parsed.append(list(RowParser(lines, dialect)))
        assert parsed[1] == parsed[0], repr(text)


TEXTS = ["short", "boilerplate " * 200, "other words " * 100]
INDICES = [0] * 300 + [1, 1, 2] * 200


def repeats(indices=INDICES):
    return pa.DictionaryArray.from_arrays(pa.array(indices, pa.int32()), TEXTS)


def write_arrow(path, table):
    with pa.ipc.new_stream(path, table.schema) as file:
        file.write_table(table)


def write_parquet(path, table, **options):
    pq.write_table(table, path, store_schema=False, **options)


@pytest.fixture
def held(monkeypatch):
    """The most text that has been read, but has not reached the ordered filters."""
    sizes = {"now": [], "most": 0}
    apply, apply_in_order = FilterChain.apply, OrderedFilters.apply

    def add(chain, found):
        sizes["now"].append(int(found.texts.lengths.sum()))
        sizes["most"] = max(sizes["most"], sum(sizes["now"]))
        apply(chain, found)

    def remove(filters, found):
        sizes["now"].append(-int(found.texts.lengths.sum()))
        apply_in_order(filters, found)

    monkeypatch.setattr(FilterChain, "apply", add)
    monkeypatch.setattr(OrderedFilters, "apply", remove)
    return sizes


@pytest.mark.parametrize(
    ("name", "save", "task_bytes"),
    [
        ("whole.parquet", write_parquet, 8192),
        ("medium.parquet", write_parquet, 4096),
        ("large.parquet", write_parquet, 2048),
        ("groups.parquet", lambda *a: write_parquet(*a, row_group_size=250), 8192),
        ("a.arrow", write_arrow, 8192),
    ],
)
@pytest.mark.parametrize("field", ["text", "outer.text"])
@pytest.mark.each_value_once
def test_repeated_text_is_decoded_bit_by_bit(
    name, save, task_bytes, field, tokenizer, held, monkeypatch
):
    def table(column):
        return pa.table({"text": column, "outer": pa.StructArray.from_arrays([column], ["text"])})

    set_sizes(monkeypatch, task_bytes=task_bytes)
    save(name, table(repeats()))
    assert read(name, tokenizer, text_field=field, workers=1)[0] == [TEXTS[i] for i in INDICES]
    assert held["most"] < 16 * task_bytes
    save(name, table(repeats([*INDICES, None, 0])))
    with pytest.raises(InputError, match=f"row {len(INDICES) + 1}: .* is null"):
        read(name, tokenizer, text_field=field)


def test_views_of_one_text_are_decoded_bit_by_bit(held, monkeypatch):
    set_sizes(monkeypatch, task_bytes=8192)
    _, view, text = pa.array([TEXTS[1]], pa.string_view()).buffers()
    buffers = [None, pa.py_buffer(view.to_pybytes()[:16] * 500), text]
    table = pa.table({"text": pa.Array.from_buffers(pa.string_view(), 500, buffers)})
    assert tokenmill.count(texts=table, workers=1).total == 500 * 201
    assert held["most"] < 16 * 8192


@pytest.mark.parametrize("stop_at", [2, 20, 45])
def test_a_stop_inside_an_expanding_task_resumes(stop_at, tokenizer, monkeypatch):
    set_sizes(monkeypatch, task_bytes=8192, checkpoint_seconds=0)
    write_parquet("a.parquet", pa.table({"text": repeats()}), row_group_size=200)
    tokenmill.encode("a.parquet", tokenizer, "unbroken")
    apply, left = OrderedFilters.apply, iter(range(stop_at + 10))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            OrderedFilters, "apply", lambda *a: apply(*a) if next(left, -1) >= 0 else 1 / 0
        )
        tokenmill.encode("a.parquet", tokenizer, "out", workers=1)
    assert list(Path("out").rglob("checkpoint.json"))
    tokenmill.encode("a.parquet", tokenizer, "out")
    assert files_in("out") == files_in("unbroken")


def test_huge_records_are_not_read_ahead(held, monkeypatch):
    set_sizes(monkeypatch, task_bytes=TASK_BYTES)
    monkeypatch.setattr("tokenmill.runtime.memory.Memory.read_ahead", 100_000)
    line = json.dumps({"text": "ab " * 100_000}) + "\n"
    tokenmill.count(write("a.jsonl.gz", gzip.compress(line.encode() * 8)), workers=2)
    assert held["most"] == 300_000
