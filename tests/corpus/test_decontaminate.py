"""--decontaminate, against a slow twin and with planted excerpts."""

import gzip
import json
import random
import warnings
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tokenmill
from comparing_twin import Contamination
from repeats import examples
from samples import json_lines, read, write
from sizes import set_sizes
from tokenmill import InputError, TokenmillWarning, UsageError
from tokenmill.runtime.memory import Memory

QUESTION = "Ann's well-known shop sold 1,200 red clips in April, and half as many in May. How many?"
LICENCE = "This text may be copied and changed by anyone for any purpose as long as this note stays"


def sentence(name, count):
    return " ".join(f"{name}w{number}" for number in range(count))


@pytest.fixture
def skipped(tokenizer):
    """Whether each text is skipped for these items, or for these inputs."""

    def decide(texts, items=None, **options):
        options.setdefault("decontaminate", items and write("eval.jsonl", json_lines(items)))
        kept, _ = read(None, tokenizer, texts=[*texts, "clean"], **options)
        return [text not in kept for text in texts]

    return decide


def test_case_spacing_and_punctuation_make_no_difference(skipped):
    forms = [
        QUESTION.upper(),
        QUESTION.replace(" ", " \n\t"),
        "anns wellknown shop sold 1200 red clips in april and half as many in may how many",
        "Ann s well known shop sold 1 200 red clips in April and half as many in May How many",
        "Ann’s well\u2011known shop sold １，２００ red clips in April,and half as ma-\nny in May.",
        QUESTION.replace(" ", "\u200b \xa0").replace("shop", "sh\xadop"),
    ]
    assert skipped([f"Before. {form} After." for form in forms], [QUESTION]) == [True] * 6


@pytest.mark.filterwarnings("ignore:.*were skipped for")
@pytest.mark.parametrize(
    ("units", "gap", "enough"),
    [
        (sentence("a", 60).split(), " ", 13),
        ([*"abcdefghijklmnopqrstuvwxyz0123456789"], " ", 13),
        ([f"{number}{'x' * 90}" for number in range(40)], " ", 13),
        ([chr(0x4E00 + number) for number in range(60)], "", 13),
        ([*"あいうえおかきくけこさしすせそたちつてとなにぬねのはひふへほまみむめもやゆよ"], "", 26),
        ([chr(0xE01 + number) + "\u0e48" * (number % 2) for number in range(46)], "", 39),
    ],
)
def test_every_excerpt_of_13_words_is_found_and_none_shorter(units, gap, enough, skipped):
    def excerpts(count):
        runs = (units[start : start + count] for start in range(len(units) - count + 1))
        return [f"So {gap.join(run)} ends" for run in runs]

    assert all(skipped(excerpts(enough), [gap.join(units)]))
    assert not any(skipped(excerpts(enough - 1), [gap.join(units)]))


@pytest.mark.filterwarnings("ignore:.*were skipped for")
def test_an_excerpt_is_found_anywhere_in_a_long_document(skipped, either_path):
    texts = [f"{'x ' * 8100}{'.' * shift} {sentence('a', 13)} {'y ' * 200}" for shift in range(200)]
    assert all(skipped(texts[::7], [sentence("a", 99)], common_after=999))


def test_a_short_item_is_matched_whole_down_to_8_words(skipped):
    items = [sentence("a", 12), sentence("b", 8), sentence("c", 7)]
    texts = [f"1 {item} 2" for item in (*items, sentence("a", 11), items[1] + "x")]
    with pytest.warns(
        TokenmillWarning, match=r"1 text of under 8 words, of 3.*eval\.jsonl, line 3"
    ):
        assert skipped(texts, items) == [True, True, False, False, False]


def test_a_common_phrase_does_not_empty_the_corpus_but_copies_always_go(skipped):
    items = [f"{LICENCE} {sentence(name, 30)}" for name in "ab"] + [sentence("c", 9)]
    pages = [f"{sentence(number, 5)} {LICENCE}" for number in range(500)]
    copies = [f"{number} {text}" for number in range(30) for text in (sentence("a", 30), items[2])]
    with pytest.warns(TokenmillWarning, match=r"475 documents kept .* line 1; .* common_after"):
        assert skipped(pages + copies, items) == [True] * 25 + [False] * 475 + [True] * 60


