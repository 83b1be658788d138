"""The syllable preset against its twin, and the faults of the script that it replaces."""

import json
import random
import string
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import syllable_twin as twin
import tokenmill
import twins
from samples import ASCII_PARTS, OTHER_PARTS, files_in, json_lines, random_text, tricky_text, write
from sizes import set_sizes
from syllable_samples import ENGLISH, TEXTS, build, outputs, rows_in
from tokenmill import InputError, TokenDataset, TokenmillWarning
from tokenmill.arrays.spans import Spans
from tokenmill.dataset.writer.encode import DocumentEncoder
from tokenmill.models.syllables.analyser import Analyser
from tokenmill.runtime import interpreters
from tokenmill.text.patterns import PATTERNS

CAPS = {"max_syllables": 70, "max_onsets": 9, "max_nuclei": 4, "max_codas": 7}


def shuffled(text, copies=12):
    """Its words in many orders, with counts on both sides of the minimum."""
    rng, words = random.Random(0), text.split(" ")
    return text + " ".join(rng.choices(words, k=copies * len(words)))


@pytest.mark.parametrize("workers", [1, 2, 5])
@pytest.mark.parametrize("language", TEXTS)
@pytest.mark.each_value_once
def test_files_equal_the_twins(language, workers, small_tasks):
    text = shuffled(TEXTS[language])
    build(text, workers=workers)
    assert outputs() == twin.files([text])


def test_caps_and_documents_equal_the_twins(small_tasks):
    documents = [shuffled(text, 2) for text in TEXTS.values()] * 2
    options = {"min_count": 3, "val_fraction": 0.3, **CAPS}
    tokenmill.build(write("in.jsonl", json_lines(documents)), "out", preset="syllable", **options)
    assert outputs() == twin.files(documents, **options)


def test_real_text_equals_the_twins(heldout):
    documents = [text[:300] for text in heldout[::9]]
    tokenmill.build(texts=documents, output="out", preset="syllable")
    assert outputs() == twin.files(documents)


def test_rows_worked_out_by_hand():
    build("Make 4 tables.\n\t", min_count=1, val_fraction=0)
    vocab = json.loads(Path("out/vocab.json").read_bytes())
    assert list(vocab["onset_to_id"])[3:] == ["<num>", "<punct>", "<special>", "bl", "m", "t"]
    assert list(vocab["nucleus_to_id"]) == ["<pad>", "", "<unk>", "a", "e"]
    assert list(vocab["coda_to_id"]) == ["<pad>", "", "<unk>", "ke", "s"]
    assert [(vocab["id_to_syllable"][str(i)], *rest) for i, *rest in rows_in("out").tolist()] == [
        ("make", 7, 3, 3, 0, 1, 0, 1, 1),
        ("<num_4>", 3, 1, 1, 0, 0, 1, 1, 1),
        ("ta", 8, 3, 1, 1, 0, 0, 0, 0),
        ("bles", 6, 4, 4, 3, 0, 0, 0, 1),
        ("<punct_.>", 4, 1, 1, 0, 0, 2, 0, 1),
        ("<char_\n>", 5, 1, 1, 0, 0, 3, 0, 1),
        ("<char_\t>", 5, 1, 1, 0, 0, 3, 0, 1),
    ]


@pytest.fixture(scope="module")
def trained():
    """A tokenizer, and the twin's vocabulary for the same text."""
    texts = [*TEXTS.values()]
    vocab = twin.vocabulary([t for text in texts for t in twin.tokens_of(text)], min_count=1)
    return tokenmill.train(texts=texts, preset="syllable", min_count=1), vocab


@given(tricky_text | st.text("İiIıẞßΣσςǅaEt \u0301", max_size=30))
def test_any_text_has_the_twins_rows(trained, text):
    tokenizer, vocab = trained
    assert tokenizer.encode(text) == [twin.row_of(token, vocab) for token in twin.tokens_of(text)]


def test_more_words_than_are_remembered(trained, monkeypatch):
    monkeypatch.setattr("tokenmill.models.syllables.analyser._MAX_CACHED_BYTES", 50)
    (tokenizer, vocab), rng = trained, random.Random(1)
    lengths = [*range(1, 20)] * 9 + [70, 600]
    words = ["".join(rng.choices("aeiStrn", k=rng.choice(lengths))) for _ in range(900)]
    for _ in range(4):
        text = " ".join(rng.choices(words, k=500))
        assert tokenizer.encode(text) == [twin.row_of(t, vocab) for t in twin.tokens_of(text)]


