"""The native routines that scan bytes, each against its twin."""

import io
import json
import random
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tokenmill
import twins
from samples import strings_of
from tokenmill import _native
from tokenmill.arrays.spans import Spans
from tokenmill.corpus.readers.json_records import State
from tokenmill.corpus.records import Kind
from tokenmill.text.added_tokens import Finder
from tokenmill.text.characters import normal_form

UTF8_EDGES = [
    *(bytes([b]) for b in b"a\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5\xff")
]
nearly_text = st.lists(st.sampled_from([*UTF8_EDGES, b"seven b", "é中😀".encode() * 2])).map(
    b"".join
)


@given(st.lists(nearly_text | st.binary()))
def test_utf8_check_hash_and_join(texts):
    spans = Spans.of(texts)
    assert _native.valid_prefixes(spans).tolist() == list(map(twins.valid_prefix, texts))
    assert _native.hash_texts(spans).tolist() == list(map(twins.hash_text, texts))
    assert spans.take(np.arange(len(texts))[::-1]).joined() == b"".join(texts[::-1])
    places = [i for i, byte in enumerate(b"".join(texts)) if byte == 0x80]
    assert _native.find_byte(spans.data, 0x80).tolist() == places


@given(st.lists(st.sampled_from([b"\n", b"\r", b"a"])).map(b"".join))
def test_lines_lose_their_ends(text):
    data, lines = np.frombuffer(text, np.uint8), io.BytesIO(text).readlines()
    expected = [line.removesuffix(b"\n").removesuffix(b"\r") for line in lines]
    assert list(Spans(data, *_native.find_lines(data))) == expected


def test_utf8_check_on_every_short_sequence():
    texts = [
        b"x" * 9 + a + b + c + b"\x80" + b"x" * 9
        for a in UTF8_EDGES
        for b in UTF8_EDGES
        for c in UTF8_EDGES
    ]
    assert _native.valid_prefixes(Spans.of(texts)).tolist() == list(map(twins.valid_prefix, texts))


@given(
    st.lists(strings_of("ab<", 4).filter(bool).map(str.encode), min_size=1, unique=True),
    strings_of("ab<c").map(str.encode),
)
def test_token_finder(spellings, text):
    finds = Finder(spellings).find(Spans.of([text]))
    found = list(zip(finds.starts.tolist(), finds.spellings.tolist(), strict=True))
    assert found == twins.find_tokens(spellings, text)


def test_token_finder_on_long_texts(either_path):
    rng = random.Random(0)
    for _ in range(300):
        alphabet = b"abcdefghijklmnopqrst"[: rng.choice([2, 6, 20])]
        sizes = rng.choices(range(rng.randint(1, 2), 5), k=rng.choice([1, 3, 30]))
        spellings = list(dict.fromkeys(bytes(rng.choices(alphabet, k=size)) for size in sizes))
        parts = [*spellings, *(each[:-1] for each in spellings)]
        text = b"".join(rng.choice(parts) + b" " * rng.randrange(90) for _ in range(12))
        finds = Finder(spellings).find(Spans.of([text]))
        found = list(zip(finds.starts.tolist(), finds.spellings.tolist(), strict=True))
        assert found == twins.find_tokens(spellings, text)


def test_spans_outside_their_buffer_are_refused():
    with pytest.raises(ValueError, match="outside"):
        _native.join(Spans(np.zeros(4, np.uint8), np.array([2]), np.array([5])))


@given(st.lists(st.lists(st.binary()), min_size=1))
def test_the_texts_of_several_buffers_are_concatenated(parts):
    backwards = [Spans.of(part).take(slice(None, None, -1)) for part in parts]
    assert list(Spans.concatenate(backwards)) == [text for part in parts for text in part[::-1]]


def test_buffers_that_are_used_again_never_overlap():
    rng, held = random.Random(0), []
    for number in range(60):
        size = rng.choice([3, 5, 9, 17]) << 20
        texts = Spans.between(np.full(size, number, np.uint8), np.array([0, size]))
        held.append((number, _native.join(texts)))
        rng.shuffle(held)
        del held[rng.randrange(12) :]
        if number % 20 == 0:
            _native.release_idle_blocks()
        assert all(data[0] == data[-1] == expected for expected, data in held)


def native_field(line, field):
    lines = Spans.of([json.dumps({field: "an earlier line"}).encode(), line])
    states, kinds, values, starts, ends = _native.read_json_fields(lines, [field], 512)
    return State(states[1]), Kind(kinds[1]), Spans(values, starts[1:], ends[1:]).joined()


keys = st.sampled_from(["text", "a", "é", 'q"'])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner),
    max_leaves=8,
)


@given(st.dictionaries(keys, values), st.lists(keys, min_size=1, max_size=2), st.booleans())
def test_json_fields_equal_the_standard_parsers(record, path, escaped):
    line = json.dumps(record, ensure_ascii=escaped, indent=1 if escaped else None).encode()
    state, kind, value = native_field(line, ".".join(path))
    expected = record
    for key in path:
        expected = expected.get(key, ...) if isinstance(expected, dict) else ...
    assert state == State.GOOD
    if isinstance(expected, str):
        assert (kind, value) == (Kind.STRING, expected.encode())
    elif expected is ...:
        assert kind == Kind.MISSING
    else:
        assert kind == (Kind.NULL if expected is None else Kind.OTHER)
        assert json.dumps(json.loads(value)) == json.dumps(expected)


def test_damaged_json_is_judged_as_the_standard_parser_judges_it():
    rng, verdicts = random.Random(0), []
    good = r'{"n": [-0.5e+3, 10, true, {}, []], "text": "x", '
    good += r'"text": "a long\n\u00e9 \ud83d\ude00 \" end"}'
    for _ in range(20_000):
        line = list(good)
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(line))
            line[at : at + rng.randint(0, 1)] = rng.choice(["", *'{}[]",:\\ -.e0du\t'])
        line = "".join(line)
        state, kind, value = native_field(line.encode(), "text")
        try:
            text = json.loads(line).get("text")
            verdicts.append(text.encode() == value and (state, kind) == (State.GOOD, Kind.STRING))
        except UnicodeEncodeError:
            assert state == State.BAD_ESCAPE, line
        except AttributeError:
            assert state != State.GOOD or kind != Kind.STRING, line
        except json.JSONDecodeError as error:
            # A bad escape in a field that is not read is let pass.
            assert state != State.GOOD or "escape" in error.msg, line
    assert len(verdicts) > 2000
    assert all(verdicts)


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


def test_long_json_strings_with_escapes_anywhere(either_path):
    """Runs of backslashes and other escapes fall on every place of a window, its edges too."""
    rng = random.Random(12)
    texts = []
    for plain in (1, 10, 100):
        parts = ["a", "é", "\\", "\\\\\\", '"', "\n", "\x01"]
        weights = [8 * plain, plain, 3, 1, 2, 3, 0.05]
        texts += ["".join(rng.choices(parts, weights, k=rng.randrange(900))) for _ in range(300)]
    records = [json.dumps({"text": text, "more": text}, ensure_ascii=False) for text in texts]
    _, _, *values = _native.read_json_fields(Spans.of_strings(records), ["text"], 9)
    assert list(Spans(*values)) == [text.encode() for text in texts]
