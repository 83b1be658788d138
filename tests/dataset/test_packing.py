"""Shuffling and packing against slow twins, however little of a stream they may hold."""

import json
import random
import tracemalloc
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import tokenmill
from repeats import quick_and_slow
from samples import json_lines, write
from tokenmill import TokenDataset
from tokenmill.dataset.layouts import llmc
from tokenmill.dataset.random_keys import random_keys
from tokenmill.dataset.stream import Schema, Segment, TokenStream
from tokenmill.dataset.writer import packing, rearrange
from tokenmill.dataset.writer.packing import Packer
from tokenmill.dataset.writer.shuffle import shuffle
from tokenmill.runtime.resources import Resources
from tokenmill.runtime.workers import Inline
from tokenmill.storage.folders import LocalFolder

SCHEMA = Schema(
    {"ids": np.dtype("<u4"), "pairs": np.dtype(("<i4", (2,)))}, {"owner": np.dtype("<u2")}
)
PADDING = {"ids": np.array(0), "pairs": np.array([0, 0])}


def stream_of(lengths, schema=SCHEMA):
    """Documents whose tokens count up from 1."""
    offsets = np.cumsum([0, *lengths], dtype="<u8")
    ids = np.arange(1, offsets[-1] + 1, dtype="<u4")
    offsets.tofile("in.offsets")
    ids.tofile("in.ids")
    (ids[:, None] * [1, -1]).astype("<i4").tofile("in.pairs")
    np.arange(len(lengths), dtype="<u2").tofile("in.owner")
    segment = Segment("in", 0, len(lengths), 0, len(ids))
    return TokenStream(LocalFolder(Path()), schema, (segment,))


def documents_of(stream):
    """Each document's owner and ids."""
    ids = stream.read_column()
    assert np.array_equal(stream.read_column("pairs"), ids[:, None] * [1, -1])
    spans = pairwise(stream.read_offsets())
    owners = stream.read_column("owner").tolist()
    return [(owner, ids[a:b].tolist()) for owner, (a, b) in zip(owners, spans, strict=True)]


def holding(step_bytes):
    return Resources(Inline(), SimpleNamespace(chunk=lambda workers: step_bytes))


def some_lengths(rng):
    longest = [0, 3, 3, 12, 12, 40, 200]
    return [rng.randint(0, rng.choice(longest)) for _ in range(rng.randint(1, 25))]


def slow_pack(window, number, packer):
    """Pack one window's documents."""
    size = packer.length
    pieces = []
    for owner, ids in window:
        first = -(-len(ids) % size) if packer.marks_starts else 0
        pieces += [(owner, ids[max(at, 0) : at + size]) for at in range(first, len(ids), size)]
    rows = []
    for piece in sorted(pieces, key=lambda piece: -len(piece[1])):
        # Of rows that are equally full, it takes the one that has been so the longest.
        fitting = [row for row in rows if row.room >= len(piece[1])]
        if not fitting:
            rows.append(SimpleNamespace(room=size, since=0, pieces=[]))
        row = min(fitting or rows[-1:], key=lambda row: (row.room, row.since))
        row.since = sum(len(each.pieces) for each in rows)
        row.room -= len(piece[1])
        row.pieces.append(piece)
    if packer.seed is None:
        rows.sort(key=lambda row: min(row.pieces))
    else:
        rows = [
            rows[i] for i in np.argsort(random_keys(packer.seed, (number + 1) << 40, len(rows)))
        ]
    for row in rows:
        *others, (owner, ids) = sorted(row.pieces)
        yield from others
        yield owner, ids + [0] * (row.room if packer.padding else 0)


