"""--near-dedup, against exact Jaccard similarity and a slow twin."""

import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tokenmill
from comparing_twin import Bands, jaccard, shingles_of, signature_of
from repeats import examples
from samples import ASCII_PARTS, OTHER_PARTS, json_lines, prose, random_text, read, write
from sizes import set_sizes
from tokenmill import UsageError, _native
from tokenmill.arrays.spans import Spans
from tokenmill.corpus.filters.folding import folding
from tokenmill.corpus.filters.near_dedup import SignatureIndex, band_bytes
from tokenmill.runtime.memory import Memory
from tokenmill.runtime.resources import Resources
from tokenmill.storage.row_log import RowLog

PARTS = [*ASCII_PARTS, *OTHER_PARTS, *"ßẞςΣİıﬁＡｶﾞがไม้", "e\u0301", "w" * 17, "W" * 70]


def signatures(texts):
    flat, has_words = _native.minhash(folding(), Spans.of([text.encode() for text in texts]))
    rows = flat.reshape(-1, 128)
    return [row.tobytes() if has else None for row, has in zip(rows, has_words, strict=True)]


def edited(rng, text, fraction, gap):
    units = text.split(gap) if gap else list(text)
    for index in rng.sample(range(len(units)), round(fraction * len(units))):
        units[index] = rng.choice(units)
    return gap.join(units)


def test_signatures_equal_the_twins(either_path):
    rng = random.Random(0)
    texts = [random_text(rng, PARTS, rng.choice([0, 1, 5, 30, 200])) for _ in range(120)]
    texts += [random_text(rng, ASCII_PARTS, 150) for _ in range(20)]
    assert signatures(texts) == list(map(signature_of, texts))


@pytest.mark.parametrize("shift", range(0, 40, 3))
def test_a_long_text_loses_no_shingle_between_its_parts(shift, either_path):
    # So few shingles that each is the least of some function, around the end of the first part.
    text = "x " * 8170 + "." * shift + "One twö 三四 five six séven eight nine " + "x " * 9000
    short = "x " * 9 + "One twö 三四 five six séven eight nine " + "x " * 9
    assert signatures([text, "w" * 40_000 + " a"]) == signatures([short, "W" * 40_000 + "-A"])


def test_case_spacing_punctuation_and_normal_forms_make_no_difference():
    first, *others = signatures(
        [
            "Die Straße, das Café: ΟΔΟΣ und ﬁnden 猫が",
            "DIE STRASSE\ndas CAFE\u0301 -- οδος UND finden! 猫 か\u3099",
            "Die Straße, das Cafe: ΟΔΟΣ und ﬁnden 猫が",
        ]
    )
    assert [first == each for each in others] == [True, False]


@pytest.mark.parametrize("similarity", [0.6, 0.8, 0.95])
def test_planted_copies_go_by_their_exact_similarity(similarity, tokenizer):
    rng = random.Random(1)
    words = sorted({word for text in prose(100) for word in text.split()})
    characters = [chr(0x4E00 + number) for number in range(900)]
    pairs = []
    for number in range(300):
        gap, units = [(" ", words), ("", characters)][number % 2]
        text = gap.join(rng.choices(units, k=rng.randint(60, 200)))
        pairs.append((text, edited(rng, text, rng.random() ** 2 / 6, gap)))
    texts = [pair[side] for side in (0, 1) for pair in pairs]
    kept, counts = read(None, tokenizer, texts=texts, near_dedup=True, similarity=similarity)
    assert kept[:300] == texts[:300]
    assert counts["skipped"] == {"near-duplicate": 600 - len(kept)}
    fates = [(jaccard(*map(shingles_of, pair)), pair[1] in kept[300:]) for pair in pairs]
    above = [stays for exact, stays in fates if exact >= min(1, similarity + 0.12)]
    below = [stays for exact, stays in fates if exact < similarity - 0.15]
    assert min(len(above), len(below)) > 30
    assert not any(above)
    assert all(below)


def test_the_estimate_is_unbiased_and_as_sharp_as_independent_hashes_are():
    texts = [
        " ".join(f"w{pair}x{i}" for i in range(start, start + 64))
        for pair in range(1000)
        for start in (0, 20)
    ]
    rows = np.frombuffer(b"".join(signatures(texts)), np.uint8).reshape(-1, 2, 128)
    estimates = (rows[:, 0] == rows[:, 1]).mean(axis=1)  # of 40 shingles in 80
    assert estimates.mean() == pytest.approx(0.5 + 0.5 / 256, abs=0.005)
    assert estimates.std() == pytest.approx((0.25 / 128) ** 0.5, rel=0.1)


def test_short_texts_that_differ_never_collide():
    texts = Spans.of([b"%d" % number for number in range(300_000)])
    rows = _native.minhash(folding(), texts)[0].reshape(-1, 128)
    assert len(np.unique(rows[:, :8].copy().view(np.uint64))) == len(texts)


