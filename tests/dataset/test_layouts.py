"""Shards, validation, shuffling, packing and mixtures, as `TokenDataset` reads them back."""

import json
import pickle
import shlex
from collections import Counter
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tokenmill
from repeats import examples
from samples import files_in, json_lines, write
from sizes import set_sizes
from tokenmill import InputError, OutputError, TokenDataset, TokenmillWarning, UsageError
from tokenmill.dataset.writer import packing, shuffle

LAYOUTS = ["bin", "nanogpt", "llmc", "megatron", "datatrove", "olmo", "parquet"]
SHARDED = [name for name in LAYOUTS if name != "nanogpt"]


@pytest.fixture
def encode(documents, tokenizer):
    def call(output="out", texts=documents, **options):
        options = {"val_fraction": 0, "overwrite": True} | options
        return tokenmill.encode(None, tokenizer, output, texts=texts, **options)

    return call


def texts_of(dataset):
    return [dataset.text(index) for index in range(len(dataset))]


def shard_sizes(dataset, split="train"):
    return [shard["token_count"] for shard in dataset.manifest["splits"][split]["shards"]]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_reads_alike(layout, encode, documents, tokenizer, cli):
    train = encode(format=layout, val_fraction=0.2)
    val = TokenDataset("out", "val")
    assert sorted(texts_of(train) + texts_of(val)) == sorted(documents)
    ids = tokenizer.encode(train.text(3))
    end = [tokenizer.eos_id]
    assert train[3].tolist() == (end + ids if layout == "llmc" else ids + end)
    assert pickle.loads(pickle.dumps(val)).text(-1) == val.text(-1)
    assert train.windows(5, 3)[2].tolist() == np.concatenate(train[:9])[6:11].tolist()
    assert "train document 0" in cli("show", "out").stdout


@pytest.mark.parametrize("layout", SHARDED)
@pytest.mark.parametrize("size", [40, 1000, 7777, 10**6])
@pytest.mark.each_value_once
def test_shards_hold_the_same_documents(layout, size, encode, documents):
    texts = documents[:12] if size == 40 else documents
    dataset = encode(texts=texts, format=layout, shard_tokens=size, name="web")
    assert texts_of(dataset) == texts
    shards = dataset.manifest["splits"]["train"]["shards"]
    names, sizes = [shard["tokens"] for shard in shards], shard_sizes(dataset)
    assert names == sorted(names) and "web_train_000000" in names[0] and min(sizes) > 0
    if layout == "bin":
        assert set(sizes[:-1]) <= {size} and sizes[-1] <= size
    elif layout == "llmc":
        assert set(sizes[:-1]) <= {size} and (size <= sizes[-1] < 2 * size or len(sizes) == 1)
    else:
        assert not any(shard["continues"] for shard in shards)
        assert all(s["token_count"] <= size or s["pieces"] == 1 for s in shards)
    tokenmill.verify("out")


def test_overwrite_removes_the_shards_and_layout_of_before(encode):
    encode(format="datatrove", shard_tokens=1000)
    write("out/notes.txt", "mine")
    encode(format="olmo")
    encode("fresh", format="olmo")
    assert files_in("out") == files_in("fresh") | {"notes.txt": b"mine"}
    assert not Path("out/train").exists()


@pytest.mark.parametrize(("layout", "name"), [("parquet", "train.parquet"), ("olmo", "train.npy")])
def test_another_programs_file_is_never_replaced(layout, name, encode):
    write(f"out/{name}", "theirs")
    with pytest.raises(OutputError, match="not a file of tokenmill's"):
        encode(format=layout)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"format": "nanogpt", "shard_tokens": 100}, "cannot hold shards"),
        ({"format": "olmo", "separator": "none"}, "without a separator"),
        ({"format": "llmc", "shard_tokens": 2**31}, "2\\^30"),
        ({"format": "syllable"}, "plain ids"),
        ({"pack": 8, "separator": "none"}, "padding token"),
        ({"by_source": True}, "named sources"),
        ({"val_tokens": 5, "val_fraction": 0.1}, "Give only one"),
        ({"name": "../up"}, "letters, digits"),
    ],
)
def test_what_cannot_be_held_is_refused_before_any_reading(options, cause, encode):
    with pytest.raises(UsageError, match=cause):
        encode(texts=map(pytest.fail, ["read"]), **options)
    assert not Path("out").exists()


