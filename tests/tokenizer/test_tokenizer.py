import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

import oracle
import tokenmill
import twins
from repeats import quick_and_slow
from samples import ASCII_PARTS, EOT, OTHER_PARTS, TRAINABLE, prose, random_text, tricky_text
from tokenmill import InputError, UsageError, _native
from tokenmill.arrays.spans import Spans, offsets_of
from tokenmill.text.utf8 import to_spans


@pytest.mark.parametrize("shuffled", [False, True], ids=["in order", "shuffled"])
@quick_and_slow("rounds", [30], [120])
def test_segmenter_equals_its_twin_on_random_merges(shuffled, rounds):
    """Words are made of tokens, to meet many merges, and long enough for every method."""
    rng = random.Random(6)
    for _ in range(rounds):
        tokens, merges = list("abc"[: rng.randint(1, 3)]), []
        for _ in range(rng.randint(1, 40)):
            pair = rng.choice(tokens), rng.choice(tokens)
            if len(joined := "".join(pair)) < 90:
                merges.append(pair)
                tokens += [joined] * (joined not in tokens)
        if shuffled:
            rng.shuffle(merges)
        ids = [[tokens.index(token) for token in (a, b, a + b)] for a, b in merges]
        table = Spans.of([token.encode() for token in tokens])
        segmenter = _native.BpeSegmenter(table, np.array(ids, np.uint32).ravel(), False)
        encoder = _native.WordEncoder16(_native.Splitter(), segmenter)
        for size in (1, 3, 10, 40):
            word = "".join(rng.choices(tokens, k=size))[:400]
            ours = [tokens[i] for i in encoder.encode_one(word.encode())]
            assert ours == twins.segment(word, merges), (word, merges)


@pytest.mark.parametrize("order", ["learned", "shuffled", "every pair"])
@quick_and_slow("rounds", [40], [150])
def test_segmenter_equals_its_twin_where_merges_cross_characters(order, either_path, rounds):
    """The characters share bytes, and merges join parts of them before and after they form."""
    rng = random.Random(8)
    for _ in range(rounds):
        characters = rng.sample(" aпр¿中丸渭😀", rng.randint(1, 5))
        words = ["".join(rng.choices(characters, k=size)).encode() for size in (2, 4, 7, 20, 50)]
        words = [[bytes([byte]) for byte in word] for word in (*words, words[3][1:-1])]
        tokens, merges, sample = [bytes([byte]) for byte in range(256)], [], words[3] + words[2]
        while len(sample) > 1 and len(merges) < 25:
            merges.append(rng.choice(list(pairwise(sample))))
            tokens += {b"".join(merges[-1])}.difference(tokens)
            sample = twins.segment(sample, merges[-1:])
        if order == "shuffled":
            rng.shuffle(merges)
        elif order == "every pair":  # as from a rank file, whose ranks may be in any order
            tokens[260:] = rng.sample(tokens[260:], len(tokens[260:]))
            cuts = ((token[:at], token[at:]) for token in tokens for at in range(1, len(token)))
            merges = [pair for pair in cuts if set(pair).issubset(tokens)]
        ids = [[tokens.index(token) for token in (a, b, a + b)] for a, b in merges]
        whole_words = rng.random() < 0.3
        segmenter = _native.BpeSegmenter(
            Spans.of(tokens), np.array(ids, np.uint32).ravel(), whole_words
        )
        encoder = _native.WordEncoder16(_native.Splitter(), segmenter)
        for parts in (*words, [bytes([byte]) for byte in tokens[-1]]):
            word = b"".join(parts)
            expected = [word] if whole_words and word in tokens else twins.segment(parts, merges)
            assert [tokens[i] for i in encoder.encode_one(word)] == expected, (word, merges)