@pytest.mark.parametrize("name", ["spelling", "pyphen:it_IT"])
def test_other_interpreters_cut_words_alike(name, monkeypatch):
    if name != "spelling":
        pytest.importorskip("pyphen")
    rng, calls, call = random.Random(3), [], interpreters.call
    monkeypatch.setattr(interpreters, "call", lambda *a: calls.append(a) or call(*a))
    texts = ["".join(rng.choices("aeiStrnüЖ", k=rng.randint(1, 9))) for _ in range(1900)]
    words = Spans.of([text.encode() for text in [*texts, "\0", "\r\n", " ", "4 "]])

    def tokens(analyser):
        codes, offsets = analyser.analyse(words)
        keys = analyser.keys_from(0)
        return [(keys[code >> 4], code & 15) for code in codes.tolist()], offsets.tolist()

    alone, busy = tokens(Analyser(name)), Analyser(name)
    assert not calls
    with busy._lock.current:  # as if another thread were cutting
        assert tokens(busy) == alone
    interpreters.stop_idle()
    assert len(calls) == 1
    assert [key for key, _ in alone[0][-3:]] == ["<char_\0>", "<char_\n>", "<num_4>"]


def test_threads_share_the_remembered_words(trained, monkeypatch):
    monkeypatch.setattr("tokenmill.models.syllables.analyser._MAX_CACHED_BYTES", 3000)
    (tokenizer, vocab), rng = trained, random.Random(4)
    words = ["".join(rng.choices("aeoPlmn", k=rng.randint(1, 12))) for _ in range(2000)]
    texts = [" ".join(rng.choices(words, k=150)) for _ in range(40)]
    with ThreadPoolExecutor(4) as threads:
        rows = [*threads.map(tokenizer.encode, texts)]
    assert rows == [[twin.row_of(t, vocab) for t in twin.tokens_of(text)] for text in texts]


def test_the_splitter_equals_its_regex(either_path):
    rng, splitter = random.Random(2), PATTERNS["syllables"].splitter()
    for parts in [ASCII_PARTS, ASCII_PARTS + OTHER_PARTS] * 300:
        text = random_text(rng, parts, rng.randint(1, 400))
        assert splitter.split(text.encode()) == [*map(str.encode, twins.split("syllables", text))]


def test_prose_decodes_to_itself():
    dataset = build(ENGLISH * 10, val_fraction=0)
    assert dataset.text(0) == ENGLISH * 10
    assert not np.any(dataset.column("syllable_id") == 1)


def test_each_byte_that_is_not_utf8_is_a_row(trained):
    assert trained[0].tokens(b"the\xe4\xb8 \xff the") == ["the", "<unk>", "<unk>", "<unk>", "the"]


@given(st.data())
def test_known_words_decode_to_themselves_in_any_order(trained, data):
    known = [word.lower() for word in ENGLISH.split() if word.isalpha()]
    word = st.sampled_from([*known, *map(str.capitalize, known), "2048"])
    gap = st.sampled_from([" ", ", ", ".\n\n", "-", '? "', " (", "'s "])
    text = "".join(map("".join, data.draw(st.lists(st.tuples(word, gap)))))
    assert trained[0].decode(trained[0].encode(text)) == text


@pytest.mark.parametrize(
    ("text", "decoded"),
    [
        ("  the   river ", "the river "),
        ("the\r\nriver\r", "the\nriver\n"),
        ("RIVER", "RiVer"),
        ("Bight", "Bight"),  # unknown, but its three parts are known
        ("the zyzz £", "the <unk> <unk>"),
    ],
)
def test_limits_of_decoding(trained, text, decoded):
    assert trained[0].decode(trained[0].encode(text)) == decoded


@pytest.mark.parametrize("rows", [[1, 2], [[2] * 8], [[2, 1, 1, 1, 4, 0, 0, 0, 1]], [[-1] * 9]])
def test_foreign_rows_are_not_decoded(trained, rows):
    with pytest.raises(InputError):
        trained[0].decode(rows)


# The faults of the original, in the order of their causes.


@pytest.mark.parametrize("line", ["да, нет\n", "“so” it’s\n", "one two\r\n"])
def test_chunks_do_not_overlap(line, small_tasks):
    build(line * 500, workers=2)
    assert len(rows_in("out")) == 500 * len(list(twin.tokens_of(line)))


def test_ties_at_a_cap_go_by_key(small_tasks):
    for workers, words in [(1, ["ba ", "da ", "fa ", "ga "]), (5, ["ga ", "fa ", "da ", "ba "])]:
        text = "".join(word * 200 for word in words) + "za " * 201
        build(text, workers=workers, max_syllables=45, max_onsets=2, overwrite=True)
        vocab = json.loads(Path("out/vocab.json").read_bytes())
        assert [*vocab["syllable_to_id"]][-2:] == ["ba", "za"]
        assert [*vocab["onset_to_id"]][6:] == ["b", "z"]


