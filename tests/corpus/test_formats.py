"""The same documents give the same result from every format, and damage is never silent."""

import gzip
import io
import json
import random
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.feather
import pytest

import tokenmill
from containers import COMPRESSORS, FORMATS, arrow_stream, delimited, jsonl, parquet, tarred, zipped
from repeats import quick_and_slow
from samples import files_for_training, read, write
from sizes import set_sizes
from tokenmill import InputError, TokenmillWarning, UsageError
from tokenmill.corpus import records
from tokenmill.corpus.filters.validity import ValidUtf8
from tokenmill.corpus.readers.tables import TableLayout
from tokenmill.storage.local import LocalFile

AWKWARD = ['"quoted", and; tab\tbed\\', "[{]}", "line\r\nends\n\n", " é😀 ", "text"]


@pytest.fixture(scope="module")
def rows(documents):
    return [{"id": i, "text": text} for i, text in enumerate(documents[:60] + AWKWARD)]


def texts_of(rows):
    return [row["text"] for row in rows]


def built(inputs, **options):
    tokenmill.build(inputs, "out", vocab_size=400, val_fraction=0.1, overwrite=True, **options)
    return files_for_training("out")


PACKINGS = {"bare": ("", bytes)} | {
    **{name: ("", pack) for name, pack in COMPRESSORS.items()},
    "named gzip": (".GZ", gzip.compress),
}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("task_bytes", [pytest.param(256, marks=pytest.mark.slow), 2048, 1 << 21])
@pytest.mark.each_value_once
def test_every_format_and_compression_builds_the_same_bytes(name, task_bytes, rows, monkeypatch):
    expected = built(None, texts=texts_of(rows))
    set_sizes(monkeypatch, task_bytes=task_bytes)
    for suffix, pack in PACKINGS.values():
        assert built(write(name.upper() + suffix, pack(FORMATS[name](rows)))) == expected
    halves = {f"{i}/{name}": FORMATS[name](part) for i, part in enumerate((rows[:20], rows[20:]))}
    archives = {
        "a.zip": zipped(dict(reversed(halves.items()))),
        "a.tar": tarred(halves),
        "a.tgz": gzip.compress(tarred({f"{n}.gz": gzip.compress(d) for n, d in halves.items()})),
        "nested": tarred({"inner.zip": zipped(halves)}),
    }
    for archive, data in archives.items():
        assert built(write(archive, data)) == expected


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.parquet", "a.arrow", "a.feather"])
def test_a_format_is_told_by_content_or_by_option(name, rows, tokenizer):
    data = FORMATS[name](rows)
    assert read(write("download", data), tokenizer)[0] == texts_of(rows)
    forced = {"feather": "arrow"}.get(name[2:], name[2:])
    assert read(write("wrong.txt", data), tokenizer, input_format=forced)[0] == texts_of(rows)


def test_tables_and_datasets_in_python(rows, tokenizer, small_tasks):
    import datasets

    table, expected = pa.Table.from_pylist(rows), texts_of(rows)
    dataset = datasets.Dataset(table)
    splits = datasets.DatasetDict(test=dataset.select([0]), train=dataset)
    for source in (
        table,
        table.to_reader(5),
        table.to_pandas(),
        splits,
        dataset.to_iterable_dataset(),
    ):
        assert read(source, tokenizer)[0] == expected
    assert read(None, tokenizer, texts=table["text"])[0] == expected
    assert read(None, tokenizer, texts=table, where="id < 3")[0] == expected[:3]
    assert read(dataset.select([5, 1]), tokenizer)[0] == [expected[5], expected[1]]
    assert read(splits, tokenizer, split="test")[0] == expected[:1]
    with pytest.raises(UsageError, match="test, train"):
        read(splits, tokenizer, split="dev")


def test_folders_that_datasets_saved(rows, tokenizer):
    import datasets

    dataset = datasets.Dataset.from_list(rows)
    dataset.save_to_disk("one", num_shards=3)
    datasets.load_from_disk("one").map(lambda row: {"text": "changed"})  # leaves a cache file
    datasets.DatasetDict(test=dataset.select([0]), train=dataset).save_to_disk("splits")
    assert read("one", tokenizer)[0] == read("splits", tokenizer)[0] == texts_of(rows)
    assert read("splits", tokenizer, split="test")[0] == texts_of(rows[:1])


