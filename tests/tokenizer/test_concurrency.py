"""One tokenizer, shared by threads, forks and pickles."""

import multiprocessing
import os
import pickle
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import tokenmill
from samples import prose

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


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_fork_while_another_thread_cuts_syllables():
    parent, is_cutting, has_forked = os.getpid(), threading.Event(), threading.Event()

    def in_halves(word):
        if word == "slow" and os.getpid() == parent:
            is_cutting.set()
            has_forked.wait()
        return [half for half in (word[:2], word[2:]) if half]

    tokenizer = tokenmill.train(texts=["some words"], model="syllable", syllabifier=in_halves)
    twin = tokenmill.train(texts=["some words"], model="syllable", syllabifier=in_halves)
    texts = ["words that are new"]
    expected = twin.encode_batch(texts).ids.tolist()
    child = multiprocessing.get_context("fork").Process(
        target=check_in_child, args=(tokenizer, texts, expected), daemon=True
    )
    with ThreadPoolExecutor(1) as pool:
        pool.submit(tokenizer.encode, "slow")
        try:
            assert is_cutting.wait(60)
            child.start()
        finally:
            has_forked.set()
    child.join(60)
    assert child.exitcode == 0
