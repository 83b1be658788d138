"""Known results on real text. These need the reference data."""

import hashlib
from pathlib import Path

import pytest

import oracle
import tokenmill
from samples import SCANNED, TRAINABLE, merges_of
from tokenmill.text.patterns import PATTERNS


def test_merges_of_the_whole_corpus(reference_data):
    trained = tokenmill.train(reference_data / "corpus/mix.jsonl.zst", pattern="gpt2")
    lines = (reference_data / "corpus/mix.gpt2-pattern.merges.txt").read_text().split("\n")
    expected = [tuple(line.split(" ")) for line in lines if not line.startswith("#version")]
    assert merges_of(trained) == expected[:32511]


def test_gpt2_ids_of_the_whole_corpus(reference_data, hub_model):
    gpt2 = hub_model("openai-community/gpt2")
    tokenmill.encode(reference_data / "corpus/mix.jsonl.zst", gpt2, "out", val_fraction=0)
    digest = hashlib.sha256(Path("out/train.bin").read_bytes()).hexdigest()
    assert digest == "476c79280bbec9bbebdaacf2380de90b923e65e6d1c0e505d5d119e7addc04cf"


@pytest.mark.parametrize("pattern", SCANNED)
@pytest.mark.slow
def test_splits_of_heldout_text(pattern, heldout):
    ours, theirs = PATTERNS[pattern].splitter(), oracle.splitter(pattern)
    for text in heldout:
        assert ours.split(text.encode()) == oracle.split(theirs, text)


@pytest.mark.parametrize("pattern", TRAINABLE)
@pytest.mark.slow
def test_merges_of_heldout_text(pattern, heldout):
    texts = heldout[:100] if pattern == "none" else heldout  # the reference is slow on long words
    trained = tokenmill.train(texts=texts, pattern=pattern, vocab_size=8193)
    assert merges_of(trained) == oracle.merges(texts, pattern, 8192)


@pytest.mark.filterwarnings("ignore::tokenmill.TokenmillWarning")
@pytest.mark.parametrize("model", ["char-bpe", "wordpiece", "unigram", "word", "char"])
@pytest.mark.slow
def test_every_models_ids_on_heldout_text(model, heldout):
    trained = tokenmill.train(texts=heldout[::2], model=model, vocab_size=12_000, normalize="nfkc")
    theirs = oracle.encoder(trained)
    for text, ids in zip(heldout, trained.encode_batch(heldout), strict=True):
        assert ids.tolist() == theirs(text)


@pytest.mark.parametrize("name", ["google-bert/bert-base-uncased", "google-t5/t5-small"])
@pytest.mark.slow
def test_published_tokenizers_on_heldout_text(name, heldout, hub_model):
    path, texts = hub_model(name), heldout[::3]
    ours, theirs = tokenmill.load(path), oracle.encoder(path, parse_specials=True)
    assert [ids.tolist() for ids in ours.encode_batch(texts, special_text="parse")] == list(
        map(theirs, texts)
    )
