"""A new filter or column is one module and one catalog line, and works with all the rest."""

import gzip
from collections import Counter
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import tokenmill
from plug_in_filter import NewInitial, SameInitial
from samples import files_in, json_lines, write
from sizes import shrink_everything
from stand_in_cluster import StandIn
from tokenmill.catalog import COLUMNS, FILTERS, When
from tokenmill.corpus.filters.base import OrderedFilter
from tokenmill.dataset.writer.append import StreamWriter

ARRANGEMENTS = {
    "plain": {},
    "shuffled shards": {"shuffle": True, "shard_tokens": 3000},
    "packed": {"pack": 64},
    "everything": {"shuffle": True, "pack": 100, "shard_tokens": 2500, "format": "megatron"},
    "cut for validation": {"val_fraction": 0, "val_tokens": 700, "shard_tokens": 3000},
    "token budget": {"max_tokens": 9000, "shuffle": True},
}


@pytest.fixture(scope="module")
def tokenizer(documents):
    return tokenmill.train(texts=documents, vocab_size=700, pad="<|pad|>")


@pytest.fixture
def texts(documents, monkeypatch):
    """The corpus, which has a document that spans many tasks."""
    shrink_everything(monkeypatch)
    monkeypatch.setattr("tokenmill.runtime.cluster.Cluster", StandIn)
    monkeypatch.setattr("tokenmill.dataset.writer.packing.WINDOW_TOKENS", 1)
    for module in ("encode", "append"):
        monkeypatch.setattr(f"tokenmill.dataset.writer.{module}.DECIDING_BYTES", 3000)
    long = "L" + "".join(documents[:90]).replace("#", "")
    write("in/a.jsonl", json_lines(documents[:150]))
    write("in/b.txt", long)
    write("in/c.jsonl.gz", gzip.compress(json_lines(documents[150:]).encode()))
    return [*documents[:150], long, *documents[150:]]


@pytest.fixture
def new_filter(monkeypatch):
    lines = list(FILTERS.lines.items())
    lines.insert(-1, ("new-initial", When("plug_in_filter:NewInitial")))  # before the budgets
    monkeypatch.setattr(FILTERS, "lines", dict(lines))


@pytest.fixture
def countdown(monkeypatch):
    monkeypatch.setitem(COLUMNS.places, "countdown", "plug_in_columns:Countdown")


@pytest.fixture
def columns_of_parts(monkeypatch):
    monkeypatch.setitem(COLUMNS.places, "digit", "plug_in_columns:LastDigit")
    monkeypatch.setitem(COLUMNS.places, "byte", "plug_in_columns:FirstByte")


def encode(tokenizer, output, **options):
    tokenmill.encode("in", tokenizer, output, **{"val_fraction": 0.2} | options)
    tokenmill.verify(output)
    return [tokenmill.TokenDataset(output, split) for split in ("train", "val")]


def kept_by_the_filter(texts):
    plain = [text for text in texts if "#" not in text]
    initials = [None, *(text.encode()[0] for text in plain)]
    return [text for text, last in zip(plain, initials, strict=False) if text.encode()[0] != last]


def within(documents, max_tokens):
    totals = np.cumsum([len(ids) for ids in documents])
    return documents[: np.searchsorted(totals, max_tokens or totals[-1], "right")]


@pytest.mark.parametrize("name", ARRANGEMENTS)
def test_the_filter_and_the_column_give_what_a_plain_loop_does(
    name, texts, tokenizer, new_filter, countdown
):
    options = ARRANGEMENTS[name]
    expected = [[*tokenizer.encode(text), tokenizer.eos_id] for text in kept_by_the_filter(texts)]
    expected = within(expected, options.get("max_tokens"))
    found = Counter()
    for split in encode(tokenizer, "out", **options):
        ids, left = np.asarray(split.ids), np.asarray(split.column("countdown"))
        is_padding = ids == tokenizer.token_to_id("<|pad|>")
        assert ((left == -1) == is_padding).all()
        found.update(zip(ids[~is_padding].tolist(), left[~is_padding].tolist(), strict=True))
    assert found == Counter(pair for ids in expected for pair in zip(ids[::-1], count()))
    assert {"has a #", "same initial"} == split.manifest["counts"]["skipped"].keys()


@pytest.mark.parametrize("name", ["plain", "shuffled shards", "packed", "everything"])
def test_columns_follow_the_parts_of_documents(name, texts, tokenizer, columns_of_parts):
    found = Counter()
    for split in encode(tokenizer, "out", **ARRANGEMENTS[name]):
        ids, digits = np.asarray(split.ids), np.asarray(split.column("digit"))
        is_padding = ids == tokenizer.token_to_id("<|pad|>")
        assert (digits == np.where(is_padding, 0, ids % 10)).all()
        for piece, byte in zip(split, split.column("byte"), strict=True):
            found.update((token, int(byte)) for token in piece.tolist())
    expected = Counter()
    for text in texts:
        expected.update((i, text.encode()[0]) for i in [*tokenizer.encode(text), tokenizer.eos_id])
    assert found == expected