def test_a_document_too_long_for_a_parquet_row_is_refused_unless_packed(encode, monkeypatch):
    monkeypatch.setattr("tokenmill.dataset.layouts.parquet.GROUP_TOKENS", 10)
    monkeypatch.setattr("tokenmill.dataset.layouts.parquet.ROW_TOKEN_LIMIT", 100)
    with pytest.raises(InputError, match="a document of 100 tokens"):
        encode(texts=["\x01" * 99], format="parquet")
    assert len(encode("packed", texts=["\x01" * 99], format="parquet", pack=10)) == 10


def test_val_tokens_are_the_last(encode, documents):
    train = encode(val_tokens=1000)
    val = TokenDataset("out", "val")
    assert texts_of(train) + texts_of(val) == documents
    assert len(val.ids) - len(val[0]) < 1000 <= len(val.ids)
    whole = encode("one", texts=["".join(documents)], val_tokens=1000)
    assert len(TokenDataset("one", "val").ids) == 1000 < len(whole.ids)


def test_validation_from_its_own_input_reports_overlap(documents, tokenizer, cli):
    write("train.jsonl", json_lines(documents[:200]))
    write("val.jsonl", json_lines([documents[250], documents[7], documents[251], documents[9]]))
    with pytest.warns(TokenmillWarning, match="2 validation documents .* number: 1, 3$"):
        train = tokenmill.encode("train.jsonl", tokenizer, "out", val="val.jsonl", max_documents=99)
    assert texts_of(train) == documents[:99]
    assert len(TokenDataset("out", "val")) == 4
    assert json.loads(cli("verify", "out", "--json").stdout)["overlap"] == 2


def test_pairs_stay_aligned_and_overlap_only_as_pairs(tokenizer):
    pairs = [(f"source {i}", f"target {i} " * (i % 5 + 1)) for i in range(200)]
    held = [pairs[3], (pairs[4][0], "another target")]
    train, val = (
        [write(f"{name}.{side}", "\n".join(lines)) for side, lines in zip("xy", zip(*rows))]  # noqa: B905
        for name, rows in (("train", pairs), ("val", held))
    )
    with pytest.warns(TokenmillWarning, match="1 validation document .* number: 0$"):
        options = {"parallel": train, "val": val, "shuffle": True, "shard_tokens": 500}
        tokenmill.encode(None, tokenizer, "out", **options)

    def read(split):
        return list(zip(*(texts_of(TokenDataset("out", split, n)) for n in "xy"), strict=True))

    assert sorted(read("train")) == sorted(pairs) and read("train") != pairs
    assert read("val") == held


def test_shuffle_depends_on_the_seed_alone(encode, documents, monkeypatch):
    order = texts_of(encode(shuffle=True))
    assert sorted(order) == sorted(documents) and order != documents
    assert texts_of(encode("other", shuffle=True, seed=1)) != order
    set_sizes(monkeypatch, shuffle_bytes=1000)
    monkeypatch.setattr(shuffle, "_READ_BYTES", 1)
    encode("in-runs", shuffle=True, workers=3)
    assert files_in("in-runs") == files_in("out")


def test_every_order_is_equally_likely():
    seen = Counter(tuple(np.argsort(shuffle.random_keys(seed, 0, 4))) for seed in range(12_000))
    chi_square = sum((seen[order] - 500) ** 2 / 500 for order in permutations(range(4)))
    assert chi_square < 49.7  # the 99.9th percentile, at 23 degrees of freedom


def best_fit(lengths, size):
    """How full each row gets, the slow way."""
    rows = []
    for length in sorted(lengths, reverse=True):
        fitting = [i for i, used in enumerate(rows) if used + length <= size]
        if fitting:
            rows[max(fitting, key=rows.__getitem__)] += length
        else:
            rows.append(length)
    return rows