@pytest.mark.parametrize("type_", [pa.large_string(), pa.binary(), pa.string_view(), "dictionary"])
def test_every_kind_of_text_column(type_, tokenizer):
    column = pa.array(["a", None, "b", "a"])
    column = column.dictionary_encode() if type_ == "dictionary" else column.cast(type_)
    table = pa.table({"Text": column})
    for source in (table, write("a.parquet", parquet(table))):
        with pytest.raises(InputError, match="row 2: the field 'text' is null"):
            read(source, tokenizer)
        with pytest.warns(TokenmillWarning):
            assert read(source, tokenizer, on_error="skip")[0] == ["a", "b", "a"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.parquet", "a.arrow"])
def test_several_and_nested_fields(name, tokenizer):
    nested = [{"title": t, "a": {"b": b, "c": 1}} for t, b in [("T", "x"), (None, "y"), ("U", "")]]
    write(name, FORMATS[name]([*nested, {"title": "V", "a": {"b": None, "c": 2}}]))
    assert read(name, tokenizer, text_field=["title", "a.b"])[0] == ["T\n\nx", "y", "U", "V"]
    with pytest.raises(InputError, match=r"no field 'titel'.* has title, a\.b, a\.c.*mean title"):
        read(name, tokenizer, text_field="titel")


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_chat_messages_are_refused(name, tokenizer):
    write(name, FORMATS[name]([{"messages": [{"role": "user", "content": "hi"}]}]))
    with pytest.raises(InputError, match=r"'messages' is .*list.*not text.*chat=True"):
        read(name, tokenizer, text_field="messages")


def test_parquet_reads_only_the_needed_columns_and_groups(tokenizer, monkeypatch):
    rng, sizes, original = random.Random(0), [], LocalFile.read
    wide = [
        {"text": rng.randbytes(1000).hex(), "n": n, "image": rng.randbytes(20_000)}
        for n in range(200)
    ]
    write("a.parquet", parquet(wide, row_group_size=20))
    monkeypatch.setattr(LocalFile, "read", lambda s, a, b: sizes.append(b - a) or original(s, a, b))
    texts, counts = read("a.parquet", tokenizer, where="n >= 170")
    assert (texts, counts["skipped"]) == (texts_of(wide[170:]), {"fails --where": 170})
    assert sum(sizes) < 200_000  # two of ten groups of text, and the footer, out of 4.4 MB


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_small_row_groups_are_read_together(use_dictionary, tokenizer, monkeypatch):
    rng, counts, original = random.Random(0), [], TableLayout.records
    texts = rng.choices([None, "one", "two two", "é" * 50, *map(str, range(20))], k=300)
    mixed = [{"page": {"text": text}, "n": rng.randrange(3)} for text in texts]
    write("a.parquet", parquet(mixed, row_group_size=7, use_dictionary=use_dictionary))
    monkeypatch.setattr(
        TableLayout, "records", lambda s, *parts: counts.append(len(parts)) or original(s, *parts)
    )
    options = {"text_field": "page.text", "where": "n > 0"}
    with pytest.warns(TokenmillWarning, match="is null"):
        found, _ = read("a.parquet", tokenizer, on_error="skip", **options)
    assert found == [row["page"]["text"] for row in mixed if row["n"] and row["page"]["text"]]
    assert max(counts) > 5

    nulls_at_end = [*({"text": f"word {n}"} for n in range(100)), {"text": None}]
    write("b.parquet", parquet(nulls_at_end, row_group_size=7, use_dictionary=use_dictionary))
    with pytest.raises(InputError, match=r"b\.parquet, row 101: "):
        read("b.parquet", tokenizer)


@pytest.mark.parametrize("as_dictionary", [False, True])
def test_a_part_of_a_table_has_only_its_own_text(
    as_dictionary, tokenizer, small_tasks, monkeypatch
):
    texts, surpluses, original = [f"word {n} " * 20 for n in range(500)], [], ValidUtf8.apply

    def note_surplus(self, records):
        (spans,) = records.texts.languages
        surpluses.append(len(spans.data) - spans.lengths.sum())
        original(self, records)

    monkeypatch.setattr(ValidUtf8, "apply", note_surplus)
    column = pa.array(texts).dictionary_encode() if as_dictionary else pa.array(texts)
    pyarrow.feather.write_feather(pa.table({"text": column}), "a.arrow")
    assert read("a.arrow", tokenizer)[0] == texts
    assert len(surpluses) > 2
    assert not any(surpluses)


@pytest.mark.parametrize("encoding", [None, "cp1252"])
def test_bytes_in_a_column_or_from_python_are_not_blamed_on_the_encoding(encoding, tokenizer):
    message = r"byte 0xE9 is not valid UTF-8\. Convert the text to UTF-8 first"
    write("a.parquet", parquet([{"text": b"caf\xe9"}]))
    with pytest.raises(InputError, match=f"row 1: {message}"):
        read("a.parquet", tokenizer, encoding=encoding)
    with pytest.raises(InputError, match=f"index 0: {message}"):
        tokenmill.count(texts=[b"caf\xe9"], encoding=encoding)


@pytest.mark.parametrize("name", ["a.parquet", "one_group.parquet", "a.arrow", "a.csv", "a.json"])
def test_a_bad_record_is_placed(name, rows, tokenizer, small_tasks):
    marked = [{"id": i, "text": f"word {i} " * 20} for i in range(200)]
    marked[150]["text"] = "<|pad|>"
    place = {"a.csv": "line 152", "a.json": "line 1"}.get(name, "row 151")
    with pytest.raises(InputError, match=f"{name}, {place}: "):
        read(write(name, FORMATS[name](marked)), tokenizer, special_text="error")


WHOLE = {
    **{name: FORMATS[name] for name in ("a.json", "a.parquet", "a.arrow", "a.feather")},
    "a.zip": lambda rows: zipped({"a.jsonl": jsonl(rows)}),
    "a.tar": lambda rows: tarred({f"{row['id']}.txt": row["text"].encode() for row in rows}),
}


@pytest.mark.parametrize("name", WHOLE)
def test_a_half_copied_file_is_an_error_wherever_it_breaks_off(name, rows, tokenizer):
    data = WHOLE[name](rows)
    end = len(data.rstrip(b"\0")) if name == "a.tar" else len(data)
    between_batches = len(arrow_stream(rows[:9])) - 8
    for size in {*range(512, end, 1536), between_batches, end - 1}:
        with pytest.raises(InputError, match=f"{name}.*cut off"):
            read(write(name, data[:size]), tokenizer, on_error="skip")


@pytest.mark.filterwarnings("ignore::tokenmill.TokenmillWarning")
@pytest.mark.parametrize("name", [*WHOLE, "a.csv"])
@quick_and_slow("rounds", [20], [60])
def test_damage_never_gives_a_traceback(name, rows, rounds):
    rng, data, refused = random.Random(1), (WHOLE | FORMATS)[name](rows[:12]), 0
    for _ in range(rounds):
        damaged = bytearray(data)
        for _ in range(3):
            damaged[rng.randrange(len(data))] = rng.randrange(256)
        try:
            tokenmill.count(write(name, damaged))
        except InputError as error:
            assert name in str(error)
            refused += 1
    assert refused


def test_members_of_an_archive_are_chosen_like_files(tokenizer):
    members = {"a.py": b"a", "b.md": b"b", ".git/c": b"c", "x/d.py": b"d", "e.png": b"\0\1"}
    for archive in (write("a.zip", zipped(members)), write("a.tar", tarred(members))):
        assert read(archive, tokenizer, include="*.py", exclude="x")[0] == ["a"]
        with pytest.warns(TokenmillWarning, match=rf"{archive}/e\.png \(binary\)"):
            assert read(archive, tokenizer)[0] == ["a", "b", "d"]


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_damage_in_a_later_member_is_an_error(compression, rows, tokenizer):
    member = COMPRESSORS[compression](jsonl(rows))
    write("a.jsonl", member + member[:5] + bytes(40) + member[45:] + member)
    with pytest.raises(InputError, match=r"damaged|cut off"):
        read("a.jsonl", tokenizer)


def test_padding_joined_files_and_pointers(rows, tokenizer):
    member = COMPRESSORS["xz"](b"text ")
    assert read(write("a.txt", member + bytes(4) + member), tokenizer)[0] == ["text text "]
    for name in ("a.tar", "a.arrow"):
        with pytest.raises(InputError, match="goes on after its end"):
            read(write(name, WHOLE[name](rows) * 2), tokenizer)
    with pytest.raises(InputError, match="Git LFS"):
        read(
            write("a.txt", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n"), tokenizer
        )
    with pytest.warns(TokenmillWarning, match="has no fields"):
        read(write("export", "Mind, body, soul\nand more\n"), tokenizer, text_field="body")


def test_an_office_document_is_not_taken_for_an_archive(tokenizer):
    with pytest.raises(InputError, match="Save it as CSV"):
        read(write("a.xlsx", zipped({"sheet.xml": b"<x/>"})), tokenizer)


def test_archives_nest_only_so_deep(tokenizer):
    data = b"text"
    for name in ["a.txt"] + ["a.zip"] * 5:
        data = zipped({name: data})
    with pytest.raises(InputError, match="nested more than 4 deep"):
        read(write("a.zip", data), tokenizer)


def test_json_arrays(tokenizer, small_tasks, monkeypatch):
    assert read(write("a.json", '["one", "two",]'), tokenizer)[0] == ["one", "two"]
    assert read(write("a.jsonl", '{"text": "a"}\r{"text": "b"}\r'), tokenizer)[0] == ["a", "b"]
    indented = json.dumps([{"text": "a" * 99}] * 9 + [{"text": 1}, 7], indent=1)
    with pytest.raises(InputError, match=r"a\.json, line 29: .*is a number"):
        read(write("a.json", indented), tokenizer)
    with pytest.warns(TokenmillWarning):
        assert read("a.json", tokenizer, on_error="skip")[1]["skipped"] == {
            "malformed JSON": 1,
            "not text": 1,
        }
    monkeypatch.setattr(records, "MAX_RECORD_BYTES", 4096)
    with pytest.raises(InputError, match="exceeds the limit"):
        read(write("a.json", json.dumps([{"text": "a" * 20_000}])), tokenizer)


SAVED_CSV = {
    "semicolons": lambda rows: delimited(rows, ";"),
    "tabs": lambda rows: delimited(rows, "\t"),
    "LF": lambda rows: delimited(rows, lineterminator="\n", quoting=1),
    "no last newline": lambda rows: delimited(rows)[:-2],
    "a BOM": lambda rows: b"\xef\xbb\xbf" + delimited([{"text": r["text"], "id": 1} for r in rows]),
    "UTF-16": lambda rows: delimited(rows, "\t").decode().encode("utf-16"),
    "another header": lambda rows: delimited([{"ID": 1, " Text ": r["text"]} for r in rows]),
    "spaces after commas": lambda rows: (
        b"id, text\n"
        + b"".join(b"1, " + delimited([{"t": r["text"]}], quoting=1)[5:] for r in rows)
    ),
    "blank rows": lambda rows: delimited(rows) + b"\r\n,\r\n \r\n",
    "joined with cat": lambda rows: delimited(rows[:9]) + b"\xef\xbb\xbf" + delimited(rows[9:]),
    "one column": lambda rows: delimited([{"text": r["text"]} for r in rows], ";", quoting=1),
}


@pytest.mark.parametrize("saved_as", SAVED_CSV)
def test_csv_as_people_save_it(saved_as, rows, tokenizer):
    assert read(write("a.CSV", SAVED_CSV[saved_as](rows)), tokenizer)[0] == texts_of(rows)


@pytest.mark.parametrize(
    ("above", "delimiter", "count"),
    [
        (b"Our texts, 2026\r\n\r\nText\r\n", ";", "2 rows"),
        (b"Text,\r\n,\r\n", ",", "1 row"),
        (b"sep=;\r\n", ";", "1 row"),
    ],
)
def test_titles_are_counted_in_a_warning(above, delimiter, count, rows, tokenizer):
    write("a.csv", above + delimited(rows, delimiter))
    lines = above.count(b"\n")
    with pytest.warns(TokenmillWarning, match=f"leaves out {count} above.*skip_lines={lines} "):
        assert read("a.csv", tokenizer)[0] == texts_of(rows)
    assert read("a.csv", tokenizer, skip_lines=lines)[0] == texts_of(rows)


def test_a_single_column_may_hold_bare_commas(tokenizer):
    assert read(write("a.csv", "text\none, two\nthree; four\n"), tokenizer)[0] == [
        "one, two",
        "three; four",
    ]


def test_tsv_without_quoting(tokenizer):
    texts = ['"Hello," she said', '"never closed', "plain", 'ended."', 'a 5" disk']
    write("a.tsv", "text\tid\n" + "".join(f"{text}\t1\n" for text in texts))
    assert read("a.tsv", tokenizer)[0] == texts


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,body\n1,a\n", "line 1: there is no field 'text'; the header has id, body"),
        ("id,type,body\n1,image,a\n2,text,b\n3,text,c\n", "line 1: there is no field 'text'"),
        ("Text,TEXT\na,b\n", "'Text' and 'TEXT' could each be 'text'"),
        ("id,text\n1,a\n2,b, c\n3,d\n", "line 3: this row has 3 cells, but the header has 2"),
        ('id,text\n1,"a\nb"\n2,"open\n3,d\n', "line 4: a quote in this row is not closed"),
    ],
)
def test_an_ambiguous_csv_names_the_cause(content, message, tokenizer):
    with pytest.raises(InputError, match=message):
        read(write("a.csv", content), tokenizer)


