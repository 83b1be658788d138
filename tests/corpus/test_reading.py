"""Text and JSON Lines, however they are stored and however the work is divided."""

import gzip
import json
import random
import re
from pathlib import Path

import numpy as np
import pytest

import tokenmill
from containers import COMPRESSORS
from samples import (
    ASCII_PARTS,
    EOT,
    OTHER_PARTS,
    TRAINABLE,
    json_lines,
    merges_of,
    random_text,
    read,
    write,
)
from sizes import set_sizes
from tokenmill import InputError, TokenmillWarning
from tokenmill.corpus import records
from tokenmill.corpus.opening import open_corpus
from tokenmill.corpus.scheduling.threads import read_batches
from tokenmill.recipe.read_options import Source
from tokenmill.recipe.schema import Recipe
from tokenmill.runtime.resources import Resources
from tokenmill.runtime.workers import Workers
from tokenmill.text.rules import TextRules


def text_documents(text, documents):
    """The twin of the text reader."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    if documents == "line":
        texts = [re.sub(r"\r?\n?\Z", "", line, count=1) for line in lines]
    elif documents == "paragraph":
        marked = "".join(line if line.strip(" \t\r\n") else "\ue000" for line in lines)
        texts = [re.sub(r"\r?\n?\Z", "", run, count=1) for run in marked.split("\ue000")]
    else:
        texts = [text]
    pieces = [(i, piece) for text in texts for i, piece in enumerate(text.split(EOT))]
    return [piece for i, piece in pieces if piece and not (i and piece in ("\n", "\r\n"))]


@pytest.mark.parametrize("mode", ["file", "line", "paragraph"])
@pytest.mark.filterwarnings("ignore:.*CR alone")
@pytest.mark.parametrize("stored", ["plain", "gzip", "small files"])
@pytest.mark.parametrize("rounds", [6, pytest.param(25, marks=pytest.mark.slow)])
@pytest.mark.each_value_once
def test_chunked_equals_whole(mode, stored, rounds, tokenizer, monkeypatch):
    rng = random.Random(10)
    parts = [p for p in ASCII_PARTS + OTHER_PARTS if p != "\0"] + [EOT, EOT + "\n", "\n\n", "\n \n"]
    for round_number in range(rounds):
        sizes = [8] * 30 if stored == "small files" else [400]
        texts = ["x" + random_text(rng, parts, size) for size in sizes]
        pack = gzip.compress if stored == "gzip" else bytes
        paths = [write(f"{i}.txt", pack(text.encode())) for i, text in enumerate(texts)]
        expected = [document for text in texts for document in text_documents(text, mode)]
        accounts = []
        for task_bytes in (16, 128, 1 << 20):
            set_sizes(monkeypatch, task_bytes=task_bytes)
            options = {"documents": mode, "val_fraction": 0, "workers": 1 + round_number % 3}
            dataset = tokenmill.encode(paths, tokenizer, "out", overwrite=True, **options)
            assert [ids[:-1].tolist() for ids in dataset] == list(map(tokenizer.encode, expected))
            accounts.append(dataset.manifest["counts"])
        assert accounts[0] == accounts[1] == accounts[2]


@pytest.mark.parametrize("pattern", [name for name in TRAINABLE if name != "none"])
@pytest.mark.parametrize("name", ["one.txt", "one.txt.gz", "one.jsonl"])
@pytest.mark.each_value_once
def test_one_huge_line_is_shared_out_and_counted_as_a_whole(pattern, name, documents, monkeypatch):
    line = re.sub("[\r\n]", " ", "".join(documents))
    whole = list(tokenmill.count(texts=[line], pattern=pattern).items())
    content = (json_lines([line]) if "json" in name else line).encode()
    write(name, gzip.compress(content) if "gz" in name else content)
    set_sizes(monkeypatch, task_bytes=1024)
    assert list(tokenmill.count(name, pattern=pattern).items()) == whole
    recipe = Recipe(pattern=pattern)
    with Workers(2) as workers:
        corpus = open_corpus(
            [Source("", (name,))], recipe, TextRules.of(recipe), Resources(workers)
        )
        assert max(batch.texts.lengths.sum() for batch in read_batches(corpus)) <= 2048


def test_a_text_file_is_kept_as_it_is_less_its_bom(tokenizer):
    text = "  first\r\n\r\nsecond\rstill\u2028second\ufeff\n\n"
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32"):
        assert read(write("a.txt", text.encode(encoding)), tokenizer)[0] == [text]


SAVED_AS = {
    "a BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without a BOM": lambda text: text.encode("utf-16-be"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n\n")).encode(),
    "no last newline": lambda text: text[:-1].encode(),
    "joined with cat": lambda text: ("\ufeff" + text[:-1].replace("\n", "\n\ufeff")).encode(),
    "compressed twice": lambda text: gzip.compress(gzip.compress(text.encode("utf-16"))),
} | {
    f"{name} in members": lambda text, pack=pack: (
        pack(text[:99].encode()) + pack(text[99:].encode())
    )
    for name, pack in COMPRESSORS.items()
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("name", ["a.JSONL", "a.json", "no_suffix", "a.data"])
@pytest.mark.parametrize("task_bytes", [256, 1 << 20])
@pytest.mark.each_value_once
def test_json_lines_as_people_save_them(
    saved_as, name, task_bytes, tokenizer, documents, monkeypatch
):
    set_sizes(monkeypatch, task_bytes=task_bytes)
    write(name, SAVED_AS[saved_as](json_lines(documents[:12])))
    assert read(name, tokenizer)[0] == documents[:12]


def test_json_lines_are_not_mistaken_for_text(tokenizer):
    long = ["word " * 20_000, "short"]
    for name in ("a.jsonl.1", "a.shard", "a.txt"):
        texts = long[::-1] if name == "a.txt" else long
        assert read(write(name, json_lines(texts[:1] * 2)), tokenizer)[0] == texts[:1] * 2
    with pytest.raises(InputError, match="Did you mean text"):
        read(write("b.shard", json_lines("ab")), tokenizer, text_field="txt")
    assert read(write("minified.map", '{"version":3}'), tokenizer)[0] == ['{"version":3}']


def test_old_mac_line_ends_get_a_warning(tokenizer):
    with pytest.warns(TokenmillWarning, match="CR alone"):
        assert read(write("a.txt", "a\rb\rc"), tokenizer, documents="line")[0] == ["a\rb\rc"]


def test_other_fields_may_be_anything(tokenizer):
    lines = ['{"m": 1, "a": {"b": "x"}}', '{"m": [{"a": 2}], "a": {"b": "y"}, "s": "\\ud800"}']
    assert read(write("a.jsonl", "\n".join(lines)), tokenizer, text_field="a.b")[0] == ["x", "y"]


def test_json_can_be_read_as_text(tokenizer):
    text = '{\n  "name": "package"\n}\n'
    write("repo/package.json", text)
    assert read("repo", tokenizer, input_format="text")[0] == [text]
    with pytest.raises(InputError, match=r'package\.json, line 1.*input_format="text"'):
        read("repo", tokenizer)


BAD_LINES = {
    "malformed JSON": (b'{"text": "cut', "unterminated string"),
    "missing field": (b'{"txt": "a", "meta": {"url": 1}}', "the record has txt, meta.url"),
    "null text": (b'{"text": null}', "is null"),
    "not text": (b'{"text": [{"role": "user"}]}', "is a list, not text"),
    "nested too deeply": (b'{"text": "a", "x": ' + b"[" * 100_000, "over 512 levels"),
    "bad escape": (b'{"text": "a\\ud800b"}', "surrogate pair"),
    "invalid UTF-8": (b'{"text": "a\xe9b"}', "byte 0xE9"),
}


@pytest.mark.parametrize("reason", BAD_LINES)
@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.each_value_once
def test_a_bad_line_is_named_skipped_or_repaired(reason, pack, tokenizer, documents, small_tasks):
    line, detail = BAD_LINES[reason]
    before, after = json_lines(documents[:20]).encode(), json_lines(documents[20:30]).encode()
    inputs = [
        write("good.jsonl", after),
        write("bad.jsonl", pack(before + b"\n" + line + b"\n" + after)),
    ]
    where = rf"bad\.jsonl, line 22: .*{detail}"
    with pytest.raises(InputError, match=where):
        read(inputs, tokenizer)
    with pytest.warns(TokenmillWarning, match=where):
        texts, counts = read(inputs, tokenizer, on_error="skip")
    assert (texts, counts["skipped"]) == (documents[20:30] + documents[:30], {reason: 1})
    with pytest.warns(TokenmillWarning, match=where):
        texts, counts = read(inputs, tokenizer, on_error="replace")
    repairable = reason in ("bad escape", "invalid UTF-8")
    assert ("a\ufffdb" in texts, counts["repairs"]) == (repairable, repairable)
    assert counts["skipped"] == ({} if repairable else {reason: 1})


@pytest.mark.parametrize("mode", ["file", "line", "paragraph"])
@pytest.mark.parametrize("task_bytes", [64, 1 << 20])
def test_invalid_utf8_in_text_is_placed(mode, task_bytes, tokenizer, monkeypatch):
    set_sizes(monkeypatch, task_bytes=task_bytes)
    write("in/a.txt", "fine\n" * 3)
    write("in/b.txt", b"some words here\n\n" * 40 + b"na\xefve\n" + b"more\n\xff" * 9)
    with pytest.raises(InputError, match=r"in/b\.txt, line 81: byte 0xEF"):
        read("in", tokenizer, documents=mode)


def test_a_skipped_file_leaves_nothing_behind(tokenizer, small_tasks):
    inputs = [write("a.txt", "fine"), write("b.txt", b"word " * 500 + b"\xff" + b" word" * 500)]
    with pytest.warns(TokenmillWarning):
        assert read(inputs, tokenizer, on_error="skip")[0] == ["fine"]
    with pytest.warns(TokenmillWarning):
        texts, _ = read(inputs, tokenizer, on_error="replace")
    assert texts == ["fine", Path("b.txt").read_bytes().decode(errors="replace")]


def test_the_first_error_wins_for_any_worker_count(tokenizer, small_tasks):
    lines = [json.dumps({"text": "word " * 20} if i % 97 else {}) for i in range(1, 500)]
    write("a.jsonl.gz", gzip.compress("\n".join(lines).encode()))
    for workers in (1, 2, 5):
        with pytest.raises(InputError, match="line 97:"):
            read("a.jsonl.gz", tokenizer, workers=workers)


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_a_cut_off_or_damaged_archive_is_an_error(compression, tokenizer, documents):
    data = COMPRESSORS[compression](json_lines(documents).encode())
    for broken in (data[: len(data) // 2], data[:-1], data[:12], data[:30] + bytes(50) + data[80:]):
        with pytest.raises(InputError, match=rf"half: the {compression} data is (cut off|damaged)"):
            read(write("half", broken), tokenizer, on_error="skip")


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_a_record_beyond_the_limit_is_refused(pack, tokenizer, small_tasks, monkeypatch):
    monkeypatch.setattr(records, "MAX_RECORD_BYTES", 4096)
    with pytest.raises(InputError, match=r"big\.jsonl.*exceeds the limit"):
        read(write("big.jsonl.gz", pack(json_lines(["a", "b" * 9000]).encode())), tokenizer)


@pytest.mark.parametrize(
    ("special_text", "name", "texts", "separators", "spellings"),
    [
        ("auto", "a.txt", ["a", "b<|pad|>"], 1, 1),
        ("auto", "a.jsonl", [f"a{EOT}b<|pad|>"], 0, 2),
        ("text", "a.txt", [f"a{EOT}b<|pad|>"], 0, 2),
        ("parse", "a.jsonl", [f"a{EOT}b<|pad|>"], 0, 2),
    ],
)
def test_special_text(special_text, name, texts, separators, spellings, tokenizer):
    text = f"a{EOT}b<|pad|>"
    write(name, json_lines([text]) if "json" in name else text)
    dataset = tokenmill.encode(name, tokenizer, "out", special_text=special_text, val_fraction=0)
    counts = dataset.manifest["counts"]
    assert [dataset.text(i) for i in range(len(dataset))] == texts
    assert (counts["separators"], counts["special_spellings"]) == (separators, spellings)
    assert (699 in dataset.ids) == (special_text == "parse")


def test_special_text_error_names_the_line(tokenizer):
    with pytest.raises(InputError, match=r"a\.txt, line 2: .*<\|pad\|>"):
        read(write("a.txt", "a\nb<|pad|>"), tokenizer, special_text="error")


@pytest.mark.filterwarnings("ignore:the vocabulary has")
def test_an_end_token_on_every_line_separates_and_is_not_learned():
    dataset = tokenmill.build(write("a.txt", f"a small story{EOT}\n" * 50), "out", val_fraction=0)
    assert len(dataset) == 50
    assert np.count_nonzero(dataset.ids == dataset.tokenizer.eos_id) == 50
    assert not any(set(a + b) & set("<|dfx>") for a, b in merges_of(dataset.tokenizer))


def test_a_record_cannot_forge_a_boundary(tokenizer):
    dataset = tokenmill.encode(
        write("a.jsonl", json_lines([f"a{EOT}b"])), tokenizer, "out", val_fraction=0
    )
    assert np.flatnonzero(dataset.ids == tokenizer.eos_id).tolist() == [len(dataset.ids) - 1]
    assert dataset.manifest["counts"]["special_spellings"] == 1


def test_long_lines_are_not_skipped(tokenizer):
    lines = ["short line"] * 1000 + ["слово " * 550] * 200
    assert read(write("a.txt", "\n".join(lines)), tokenizer, documents="line")[0] == lines


def test_encodings_and_compression_are_told_by_content(tokenizer):
    for data in ("naïve\n".encode("utf-16"), gzip.compress("naïve\n".encode())):
        assert read(write("a.txt", data), tokenizer)[0] == ["naïve\n"]
    with pytest.raises(InputError, match=r"a\.txt, line 2: byte 0xEF.*UTF-8"):
        read(write("a.txt", "first\nnaïve\n".encode("latin-1")), tokenizer)


def test_an_empty_document_is_skipped_and_counted(tokenizer):
    inputs = [write("a.jsonl", json_lines(["a", "", "b"])), write("empty.txt", "")]
    texts, counts = read(inputs, tokenizer)
    assert (texts, counts["skipped"]) == (["a", "b"], {"empty": 2})


def test_only_lf_ends_a_line(tokenizer):
    lines = ["a\rb", "c\u2028d\x85e\x0cf"]
    assert read(write("a.txt", "\r\n".join(lines)), tokenizer, documents="line")[0] == lines
