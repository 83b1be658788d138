"""`count -t` agrees with the data set that `encode` writes."""

import json
import os
import re

import numpy as np
import pytest

import tokenmill
from samples import EOT, files_in, json_lines, write
from sizes import shrink_everything
from stand_in_cluster import StandIn
from tokenmill.reports.token_counts import TokenTally

PERCENTILES = {"min": 0, "p10": 10, "median": 50, "p90": 90, "p99": 99, "max": 100}


def spread_of(lengths):
    values = np.percentile(lengths, list(PERCENTILES.values()), method="inverted_cdf").tolist()
    return dict(zip(PERCENTILES, values, strict=True)) | {
        "mean": round(sum(lengths) / len(lengths), 1)
    }


@pytest.fixture
def files(monkeypatch, documents):
    shrink_everything(monkeypatch)
    monkeypatch.setattr("tokenmill.runtime.cluster.Cluster", StandIn)
    tokenmill.train(texts=documents[:30], output="t", model="char-bpe", vocab_size=200, bos="<s>")
    write("a.jsonl", json_lines([*documents[:90], "".join(documents[:60]), "龘", *documents[:9]]))
    write("b.txt", EOT.join(["".join(documents[120:190]), *documents[190:210]]))


@pytest.mark.parametrize("cluster", [None, "stand-in"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"separator": "none", "dedup": True, "min_chars": 30},
        {"add_bos": True, "max_tokens": 9000},
        {"max_documents": 95, "sample": 0.9, "special_text": "parse"},
    ],
    ids=str,
)
@pytest.mark.each_value_once
def test_the_figures_are_those_of_the_data_set(files, options, cluster):
    inputs = ["a.jsonl", "b.txt"]
    os.mkdir("temp")
    before = files_in(".")
    figures = tokenmill.count_tokens(inputs, "t", cluster=cluster, temp_dir="temp", **options)
    assert files_in(".") == before
    assert not os.listdir("temp")
    dataset = tokenmill.encode(inputs, "t", "out", val_fraction=0, **options)
    lengths = np.diff(dataset.offsets).tolist()
    marks = len(lengths) * (("add_bos" in options) + ("separator" not in options))
    assert figures["tokens"] == dataset.manifest["counts"]["tokens"] == len(dataset.ids)
    assert figures["text_tokens"] == len(dataset.ids) - marks
    assert figures["unknown_tokens"] == np.sum(dataset.ids == dataset.tokenizer.unk_id)
    assert figures["documents"] == len(lengths)
    assert figures["lengths"] == spread_of(lengths)


def test_each_source_has_its_figures(files, cli):
    sources = {"web": {"inputs": ["a.jsonl"]}, "books": {"inputs": ["b.txt"]}}
    write("mix.yaml", json.dumps({"sources": sources, "add_bos": True, "shuffle": True}))
    figures = json.loads(cli("count", "--recipe", "mix.yaml", "-t", "t", "--json").stdout)
    printed = cli("count", "--recipe", "mix.yaml", "-t", "t").stdout
    assert figures["command"] == "count"
    assert re.search(rf"Tokens +{figures['tokens']:,},", printed)
    for name, source in sources.items():
        alone = tokenmill.count_tokens(source["inputs"], "t", add_bos=True)
        keys = ["documents", "bytes", "tokens", "text_tokens", "lengths"]
        assert figures["sources"][name] == {key: alone[key] for key in keys}
        assert re.search(rf"{name} +{alone['tokens']:,},", printed)

    with pytest.warns(tokenmill.TokenmillWarning, match="before any document of books"):
        figures = tokenmill.count_tokens(None, "t", recipe="mix.yaml", max_documents=3)
    assert figures["sources"]["books"]["tokens"] == 0


def test_each_language_has_its_figures(tokenizer):
    sides = {"en": ["the mill", "turns"], "vi": ["cối xay", "quay"]}
    for language, lines in sides.items():
        write(f"a.{language}", "\n".join(lines))
    figures = tokenmill.count_tokens(None, tokenizer, parallel=["a.en", "a.vi"])
    lengths = {name: [len(tokenizer.encode(x)) + 1 for x in lines] for name, lines in sides.items()}
    assert {name: each["lengths"] for name, each in figures["languages"].items()} == {
        name: spread_of(each) for name, each in lengths.items()
    }
    assert figures["tokens"] == figures["text_tokens"] + 4 == sum(map(sum, lengths.values()))
    dataset = tokenmill.encode(None, tokenizer, "out", parallel=["a.en", "a.vi"], val_fraction=0)
    assert figures["tokens"] == dataset.manifest["counts"]["tokens"]


@pytest.mark.parametrize("options", [{"eos": "none", "vocab_size": 300}, {"model": "syllable"}])
def test_a_tokenizer_without_an_end_token_or_with_rows(documents, options):
    texts = documents[:20]
    tokenizer = tokenmill.train(texts=texts, **options)
    figures = tokenmill.count_tokens(None, tokenizer, texts=texts)
    assert figures["text_tokens"] == sum(len(tokenizer.encode(text)) for text in texts)
    assert figures["tokens"] == figures["text_tokens"] + len(texts) * ("separator" in figures)


def test_a_tally_stays_small_and_nearly_exact():
    lengths = np.random.default_rng(0).integers(2**29, 2**30, 100_000)
    tally = TokenTally()
    tally.add(lengths)
    assert len(tally.documents) <= 8192
    found, exact = tally.to_dict(0)["lengths"], spread_of(lengths.tolist())
    assert found == pytest.approx(exact, rel=0.0002)
    assert (found["min"], found["max"]) == (exact["min"], exact["max"])


def test_only_the_flag_chooses_tokens(files, cli):
    write("r.yaml", json.dumps({"inputs": ["a.jsonl"], "tokenizer": "t"}))
    figures = json.loads(cli("count", "--recipe", "r.yaml", "-o", "w.parquet", "--json").stdout)
    assert "tokens" not in figures
    assert figures["words"]
    assert "documents" in json.loads(
        cli("count", "a.jsonl", "-t", "t", "--dry-run", "--json").stdout
    )


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("-t t -o out", "writes nothing"),
        ("-t t --counts w.parquet", "--counts is for counting words"),
        ("-t t --normalize nfc", "--normalize is for counting words"),
        ("-o w.parquet --separator none", "--separator is for counting tokens"),
        ("", "To count tokens, pass -t"),
    ],
)
def test_the_flags_of_the_other_kind_of_count_are_refused(cli, flags, problem):
    result = cli("count", "a.txt", *flags.split())
    assert result.returncode == 2
    assert problem in result.stderr
