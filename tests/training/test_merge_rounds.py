"""The core makes many merges at once, on several threads. They must be those of one at a time."""

import random

import numpy as np
import pytest

import twins
from tokenmill import _native
from tokenmill.arrays.spans import Spans
from tokenmill.models.byte_alphabet import BYTES_IN_ORDER

ALPHABET = [bytes([byte]) for byte in BYTES_IN_ORDER]


def learn(counts, max_merges, threads, by_character=False, max_token_bytes=0, forbidden=()):
    # Beyond 256 symbols, the first count of pairs is made as the later ones are.
    alphabet = [*ALPHABET[:94], *(chr(256 + i).encode() for i in range(200))]
    tokens = alphabet if by_character else list(ALPHABET)
    pairs = _native.learn_merges(
        Spans.of(list(counts)),
        np.array(list(counts.values()), np.uint64),
        alphabet=tokens,
        by_character=by_character,
        by_token=False,
        first_inner=len(tokens),
        max_merges=max_merges,
        min_count=1,
        max_token_bytes=max_token_bytes,
        forbidden=forbidden,
        report=lambda merges: None,
        threads=threads,
    )
    merges = []
    for left, right in pairs.reshape(-1, 2).tolist():
        merges.append((tokens[left], tokens[right]))
        tokens.append(tokens[left] + tokens[right])
    return merges


def random_counts(rng, words, letters, weights):
    spelled = (bytes(rng.choices(letters, k=rng.randint(1, 12))) for _ in range(words))
    return {word: rng.choice(weights) for word in spelled}


@pytest.mark.parametrize("seed", range(40))
def test_rounds_equal_single_merges(seed):
    rng = random.Random(seed)
    letters = b"abcdefghijkl"[: rng.randint(2, 12)]
    weights = rng.choice([[1], [1, 2, 3], [1, 1, 1, 300, 10**6, 10**12]])
    counts = random_counts(rng, rng.choice([1, 10, 80]), letters, weights)
    # A forbidden pair stays common, and what replaces it can get ahead of the rest of a round.
    forbidden = [bytes(rng.choices(letters, k=rng.randint(2, 3))) for _ in range(seed % 3 * 8)]
    options = {"forbidden": forbidden, "max_token_bytes": rng.choice([0, 0, 4])}
    expected = twins.learn_merges(counts, 60, **options)
    for threads in (1, 2, 5):
        assert learn(counts, 60, threads, by_character=seed % 2 == 1, **options) == expected


@pytest.mark.parametrize("by_character", [False, True])
def test_any_number_of_threads_learns_the_same(by_character):
    rng = random.Random(1)
    counts = random_counts(rng, 8000, b"aaabbcdefghijklmnopqrstu", [1, 1, 2, 9, 4000])
    counts[b"ab" * 20_000] = 1
    alone = learn(counts, 5000, 1, by_character)
    assert len(alone) == 5000
    for threads in (2, 3):
        assert learn(counts, 5000, threads, by_character) == alone
