"""A memory budget changes no byte. The tests shrink its parts, so that a little text spills."""

import gc
import json
import os
import pickle
import random
import re
import resource
import shlex
import subprocess
import time
import tracemalloc
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tokenmill
from repeats import examples
from samples import files_in, write
from sizes import set_sizes
from tokenmill import InputError, OutputError, UsageError, WordCounts, _native
from tokenmill.corpus.filters import dedup_index
from tokenmill.corpus.filters.dedup_index import DedupIndex
from tokenmill.counts import counter, spill
from tokenmill.counts.table import CountsTable
from tokenmill.counts.word_counts import table_of
from tokenmill.runtime.memory import Memory
from tokenmill.storage.folders import folder_at
from tokenmill.storage.scratch import Scratch


@pytest.fixture(scope="module")
def words():
    rng = random.Random(0)
    rare = [" " + "".join(rng.choices("abcdé", k=rng.randint(1, 24))) for _ in range(20_000)]
    return rng.choices(rare, k=30_000) + rng.choices(rare[:50], k=10_000)


@pytest.fixture
def texts(words):
    return ["".join(words[start : start + 100]) for start in range(0, len(words), 100)]


@pytest.fixture
def squeeze(monkeypatch):
    """Call it to make tables spill. It returns the list to which each dump's name is added."""

    def apply():
        dumps, dump = [], counter.spill
        monkeypatch.setattr(counter, "spill", lambda *given: dumps.append(given[2]) or dump(*given))
        monkeypatch.setattr(Memory, "table", 300_000)
        set_sizes(monkeypatch, task_bytes=1 << 14)
        return dumps

    for module in ("counts.table", "counts.spill_file", "counts.spill"):
        monkeypatch.setattr(f"tokenmill.{module}.CHUNK_WORDS", 1000)
        monkeypatch.setattr(f"tokenmill.{module}.CHUNK_BYTES", 15_000)
    return apply


def ranked(counts):
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))


def rows(path):
    return [(row["word"], row["count"]) for row in pq.read_table(path).to_pylist()]


@pytest.mark.parametrize(("model", "workers"), [("bpe", 1), ("bpe", 3), ("wordpiece", 2)])
def test_spilled_counts_are_exact_and_the_same_file(words, texts, squeeze, model, workers):
    tokenmill.count(texts=texts, output="roomy.parquet", model=model)
    dumps = squeeze()
    os.mkdir("temp")
    counts = tokenmill.count(
        texts=texts, output="tight.parquet", model=model, workers=workers, temp_dir="temp"
    )
    assert len(dumps) > 2
    assert Path("tight.parquet").read_bytes() == Path("roomy.parquet").read_bytes()
    truth = Counter(word.encode()[model == "wordpiece" :] for word in words)
    assert rows("tight.parquet") == ranked(truth) == list(counts.items())
    assert (len(counts), counts.total) == (len(truth), len(words))
    assert list(pickle.loads(pickle.dumps(counts)).items()) == ranked(truth)
    assert dict((counts + counts.scaled(2)).items()) == {word: 3 * n for word, n in truth.items()}
    assert not os.listdir("temp")


def test_count_files_add_within_the_budget(words, texts, squeeze, cli):
    tokenmill.count(texts=texts[:250], output="a.parquet", pattern="gpt2")
    tokenmill.count(texts=texts[250:], output="b.parquet", pattern="gpt2", special=["<x>"])
    adding = ["count", "--counts", "a.parquet", "b.parquet", "-o"]
    assert cli(*adding, "roomy.parquet").returncode == 0
    dumps = squeeze()
    assert cli(*adding, "tight.parquet").returncode == 0
    assert len(dumps) > 2
    assert Path("tight.parquet").read_bytes() == Path("roomy.parquet").read_bytes()
    assert rows("tight.parquet") == ranked(Counter(map(str.encode, words)))
    trained = tokenmill.train(counts="tight.parquet", vocab_size=300)
    whole = tokenmill.train(texts=texts, vocab_size=300, pattern="gpt2", special=["<x>"])
    assert trained.fingerprint == whole.fingerprint