@pytest.mark.parametrize(("text", "fraction"), [(ENGLISH, 0), ("a tiny text", 0.02)])
def test_an_empty_split_is_an_empty_file(text, fraction):
    build(text, val_fraction=fraction)
    assert outputs() == twin.files([text], fraction)
    assert Path("out/val_tokens.dat").stat().st_size == 0
    assert TokenDataset("out", "val").ids.shape == (0, 9)


@pytest.mark.parametrize("text", ["", "   ", "\ufeff"])
def test_empty_input_is_an_error(text, cli):
    assert cli("build", write("in.txt", text), "--preset", "syllable", "-o", "out").returncode == 1
    assert not Path("out").exists()


@pytest.mark.parametrize("fraction", ["-0.1", "1", "1.5"])
def test_a_wrong_fraction_is_refused_at_the_start(fraction, cli):
    options = ["--preset", "syllable", f"--val-fraction={fraction}", "-o", "out"]
    result = cli("build", "never-opened.txt", *options)
    assert (result.returncode, "--val-fraction" in result.stderr) == (2, True)
    assert not Path("out").exists()


def test_leftovers_do_no_harm_and_none_are_made():
    write("out/_temp/chunk_000000.npy", "left over")
    build(ENGLISH)
    assert outputs() == twin.files([ENGLISH])
    assert {path.name for path in Path("out").iterdir()} == {
        *outputs(),
        *["_temp", "manifest.json", "tokenizer", "train_tokens.offsets", "val_tokens.offsets"],
        *["origins.documents", "origins.files"],
    }
    assert files_in("out/_temp") == {"chunk_000000.npy": b"left over"}


def test_invalid_utf8_is_an_error_or_is_counted():
    latin = "so\nnaïve".encode("latin-1")
    with pytest.raises(InputError, match=r"in\.txt.*2"):
        build(latin)
    with pytest.warns(TokenmillWarning):
        dataset = build(latin, on_error="replace")
    assert dataset.manifest["counts"]["repairs"] == 1
    assert outputs() == twin.files(["so\nna\ufffdve"])


def test_a_bom_and_crlf_change_nothing(small_tasks):
    build("\ufeff" + (ENGLISH * 3).replace("\n", "\r\n"))
    assert outputs() == twin.files([ENGLISH * 3])


@pytest.mark.parametrize("layout", ["bin", "syllable"])
def test_rows_are_encoded_in_smaller_batches(layout, documents, monkeypatch):
    sizes, encode = [], DocumentEncoder.encode

    def noting(encoder, batch):
        sizes.append(batch.texts.lengths.sum())
        return encode(encoder, batch)

    monkeypatch.setattr(DocumentEncoder, "encode", noting)
    set_sizes(monkeypatch, task_bytes=1 << 15)
    path = write("a.jsonl", json_lines(documents * 3))
    tokenmill.build(path, "out", model="syllable", format=layout)
    assert sum(sizes) > 1 << 16 and max(sizes) <= 1 << 14


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_one_long_line_needs_little_memory():
    """10 million rows are 360 MB."""
    write("in.txt", "the river rose " * 1_250_000 + "河水上涨，" * 1_000_000)
    code = (
        "import tokenmill; tokenmill.build('in.txt', 'out', preset='syllable', workers=2);"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    assert int(subprocess.check_output([sys.executable, "-c", code])) < 300 * 1024
    Path("out/train_tokens.dat").unlink()


def test_digits_punctuation_and_the_newline_are_always_kept():
    tokenizer = build("words alone " * 20, max_syllables=1).tokenizer
    text = f"{string.digits}{string.punctuation}\n"
    assert tokenizer.decode(tokenizer.encode(text)) == text
    assert len(tokenizer) == 2 + 43


def test_caps_leave_out_the_reserved_ids():
    sizes = build(ENGLISH, min_count=1, **CAPS).columns
    assert [*sizes.values()][:4] == [70 + 2, 9 + 6, 4 + 3, 7 + 3]


def test_defaults_are_the_same_everywhere(cli):
    wanted = {"min_count": 10, "max_syllables": 32768, "max_onsets": 1500}
    wanted |= {"max_nuclei": 500, "max_codas": 2000}
    recipe = build(ENGLISH).manifest["recipe"]
    cli("train", "in.txt", "--model", "syllable", "-o", "alone")
    assert recipe.items() >= (wanted | {"val_fraction": 0.02}).items()
    assert json.loads(Path("alone/recipe.json").read_bytes()).items() >= wanted.items()


def test_vowels_of_other_alphabets_are_nuclei():
    build("été привет λόγος yes queen", min_count=1)
    nuclei = json.loads(Path("out/vocab.json").read_bytes())["nucleus_to_id"]
    assert [*nuclei][3:] == ["uee", "ye", "é", "ο", "ό", "е", "и"]
