"""Conditions, samples, repeats and budgets."""

import json
import random
import sqlite3
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tokenmill
from containers import FORMATS, jsonl, parquet
from repeats import examples
from samples import files_in, json_lines, read, write
from sizes import set_sizes
from tokenmill import InputError, TokenmillWarning, UsageError, _native
from tokenmill.corpus.filters import required_fields

signs = st.sampled_from(["<", "<=", ">", ">=", "==", "!=", "="])
tests = st.one_of(
    st.builds(
        "{} {} {}".format, st.sampled_from(["n", "x"]), signs, st.sampled_from([-1, 2, 2.5, 0.1, 7])
    ),
    st.builds("3 {} n".format, signs),
    st.builds("lang {} '{}'".format, signs, st.sampled_from(["de", "en", "é"])),
    st.sampled_from(
        ["n in (1, 3)", "lang NOT IN ('en', 'fr')", "x is null", "x is not null", "good"]
    ),
)
conditions = st.recursive(
    tests,
    lambda inner: st.one_of(
        st.builds("not {}".format, inner),
        st.builds("{} and {}".format, inner, inner),
        st.builds("({} or {})".format, inner, inner),
    ),
    max_leaves=5,
)
ROWS = [
    {
        "text": f"text {i}",
        "n": i // 9,
        "x": None if i % 23 == 5 else (i // 4) / 10,
        "lang": ["de", "en", "fr", "é"][i // 16],
        "good": i % 3 == 0,
    }
    for i in range(60)
]


@examples(60)
@given(conditions)
def test_a_condition_chooses_what_sql_chooses_in_every_format(tokenizer, condition):
    database = sqlite3.connect(":memory:")
    database.execute("create table records (text, n, x, lang, good)")
    database.executemany("insert into records values (:text, :n, :x, :lang, :good)", ROWS)
    expected = [text for (text,) in database.execute(f"select text from records where {condition}")]
    database.close()
    narrow = pa.Table.from_pylist(ROWS)
    narrow = narrow.set_column(2, "x", narrow["x"].cast(pa.float32()))
    files = {name: FORMATS[name](ROWS) for name in ("a.jsonl", "a.csv", "a.parquet")}
    accounts = []
    for name, data in (files | {"narrow.parquet": parquet(narrow)}).items():
        if not expected:
            with pytest.raises(InputError, match="empty after skipping"):
                read(write(name, data), tokenizer, where=condition)
            continue
        texts, counts = read(write(name, data), tokenizer, where=condition)
        assert texts == expected
        accounts.append(counts)
    assert all(account == accounts[0] for account in accounts)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("1 <= meta.n < 3", "bc"),
        ("'wiki' in url and not \"it's\" in url", "a"),
        ("`odd name` in [true] or meta.n == 3", "ad"),
        ("id == 9007199254740993", "b"),
        ("url == null", "cd"),
    ],
)
def test_more_of_the_language(condition, expected, tokenizer):
    extras = [
        {"url": "a.wiki", "odd name": True, "id": 2**53},
        {"url": "it's wiki", "id": 2**53 + 1},
        {},
        {},
    ]
    write(
        "a.jsonl",
        jsonl([{"text": "abcd"[n], "meta": {"n": n}} | extra for n, extra in enumerate(extras)]),
    )
    assert read("a.jsonl", tokenizer, where=condition)[0] == list(expected)


