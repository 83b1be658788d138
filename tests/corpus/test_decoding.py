"""Encodings and byte order marks, and how they are told from binary data."""

import codecs
import gzip
import random
from pathlib import Path

import numpy as np
import pytest

import tokenmill
from samples import read, write
from sizes import set_sizes
from tokenmill import InputError, TokenmillWarning
from tokenmill.corpus.opening import open_corpus
from tokenmill.recipe.read_options import Source
from tokenmill.recipe.schema import Recipe
from tokenmill.runtime.resources import Resources
from tokenmill.runtime.workers import Workers
from tokenmill.text.rules import TextRules

ENGLISH = "Plain words, and a naïve 😀.\r\n" * 20
RUSSIAN = "Привет всем друзьям\n" * 20
BYTE_ORDERS = ["utf-16-le", "utf-16-be"]

# The first bytes of each are those of UTF-16 or UTF-32.
BINARY = {
    "video": b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom",
    "icon": b"\0\0\1\0\1\0\x10\x10\0\0\1\0 \0",
    "font": b"\0\1\0\0\0\x0f\0\x80\0\3\0pOS/2",
    "WebAssembly": b"\0asm\1\0\0\0",
    "noise": b"A\0" + random.Random(1).randbytes(9000),
    "a short key": b"\0" + bytes(range(65, 96)),
    "16-bit ids": np.array([65, *range(256, 700), 32, 10], "<u2").tobytes(),
    "32-bit ids": np.arange(65, 120, dtype="<u4").tobytes(),
    "one number": b"d\0",
    "zeros": bytes(100),
}


@pytest.mark.parametrize("kind", BINARY)
@pytest.mark.parametrize("task_bytes", [2, 1 << 20])
def test_binary_data_is_not_taken_for_utf16(kind, task_bytes, tokenizer, monkeypatch):
    set_sizes(monkeypatch, task_bytes=task_bytes)
    write("in/a.txt", "text")
    write("in/b", BINARY[kind])
    with pytest.warns(TokenmillWarning, match="binary"):
        assert read("in", tokenizer)[0] == ["text"]
    with pytest.raises(InputError, match="MPEG-4" if kind == "video" else "encoding="):
        read("in/b", tokenizer)


@pytest.mark.parametrize("codec", BYTE_ORDERS)
def test_unmarked_utf16_that_begins_with_a_latin_letter_is_read(codec, tokenizer):
    write("in/a.txt", ENGLISH.encode(codec))
    assert read("in", tokenizer)[0] == [ENGLISH]


@pytest.mark.parametrize("codec", BYTE_ORDERS)
@pytest.mark.parametrize("text", ["“Quoted” words\n" * 20, RUSSIAN, "A " + RUSSIAN])
def test_other_unmarked_utf16_needs_its_encoding_named(codec, text, tokenizer):
    name = write("a.txt", text.encode(codec))
    error = rf'a\.txt seems to be UTF-16.*encoding="{codec}"'
    for options in ({}, {"input_format": "text"}):
        with pytest.raises(InputError, match=error):
            read(name, tokenizer, **options)
    with pytest.raises(InputError, match=error):
        tokenmill.count(parallel=[name, write("b.txt", text.encode(codec))])
    assert read(name, tokenizer, encoding=codec)[0] == [text]


def test_latin_utf16_in_a_folder_is_not_skipped_as_binary(tokenizer):
    write("in/a.txt", "“Quoted” words\n".encode("utf-16-le"))
    with pytest.raises(InputError, match='encoding="utf-16-le"'):
        read("in", tokenizer)


@pytest.mark.parametrize("text", ["a\0 and more words\n", "\0 words \0 and more\n", "words\n\0"])
def test_text_with_nul_characters_is_not_taken_for_utf16(text, tokenizer):
    assert read(write("a.txt", text), tokenizer, input_format="text")[0] == [text]


@pytest.mark.parametrize("codec", ["utf-8", *BYTE_ORDERS, "utf-32-le", "utf-32-be"])
def test_a_mark_outranks_the_named_encoding(codec, tokenizer):
    name = write("a.txt", f"\ufeff{RUSSIAN}".encode(codec))
    assert read(name, tokenizer, encoding="cp1252")[0] == [RUSSIAN]


def test_a_named_encoding_may_lack_its_mark_or_have_one_of_its_own(tokenizer):
    assert read(write("a", RUSSIAN.encode("utf-16-le")), tokenizer, encoding="UTF16")[0] == [
        RUSSIAN
    ]
    assert read(write("a", "\ufeff中文".encode("gb18030")), tokenizer, encoding="gb18030")[0] == [
        "中文"
    ]


@pytest.mark.parametrize("task_bytes", [1, 2, 16, 1 << 20])
@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_only_the_first_mark_of_a_text_is_dropped(task_bytes, pack, tokenizer, monkeypatch):
    set_sizes(monkeypatch, task_bytes=task_bytes)
    lines = ["\ufeffone", "two", "\ufeffthree"]
    inputs = [write("a", pack("\n".join(lines).encode("utf-8-sig"))), write("b", codecs.BOM_UTF8)]
    assert read(inputs, tokenizer, documents="line")[0] == lines


def test_marked_utf8_is_read_in_byte_ranges(monkeypatch):
    set_sizes(monkeypatch, task_bytes=64)
    name = write("a.jsonl", ('{"text": "some words"}\n' * 50).encode("utf-8-sig"))
    recipe = Recipe()
    with Workers(2) as workers:
        rules = TextRules.of(recipe)
        corpus = open_corpus([Source("", (name,))], recipe, rules, Resources(workers))
        tasks = list(corpus.sources[0].tasks(lambda: 0))
    assert len(tasks) > 10 and all(task.lazy for task in tasks)
    assert sum(task.input_bytes for task in tasks) == Path(name).stat().st_size


def test_text_that_grows_when_decoded_is_read_whole(tokenizer, monkeypatch):
    set_sizes(monkeypatch, task_bytes=1 << 14)
    lines = [f"{number} 中文字符😀" * 9 for number in range(3000)]
    name = write("a.txt", "\n".join(lines).encode("utf-16"))
    assert read(name, tokenizer, documents="line")[0] == lines


def test_damaged_utf16_is_reported_with_its_line(tokenizer):
    name = write("a.txt", "one\ntwo \ud800 three\n".encode("utf-16", "surrogatepass"))
    with pytest.raises(InputError, match=r"a\.txt, line 2"):
        read(name, tokenizer)
