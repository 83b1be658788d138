"""Mistakes that new users make, and what they are told."""

import json
from pathlib import Path

import pytest

import tokenmill
from containers import parquet
from samples import write
from tokenmill import InputError, TokenmillWarning, UsageError


@pytest.mark.parametrize(
    ("command", "hint"),
    [
        ("build --input a.txt", "tokenmill build INPUT... -o DIR"),
        ("build a.txt --val_split 0.1", "Did you mean --val-fraction?"),
        ("train a.txt --min_freq 5", "Did you mean --min-count?"),
        ("train a.txt --vocab_size 500", "Did you mean --vocab-size?"),
        ("train a.txt --max-tokens 1M", "--max-tokens is for build, encode."),
        ("train a.txt --copies 2 -o out", "Name one with --export."),
        ("train a.txt --model unigram --superword-sample 1MB -o out", "It is for --model bpe."),
        ("prune tokenizer a.txt -o out", "prune needs --vocab-size"),
    ],
)
def test_a_wrong_option(cli, command, hint):
    write("a.txt", "grain")
    result = cli(*command.split())
    assert result.returncode == 2 and hint in result.stderr


def test_all_counts_are_spelled_alike(documents):
    options = {"reserve": "0.1k", "max_token_bytes": "none", "vocab_size": 400}
    tokenmill.train(None, "out", texts=documents, **options)
    recipe = json.loads(Path("out/recipe.json").read_bytes())
    assert (recipe["reserve"], recipe["max_token_bytes"]) == (100, 0)


def test_a_folder_that_is_named_like_a_file(tokenizer, documents):
    for attempt in (
        lambda: tokenizer.save("a.bin"),
        lambda: tokenmill.export(tokenizer, "hf", "a.json"),
        lambda: tokenmill.train(None, "a.json", texts=documents),
        lambda: tokenmill.encode(None, tokenizer, "a.bin", texts=documents),
    ):
        with pytest.raises(UsageError, match="named like one file"):
            attempt()
    assert not list(Path().iterdir())
    tokenizer.save("a.json/")
    assert tokenmill.load("a.json/tokenizer.json") == tokenizer


def test_a_recipes_pattern_serves_only_a_file_that_stores_none(documents):
    ours = tokenmill.train(None, "ours", texts=documents, vocab_size=400, pattern="cl100k")
    tokenmill.export(ours, "tiktoken", "a.tiktoken")
    for name, pattern in [("a.tiktoken", "cl100k"), ("ours", "none")]:
        recipe = write("recipe.yaml", f"{{tokenizer: {name}, pattern: {pattern}, separator: none}}")
        options = {"recipe": recipe, "val_fraction": 0, "overwrite": True}
        dataset = tokenmill.encode(texts=documents, output="out", **options)
        assert [ids.tolist() for ids in dataset] == list(map(ours.encode, documents))


@pytest.fixture
def sides():
    return [write("a.en", "one mill\ntwo mills\n"), write("a.de", "eine Mühle\nzwei Mühlen\n")]


def test_parallel_files_as_plain_inputs(tokenizer, sides):
    with pytest.warns(TokenmillWarning, match="--parallel SRC TGT"):
        tokenmill.encode(sides, tokenizer, "out", preset="translation", val_fraction=0)


def test_a_table_of_translations_without_aligned():
    table = write("a.parquet", parquet([{"translation": {"en": "mill", "de": "Mühle"}}]))
    for field in ("text", "translation"):
        with pytest.raises(InputError, match="--aligned"):
            tokenmill.count(table, text_field=field)


def test_show_prints_pairs_or_the_side_that_is_named(cli, tokenizer, sides):
    tokenmill.encode(None, tokenizer, "out", parallel=sides, val_fraction=0)
    texts = ["one mill", "eine Mühle", "two mills", "zwei Mühlen"]

    def shown(*options):
        printed = cli("show", "out", *options).stdout
        return sorted((text for text in texts if text in printed), key=printed.index)

    assert shown() == texts
    assert shown("--split", "train.de") == shown("--language", "de") == texts[1::2]