@pytest.mark.parametrize("pattern", TRAINABLE)
def test_ids_equal_those_of_tokenizers(pattern, documents):
    rng = random.Random(7)
    trained = tokenmill.train(texts=documents, pattern=pattern, vocab_size=1200)
    texts = prose(50, seed=1) + [
        random_text(rng, [*ASCII_PARTS, *OTHER_PARTS, EOT], 60) for _ in range(200)
    ]
    for special_text in ("text", "parse"):
        expected = list(map(oracle.encoder(trained, special_text == "parse"), texts))
        assert [trained.encode(text, special_text=special_text) for text in texts] == expected
        assert [
            ids.tolist() for ids in trained.encode_batch(texts, special_text=special_text)
        ] == expected


def test_the_cache_stays_right_when_it_grows_and_overflows(tokenizer):
    rng = np.random.default_rng(0)
    letters = rng.choice(
        np.frombuffer(b"etaoinshrdlu ", np.uint8), 1 << 23, p=[0.078] * 12 + [0.064]
    )
    text = letters.tobytes()
    ids = tokenizer.encode_batch([text, text[:20_000]], workers=1)
    assert tokenizer.decode_bytes(ids[0]) == text
    assert ids[1].tolist() == oracle.encoder(tokenizer)(text[:20_000].decode())


@given(st.binary() | tricky_text.map(str.encode))
def test_any_bytes_survive(tokenizer, data):
    assert tokenizer.decode_bytes(tokenizer.encode(data)) == data


def test_a_large_batch_is_shared_and_keeps_its_order(tokenizer, documents):
    texts = [*documents, ""] * 20
    batch = tokenizer.encode_batch(iter(texts), workers=3)
    assert len(batch) == len(texts)
    assert batch.ids.dtype == "uint16"
    assert [ids.tolist() for ids in batch] == list(map(tokenizer.encode, texts))
    assert len(tokenizer.encode_batch([])) == 0


def test_tokens_and_look_ups(tokenizer):
    assert "".join(tokenizer.tokens("a é")) == "aĠÃ©"
    assert [tokenizer.token_to_id(tokenizer.id_to_token(i)) for i in range(700)] == list(range(700))
    assert tokenizer.token_to_id("no such token") is None
    assert tokenizer.id_to_token(700) is tokenizer.id_to_token(-1) is None
    assert (len(tokenizer), tokenizer.vocab_size, tokenizer.eos_id) == (700, 700, 698)


def test_a_specials_spelling_is_text_unless_parsed(tokenizer):
    text = f"a{EOT}b"
    assert tokenizer.eos_id not in tokenizer.encode(text)
    assert tokenizer.encode(text, special_text="parse") == [97, 698, 98]
    assert tokenizer.decode([97, 698, 98]) == text
    with pytest.raises(InputError, match="spells the special"):
        tokenizer.encode(text, special_text="error")
    with pytest.raises(UsageError):
        tokenizer.encode(text, special_text="allow")


def test_a_special_outside_ascii_decodes_to_itself(documents):
    with pytest.warns(tokenmill.TokenmillWarning, match="garble '<é>'"):
        trained = tokenmill.train(texts=documents, vocab_size=300, special={"<é>", "<a b>"})
    assert list(trained.special_tokens) == [EOT, "<a b>", "<é>"]
    assert trained.decode(trained.encode("<é><a b>", special_text="parse")) == "<é><a b>"


def test_decoding_refuses_what_is_not_an_id(tokenizer):
    for ids in ([700], [-1], [1.5], [[1, 2]], [[1], [1, 2]]):
        with pytest.raises(InputError):
            tokenizer.decode(ids)
    assert tokenizer.decode([]) == ""
    assert tokenizer.decode([0xC3]) == "\ufffd"


def test_encoding_refuses_what_is_not_text(tokenizer):
    with pytest.raises(InputError, match="surrogate at index 1"):
        tokenizer.encode("a\ud800")
    with pytest.raises(InputError, match="NoneType"):
        tokenizer.encode_batch(["a", None])
    with pytest.raises(UsageError):
        tokenizer.encode_batch("one text")