def test_an_unclosed_quote_costs_only_its_row(tokenizer):
    with pytest.warns(TokenmillWarning):
        texts, counts = read(
            write("a.csv", 'id,text\n1,a\n2,"open\n3,b\n4,c\n'), tokenizer, on_error="skip"
        )
    assert (texts, counts["skipped"]) == (["a", "b", "c"], {"malformed row": 1})


@pytest.mark.parametrize(("encoding", "text"), [("cp1252", "naïve €"), ("shift_jis", "表の猫")])
def test_legacy_encodings(encoding, text, tokenizer, small_tasks):
    many = [{"text": text}] * 99
    contents = {"a.txt": f"{text}\n" * 99, "a.csv": delimited(many).decode()}
    contents["a.jsonl"] = f'{{"text": "{text}"}}\n' * 99
    for name, content in contents.items():
        write(name, content.encode(encoding))
        assert read(name, tokenizer, encoding=encoding, documents="line")[0] == [text] * 99
        with pytest.raises(InputError, match="encoding="):
            read(name, tokenizer)
    Path("a.txt").write_bytes(b"fine\n\x81\n")
    with pytest.raises(InputError, match=f"line 2: this is not valid {encoding}"):
        read("a.txt", tokenizer, encoding=encoding)
    for wrong in ("klingon", "base64"):
        with pytest.raises(UsageError, match="encoding cannot be"):
            read("a.txt", tokenizer, encoding=wrong)


