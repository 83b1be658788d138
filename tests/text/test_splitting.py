import random
import runpy
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import oracle
import tokenmill
import twins
from repeats import quick_and_slow
from samples import ASCII_PARTS, OTHER_PARTS, SCANNED, random_text, tricky_text
from tokenmill import InputError, UsageError
from tokenmill.text.patterns import PATTERNS, pattern_for

ROOT = Path(__file__).parents[2]


@pytest.fixture
def path(either_path):
    uses_vectors = PATTERNS["gpt2"].splitter().vectors
    if either_path == "vector" and not uses_vectors:
        pytest.skip("this CPU has no vector path")
    assert uses_vectors == (either_path == "vector")


@pytest.mark.parametrize("name", SCANNED)
@given(text=tricky_text)
def test_scanner_equals_its_twin(name, path, text):
    expected = [word.encode() for word in twins.split(name, text)]
    assert PATTERNS[name].splitter().split(text.encode()) == expected


@pytest.mark.parametrize("name", SCANNED)
@quick_and_slow("rounds", [100], [500])
def test_scanner_equals_tokenizers_on_generated_text(name, path, rounds):
    rng, ours, theirs = random.Random(1), PATTERNS[name].splitter(), oracle.splitter(name)
    for parts in [ASCII_PARTS] * 2 * rounds + [ASCII_PARTS + OTHER_PARTS] * rounds:
        text = random_text(rng, parts, rng.randint(1, 200))
        assert ours.split(text.encode()) == oracle.split(theirs, text), repr(text)


def test_every_code_point_has_the_kind_that_tokenizers_gives_it():
    # Under o200k, these neighbours tell all eight kinds apart.
    codes = [c for c in range(sys.maxunicode + 1) if not 0xD800 <= c < 0xE000]
    codes = [c for c in codes if c < 0x32400 or 0xE0000 <= c < 0xE0200 or c % 101 == 0]
    text = "".join(f"a{c}Aa1{c}1!!{c}" for c in map(chr, codes))
    ours, regex = PATTERNS["o200k"].splitter(), pattern_for(f"(?:{oracle.REGEXES['o200k']})")
    assert ours.split(text.encode()) == regex.splitter().split(text.encode())
    sample = text[::7][:200_000]
    assert ours.split(sample.encode()) == oracle.split(oracle.splitter("o200k"), sample)


@quick_and_slow(
    "name", ["native/support/unicode_kinds.inc"], ["src/tokenmill/text/character_sets.txt"]
)
def test_unicode_tables_are_what_the_script_writes(name):
    tables = runpy.run_path(ROOT / "scripts/make_unicode_tables.py")["TABLES"]
    assert len(tables) == 2, "name the new table above"
    assert (ROOT / name).read_text() == tables[name]()


@pytest.mark.parametrize("name", oracle.REGEXES)
def test_published_regexes_are_recognised(name):
    assert pattern_for(oracle.REGEXES[name]) is PATTERNS[name]


@pytest.mark.parametrize("pattern", [*PATTERNS.values(), pattern_for(r"\w+")], ids=lambda p: p.name)
@given(data=st.binary(max_size=200))
def test_any_bytes_are_split_without_loss(pattern, data):
    words = pattern.splitter().split(data)
    assert b"".join(words) == data
    assert all(words)


@pytest.mark.parametrize("name", SCANNED)
def test_a_safe_cut_changes_no_word(name):
    rng, splitter, cuts = random.Random(2), PATTERNS[name].splitter(), 0
    for _ in range(1500):
        text = random_text(rng, ASCII_PARTS + OTHER_PARTS, 20).encode()
        # Seen through a window that may begin and end inside a character.
        origin = rng.randrange(len(text) // 3)
        window, cut = text[origin : len(text) - rng.randrange(3)], 0
        while (cut := splitter.next_safe_cut(window, cut + 1)) < len(window):
            left, right = text[: origin + cut], text[origin + cut :]
            assert splitter.split(left) + splitter.split(right) == splitter.split(text), (
                left,
                right,
            )
            cuts += 1
    assert cuts > 3000


REGEXES = [
    r"\w+|[^\w\s]+",  # leaves gaps
    r"\p{N}{1,3}+|\p{L}+",  # not possessive in Oniguruma
    r"\s+$|^\S",  # lines, not texts
    r"a*",  # matches nothing, often
    r"(?=\p{Lu})|\b",
    r"(?<=a)b+|\h+|[[:punct:]]",
    r"(?i)s+",
]


@pytest.mark.parametrize("regex", REGEXES)
def test_a_regex_splits_as_in_tokenizers(regex):
    rng, ours, theirs = random.Random(3), pattern_for(regex).splitter(), oracle.splitter(regex)
    for count in [30] * 300 + [2000] * 5:
        text = random_text(rng, ASCII_PARTS + OTHER_PARTS, count)
        assert ours.split(text.encode()) == oracle.split(theirs, text), repr(text)


def test_a_bad_regex_is_a_usage_error():
    with pytest.raises(UsageError, match="does not compile"):
        pattern_for("(unclosed").splitter()


def test_a_regex_that_explodes_is_refused():
    with pytest.raises(InputError, match="backtracks too much"):
        pattern_for(r"(a|aa)+(?=b)").splitter().split(b"a" * 100)


def test_the_default_pattern_keeps_marks_in_words():
    assert tokenmill.count(texts=["किसान खेतों में पानी देते हैं"]).total == 6