def test_adding_refuses_what_it_cannot_honour():
    WordCounts.from_dict({"a": 2**62}).save("a.parquet")
    WordCounts.from_dict({"a": 1}, pattern="gpt2").save("b.parquet")
    with pytest.raises(InputError, match=r"qwen3\.5.*gpt2"):
        tokenmill.count(counts=["a.parquet", "b.parquet"])
    with pytest.raises(InputError, match=r"2\^63"):
        tokenmill.count(counts=["a.parquet"] * 4)
    with pytest.raises(UsageError, match="`pattern` has no effect"):
        tokenmill.count(counts="a.parquet", pattern="gpt2")
    with pytest.raises(UsageError, match="not both"):
        tokenmill.count(texts=["a"], counts="a.parquet")


def test_batches_that_wait_for_a_worker_do_not_overfill_the_table(texts, squeeze, monkeypatch):
    squeeze()
    sizes = []

    class Watched(_native.WordCounter):
        def count(self, *given):
            sizes.append(self.memory)
            time.sleep(0.005)  # so that batches queue up
            super().count(*given)

    monkeypatch.setattr(_native, "WordCounter", Watched)
    tokenmill.count(texts=texts, workers=1)
    assert len(sizes) > 10
    assert max(sizes) <= Memory.table


def test_shares_of_sources_survive_spilling(texts, squeeze):
    for name, part in {"a": texts[:200], "b": texts[150:300], "c": texts[300:]}.items():
        write(f"{name}.txt", "".join(part))
    recipe = write(
        "mix.yaml",
        "sources:\n  a: {inputs: a.txt, vocab_share: 0.2}\n"
        "  b: {inputs: b.txt, vocab_share: 0.55}\n  c: {inputs: c.txt}\n",
    )
    tokenmill.count(recipe=recipe, output="roomy.parquet")
    dumps = squeeze()
    tokenmill.count(recipe=recipe, output="tight.parquet")
    assert dumps
    assert Path("tight.parquet").read_bytes() == Path("roomy.parquet").read_bytes()


tables = st.dictionaries(
    st.lists(st.sampled_from([b"\0", b"a", b"\xff", b"12345678"]), min_size=1).map(b"".join),
    st.sampled_from([1, 2, 2**40]),
)


@examples(40)
@given(st.lists(tables, min_size=1, max_size=4), st.integers(1, 7))
def test_ranges_add_up_in_any_folder(parts, count):
    folder = pickle.loads(pickle.dumps(folder_at("memory://counting")))
    dumps = [
        spill.spill(table_of(WordCounts.from_dict(p)), folder, str(i)) for i, p in enumerate(parts)
    ]
    dumps = pickle.loads(pickle.dumps(dumps))
    reduced = [spill.add_range(dumps, count, folder, i) for i in range(count)]
    assert list(spill.merge(reduced).items()) == ranked(sum(map(Counter, parts), Counter()))


def test_a_bad_temp_dir_is_found_before_the_work():
    def never_read():
        pytest.fail("the text was read")
        yield

    with pytest.raises(OutputError, match=r"absent.*temp_dir"):
        tokenmill.count(texts=never_read(), temp_dir="absent")


def test_a_full_temp_dir_is_named(program):
    digits = np.random.default_rng(0).integers(97, 123, (1_500_000, 8), np.uint8)
    digits[:, 0] = 32
    os.mkdir("temp")
    command = ["count", write("a.txt", digits.tobytes()), "--memory", "200MB", "--temp-dir", "temp"]
    result = subprocess.run(
        [*program, *command, "-o", "a.parquet"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)),
    )
    assert result.returncode == 1
    assert "temp: cannot hold temporary files" in result.stderr
    assert "Traceback" not in result.stderr
    assert sorted(os.listdir()) == ["a.txt", "temp"]


@pytest.mark.parametrize("capacity", [1, 50, 700])
def test_seen_digests_equal_a_set(capacity, monkeypatch):
    monkeypatch.setattr("tokenmill.corpus.filters.dedup_index._DIGESTS_PER_STEP", 256)
    rng = np.random.default_rng(capacity)
    pool = rng.integers(0, 2**64, (6000, 2), np.uint64)
    pool[:1000, 0] = pool[1000:2000, 0]  # one half alone decides nothing
    seen, truth = DedupIndex(capacity, None), {}
    for _ in range(100):
        picks, expected = rng.integers(0, len(pool), rng.integers(0, 200)).tolist(), []
        for pick in picks:
            expected.append(pick not in truth)
            truth.setdefault(pick)
        assert seen.add(pool[picks].ravel()).tolist() == expected
        seen.take_back(undone := min(sum(expected), 3))
        for _ in range(undone):
            truth.popitem()
    assert 1 <= len(seen._runs) <= 7


