"""The workers write each shard once, in place, and its bytes are those of a copy."""

import random

import numpy as np
import pytest

import tokenmill
from samples import files_in, json_lines, write
from sizes import shrink_everything
from tokenmill.dataset.layouts.base import Layout
from tokenmill.dataset.stream import Segment
from tokenmill.dataset.writer import pipeline
from tokenmill.dataset.writer.volumes import VolumePlan


@pytest.fixture
def copied(monkeypatch):
    """The length of each shard that is copied."""
    write_tokens, lengths = Layout.write_tokens, []

    def noting(layout, stream, *others):
        lengths.append(stream.tokens)
        return write_tokens(layout, stream, *others)

    monkeypatch.setattr(Layout, "write_tokens", noting)
    return lengths


@pytest.mark.parametrize("layout", ["bin", "megatron", "olmo", "datatrove"])
@pytest.mark.parametrize("long_documents", [False, True])
def test_shards_are_those_of_a_copy(
    layout, long_documents, in_own_folder, documents, tokenizer, copied, monkeypatch
):
    shrink_everything(monkeypatch)
    texts = [text[:1500] for text in documents[:150]]
    if long_documents:  # which come in fragments
        texts[90:90] = [" ".join(documents[150:200]), "", " ".join(documents[200:230])]
    write("in.jsonl", json_lines(texts))
    options = {"format": layout, "shard_tokens": 900, "val_fraction": 0.2}

    tokenmill.encode("in.jsonl", tokenizer, "in-place", workers=3, **options)
    assert long_documents or not copied
    monkeypatch.setattr(pipeline, "plan_volumes", lambda *_: VolumePlan())
    tokenmill.encode("in.jsonl", tokenizer, "copied", workers=1, **options)
    assert len(copied) > 10
    assert files_in("in-place") == files_in("copied")


@pytest.mark.parametrize("seed", range(20))
def test_any_stretch_is_found_in_its_volumes(seed):
    rng = random.Random(seed)
    breaks = tuple(sorted(rng.sample(range(1, 30), rng.randrange(6))))
    segment = Segment("a", 0, 1, 0, 30, breaks)
    names = ["a.ids", *(f"a.{number + 1}.ids" for number in range(len(breaks)))]
    files = dict(zip(names, np.split(np.arange(30), breaks), strict=True))
    for start in range(31):
        for stop in range(start, 31):
            parts = [files[file][first:last] for file, first, last in segment.volumes(start, stop)]
            assert np.concatenate(parts).tolist() == list(range(start, stop))
