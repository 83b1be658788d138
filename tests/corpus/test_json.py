"""JSON in the layouts that people bring, and advice that leads to its records."""

import gzip
import json
import random

import pyarrow as pa
import pytest

import tokenmill
from containers import FORMATS, jsonl, parquet
from samples import advice, random_text, read, write
from tokenmill import InputError, TokenmillWarning

TEXTS = ['a "quoted": {text}', "two\nlines, [é]\\", "😀"]
ROWS = [{"id": id_, "text": text, "x": float("nan")} for id_, text in enumerate(TEXTS)]
LAYOUTS = {
    "data": lambda rows: {"count": 3, "tags": ["a"], "data": rows, "next": None},
    "hits.hits": lambda rows: {"hits": {"total": {"n": 3}, "hits": rows}},
    "*": lambda rows: {f"d:{number}": row for number, row in enumerate(rows)},
    "by.id.*": lambda rows: {"v": 1, "by.id": {f"d{n}": row for n, row in enumerate(rows)}},
    "table": lambda rows: {"table": {key: [row[key] for row in rows] for key in rows[0]}},
}
STYLES = [{}, {"indent": 1, "ensure_ascii": False}, {"separators": (",", ":")}]


@pytest.mark.parametrize("style", STYLES, ids=range(3))
@pytest.mark.parametrize("path", LAYOUTS)
@pytest.mark.each_value_once
def test_the_error_names_where_the_records_are(path, style, tokenizer):
    write("a.json", json.dumps(LAYOUTS[path](ROWS), **style))
    assert advice("a.json", tokenizer)["records"] == path
    assert read("a.json", tokenizer, records=path)[0] == TEXTS
    assert read("a.json", tokenizer, records=path, where="id > 0")[0] == TEXTS[1:]
    assert advice("a.json", tokenizer, text_field="body")["records"] == path


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "values"])
def test_every_layout_of_pandas(orient, tokenizer):
    import pandas as pd

    pd.DataFrame(ROWS, index=[7, 3, 5])[["id", "text"]].to_json("a.json", orient=orient)
    advised = advice("a.json", tokenizer)
    option = "columns" if orient == "values" else "records"
    assert read("a.json", tokenizer, **{option: advised[option]})[0] == TEXTS


def test_any_text_is_found_in_any_layout(tokenizer, small_tasks):
    rng = random.Random(0)
    for path, layout in LAYOUTS.items():
        texts, pages = [], []
        for _ in range(40):
            page = [random_text(rng, list('"\\{}[]:, \né'), 9) for _ in range(rng.randint(1, 4))]
            pages.append(layout([{"n": [{}], "text": text} for text in page]))
            texts += page
        files = {
            "a.jsonl": jsonl(pages),
            "a.json": json.dumps(pages, indent=1),
            "b.json": "\r\n".join(json.dumps(page, indent="\t") for page in pages).encode("utf-16"),
            "download": gzip.compress(jsonl(pages)),
        }
        assert (
            read([write(*file) for file in files.items()], tokenizer, records=path)[0] == texts * 4
        )


def test_records_under_every_member(tokenizer):
    books = {"books": [{"pages": ROWS[:2]}, {"pages": []}, {"pages": ROWS[2:]}]}
    assert read(write("a.json", json.dumps(books)), tokenizer, records="books.*.pages")[0] == TEXTS


