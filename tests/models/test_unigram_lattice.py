"""Unigram's loops in the core, against slow twins and on any number of threads."""

import random
from collections import Counter, defaultdict

import numpy as np
import pytest

from tokenmill import _native
from tokenmill.arrays.spans import Spans


def random_words(seed, how_many):
    rng = random.Random(seed)
    letters = rng.choice(["ab", "abcde", "aé中😀\0"])
    lengths = rng.choices([1, 2, 3, 5, 5, 5, 8, 17, 48], k=how_many)
    return {"".join(rng.choices(letters, k=k)): rng.choice([1, 1, 2, 90]) for k in lengths}


def lattice_of(words, max_seeds, threads):
    """A lattice, and a function that gives its pieces with their counts."""
    codes, offsets = _native.decode_words(Spans.of([word.encode() for word in words]))
    counts = np.array([*words.values()], np.uint64)
    lattice, text = (
        _native.UnigramLattice(codes, offsets, counts, max_seeds, threads),
        "".join(words),
    )
    return lattice, lambda: [
        (text[at : at + size], count)
        for at, size, count in lattice.pieces().reshape(-1, 3).tolist()
    ]


def twin_seeds(words, max_seeds):
    counts, followers = Counter(), defaultdict(set)
    for word, count in words.items():
        for start in range(len(word)):
            longest = word[start : start + 16]
            for size in range(1, len(longest) + 1):
                counts[longest[:size]] += count
                followers[longest[:size]].add(longest[size : size + 1])
    longer = [
        text
        for text, after in followers.items()
        if len(text) > 1 and counts[text] > 1 and (len(after) > 1 or "" in after)
    ]
    longer.sort(key=lambda text: (-counts[text] * len(text), text))
    return [(text, counts[text]) for text in sorted(set("".join(words))) + longer[:max_seeds]]


def chances_of_rests(word, chances):
    rests = [0.0] * len(word) + [1.0]
    for at in reversed(range(len(word))):
        ends = range(at + 1, min(len(word), at + 16) + 1)
        rests[at] = sum(chances.get(word[at:end], 0) * rests[end] for end in ends)
    return rests


def twin_expected(words, chances):
    expected = dict.fromkeys(chances, 0.0)
    mirrored = {text[::-1]: chance for text, chance in chances.items()}
    for word, count in words.items():
        rests = chances_of_rests(word, chances)
        beginnings = chances_of_rests(word[::-1], mirrored)[::-1]
        for at in range(len(word)):
            for end in range(at + 1, min(len(word), at + 16) + 1):
                if (text := word[at:end]) in chances:
                    expected[text] += count * beginnings[at] * chances[text] * rests[end] / rests[0]
    return [*expected.values()]


def twin_alternative(piece, scores):
    best = [0.0]
    for end in range(1, len(piece) + 1):
        starts = [at for at in range(end) if piece[at:end] in scores and end - at < len(piece)]
        best.append(max((best[at] + scores[piece[at:end]] for at in starts), default=-np.inf))
    return best[-1]


@pytest.mark.parametrize("seed", range(6))
def test_seeds_and_each_round_of_pruning_equal_the_twins(seed):
    words, rng = random_words(seed, [1, 30, 300][seed % 3]), np.random.default_rng(seed)
    max_seeds = [400, 25][seed % 2]
    lattice, pieces = lattice_of(words, max_seeds, threads=1 + seed)
    assert pieces() == twin_seeds(words, max_seeds)
    for _ in range(3):
        texts = [text for text, _ in pieces()]
        values = rng.uniform(0.1, 1, len(texts))
        by_text = dict(zip(texts, values.tolist(), strict=True))
        expected = lattice.expect(values, 1e12) / 1e12
        assert expected == pytest.approx(twin_expected(words, by_text), abs=1e-7)
        alternatives = [twin_alternative(text, by_text) for text in texts]
        assert lattice.alternatives(values) == pytest.approx(alternatives)
        mask = [len(text) == 1 or rng.random() < 0.5 for text in texts]
        lattice.keep(np.array(mask, np.uint8))
        assert [text for text, _ in pieces()] == [*np.array(texts, object)[mask]]


def test_no_result_depends_on_the_threads():
    words = random_words(7, 20_000)

    def results(threads):
        lattice, pieces = lattice_of(words, 10_000, threads)
        lattice.keep(np.array([len(text) % 3 for text, _ in pieces()], np.uint8))
        values = 1 / np.arange(2, len(pieces()) + 2)
        return pieces(), lattice.expect(values, 1e9).tolist(), lattice.alternatives(values).tolist()

    assert results(1) == results(2) == results(9)


@pytest.mark.parametrize(
    ("word", "segments"),
    [
        (" ab.,a", [" ab", ".,", "a"]),
        (" .ab", [" .", "ab"]),
        ("a?b ?é", ["a", "b", " ", "é"]),  # ? is not in the alphabet
        ("é" * 100, ["é" * 48, "é" * 48, "é" * 4]),
    ],
)
def test_segments(word, segments):
    kinds = np.zeros(256, np.uint8)
    kinds[[*map(ord, " .,abé")]] = 1, 1, 1, 2, 2, 2
    counter, copies = _native.WordCounter(), 20_000
    words = Spans.of([word.encode()] * copies)
    _native.count_segments(words, np.full(copies, 3, np.uint64), kinds, counter, 3)
    data, offsets, counts = counter.finish(1)
    found = dict(zip(Spans.between(data, offsets), counts.tolist(), strict=True))
    assert found == {text.encode(): 3 * copies * n for text, n in Counter(segments).items()}