def test_a_look_up_reads_no_more_as_the_digests_grow(monkeypatch):
    def bytes_read(count):
        pool = np.random.default_rng(0).integers(0, 2**64, (count, 2), np.uint64)
        seen = DedupIndex(64, None)
        for part in (pool, pool[:0]):
            seen.add(part.ravel())
        sizes.clear()
        assert not seen.add(pool[:10].ravel()).any()
        return sum(sizes)

    sizes, read = [], Scratch.read
    monkeypatch.setattr(Scratch, "read", lambda *a: sizes.append(len(data := read(*a))) or data)
    assert 0 < bytes_read(500_000) < 3 * bytes_read(20_000)


def test_the_bloom_filter_spares_most_new_digests_a_read():
    old, new = np.random.default_rng(0).integers(0, 2**64, (2, 8000, 2), np.uint64)
    bloom = dedup_index._BloomFilter(1000)
    bloom.add(old[old[:, 0].argsort()])
    assert bloom.may_hold(old).all()
    assert bloom.may_hold(new).mean() < 0.05


def test_dedup_is_exact_beyond_memory(words, monkeypatch):
    monkeypatch.setattr(Memory, "digests", 500)
    set_sizes(monkeypatch, task_bytes=1 << 13)
    counts = tokenmill.count(write("a.txt", "\n".join(words)), documents="line", dedup=True)
    assert dict(counts.items()) == dict.fromkeys(map(str.encode, words), 1)


def test_min_word_count_leaves_out_the_rarer_words(words, texts, squeeze):
    common = WordCounts.from_dict({word: n for word, n in Counter(words).items() if n >= 3})
    expected = tokenmill.train(counts=common, vocab_size=600).fingerprint
    assert tokenmill.train(texts=texts, vocab_size=600).fingerprint != expected
    assert tokenmill.train(texts=texts, vocab_size=600, min_word_count=3).fingerprint == expected
    dumps = squeeze()
    assert tokenmill.train(texts=texts, vocab_size=600, min_word_count=3).fingerprint == expected
    assert dumps
    with pytest.raises(InputError, match="no word occurs 100,000 times"):
        tokenmill.train(counts=common, min_word_count=100_000)


@pytest.mark.parametrize("model", ["bpe", "unigram", "wordpiece"])
def test_training_on_spilled_counts_gives_the_same_files(texts, squeeze, model):
    tokenmill.train(texts=texts[:150], output="roomy", vocab_size=300, model=model)
    dumps = squeeze()
    tokenmill.train(texts=texts[:150], output="tight", vocab_size=300, model=model)
    assert dumps
    assert files_in("tight") == files_in("roomy")


@pytest.mark.parametrize("model", ["bpe", "char-bpe"])
def test_adapting_never_loads_spilled_counts(model, documents, texts, squeeze, monkeypatch):
    old = tokenmill.train(texts=documents, vocab_size=500, model=model)

    def adapt(folder):
        tokenmill.extend(old, texts=texts, add=50, output=f"{folder}/extended")
        tokenmill.prune(old, texts=texts, vocab_size=450, output=f"{folder}/pruned")
        return files_in(folder)

    with monkeypatch.context() as patch:
        patch.setattr("tokenmill.counts.table.CHUNK_WORDS", 10**6)
        patch.setattr("tokenmill.counts.table.CHUNK_BYTES", 10**8)
        roomy = adapt("roomy")
    dumps = squeeze()
    monkeypatch.delattr("tokenmill.counts.stored.StoredTable._loaded")
    assert adapt("tight") == roomy
    assert dumps


@pytest.fixture
def costly_words(monkeypatch):
    """Each word takes 100 kB, so two thousand fit in the least budget."""
    rates = "tokenmill.training.memory_check.memory_for_training"
    monkeypatch.setattr(rates, lambda recipe, words, *others: words.words * 100_000)