def test_bad_records_and_wrappers_are_placed_and_counted(tokenizer):
    write("a.json", json.dumps({"data": [{"text": "a"}, {"text": 1}]}, indent=0))
    with pytest.raises(InputError, match="line 6: the field 'text' is a number"):
        read("a.json", tokenizer, records="data")
    write("a.jsonl", '\n{"data": ["a"]}\n{"error": 1}\n{"data": ["b"\n{"data": 5}\n{"data": ["c"]}')
    with pytest.raises(InputError, match=r"line 3: .* at 'data'; the keys here are error"):
        read("a.jsonl", tokenizer, records="data")
    with pytest.warns(TokenmillWarning):
        advised = advice("a.jsonl", tokenizer, records="data")
        texts, counts = read("a.jsonl", tokenizer, records="data", **advised)
    assert (texts, counts["skipped"]) == (["a", "c"], {"no records": 2, "malformed JSON": 1})
    write("b.json", '{"text": ["a", "b"], "tags": ["c"]}')
    with pytest.raises(InputError, match="lengths differ"):
        read("b.json", tokenizer, records=".")
    assert read("b.json", tokenizer, records="text")[0] == ["a", "b"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_a_line_that_is_a_list_is_an_error(name, tokenizer, small_tasks):
    write(name, jsonl([["d1", "a" * 3000], ["d2", "b"]]))
    advised = advice(name, tokenizer)
    as_lines = {"input_format": advised["input_format"]}
    assert read(name, tokenizer, columns=advised["columns"], **as_lines)[0] == ["a" * 3000, "b"]
    assert read(name, tokenizer, records=advised["records"], **as_lines)[0][2:] == ["d2", "b"]
    with pytest.raises(InputError, match="line 1: this list has 2 items, for 3 columns"):
        read(name, tokenizer, columns="id,text,lang", **as_lines)


def test_arrays_of_records_may_be_appended_but_not_in_json_lines(tokenizer):
    assert read(write("a.json", jsonl([ROWS, ROWS])), tokenizer)[0] == TEXTS * 2
    advised = advice(write("a.jsonl", jsonl([ROWS, ROWS])), tokenizer)
    assert read("a.jsonl", tokenizer, records=advised["records"])[0] == TEXTS * 2


@pytest.mark.parametrize("name", ["a.jsonl", "indented.json", "a.parquet", "a.arrow"])
def test_a_list_of_strings_is_one_document(name, tokenizer, small_tasks):
    lists = [TEXTS, ["a", None, "", "b"], [], ["c"]] * 9
    write(name, FORMATS[name]([{"text": each, "title": "T"} for each in lists]))
    assert read(name, tokenizer)[0] == ["\n\n".join(TEXTS), "a\n\nb", "c"] * 9
    assert read(name, tokenizer, text_field=["title", "text"])[0][1:3] == ["T\n\na\n\nb", "T"]


def test_lists_that_are_null_or_not_text(tokenizer):
    write("a.parquet", parquet(pa.table({"text": [["a"], None]})))
    with pytest.raises(InputError, match="row 2: the field 'text' is null"):
        read("a.parquet", tokenizer)
    write("a.jsonl", '{"text": ["a", 1]}\n{"text": ["b", "\\ud800"]}\n{"text": [["c"]]}\n')
    with pytest.warns(TokenmillWarning):
        texts, counts = read("a.jsonl", tokenizer, on_error="replace")
    assert (texts, counts["skipped"]) == (["b\n\n\ufffd"], {"not text": 2})


@pytest.mark.parametrize(("others", "path"), [({"id": [1, 2, 3]}, "."), ({"v": 1}, "text")])
def test_a_file_that_may_be_one_column_gives_a_warning(others, path, tokenizer):
    write("a.json", json.dumps({"text": TEXTS} | others))
    with pytest.warns(TokenmillWarning, match=f"joined into one document.*records='{path}'"):
        read("a.json", tokenizer)
    assert read("a.json", tokenizer, records=path)[0] == TEXTS
    assert len(read(write("a.jsonl", jsonl([{"text": TEXTS}])), tokenizer)[0]) == 1


@pytest.mark.parametrize("at", [0, 1, 12, 32])
@pytest.mark.parametrize("count", [1, 4096])
def test_nul_bytes_spoil_only_their_line(at, count, tokenizer):
    data = jsonl([{"text": f"document {number}"} for number in range(9)])
    write("in/a.jsonl", data[:at] + bytes(count) + data[at:])
    for given in ("in", "in/a.jsonl"):
        with pytest.warns(TokenmillWarning, match=f"line {1 + at // 23}: "):
            texts, counts = read(given, tokenizer, on_error=advice(given, tokenizer)["on_error"])
        assert (len(texts), counts["skipped"]) == (8, {"malformed JSON": 1})


@pytest.mark.parametrize("content", ['{"name": "mill"}', '{\n "a": 1, // note\n', "{a: 1}"])
def test_json_that_is_source_code(content, tokenizer):
    advised = advice(write("a.json", content), tokenizer)
    assert read("a.json", tokenizer, input_format=advised["input_format"])[0] == [content]


def test_a_chat_template_inside_json():
    template = "{% for m in messages %}{{ m.content }}\n{% endfor %}"
    write("config.json", json.dumps({"chat_template": template}))
    tokenmill.train(texts=["a"], vocab_size=257, chat_template="config.json").save("out")
    with open("out/tokenizer_config.json") as config:
        assert json.load(config)["chat_template"] == template
    with pytest.raises(InputError, match="not a JSON object with a chat_template"):
        tokenmill.train(texts=["a"], vocab_size=257, chat_template=write("other.json", "{}"))