@quick_and_slow("seed", range(20), range(20, 60))
def test_packing_agrees_with_a_slow_twin(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(packing, "WINDOW_TOKENS", window := rng.choice([50, 90, 10**4]))
    monkeypatch.setattr(packing, "_MIN_WINDOW_ROWS", 1)
    monkeypatch.setattr(rearrange, "STEP_BYTES", 300)
    stream = stream_of(some_lengths(rng))
    packer = Packer(
        rng.choice([2, 7, 10, 32]),
        rng.choice([PADDING, None]),
        rng.choice([None, 5]),
        seed % 2 == 0,
    )
    windows = enumerate(map(documents_of, stream.chunks(window, whole=True)))
    expected = [piece for number, each in windows for piece in slow_pack(each, number, packer)]
    packed, last_end = packer.pack(stream, "out", Inline(), holding(rng.choice([130, 500, 10**6])))
    assert documents_of(packed) == expected
    if stream.tokens and not packer.marks_starts:
        assert packed.read_column()[last_end - 1] == stream.tokens


@pytest.mark.parametrize("seed", range(20))
def test_a_shuffle_sorts_by_the_keys(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(rearrange, "STEP_BYTES", 300)
    stream = stream_of(some_lengths(rng))
    documents = documents_of(stream)
    expected = [documents[i] for i in np.argsort(random_keys(seed, 0, len(documents)))]
    shuffled = shuffle(stream, "out", seed, Inline(), holding(rng.choice([130, 500, 10**6])))
    assert documents_of(shuffled) == expected


@pytest.mark.parametrize("length", [512, 50_000])
def test_a_long_document_or_row_is_never_held_whole(length, monkeypatch):
    monkeypatch.setattr(packing, "WINDOW_TOKENS", 1)
    monkeypatch.setattr(rearrange, "STEP_BYTES", 1 << 17)
    stream = stream_of([5, 2_000_000, 7], Schema({"ids": np.dtype("<u4")}))
    resources = holding(1 << 17)
    monkeypatch.setattr("sys.intern", str)  # or each path could make its table grow by megabytes
    tracemalloc.start()
    try:
        shuffled = shuffle(stream, "shuffled", 0, Inline(), resources)
        packed, _ = Packer(length, PADDING, 0).pack(shuffled, "packed", Inline(), resources)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < stream.tokens * 4 / 8
    assert np.count_nonzero(packed.read_column()) == stream.tokens


def separators_shown(dataset):
    separator = dataset.manifest["tokenizer"]["separator_id"]
    assert [ids.tolist() for ids in dataset] == [ids.tolist() for ids in dataset[:]]
    return sum(np.count_nonzero(ids == separator) for ids in dataset)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("layout", ["bin", "llmc", "megatron", "parquet"])
def test_padding_after_a_cut_document_is_no_separator(layout, shuffled, tokenizer, monkeypatch):
    monkeypatch.setattr(packing, "WINDOW_TOKENS", 1)
    parts = {"short": ["\x01" * 21], "long": ["\x02" * 1300], "few": ["\x03" * 9, "\x04" * 30] * 2}
    sources = {n: {"inputs": [write(f"{n}.jsonl", json_lines(t))]} for n, t in parts.items()}
    write("mix.json", json.dumps({"sources": sources}))
    options = {"format": layout, "shuffle": shuffled, "shard_tokens": 400, "val_tokens": 3}
    tokenmill.encode(None, tokenizer, "out", recipe="mix.json", by_source=True, pack=8, **options)
    for folder, texts in {**parts, "": [text for each in parts.values() for text in each]}.items():
        splits = [TokenDataset(Path("out", folder), split) for split in ("train", "val")]
        assert sum(map(separators_shown, splits)) == len(texts)
        shown = sum(len(ids) for split in splits for ids in split)
        assert shown == sum(map(len, texts)) + len(texts)
    tokenmill.verify("out")


def test_only_the_manifest_can_tell_which_row_lacks_its_separator(tokenizer):
    def encode(output, texts):
        return tokenmill.encode(None, tokenizer, output, texts=texts, pack=16, val_tokens=2)

    x, y, z = "\x01" * 11, "\x02" * 3, "\x03" * 11
    first, second = encode("first", [x, y, z + "\x04"]), encode("second", [x, z, y + "\x04"])
    assert first.ids.tolist() == second.ids.tolist()
    assert first.offsets.tolist() == second.offsets.tolist()
    assert [len(ids) for ids in first] == [12, 4, 11]
    assert [len(ids) for ids in second] == [12, 3, 12]


@pytest.mark.parametrize(
    ("tokens", "options", "sizes"),
    [
        (1000, {"shard_tokens": 400}, [400, 600]),
        (1001, {"shard_tokens": 400}, [400, 301, 300]),
        (1300, {"shard_tokens": 900}, [600, 350, 350]),
        (1040, {"shard_tokens": 400, "pack": 80}, [400, 320, 320]),
        (1120, {"shard_tokens": 400, "pack": 80}, [400, 400, 320]),
    ],
)
def test_no_llmc_shard_passes_its_loaders_limit(tokens, options, sizes, tokenizer, monkeypatch):
    monkeypatch.setattr(llmc, "MAX_SHARD_BYTES", 1024 + 600 * 2)
    texts = ["\x01" * (tokens - 1)]
    options |= {"format": "llmc", "val_fraction": 0}
    dataset = tokenmill.encode(None, tokenizer, "out", texts=texts, **options)
    files = sorted(Path("out").glob("*.bin"))
    assert [(file.stat().st_size - 1024) // 2 for file in files] == sizes
    assert "".join(map(dataset.text, range(len(dataset)))) == texts[0]
    tokenmill.verify("out")