def test_words_that_do_not_fit_are_kept_with_a_way_on(words, cli, costly_words):
    corpus, truth = write("a.txt", "".join(words)), Counter(map(str.encode, words))
    options = ["--memory", "200MB", "--vocab-size", "400"]
    result = cli("train", corpus, "-o", "my out", *options)
    assert result.returncode == 1
    assert f"{len(truth):,} distinct words needs about" in result.stderr
    assert os.listdir("my out") == ["counts.parquet"]
    assert rows("my out/counts.parquet") == ranked(truth)

    least = int(re.search(r"--min-word-count (\d+) would fit", result.stderr)[1])
    left_out = sum(len(word) * n for word, n in truth.items() if n < least)
    assert f"leaves out {left_out / Path(corpus).stat().st_size:.2%} of" in result.stderr
    assert cli("train", corpus, "-o", "b", *options, "--min-word-count", least - 1).returncode == 1
    command = shlex.split(re.search("`tokenmill (.*?)`", result.stderr)[1])
    assert cli(*command, *options).returncode == 0
    expected = tokenmill.train(corpus, vocab_size=400, min_word_count=least)
    assert tokenmill.load("my out").fingerprint == expected.fingerprint
    enough = re.search(r"--memory (\w+)", result.stderr)[1]
    assert cli("train", corpus, "-o", "c", *options, "--memory", enough).returncode == 0


def test_kept_counts_replace_nothing_and_reach_python(texts, costly_words):
    write("out/counts.parquet", "the user's own")
    with pytest.raises(InputError, match=r"counts-2\.parquet"):
        tokenmill.train(texts=texts, output="out", memory="200MB", overwrite=True)
    assert Path("out/counts.parquet").read_text() == "the user's own"
    with pytest.raises(InputError, match="this error's `counts`") as caught:
        tokenmill.train(texts=texts, memory="200MB")
    assert list(caught.value.counts.items()) == rows("out/counts-2.parquet")


def test_if_all_words_are_as_rare_only_memory_helps(words, costly_words):
    counts = WordCounts.from_dict(dict.fromkeys(words, 1))
    with pytest.raises(InputError, match="No min_word_count would fit: pass memory="):
        tokenmill.train(counts=counts, memory="200MB")


def test_unigram_needs_memory_for_distinct_segments_only(monkeypatch):
    rates = "tokenmill.training.memory_check.memory_for_training"
    monkeypatch.setattr(rates, lambda recipe, words, segments, phrases: segments.words * 10**6)
    parts = [a + b for a in "abcdef" for b in "ghijk"]
    options = {"model": "unigram", "memory": "200MB", "vocab_size": 40}
    assert len(tokenmill.train(texts=[f"{a}-{b}" for a in parts for b in parts], **options)) == 40
    with pytest.raises(InputError, match="900 distinct words needs about"):
        tokenmill.train(texts=[a + b for a in parts for b in parts], **options)


@pytest.mark.parametrize("job", [tokenmill.train, tokenmill.build])
def test_the_words_that_are_left_out_are_freed_before_training(job, texts, monkeypatch):
    def live_words():
        gc.collect()
        return sum(len(each) for each in gc.get_objects() if type(each) is CountsTable)

    def learn_merges(words, *arguments, **options):
        held.append((live_words() - before, len(words)))
        return learn(words, *arguments, **options)

    held, learn, before = [], _native.learn_merges, live_words()
    monkeypatch.setattr(_native, "learn_merges", learn_merges)
    job(texts=texts, output="out", vocab_size=300, min_word_count=5)
    ((live, trained_on),) = held
    assert trained_on <= live <= 2 * trained_on < 2000


def test_many_languages_take_memory_in_proportion_to_their_text():
    rows = ({"t": {f"l{n}": f"row {i} " * 9 for n in range(60)}} for i in range(100))
    path = write("many.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    options = {"aligned": True, "text_field": "t", "dedup": True, "clean": "whitespace"}
    tokenmill.count(path, **options)  # so that the imports are done
    tracemalloc.start()
    tokenmill.count(path, **options)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20 * Path(path).stat().st_size