def test_each_byte_of_a_parquet_footer_damaged():
    """PyArrow lets C++ exceptions escape from column chunks and their statistics."""
    sound = parquet([{"text": "grain", "n": 3}], store_schema=False)
    footer, causes = len(sound) - 8 - int.from_bytes(sound[-8:-4], "little"), set()
    for at in range(footer, len(sound)):
        for change in (0x02, 0x20):
            damaged = write("a.parquet", sound[:at] + bytes([sound[at] ^ change]) + sound[at + 1 :])
            try:
                tokenmill.count(damaged, where="n > 2", workers=1)
            except InputError as error:
                causes.add(type(error.__cause__))
    assert RuntimeError in causes


def test_a_zip_member_without_a_name():
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", "grain")
    start, _, end = stream.getvalue().rpartition(b"a.txt")
    with pytest.raises(InputError, match=r"a\.zip.*damaged"):
        tokenmill.count(write("a.zip", start + b"\0.txt" + end))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_arrow_stream_that_claims_a_huge_batch(pack):
    table, stream = pa.table({"text": ["x" * 1000]}), io.BytesIO()
    with pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write(table)
    *_, batch = pa.ipc.MessageReader.open_stream(stream.getvalue())
    true, claimed = (size.to_bytes(8, "little") for size in (batch.body.size, 1 << 60))
    with pytest.raises(InputError, match=r"a\.arrow.*damaged"):
        tokenmill.count(write("a.arrow", pack(stream.getvalue().replace(true, claimed))))


def test_a_batch_that_takes_several_reads():
    table = pa.table({"text": [" mill" * (1 << 22)] * 2})
    with pa.ipc.new_stream("a.arrow", table.schema) as writer:
        writer.write(table)
    assert dict(tokenmill.count("a.arrow").items()) == {b" mill": 1 << 23}