def stop_after(batches, job, monkeypatch):
    """Run a job, and stop it as it is about to append a batch. Returns whether it finished."""
    append, calls = StreamWriter.write, count()

    def write_or_stop(*arguments):
        if next(calls) == batches:
            raise KeyboardInterrupt
        append(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(StreamWriter, "write", write_or_stop)
        try:
            job()
        except KeyboardInterrupt:
            return False
    return True


@pytest.mark.parametrize("name", ["plain", "everything", "token budget"])
@pytest.mark.parametrize("cluster", [None, "stand-in"])
@pytest.mark.parametrize("plug_ins", [["new_filter", "countdown"], ["columns_of_parts"]])
def test_resuming_and_a_cluster_change_no_byte(
    name, cluster, plug_ins, texts, tokenizer, request, monkeypatch
):
    for fixture in plug_ins:
        request.getfixturevalue(fixture)
    options = ARRANGEMENTS[name]
    encode(tokenizer, "whole", workers=1, **options)
    # A cluster saves its work a partition at a time, and the stand-in does each twice.
    batches, stops = 45 if cluster else 5, 0
    if cluster and "max_tokens" in options:
        batches = 12
    job = lambda: encode(tokenizer, "out", cluster=cluster, **options)  # noqa: E731
    while not stop_after(batches + stops, job, monkeypatch):
        assert list(Path("out").rglob("checkpoint.json"))
        stops += 1
    assert stops
    assert files_in("out") == files_in("whole")


def test_a_build_that_spools_has_them_too(texts, new_filter, countdown):
    trained = tokenmill.build("in", "built", vocab_size=400, clean="nfc", pack=64).tokenizer
    encode(trained, "encoded", clean="nfc", pack=64, val_fraction=0.01)
    for name in ("train.bin", "train.countdown"):
        assert Path("built", name).read_bytes() == Path("encoded", name).read_bytes()


def test_overwriting_removes_the_columns_files_with_the_shards(texts, tokenizer, countdown):
    encode(tokenizer, "out", shard_tokens=3000)
    encode(tokenizer, "out", overwrite=True)
    encode(tokenizer, "fresh")
    assert files_in("out") == files_in("fresh")


@pytest.mark.parametrize("options", [{}, {"max_tokens": 10**6}])
def test_a_column_knows_each_documents_source(options, texts, tokenizer, monkeypatch):
    monkeypatch.setitem(COLUMNS.places, "source", "plug_in_columns:SourceNumber")
    recipe = {"sources": {"a": {"inputs": "in/a.jsonl"}, "c": {"inputs": "in/c.jsonl.gz"}}}
    dataset = tokenmill.encode(None, tokenizer, "out", recipe=recipe, val_fraction=0, **options)
    assert dataset.column("source").tolist() == [0] * 150 + [1] * 150


def test_a_filter_that_declares_nothing_sees_whole_documents(
    texts, tokenizer, new_filter, monkeypatch
):
    def drop_by_start(self, records):
        records.drop(np.array([text[:1] == b"L" for text in records.texts.joined], bool), "L")

    monkeypatch.setattr(NewInitial, "apply", drop_by_start)
    monkeypatch.setattr(NewInitial, "drops_in_order", False)
    monkeypatch.delattr(NewInitial, "ordered_half")
    train, _ = encode(tokenizer, "out", val_fraction=0)
    assert list(map(train.text, range(len(train)))) == [t for t in texts if t[0] != "L"]


@pytest.mark.parametrize(
    ("owner", "name", "value", "message"),
    [
        (NewInitial, "drops_in_order", False, "has to set drops_in_order"),
        (SameInitial, "save", OrderedFilter.save, "has to save its state"),
        (SameInitial, "review", lambda self, records: records.texts.joined[0], "cannot read texts"),
    ],
)
def test_a_filter_that_would_go_wrong_quietly_is_stopped(
    owner, name, value, message, texts, tokenizer, new_filter, monkeypatch
):
    monkeypatch.setattr(owner, name, value)
    with pytest.raises(TypeError, match=message):
        encode(tokenizer, "out", cluster="stand-in")


def test_a_column_cannot_take_the_name_of_another_file(texts, tokenizer, monkeypatch):
    monkeypatch.setitem(COLUMNS.places, "offsets", "plug_in_columns:LastDigit")
    with pytest.raises(TypeError, match="cannot be called offsets"):
        encode(tokenizer, "out")