@pytest.mark.parametrize("view", [lambda buffer: buffer, memoryview], ids=["bytearray", "view"])
def test_a_batch_may_come_through_one_buffer(tokenizer, view):
    texts = [b"first", b"other"]

    def refilled():
        buffer = bytearray(5)
        for text in texts:
            buffer[:] = text
            yield view(buffer)

    batch = tokenizer.encode_batch(refilled())
    assert [ids.tolist() for ids in batch] == list(map(tokenizer.encode, texts))


def test_pickled_saved_and_shared_tokenizers_agree(tokenizer, documents):
    expected = list(map(tokenizer.encode, documents))
    tokenizer.save("saved")
    for copy in (pickle.loads(pickle.dumps(tokenizer)), tokenmill.load("saved")):
        assert copy == tokenizer
        with ThreadPoolExecutor(4) as threads:
            batches = threads.map(copy.encode_batch, [documents] * 8)
            assert all([ids.tolist() for ids in batch] == expected for batch in batches)


def test_strings_of_every_width_become_their_utf8():
    rng = random.Random(9)
    alphabets = [
        "ab \0\x7f",
        "abc\x80ÿ",
        "abc\u07ff\u0800\ud7ff\ue000\uffff",
        "abé中\U00010000\U0010ffff",
    ]
    texts = [
        "a" * rng.randrange(40) + "".join(rng.choices(alphabet, k=rng.randrange(40)))
        for alphabet in alphabets * 50
    ]
    assert list(to_spans([*texts, b"\xff"])) == [*map(str.encode, texts), b"\xff"]
    for surrogate in "\ud800\udfff":
        with pytest.raises(tokenmill.InputError, match="surrogate at index 20"):
            to_spans(["a", "a" * 20 + surrogate + "😀" * 20])


@pytest.mark.parametrize("encoder_type", [_native.WordEncoder16, _native.WordEncoder32])
def test_threads_get_right_ids_while_their_cache_fills_and_is_replaced(encoder_type):
    """Without merges, the ids are the bytes. Words lie on both sides of each limit of a slot."""
    rng = np.random.default_rng(10)
    lengths = rng.choice([1, 3, 4, 5, 8, 9, 15, 16, 17, 40, 512, 513], 30_000)
    words = Spans.between(rng.choice(np.uint8([0, 97, 255]), lengths.sum()), offsets_of(lengths))
    tokens = Spans.of([bytes([byte]) for byte in range(256)])
    segmenter = _native.BpeSegmenter(tokens, np.empty(0, np.uint32), False)
    encoder = encoder_type(_native.Splitter(), segmenter)

    def check(picks):
        texts = words.take(picks)
        ids, ends = encoder.encode(texts, np.full(len(texts), -1))
        assert np.array_equal(ids, np.frombuffer(texts.joined(), np.uint8))
        assert np.array_equal(ends, np.cumsum(texts.lengths))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check, rng.integers(len(words), size=(12, 5000))))


def test_the_shortcut_for_one_text_gives_the_ids_of_tokenizers(documents, tmp_path):
    """It must not be taken for a text that is not normalized, or that has an added token."""
    tokenmill.train(texts=documents, vocab_size=400, normalize="nfkc").save(tmp_path)
    theirs = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    theirs.add_tokens(["\ufb01x", "%", tokenizers.AddedToken("\ufb02y", normalized=False)])
    theirs.save(str(tmp_path / "added.json"))
    ours = tokenmill.load(tmp_path / "added.json")
    rng = random.Random(11)
    parts = ["fi", "\ufb01", "fl", "\ufb02", "x", "y", "%", " ", "e", "\u0301", "é", "中"]
    for _ in range(500):
        text = "".join(rng.choices(parts, k=rng.randrange(5)))
        assert ours.encode(text) == theirs.encode(text).ids, text