@examples(25)
@given(st.lists(st.integers(1, 40), min_size=1, max_size=40), st.integers(2, 16), st.booleans())
def test_packing_is_best_fit_and_cuts_only_long_documents(tokenizer, lengths, size, shuffled):
    texts = ["\x01" * length for length in lengths]
    options = {"pack": size, "shuffle": shuffled, "val_fraction": 0, "overwrite": True}
    dataset = tokenmill.encode(None, tokenizer, "out", texts=texts, **options)
    pieces = [min(size, n + 1 - at) for n in lengths for at in range(0, n + 1, size)]
    rows = best_fit(pieces, size)
    assert len(dataset.ids) == len(rows) * size
    assert sum(text.count("\x01") for text in texts_of(dataset)) == sum(lengths)
    assert len(dataset) == len(pieces)
    assert set(range(0, len(dataset.ids), size)) <= set(dataset.offsets.tolist())
    assert dataset.manifest["packing"]["fill"] == round(sum(pieces) / (len(rows) * size), 6)


@pytest.mark.parametrize("layout", SHARDED)
def test_packed_shards_keep_every_short_document(layout, encode, documents, monkeypatch):
    monkeypatch.setattr(packing, "WINDOW_TOKENS", 1)
    dataset = encode(format=layout, pack=512, shard_tokens=5000)
    assert sorted(texts_of(dataset)) == sorted(documents)
    assert layout == "parquet" or not any(size % 512 for size in shard_sizes(dataset))
    tokenmill.verify("out")


def test_by_source_writes_a_data_set_for_each_and_their_blend(documents, tokenizer, cli):
    parts = {"web": documents[:250], "code": documents[250:]}
    sources = {n: {"inputs": [write(f"{n}.jsonl", json_lines(t))]} for n, t in parts.items()}
    write("mix.yaml", json.dumps({"sources": sources, "val_fraction": 0}))
    tokenizer.save("tokenizer")
    job = "encode --recipe mix.yaml -t tokenizer -o out --by-source --format megatron --json"
    cli(*job.split())
    summary = json.loads(cli(*job.split(), "--overwrite").stdout)
    flag, *blend = shlex.split(summary["trainer"]["train"])
    assert flag == "--train-data-path"
    for (name, texts), weight, prefix in zip(parts.items(), blend[::2], blend[1::2], strict=True):
        dataset = TokenDataset(f"out/{name}")
        assert texts_of(dataset) == texts and summary["datasets"][name] == len(dataset.ids)
        assert float(weight) == pytest.approx(len(dataset.ids) / summary["tokens"], 1e-5)
        assert Path(f"{prefix}.idx").parent == Path("out", name)
        tokenmill.verify(f"out/{name}")
    assert texts_of(TokenDataset("out")) == documents
    tokenmill.verify("out")


def test_ranks_share_each_epoch_and_resume_from_a_step(encode):
    dataset = encode(shard_tokens=999)
    windows = Counter(tuple(window) for window in dataset.windows(33))
    ranks = [dataset.batches(4, 33, seed=5, rank=r, world_size=3, epochs=2) for r in range(3)]
    steps = windows.total() // 12
    assert [len(rank) for rank in ranks] == [2 * steps] * 3
    first, second = (
        [tuple(row) for rank in ranks for batch in rank[at : at + steps] for row in batch]
        for at in (0, steps)
    )
    assert first != second and Counter(first) <= windows >= Counter(second)
    resumed = dataset.batches(4, 33, seed=5, rank=1, world_size=3, epochs=2, start=steps - 1)
    assert np.array_equal(pickle.loads(pickle.dumps(resumed))[:], ranks[1][steps - 1 :])
    assert not np.array_equal(dataset.batches(4, 33, seed=6, world_size=3)[0], ranks[0][0])


@pytest.mark.parametrize("layout", ["bin", "llmc", "megatron", "parquet"])
def test_the_summary_tells_how_much_of_the_splits_is_padding(cli, tokenizer, layout):
    tokenizer.save("t")
    write("a.txt", "one two\nthree\n")
    options = ["--documents", "line", "--val-fraction", 0, "--format", layout, "--pack", 100]
    shown = cli("encode", "a.txt", "-t", "t", *options, "-o", "out").stdout
    tokens = len(tokenizer.encode("one two")) + len(tokenizer.encode("three")) + 2
    padding = len(TokenDataset("out").ids) - tokens
    assert (f"include {padding} tokens of padding" in shown) == (layout != "parquet")
