import pickle
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tokenmill
import twins
from samples import TRAINABLE, tricky_text, write
from sizes import set_sizes
from tokenmill import InputError, OutputError, WordCounts, _native
from tokenmill.arrays.spans import Spans


@given(st.lists(tricky_text.filter(bool), min_size=1), st.sampled_from(TRAINABLE))
def test_counter_equals_its_twin(texts, pattern):
    assert dict(tokenmill.count(texts=texts, pattern=pattern).items()) == twins.count(
        pattern, texts
    )


@pytest.mark.parametrize("workers", [1, 5])
def test_counts_are_exact_beyond_the_caches(workers, monkeypatch):
    set_sizes(monkeypatch, task_bytes=1 << 16)
    rng = random.Random(0)
    words = [" " + "".join(rng.choices("abcdef", k=rng.randint(1, 20))) for _ in range(200_000)]
    words = rng.choices(words, k=400_000)
    counts = tokenmill.count(write("words.txt", "".join(words)), workers=workers)
    assert dict(counts.items()) == Counter(map(str.encode, words))
    assert counts.total == len(words)


def test_a_count_file_is_plain_parquet_and_repeats(documents, small_tasks):
    counts = tokenmill.count(texts=documents, output="a.parquet", workers=1)
    tokenmill.count(texts=documents[::-1], output="b.parquet", workers=5)
    assert Path("a.parquet").read_bytes() == Path("b.parquet").read_bytes()
    rows = [(row["word"], row["count"]) for row in pq.read_table("a.parquet").to_pylist()]
    assert rows == list(counts.items()) == list(WordCounts.load("a.parquet").items())
    assert rows == list(pickle.loads(pickle.dumps(counts)).items())
    with pytest.raises(OutputError, match="already exists"):
        counts.save("a.parquet")


def test_counts_add_and_scale_in_64_bits():
    big = WordCounts.from_dict({"a": 2**60 + 1, "b" * 20: 2**40, "c": 1})
    total = sum([big, WordCounts.from_dict({b"b" * 20: 1, b"\xff": 2})])
    assert dict(total.items()) == {b"a": 2**60 + 1, b"b" * 20: 2**40 + 1, b"\xff": 2, b"c": 1}
    assert dict(big.scaled(3).items())[b"a"] == 3 * 2**60 + 3
    assert dict(WordCounts.from_dict({"a": 10, "b": 1}).scaled(0.3).items()) == {b"a": 3}
    with pytest.raises(InputError, match="2\\^63"):
        big.scaled(7) + big.scaled(7)


def test_counts_of_different_patterns_do_not_add():
    with pytest.raises(InputError, match=r"gpt2.*qwen3\.5"):
        WordCounts.from_dict({"a": 1}, pattern="gpt2") + WordCounts.from_dict({"a": 1})


def test_other_files_are_not_taken_for_counts(documents):
    tokenmill.count(texts=documents, output="good.parquet")
    good = Path("good.parquet").read_bytes()
    table = pa.table({"word": [b"a"], "count": [1]})
    pq.write_table(table, "unstamped.parquet")
    pq.write_table(table.replace_schema_metadata({"tokenmill": '{"version": 9}'}), "newer.parquet")
    cases = {
        write("half.parquet", good[: len(good) // 2]): "cut off",
        write("flipped.parquet", good[:900] + bytes([good[900] ^ 1]) + good[901:]): "damaged",
        "unstamped.parquet": "not a count file",
        "newer.parquet": "Upgrade",
        "absent.parquet": "cannot be read",
    }
    for name, message in cases.items():
        with pytest.raises(InputError, match=f"{name}.*{message}"):
            WordCounts.load(name)


@pytest.mark.parametrize("size", [0, 1, 20_000])
def test_ranking_on_threads_equals_sorting(size):
    rng = random.Random(size)
    # Long shared prefixes and NULs are what the first eight bytes cannot tell apart.
    spelled = (bytes(rng.choices(b"\0aaa\xff", k=rng.randint(1, 14))) for _ in range(size))
    counts = {word: rng.choice([1, 1, 1, 2, 2**40]) for word in spelled}
    words = list(counts)
    expected = sorted(words, key=lambda word: (-counts[word], word))
    for threads in (1, 3):
        order = _native.rank_words(Spans.of(words), np.array([*counts.values()], "u8"), threads)
        assert [words[i] for i in order] == expected
