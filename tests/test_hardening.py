"""Threads, forks, pickles, hostile text, and the edges of the vector path."""

import json
import multiprocessing
import pickle
import random
import threading
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest

import tokenmill
import twins
from samples import prose
from tokenmill import _native
from tokenmill.spans import Spans
from tokenmill.text.characters import normal_form

MODELS = ["bpe", "char-bpe", "wordpiece", "unigram", "word", "char", "syllable"]


@pytest.fixture(scope="module", params=MODELS)
def any_tokenizer(request, documents):
    options = {} if request.param == "syllable" else {"vocab_size": 400}
    options |= {"normalize": "nfkc"} if request.param == "unigram" else {}
    return tokenmill.train(texts=documents, model=request.param, **options)


def test_threads_share_one_tokenizer(any_tokenizer):
    texts = [" ".join(prose(30, seed)) for seed in range(1, 9)]
    expected = list(map(pickle.loads(pickle.dumps(any_tokenizer)).encode, texts))

    def work(seed):
        order = random.Random(seed).sample(range(8), 8)
        batch = any_tokenizer.encode_batch([texts[i] for i in order])
        singly = [any_tokenizer.encode(texts[i]) for i in order]
        return [ids.tolist() for ids in batch] == singly == [expected[i] for i in order]

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(6)))


def check_in_child(tokenizer, texts, expected):
    assert tokenizer.encode_batch(texts, workers=2).ids.tolist() == expected


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_fork_in_the_middle_of_other_threads_work(any_tokenizer, documents):
    texts, done = prose(40, seed=9), threading.Event()
    expected = pickle.loads(pickle.dumps(any_tokenizer)).encode_batch(texts).ids.tolist()

    def keep_busy():
        while not done.is_set():
            any_tokenizer.encode_batch(documents[:9])

    (busy := threading.Thread(target=keep_busy)).start()
    fork = multiprocessing.get_context("fork")
    children = [
        fork.Process(target=check_in_child, args=(any_tokenizer, texts, expected), daemon=True)
        for _ in range(3)
    ]
    for child in children:
        child.start()
    done.set()
    busy.join()
    for child in children:
        child.join(120)
    assert [child.exitcode for child in children] == [0] * 3


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD"])
def test_long_texts_get_pythons_normal_form(form):
    marks = "\u0301\u0323\u0308\u0344\u0f73\u0f71\uff9e\u05b0"
    for seed in range(40):
        letters = "aệﬁか각\u1100\u1161\u11a8\u0b47\u0b3e" + marks * seed
        text = "".join(random.Random(seed).choices(letters, k=600))
        assert normal_form(form, text) == unicodedata.normalize(form, text)


def test_a_million_marks_on_one_letter_are_put_in_order(documents):
    tokenizer = tokenmill.train(texts=documents, vocab_size=300, normalize="nfc")
    ids = tokenizer.encode("q" + "\u0301\u0323" * 500_000)
    assert tokenizer.decode(ids) == "q" + "\u0323" * 500_000 + "\u0301" * 500_000


def test_utf8_faults_at_every_place_in_a_window(either_path):
    faults = [b"\x80", b"\xc0\x80", b"\xc2", b"\xe0\x9f\x80", b"\xed\xa0\x80", b"\xe4\xb8"]
    texts = [
        b"x" * shift + filler.encode() * 20 + fault + filler.encode() * 70
        for shift in range(66)
        for filler in "aé中😀"
        for fault in [*faults, b"\xf4\x90\x80\x80", b"\xed\x9f\xbf", b"\xe0\xa0\x80"]
    ]
    assert _native.valid_prefixes(Spans.of(texts)).tolist() == list(map(twins.valid_prefix, texts))


def test_json_escapes_at_every_place_in_a_window(either_path):
    ends = ["\n", '"', "\\", "\\n", "\t\r\b\f/", "\1", "é", "😀"]
    texts = ["x" * shift + end * 2 + "y" * 70 + end for shift in range(131) for end in ends]
    for escaped in (False, True):
        lines = [json.dumps({"text": text, "after": 1}, ensure_ascii=escaped) for text in texts]
        states, _, *found = _native.read_json_fields(
            Spans.of([*map(str.encode, lines)]), ["text"], 9
        )
        assert not states.any() and [text.decode() for text in Spans(*found)] == texts
    broken = [b'{"text": "' + b"x" * shift + b"\t" + b"y" * 70 + b'"}' for shift in range(70)]
    assert _native.read_json_fields(Spans.of(broken), ["text"], 9)[0].all()