@pytest.mark.parametrize(
    "condition",
    [
        "__import__('os').system('touch ran')",
        "n >",
        "n == m",
        "n + 1 > 2",
        "n in (1, 'a')",
        "n > 1 && n < 3",
        "lang == 'open",
        "(" * 5000,
        "not " * 5000 + "n",
    ],
    ids=lambda condition: condition[:20],
)
def test_a_condition_is_never_run_as_code(condition):
    with pytest.raises(UsageError, match=r"^where="):
        tokenmill.count(write("a.jsonl", jsonl(ROWS)), where=condition)
    assert list(files_in(".")) == ["a.jsonl"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet"])
def test_a_misspelt_field_fails_early_and_lists_the_fields(name, small_tasks, monkeypatch):
    monkeypatch.setattr(required_fields, "FIELD_PATIENCE", 20)
    with pytest.raises(InputError, match=r"no field 'lng'.*text, n, x, lang, good"):
        tokenmill.count(
            [write(name, FORMATS[name](ROWS)), write("b.jsonl", "{")], where="n > 1 or lng == 'en'"
        )


def test_a_value_of_the_wrong_kind_is_a_bad_record_but_an_unwanted_text_is_not(tokenizer):
    write("a.jsonl", jsonl([{"n": 1}, {"n": "5", "text": "a"}, {"n": "high", "text": "b"}]))
    with pytest.raises(InputError, match="line 3: the field 'n' is 'high'"):
        read("a.jsonl", tokenizer, where="n > 2")
    with pytest.warns(TokenmillWarning):
        texts, counts = read("a.jsonl", tokenizer, where="n > 2", on_error="skip")
    assert (texts, counts["skipped"]) == (["a"], {"fails --where": 1, "unfit value": 1})


def test_a_list_is_not_searched_as_text(tokenizer):
    with pytest.raises(InputError, match="not a single value"):
        read(
            write("a.jsonl", jsonl([{"text": "a", "langs": ["french"]}])),
            tokenizer,
            where="'en' in langs",
        )


def test_lengths_are_characters_and_inclusive(tokenizer):
    texts = ["ab", "😀😀", "abc", "猫猫猫猫", "abcde", "😀" * 5]
    assert read(None, tokenizer, texts=texts, min_chars=3, max_chars=4)[0] == ["abc", "猫猫猫猫"]


def test_a_sample_is_seeded_and_independent_of_the_split():
    texts = [f"document {i}" for i in range(4000)]
    tokenizer = tokenmill.train(texts=texts, vocab_size=260)
    first, again, other = (
        read(None, tokenizer, texts=texts, sample=0.25, seed=s)[0] for s in (1, 1, 2)
    )
    assert first == again
    assert 900 < len(first) < 1100
    assert 190 < len(set(first) & set(other)) < 310
    options = {"texts": texts, "tokenizer": tokenizer, "sample": 0.25, "val_fraction": 0.25}
    assert 650 < len(tokenmill.encode(output="out", **options)) < 850


@given(st.lists(st.tuples(st.lists(st.integers(0, 400), max_size=200), st.integers(0, 5))))
def test_the_digest_set_equals_a_set(rounds):
    ours, twin = _native.DigestSet(), {}
    for keys, taken_back in rounds:
        before = len(twin)
        expected = [key not in twin and not twin.update({key: None}) for key in keys]
        halves = np.array([[key % 7, 2 * key] for key in keys], np.uint64).ravel()
        assert (ours.add(halves) == 0).tolist() == expected
        ours.take_back(taken_back)
        twin = dict.fromkeys(list(twin)[: max(before, len(twin) - taken_back)])


def one_by_one(lines, tokenizer, options):
    """The obvious twin of reading JSON Lines with filters and budgets."""
    used, skipped, spent = [], Counter(), Counter()
    limits = {
        name: options[name]
        for name in ("max_documents", "max_bytes", "max_tokens", "budget")
        if options.get(name)
    }
    for line in lines:
        record = json.loads(line) if line.endswith("}") else None
        text = record and record["text"]
        reasons = {
            "malformed JSON": record is None,
            "lacks a field of --where": record and options.get("where") and record["n"] is None,
            "fails --where": record and options.get("where") and (record["n"] or 0) < 2,
            "null text": text is None,
            "empty": not text,
            "under --min-chars": len(text or "") < options.get("min_chars", 0),
            "over --max-chars": len(text or "") > (options.get("max_chars") or 999),
            "repeat": options.get("dedup") and text in used,
        }
        if reason := next((name for name, applies in reasons.items() if applies), None):
            skipped[reason] += 1
            continue
        size = len(text.encode())
        costs = {"max_documents": 1, "max_bytes": size, "budget": record["n"] or -(-size // 4)}
        costs["max_tokens"] = len(tokenizer.encode(text)) + 1
        if any(
            spent[name] + costs[name] > limit for name, limit in limits.items() if name != "budget"
        ):
            break
        used.append(text)
        spent += costs
        if any(spent[name] >= limit for name, limit in limits.items()):
            break
    return used, dict(skipped)


@pytest.mark.filterwarnings("ignore::tokenmill.TokenmillWarning")
@given(
    seed=st.integers(0, 99),
    workers=st.sampled_from([1, 2, 5]),
    task_bytes=st.sampled_from([64, 512, 1 << 20]),
    options=st.fixed_dictionaries(
        {"on_error": st.sampled_from(["skip", "replace"])},
        optional={
            "where": st.just("n >= 2"),
            "min_chars": st.integers(0, 8),
            "max_chars": st.integers(12, 30),
            "dedup": st.just(True),
            "max_documents": st.integers(1, 60),
            "max_bytes": st.integers(60, 900),
            "max_tokens": st.integers(60, 900),
            "budget": st.integers(1, 200),
        },
    ),
)
def test_every_record_is_used_or_counted(tokenizer, seed, workers, task_bytes, options):
    rng = random.Random(seed)
    texts = [None, "", *("é word" * rng.randint(1, 6) + str(i) for i in range(40))]
    lines = [
        json.dumps({"text": rng.choice(texts), "n": rng.choice([None, 0, 1, 2, 3, 9])})
        for _ in range(150)
    ]
    lines = [
        '{"text": "ten chars!", "n": 2}',
        *(line[:-1] if rng.random() < 0.1 else line for line in lines),
    ]
    inputs = [write(f"{i}.jsonl", "\n".join(lines[i : i + 40])) for i in range(0, len(lines), 40)]
    with pytest.MonkeyPatch.context() as patch:
        set_sizes(patch, task_bytes=task_bytes)
        used, counts = read(inputs, tokenizer, workers=workers, budget_field="n", **options)
    assert (used, counts["skipped"]) == one_by_one(lines, tokenizer, options)
    assert counts["read"] == counts["documents"] + sum(counts["skipped"].values())
    assert counts["documents"] == len(used)
    assert counts["budgets"] or counts["read"] == len(lines)


@pytest.mark.parametrize("workers", [1, 5])
def test_reading_stops_once_a_budget_is_met(tokenizer, small_tasks, workers):
    taken = []
    endless = (taken.append(i) or f"text {i}" for i in iter(lambda: len(taken), None))
    assert len(read(None, tokenizer, texts=endless, max_documents=50, workers=workers)[0]) == 50
    assert len(taken) < 150
    inputs = [write("a.jsonl", json_lines("ab") + "{"), write("b.bin", b"\0")]
    assert read(inputs, tokenizer, max_documents=2, workers=workers)[0] == ["a", "b"]


def test_a_budget_too_small_for_one_document_says_so(tokenizer):
    with pytest.raises(InputError, match=r'alone exceeds max_bytes.*documents="line"'):
        read(write("a.txt", "word " * 99), tokenizer, max_bytes="0.1kB")


@pytest.mark.parametrize("piped", [False, True])
def test_build_learns_from_a_sample_and_encodes_all_within_its_budget(
    documents, piped, small_tasks
):
    documents = ["".join(documents[:9]), *documents]
    source = {"texts": documents} if piped else {"inputs": write("a.jsonl", json_lines(documents))}
    options = {"vocab_size": 500, "val_fraction": 0, **source}
    whole = tokenmill.build(output="whole", **options)
    sampled = tokenmill.build(output="sampled", train_sample=0.3, **options)
    assert [sampled.text(i) for i in range(len(sampled))] == documents
    assert sampled.tokenizer != whole.tokenizer
    with pytest.MonkeyPatch.context() as patch:
        set_sizes(patch, task_bytes=1 << 20)
        assert (
            tokenmill.build(output="again", train_sample=0.3, **options).tokenizer
            == sampled.tokenizer
        )
    limited = tokenmill.build(output="limited", max_tokens=5000, **options)
    fits = np.searchsorted(whole.offsets, 5000, "right") - 1
    assert limited.ids.tolist() == whole.ids[: whole.offsets[fits]].tolist()
    counts = limited.manifest["counts"]
    assert counts["read"] - sum(counts["skipped"].values()) == counts["documents"] == fits