@examples(15)
@given(st.integers(0, 999), st.sampled_from([30, 400, 10**6]), st.sampled_from([0.5, 0.8, 1]))
def test_the_index_equals_the_twin_within_any_memory(seed, capacity, similarity):
    rng = np.random.default_rng(seed)
    pool = rng.integers(0, 256, (25, 128), np.uint8)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Memory, "digests", capacity)
        patch.setattr(Memory, "rows", capacity * 20)
        index = SignatureIndex(band_bytes(similarity), Resources(None))
    twin, numbers = Bands(band_bytes(similarity)), []
    for _ in range(12):
        rows = pool[rng.integers(0, len(pool), rng.integers(0, 15))]
        rows[rng.random(rows.shape) < rng.choice([0, 0.05, 0.2])] = rng.integers(256)
        first = len(index)
        nearest = index.add(rows)
        used = len(rows) - rng.integers(0, 3) if len(rows) > 2 else len(rows)
        index.forget_last(len(rows) - used)
        for row in range(used):
            numbers.append(first + row)
            holder, equal_bytes = twin.add(rows[row].tobytes()) or (None, 0)
            assert nearest.equal_bytes[row] == equal_bytes
            assert holder is None or nearest.numbers[row] == numbers[holder]


@pytest.mark.parametrize("memory", [1, 900, 70_000, 1 << 22])
def test_a_row_log_equals_an_array(memory):
    rng = np.random.default_rng(memory)
    rows, log = rng.integers(0, 256, (300, 700), np.uint8), RowLog(700, memory, None)
    for part in np.array_split(rows, 7):
        log.append(part)
        for count in (0, 2, 50):
            numbers = rng.integers(0, len(log), count)
            assert np.array_equal(log.take(numbers), rows[numbers])


def test_texts_without_words_are_all_kept(tokenizer):
    texts = ["!!!", "???", "😀", "Yes.", "yes", "!!!"]
    assert read(None, tokenizer, texts=texts, near_dedup=True)[0] == [*texts[:4], "!!!"]


@pytest.mark.parametrize("task_bytes", [400, 1 << 20])
def test_the_first_stays_across_sources_unless_a_budget_left_it_unread(
    task_bytes, tokenizer, monkeypatch
):
    set_sizes(monkeypatch, task_bytes=task_bytes)
    monkeypatch.setattr(Memory, "digests", 40)
    texts = [" ".join(f"t{number}w{i}" for i in range(30)) for number in range(20)]
    sources = {
        "a": {"inputs": [write("a.jsonl", json_lines(texts))], "max_documents": 7},
        "b": {"inputs": [write("b.jsonl", json_lines(map(str.upper, texts)))], "similarity": 0.6},
        "c": {"inputs": ["a.jsonl"], "near_dedup": False, "max_documents": 2},
    }
    kept, _ = read(None, tokenizer, recipe={"near_dedup": True, "sources": sources})
    assert kept == [*texts[:7], *map(str.upper, texts[7:]), *texts[:2]]


def test_no_near_copy_of_a_training_document_is_held_out(tokenizer, documents):
    texts = [*documents, *(text.upper() + "!" for text in documents)]
    tokenmill.encode(None, tokenizer, "out", texts=texts, near_dedup=True, val_fraction=0.3)
    train, val = (
        {frozenset(shingles_of(tokenizer.decode(ids[:-1]))) for ids in dataset}
        for dataset in (tokenmill.TokenDataset("out", split) for split in ("train", "val"))
    )
    assert len(val) > 50
    assert not train & val


def test_count_train_and_build_see_the_documents_that_are_kept(tokenizer, documents):
    texts = [*documents, *(text + " etc" for text in documents)]
    kept, _ = read(None, tokenizer, texts=texts, near_dedup=True)
    assert len(kept) < 400
    counts = tokenmill.count(texts=texts, near_dedup=True)
    assert dict(counts.items()) == dict(tokenmill.count(texts=kept).items())
    expected = tokenmill.train(texts=kept, vocab_size=400).fingerprint
    assert tokenmill.train(texts=texts, vocab_size=400, near_dedup=True).fingerprint == expected
    tokenmill.build(write("a.jsonl", json_lines(texts)), "out", vocab_size=400, near_dedup=True)
    assert tokenmill.Tokenizer.load("out").fingerprint == expected
    with open("out/manifest.json") as file:
        assert json.load(file)["counts"]["documents"] == len(kept)


def test_a_similarity_needs_the_filter_and_its_range():
    with pytest.raises(UsageError, match="has no effect without near_dedup"):
        tokenmill.count(texts=["a"], similarity=0.9)
    with pytest.raises(UsageError, match=r"0\.5 to 1"):
        tokenmill.count(texts=["a"], near_dedup=True, similarity=80)


def test_conversations_have_to_be_alike_with_and_without_their_instructions():
    def words(name, count):
        return " ".join(f"{name}w{number}" for number in range(count))

    def record(system, reply, **more):
        turns = {"system": system, "user": "Is that so?", "assistant": reply}
        return {"messages": [{"role": r, "content": text} for r, text in turns.items()], **more}

    tools = [{"type": "function", "function": {"name": "f", "description": words("t", 500)}}]
    records = [
        *(record(words("s", 500), words(n, 20)) for n in range(10)),
        *(record("Use tools.", words(n + 10, 20), tools=tools) for n in range(10)),
        *(record(words(n + 20, 500), "Yes.") for n in range(10)),
        record(words("s", 499), words(3, 20).upper()),
    ]
    tokenmill.count(texts=records, chat=True, near_dedup=True, audit="audit")
    with open("audit") as lines:
        found = [(each["number"], each["matched"]["number"]) for each in map(json.loads, lines)]
    assert found == [(30, 3)]
