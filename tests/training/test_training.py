import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import oracle
import tokenmill
import twins
from samples import (
    ASCII_PARTS,
    EOT,
    OTHER_PARTS,
    TRAINABLE,
    json_lines,
    merges_of,
    random_text,
    strings_of,
    write,
)
from tokenmill import TokenDataset, TokenmillWarning, UsageError, WordCounts
from tokenmill.models.byte_alphabet import spell

pytestmark = pytest.mark.filterwarnings("ignore:the vocabulary has")


def spelled(merges):
    return [(spell(left), spell(right)) for left, right in merges]


@given(
    counts=st.dictionaries(
        strings_of("aab é", 30).filter(bool).map(str.encode),
        # Counts of very different sizes make the trainer lower its floor, more than once.
        st.integers(1, 4) | st.sampled_from([100, 10**4, 10**12]),
        min_size=1,
    ),
    max_merges=st.integers(0, 60),
    min_count=st.integers(1, 4),
    max_token_bytes=st.sampled_from([0, 0, 1, 2, 3, 6]),
)
def test_trainer_equals_its_twin(counts, max_merges, min_count, max_token_bytes):
    options = {"min_count": min_count, "max_token_bytes": max_token_bytes}
    trained = tokenmill.train(
        counts=WordCounts.from_dict(counts), vocab_size=257 + max_merges, **options
    )
    assert merges_of(trained) == spelled(twins.learn_merges(counts, max_merges, **options))


@pytest.mark.parametrize("pattern", TRAINABLE)
def test_merges_equal_those_of_tokenizers(pattern, documents):
    rng = random.Random(4)
    texts = documents + [random_text(rng, ASCII_PARTS + OTHER_PARTS, 100) for _ in range(200)]
    trained = tokenmill.train(texts=texts, pattern=pattern, vocab_size=2001)
    assert len(trained) == 2001
    assert merges_of(trained) == oracle.merges(texts, pattern, 2000)


def test_merges_under_a_regex_and_limits_equal_those_of_tokenizers(documents):
    regex = r" ?\w+|\p{N}{1,3}+"
    trained = tokenmill.train(texts=documents, regex=regex, min_count=5, max_token_bytes=6)
    expected = oracle.merges(documents, regex, 32767, min_frequency=5, max_token_length=7)
    assert merges_of(trained) == expected


def test_more_merges_than_16_bits_hold():
    rng = random.Random(5)
    words = ["".join(rng.choices("abcdefghijklmnop", k=9)) for _ in range(25_000)]
    trained = tokenmill.train(texts=words, vocab_size=70_001, min_count=1)
    assert merges_of(trained) == oracle.merges(words, "qwen3.5", 70_000, min_frequency=1)
    assert trained.dtype == "uint32"
    theirs = oracle.encoder(trained)
    assert [ids.tolist() for ids in trained.encode_batch(words)] == list(map(theirs, words))


def test_ids_are_bytes_then_merges_then_specials(tokenizer):
    assert [tokenizer.decode_bytes([i]) for i in range(256)] == [bytes([i]) for i in range(256)]
    assert [tokenizer.token_to_id(a + b) for a, b in merges_of(tokenizer)] == list(range(256, 698))
    assert tokenizer.special_tokens == {EOT: 698, "<|pad|>": 699}


@pytest.mark.parametrize("special", ["hello", EOT])
def test_no_learned_token_spells_a_special(special):
    trained = tokenmill.train(texts=[special] * 9, pattern="none", special=[special])
    special_id = trained.special_tokens[special]
    assert special_id not in trained.encode(special)
    assert oracle.encoder(trained, parse_specials=True)(special) == [special_id]


def test_parsed_specials_are_not_learned():
    texts = ["<|user|>hi<|user|>hi"] * 5
    trained = tokenmill.train(texts=texts, special="<|user|>", special_text="parse")
    assert merges_of(trained) == [("h", "i")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vocab_size": 256}, "at least 257"),
        ({"vocab_size": "lots"}, "whole number"),
        ({"vocab_size": 1.5}, "expected int"),
        ({"vocabsize": 300}, "Did you mean vocab_size"),
        ({"pattern": "gpt-2"}, "Did you mean gpt2"),
        ({"pattern": "gpt2", "regex": "a"}, "only one"),
        ({"regex": "("}, "does not compile"),
        ({"special": ["a"]}, "spelling of an ordinary token"),
        ({"eos": ""}, "cannot be empty"),
        ({"workers": 0}, "1 to"),
        ({"val_fraction": 0.1}, "no option"),
    ],
)
def test_bad_options_fail_before_any_text_is_read(options, message):
    def texts():
        raise AssertionError
        yield

    with pytest.raises(UsageError, match=message):
        tokenmill.train(texts=texts(), **options)