@pytest.mark.filterwarnings("ignore::tokenmill.TokenmillWarning")
@pytest.mark.parametrize("task_bytes", [5000, 1 << 20])
def test_a_passage_that_hundreds_of_pages_quote_goes_while_a_licence_stays(
    task_bytes, tokenizer, monkeypatch
):
    set_sizes(monkeypatch, task_bytes=task_bytes)
    quote = sentence("a", 13)
    texts = [f"{n} {quote if n % 25 == 0 else LICENCE if n % 3 == 0 else ''}" for n in range(9999)]
    items = write("eval.jsonl", json_lines([sentence("a", 99), f"{LICENCE} {sentence('b', 99)}"]))
    kept, _ = read(write("a.jsonl", json_lines(texts)), tokenizer, decontaminate=items)
    assert not any(quote in text for text in kept)
    twin = Contamination([sentence("a", 99), f"{LICENCE} {sentence('b', 99)}"], None)
    assert kept[:300] == [text for text in texts[:500] if not twin.skips(text)][:300]
    assert sum(LICENCE in text for text in kept) > 0.97 * sum(LICENCE in text for text in texts)


@pytest.mark.filterwarnings("ignore::tokenmill.TokenmillWarning")
def test_a_large_source_does_not_let_a_licence_empty_a_small_one(tokenizer):
    sources = {
        "web": {"inputs": write("a.jsonl", json_lines(list(map(str, range(2000)))))},
        "code": {"inputs": write("b.jsonl", json_lines([f"{n} {LICENCE}" for n in range(200)]))},
    }
    items = write("eval.jsonl", json_lines([f"{LICENCE} {sentence('b', 99)}"]))
    kept, _ = read(None, tokenizer, recipe={"sources": sources}, decontaminate=items)
    assert len(kept) == 2000 + 175


def test_an_item_that_takes_much_of_the_corpus_is_named(skipped):
    with pytest.warns(TokenmillWarning, match=r"50 of 51 documents were skipped for .* line 2"):
        skipped([f"{number} {LICENCE}" for number in range(50)], [QUESTION, LICENCE])


@pytest.mark.filterwarnings("ignore::tokenmill.TokenmillWarning")
@examples(10)
@given(st.integers(0, 9999), st.sampled_from([200, 1 << 20]), st.none() | st.integers(1, 4))
def test_the_decisions_equal_the_twins(tokenizer, seed, task_bytes, common_after):
    rng = random.Random(seed)
    units = ["a ", "B, ", "ab ", "é-", "E\u0301 ", "猫", "が", "ไ", "7", "long" * 3 + " "]
    base = rng.choices(units, k=120)

    def stretch():
        start = rng.randrange(100)
        return "".join(base[start : start + rng.randint(5, 45)])

    items = ["".join(base[:40]), *(stretch() for _ in range(4))]
    items.append(items[1].upper())
    texts = ["clean", *(stretch() + rng.choice(["", ". "]) + stretch()[:9] for _ in range(40))]
    sources = {
        "a": {"inputs": [write("a.jsonl", json_lines(texts))], "max_documents": 4},
        "b": {"inputs": ["a.jsonl"]},
    }
    twin, expected = Contamination(items, common_after), []
    for text in texts:
        if len(expected) < 4 and not twin.skips(text):
            expected.append(text)
    twin = Contamination(items, common_after)
    expected += [text for text in texts if not twin.skips(text)]
    options = {
        "decontaminate": write("eval.jsonl", json_lines(items)),
        "recipe": {"sources": sources},
    }
    with pytest.MonkeyPatch.context() as patch:
        set_sizes(patch, task_bytes=task_bytes)
        assert read(None, tokenizer, common_after=common_after, **options)[0] == expected


def test_a_set_may_be_in_any_format_with_fields_of_its_own(skipped):
    texts = [sentence(name, 14) for name in "abcdefgh"]
    rows = [{"q": texts[0], "id": 1}, {"q": None, "a": [texts[1], "B"]}]
    write("eval/test.jsonl.gz", gzip.compress("\n".join(map(json.dumps, rows)).encode()))
    pq.write_table(pa.table({"a": [texts[2], None], "text": texts[7:] * 2}), "eval/dev.parquet")
    write("table.csv", f"id,Q\n1,{texts[3]}\n")
    write("lines.txt", f"{texts[4]}\n\n{texts[5]}".replace("fw5 ", "fw5\n"))
    write("array.json", json.dumps([{"a": texts[6]}]))
    inputs = ["eval", "table.csv", "lines.txt", "array.json"]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        found = skipped(texts, decontaminate=inputs, decontaminate_field=["q", "a"])
    assert found == [True] * 7 + [False]


