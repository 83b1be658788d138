"""Small inputs on which other tools fail."""

import gzip
import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import oracle
import tokenmill
from samples import EOT, json_lines, merges_of, read, write
from tokenmill import InputError, TokenDataset, TokenmillWarning, WordCounts

pytestmark = pytest.mark.filterwarnings("ignore:the vocabulary has")


def test_a_count_beyond_32_bits_does_not_wrap():
    counts = WordCounts.from_dict({"xy": 2**31 + 1, "ab": 5, "pq": 2**32 + 1})
    assert merges_of(tokenmill.train(counts=counts)) == [("p", "q"), ("x", "y"), ("a", "b")]


@pytest.mark.parametrize(
    "text",
    ["".join(random.Random(0).choices("ACGT", k=250_000)), "a" * 10**6, " " * 2 * 10**6 + "x"],
    ids=["DNA", "one letter", "spaces"],
)
@pytest.mark.parametrize("pattern", ["qwen3.5", "o200k"])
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


@pytest.mark.parametrize(
    "text",
    ["Total: 42 €", "猫", "def f():\n\tif x:\n        pass\n", "x²", "می\u200cخواهم", "\x04"],
)
def test_unseen_and_delicate_text_is_lossless(text):
    trained = tokenmill.train(texts=["plain ascii text"] * 3)
    assert trained.decode(trained.encode(text)) == text
    assert trained.encode(text) == oracle.encoder(trained)(text)


def test_an_end_token_on_every_line_separates_and_is_not_learned():
    dataset = tokenmill.build(write("a.txt", f"a small story{EOT}\n" * 50), "out", val_fraction=0)
    assert len(dataset) == 50
    assert np.count_nonzero(dataset.ids == dataset.tokenizer.eos_id) == 50
    assert not any(set(a + b) & set("<|dfx>") for a, b in merges_of(dataset.tokenizer))


def test_a_record_cannot_forge_a_boundary(tokenizer):
    dataset = tokenmill.encode(
        write("a.jsonl", json_lines([f"a{EOT}b"])), tokenizer, "out", val_fraction=0
    )
    assert np.flatnonzero(dataset.ids == tokenizer.eos_id).tolist() == [len(dataset.ids) - 1]
    assert dataset.manifest["counts"]["special_spellings"] == 1


def test_many_characters_do_not_exceed_the_size():
    text = " ".join(map(chr, range(0x4E00, 0x4E00 + 3000))) * 3
    trained = tokenmill.train(texts=[text], vocab_size=1000)
    assert len(trained) == 1000
    assert trained.decode(trained.encode(text)) == text


def test_a_shortfall_is_reported():
    with pytest.warns(TokenmillWarning, match="has 259 tokens, not the 32,000"):
        assert len(tokenmill.train(texts=["abc", "abc"], vocab_size="32k")) == 259


def test_the_length_limit_is_inclusive_and_in_bytes():
    trained = tokenmill.train(texts=["é" * 40] * 2, max_token_bytes=8)
    assert max(len(trained.decode_bytes([i])) for i in range(trained.eos_id)) == 8


def test_long_lines_are_not_skipped(tokenizer):
    lines = ["short line"] * 1000 + ["слово " * 550] * 200
    assert read(write("a.txt", "\n".join(lines)), tokenizer, documents="line")[0] == lines


def test_the_default_pattern_keeps_marks_in_words():
    assert tokenmill.count(texts=["किसान खेतों में पानी देते हैं"]).total == 6


def test_the_container_does_not_change_the_tokenizer():
    sources = [f"def f{i}():\n\n\n    return {i}\n\n\nx = f{i}()\n" for i in range(20)]
    files = [write(f"src/{i:02}.py", source) for i, source in enumerate(sources)]
    joined, records = write("all.txt", EOT.join(sources)), write("all.jsonl", json_lines(sources))
    trained = {tokenmill.train(inputs) for inputs in (files, joined, records)}
    assert trained == {tokenmill.train(texts=sources)}
    assert trained.pop().token_to_id("ĊĊ")


def test_encodings_and_compression_are_told_by_content(tokenizer):
    for data in ("naïve\n".encode("utf-16"), gzip.compress("naïve\n".encode())):
        assert read(write("a.txt", data), tokenizer)[0] == ["naïve\n"]
    with pytest.raises(InputError, match=r"a\.txt, line 2: byte 0xEF.*UTF-8"):
        read(write("a.txt", "first\nnaïve\n".encode("latin-1")), tokenizer)


def test_an_empty_document_is_skipped_and_counted(tokenizer):
    inputs = [write("a.jsonl", json_lines(["a", "", "b"])), write("empty.txt", "")]
    texts, counts = read(inputs, tokenizer)
    assert (texts, counts["skipped"]) == (["a", "b"], {"empty": 2})


@pytest.mark.parametrize(("highest", "dtype"), [(65535, "uint16"), (65536, "uint32")])
def test_the_width_follows_the_highest_id_even_of_an_added_token(tokenizer, highest, dtype):
    tokenizer.save("tok")
    document = json.loads(Path("tok/tokenizer.json").read_bytes())
    document["model"]["vocab"] |= {f"filler{i}": i for i in range(700, highest)}
    document["added_tokens"].append(
        document["added_tokens"][0] | {"id": highest, "content": "<end>"}
    )
    write("tok/tokenizer.json", json.dumps(document))
    tokenmill.encode(texts=["z"], tokenizer="tok", output="out", separator="<end>", val_fraction=0)
    assert np.fromfile("out/train.bin", dtype).tolist() == [122, highest]


def test_the_separator_is_the_tokenizers_own(documents):
    dataset = tokenmill.build(
        texts=documents, output="out", vocab_size=300, eos="</s>", special=[EOT]
    )
    again = tokenmill.encode(texts=documents, tokenizer="out", output="again")
    assert dataset[0][-1] == again[0][-1] == dataset.tokenizer.special_tokens["</s>"]


def test_duplicates_never_straddle_the_split(tokenizer, documents):
    tokenmill.encode(texts=documents * 5, tokenizer=tokenizer, output="out", val_fraction=0.2)
    train, val = (
        {ids.tobytes() for ids in TokenDataset("out", split)} for split in ("train", "val")
    )
    assert val
    assert not train & val


def test_only_lf_ends_a_line(tokenizer):
    lines = ["a\rb", "c\u2028d\x85e\x0cf"]
    assert read(write("a.txt", "\r\n".join(lines)), tokenizer, documents="line")[0] == lines
