"""The copy that `build` encodes from gives back what went in."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from samples import write
from sizes import set_sizes
from tokenmill.arrays.spans import Spans
from tokenmill.corpus.opening import open_corpus
from tokenmill.corpus.scheduling.threads import read_batches
from tokenmill.corpus.spool import Spool
from tokenmill.recipe.read_options import Source
from tokenmill.recipe.schema import Recipe
from tokenmill.runtime.resources import Resources
from tokenmill.runtime.workers import Workers
from tokenmill.text.rules import TextRules


def with_more_columns(batch):
    first_bytes = np.array([text[0] for text in batch.texts.joined], np.uint8)
    more = {"byte": first_bytes, "both": (Spans.of([b"x"] * len(batch)), first_bytes / 2)}
    return replace(batch, columns={**batch.columns, **more})


@pytest.mark.parametrize("whole", [False, True])
def test_documents_come_back_with_their_columns(whole, documents, monkeypatch):
    set_sizes(monkeypatch, task_bytes=512)
    texts = [documents[0], "".join(documents[:40]), documents[1], "".join(documents[40:70])]
    names = tuple(write(f"{number}.txt", text) for number, text in enumerate(texts))
    recipe, spool = Recipe(), Spool(Path("spool"))
    with Workers(2) as workers:
        sources = [Source("a", names[:3]), Source("b", names[3:])]
        corpus = open_corpus(sources, recipe, TextRules.of(recipe), Resources(workers))
        written = list(spool.copy(map(with_more_columns, read_batches(corpus))))
        copy = spool.as_corpus(corpus, spool.record(corpus.stats)).requiring(whole, None)
        batches = list(read_batches(copy))
    assert any(batch.starts_inside for batch in written)
    assert any(batch.starts_inside for batch in batches) != whole
    assert copy.stats == corpus.stats
    found = []
    for batch in batches:
        marks, halves = batch.columns["both"]
        for index, text in enumerate(batch.texts.joined):
            assert (batch.columns["byte"][index], marks[index]) == (text[0], b"x")
            assert halves[index] == text[0] / 2
            if batch.starts_inside and index == 0:
                found[-1] += text
            else:
                found.append(text)
    assert found == [text.encode() for text in texts]