@pytest.mark.parametrize("name", ["e.jsonl", "e.parquet"])
@pytest.mark.parametrize("keys", [("role", "content"), ("from", "value")])
def test_a_set_may_hold_conversations(name, keys, skipped):
    texts = [sentence(letter, 9) for letter in "abcde"]
    turns = zip(["system", "user", "assistant"], texts, strict=False)
    rows = [
        {"talk": [dict(zip(keys, turn, strict=True)) for turn in turns], "a": None, "b": None},
        {"talk": None, "a": ["x", texts[3]], "b": texts[4]},
    ]
    write("e.jsonl", "\n".join(map(json.dumps, rows)))
    pq.write_table(pa.Table.from_pylist(rows), "e.parquet")
    texts[3] = f"x {texts[3]}"
    found = skipped(texts, decontaminate=name, decontaminate_field=["talk", "a", "b"])
    assert found == [False, True, True, True, True]


@pytest.mark.parametrize(
    ("name", "content", "fields", "message"),
    [
        (
            "e.jsonl",
            json_lines([QUESTION], "q"),
            "text",
            "line 1: .* has id, q.*decontaminate_field",
        ),
        ("e.csv", "id,q\n1,a\n", "text", "no field 'text'.*decontaminate_field"),
        ("e.jsonl", json_lines([QUESTION]), ["text", "answr"], "no record has text in .*'answr'"),
        ("e.jsonl", json_lines([QUESTION]), ["text", "id"], "line 1: the field 'id' is a number"),
        ("e.jsonl", '{"text": [{"a": 1}]}', "text", "line 1: .* whose message 1 has no 'role'"),
        ("e.jsonl", '{"text": {"a": "b"}}', "text", "line 1: .* is no list.* nested field"),
        ("e.jsonl", json_lines([QUESTION]) + "{", "text", "line 2: .* options do not apply"),
        ("e.txt", f"{QUESTION}\né".encode("cp1252"), "text", "line 2: byte 0xE9"),
        ("e.jsonl", json_lines(["Yes", "No"]), "text", "no text has the 8 words"),
        ("e.txt", "", "text", "e.txt has no text"),
        ("other.txt", "", "text", "no such file"),
    ],
    ids=range(11),
)
def test_a_set_that_cannot_be_read_whole_is_an_error(name, content, fields, message):
    write(name, content)
    with pytest.raises(InputError, match=f"for .*decontaminate., .*{message}"):
        tokenmill.count(
            texts=["a"], decontaminate=f"e{Path(name).suffix}", decontaminate_field=fields
        )


def test_a_set_beyond_the_memory_is_refused(monkeypatch):
    monkeypatch.setattr(Memory, "phrases", 500)
    with pytest.raises(InputError, match=r"Raise .memory"):
        tokenmill.count(texts=["a"], decontaminate=write("eval.txt", QUESTION))


def test_its_options_need_the_filter():
    with pytest.raises(UsageError, match=r"no effect without .decontaminate"):
        tokenmill.count(texts=["a"], common_after=5)


def test_validation_input_may_be_the_evaluation_set(tokenizer):
    items = write("eval.jsonl", json_lines([QUESTION]))
    tokenmill.encode(None, tokenizer, "out", texts=["a", QUESTION], val=items, decontaminate=items)
    assert [len(tokenmill.TokenDataset("out", split)) for split in ("train", "val")] == [1, 1]


def test_a_recipe_finds_each_sources_set_beside_it(tokenizer):
    write("here/a.jsonl", json_lines([QUESTION, LICENCE]))
    write("here/eval.txt", QUESTION)
    sources = {"a": {"inputs": "a.jsonl", "decontaminate": "eval.txt"}, "b": {"inputs": "a.jsonl"}}
    recipe = write("here/recipe.yaml", json.dumps({"sources": sources}))
    assert read(None, tokenizer, recipe=recipe)[0] == [LICENCE, QUESTION, LICENCE]


def test_either_language_of_a_pair_may_have_the_phrase():
    pair = [write("a.en", f"one\ntwo\n{QUESTION}\n"), write("a.de", f"eins\n{QUESTION}\ndrei\n")]
    counts = tokenmill.count(parallel=pair, decontaminate=write("eval.txt", QUESTION))
    assert dict(counts.items()) == {b"one": 1, b"eins": 1}