def test_counts_and_text_train_the_same_tokenizer(documents):
    options = {"pattern": "llama3", "eos": "</s>", "special": ["<pad>"]}
    tokenmill.count(texts=documents[:100], output="a.parquet", **options)
    rest = tokenmill.count(texts=documents[100:], **options)
    from_counts = tokenmill.train(counts=["a.parquet", rest], vocab_size=600)
    assert from_counts == tokenmill.train(texts=documents, vocab_size=600, **options)
    assert tokenmill.train(counts=rest, vocab_size=600, eos="<e>").eos_token == "<e>"
    with pytest.raises(UsageError, match="split by llama3, not by gpt2"):
        tokenmill.train(counts=rest, pattern="gpt2")


def test_the_order_of_documents_does_not_matter(documents):
    backwards = tokenmill.train(texts=documents[::-1], vocab_size=900)
    from_table = WordCounts.from_dict(Counter(twins.count("qwen3.5", documents)))
    assert backwards == tokenmill.train(counts=from_table, vocab_size=900)


@pytest.mark.filterwarnings("ignore:the vocabulary has")
def test_a_count_beyond_32_bits_does_not_wrap():
    counts = WordCounts.from_dict({"xy": 2**31 + 1, "ab": 5, "pq": 2**32 + 1})
    assert merges_of(tokenmill.train(counts=counts)) == [("p", "q"), ("x", "y"), ("a", "b")]


@pytest.mark.parametrize(
    "text",
    ["".join(random.Random(0).choices("ACGT", k=250_000)), "a" * 10**6, " " * 2 * 10**6 + "x"],
    ids=["DNA", "one letter", "spaces"],
)
@pytest.mark.parametrize("pattern", ["qwen3.5", "o200k"])
@pytest.mark.each_value_once
def test_huge_words_train_and_encode(text, pattern):
    """Quadratic work on these would take hours."""
    dataset = tokenmill.build(write("a.txt", text), "out", pattern=pattern, val_fraction=0)
    assert dataset.text(0) == text
    assert len(dataset.ids) < len(text) / 4


def test_text_without_splitting_needs_memory_in_proportion(documents):
    rng = random.Random(0)
    words = "".join(documents).split(" ")
    write("a.txt", " ".join(rng.choices(words, k=10**6)).encode()[: 10**7].decode(errors="ignore"))
    job = "import tokenmill as t; t.build('a.txt', 'out', pattern='none', val_fraction=0)"
    # The system counts a child's peak from its parent's size, so the parent has to be small.
    parent = f"""import resource as r, subprocess as s, sys
s.run([sys.executable, "-c", {job!r}], check=True)
print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))"""
    assert int(subprocess.check_output([sys.executable, "-c", parent])) < 330 * 10**6
    assert TokenDataset("out").text(0).encode() == Path("a.txt").read_bytes()


@pytest.mark.filterwarnings("ignore:the vocabulary has")
@pytest.mark.parametrize(
    "text",
    ["Total: 42 €", "猫", "def f():\n\tif x:\n        pass\n", "x²", "می\u200cخواهم", "\x04"],
)
def test_unseen_and_delicate_text_is_lossless(text):
    trained = tokenmill.train(texts=["plain ascii text"] * 3)
    assert trained.decode(trained.encode(text)) == text
    assert trained.encode(text) == oracle.encoder(trained)(text)


@pytest.mark.filterwarnings("ignore:the vocabulary has")
def test_many_characters_do_not_exceed_the_size():
    text = " ".join(map(chr, range(0x4E00, 0x4E00 + 3000))) * 3
    trained = tokenmill.train(texts=[text], vocab_size=1000)
    assert len(trained) == 1000
    assert trained.decode(trained.encode(text)) == text


def test_a_shortfall_is_reported():
    with pytest.warns(TokenmillWarning, match="has 259 tokens, not the 32,000"):
        assert len(tokenmill.train(texts=["abc", "abc"], vocab_size="32k")) == 259


@pytest.mark.filterwarnings("ignore:the vocabulary has")
def test_the_length_limit_is_inclusive_and_in_bytes():
    trained = tokenmill.train(texts=["é" * 40] * 2, max_token_bytes=8)
    assert max(len(trained.decode_bytes([i])) for i in range(trained.eos_id)) == 8


@pytest.mark.filterwarnings("ignore:the vocabulary has")
def test_the_container_does_not_change_the_tokenizer():
    sources = [f"def f{i}():\n\n\n    return {i}\n\n\nx = f{i}()\n" for i in range(20)]
    files = [write(f"src/{i:02}.py", source) for i, source in enumerate(sources)]
    joined, records = write("all.txt", EOT.join(sources)), write("all.jsonl", json_lines(sources))
    trained = {tokenmill.train(inputs) for inputs in (files, joined, records)}
    assert trained == {tokenmill.train(texts=sources)}
    assert trained.pop().token_to_id("ĊĊ")
