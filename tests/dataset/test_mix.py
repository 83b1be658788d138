"""`mix`, against encoding the same text in one run."""

import json
import os
import shutil
from collections import Counter
from pathlib import Path
from uuid import uuid4

import fsspec
import pytest

import tokenmill
from matrix import STORED
from samples import EOT, files_in, json_lines, prose, write
from sizes import set_sizes
from stand_in_cluster import StandIn
from tokenmill import InputError, OutputError, TokenDataset, TokenmillWarning, UsageError, catalog
from tokenmill.dataset.writer.shards import ShardTask
from tracing import check_origins

LAYOUTS = ["bin", "nanogpt", "llmc", "megatron", "datatrove", "olmo", "parquet"]
TEXTS = {"a": prose(90, seed=1), "b": prose(40, seed=2), "c": prose(20, seed=3)}
SPLITS = ("train", "val")


@pytest.fixture(autouse=True)
def inputs(in_own_folder):
    for name, texts in TEXTS.items():
        write(f"{name}.jsonl", json_lines(texts))


@pytest.fixture
def small(monkeypatch):
    set_sizes(monkeypatch, shuffle_bytes=12_000)


@pytest.fixture
def encode(tokenizer):
    """Encode the files whose names are the letters of the output's name."""

    def run(output, tokenizer=tokenizer, **options):
        if not options.keys() & {"val", "val_tokens"}:
            options = {"val_fraction": 0.2} | options
        return tokenmill.encode([f"{name}.jsonl" for name in output], tokenizer, output, **options)

    return run


def token_files(folder):
    """All but the files that tell how a data set was made."""
    tokenmill.verify(folder)
    files = files_in(folder).items()
    return {name: data for name, data in files if name not in ("manifest.json", "origins.files")}


def texts(folder, split="train", language=None):
    dataset = TokenDataset(folder, split, language)
    return [dataset.text(index) for index in range(len(dataset))]


def ids(folder, split="train"):
    return [document.tolist() for document in TokenDataset(folder, split)]


@pytest.mark.parametrize(
    "old",
    [
        each if each in ("bin", "llmc") else pytest.param(each, marks=pytest.mark.slow)
        for each in LAYOUTS
    ],
)
def test_joining_gives_the_files_of_encoding_together_in_every_layout(old, encode):
    shards = {} if old == "nanogpt" else {"shard_tokens": 4000}
    encode("a", format=old, **shards)
    encode("b", format=old)
    for new in LAYOUTS:
        tokenmill.mix(["a", "b"], new, format=new)
        encode("ab", format=new, overwrite=True)
        assert token_files(new) == token_files("ab"), new


@pytest.mark.parametrize(
    "options",
    [
        {"shuffle": True, "seed": 5},
        {"pack": 64, "shard_tokens": 3000, "name": "x"},
        {"shuffle": True, "pack": 100, "format": "llmc"},
        {"shuffle": True, "pack": 64, "format": "parquet"},
    ],
)
def test_inputs_of_different_layouts_are_arranged_as_encode_does(options, encode, small):
    encode("a", format="llmc", shard_tokens=4000, keep_field="id")
    encode("b", format="parquet", keep_field="id")
    encode("c", shard_tokens=700, keep_field="id")
    options = {"format": "bin"} | options
    mixed = tokenmill.mix(["a", "b", "c"], "out", **options)
    encode("abc", keep_field="id", **options)
    assert token_files("out") == token_files("abc")
    check_origins(mixed, is_cut="pack" in options)


@pytest.mark.filterwarnings("ignore:.*since documents stay whole")
@pytest.mark.parametrize("options", [{}, {"max_tokens": 25_000, "shuffle": True, "pack": 64}])
def test_weights_give_the_files_that_a_recipe_with_them_does(options, encode, tokenizer, small):
    for name in "abc":
        encode(name, shard_tokens=3000)
    mixed = tokenmill.mix(list("abc"), "out", weights="0.5,0.2,0.3", shard_tokens=None, **options)
    sources = {
        name: {"inputs": f"{name}.jsonl", "weight": weight}
        for name, weight in zip("abc", (5, 2, 3), strict=True)
    }
    recipe = {"sources": sources, "val_fraction": 0.2}
    encoded = tokenmill.encode(None, tokenizer, "encoded", recipe=recipe, **options)
    assert files_in("out")["origins.files"] == files_in("encoded")["origins.files"]
    assert token_files("out") == token_files("encoded")
    assert mixed.manifest["mixture"] == encoded.manifest["mixture"]
    for split in SPLITS:
        check_origins(TokenDataset("out", split), is_cut="pack" in options)


def test_a_limit_without_weights_samples_every_input_alike(encode):
    sizes = {name: len(encode(name).ids) for name in "ab"}
    found = tokenmill.mix(["a", "b"], "out", max_tokens=sum(sizes.values()) // 2).manifest[
        "mixture"
    ]
    assert all(0.49 < found[name]["passes"] <= 0.5 for name in sizes)
    tokenmill.mix(["a", "b"], "all", max_tokens="1B")
    assert texts("all") == texts("a") + texts("b")


def test_the_layout_and_its_options_are_kept_by_default(encode, tokenizer):
    tokenizer.save("named")
    encode("a", "named", format="datatrove", name="web", shard_tokens=4000, pack=1000)
    tokenmill.mix("a", "out")
    assert files_in("out").keys() == files_in("a").keys()
    assert files_in("out")["val/web_val_000000.ds.metadata"].startswith(b"named|")
    assert TokenDataset("out").manifest["packing"] == TokenDataset("a").manifest["packing"]
    assert sorted(texts("out")) == sorted(texts("a"))


@pytest.fixture(scope="module")
def tokenizers(documents, tokenizer):
    """With a padding token, with the separator in its place, and with a start token too."""
    return {
        "pad": tokenmill.train(texts=documents, vocab_size=700, pad="<pad>"),
        "eos": tokenizer,
        "bos": tokenmill.train(texts=documents, vocab_size=700, bos="<s>"),
    }


@pytest.mark.parametrize(
    ("kind", "layout"),
    [("pad", "bin"), ("eos", "megatron"), ("bos", "olmo"), ("eos", "llmc"), ("eos", "parquet")],
)
def test_packed_rows_are_taken_apart(kind, layout, encode, tokenizers, small):
    options = {"tokenizer": tokenizers[kind], "add_bos": kind == "bos", "overwrite": True}
    encode("a", **options)
    whole = {split: sorted(ids("a", split)) for split in SPLITS}
    encode("a", format=layout, pack=1000, **options)
    tokenmill.mix("a", "unpacked", format="bin", pack=None)
    assert {split: sorted(ids("unpacked", split)) for split in SPLITS} == whole

    # Shorter rows cut documents. Their parts stay as they are while they are packed alike.
    encode("a", format=layout, pack=64, **options)
    tokenmill.mix("a", "shuffled", shuffle=True)
    assert sorted(ids("shuffled")) == sorted(ids("a")) != ids("shuffled")
    with pytest.warns(TokenmillWarning, match="parts of documents that packing had cut"):
        parts = tokenmill.mix("a", "parts", format="bin", pack=None)
    assert texts("parts") == texts("a")
    assert all(part[-1] == parts.tokenizer.eos_id for part in parts)
    check_origins(parts, is_cut=True)
    for folder in ("unpacked", "shuffled", "parts"):
        tokenmill.verify(folder)


def test_tokens_that_look_like_padding_are_not_lost_in_silence(encode):
    write("a.jsonl", json_lines([f"one{EOT}{EOT}"]))
    encode("a", pack=64, special_text="parse", val_fraction=0)
    with pytest.warns(TokenmillWarning, match="2 tokens at the ends of the rows of a"):
        tokenmill.mix("a", "out", pack=None)


@pytest.mark.parametrize("options", [{}, {"format": "llmc"}, {"pack": 8192}])
def test_a_document_that_validation_cut_does_not_run_into_the_next(options, encode, small):
    write("a.jsonl", json_lines(["".join(TEXTS["a"][:40]).encode("ascii", "ignore").decode()]))
    encode("a", val_tokens=100, **options)
    encode("b", val_fraction=0)
    with pytest.warns(TokenmillWarning, match="a has 1 part of documents"):
        tokenmill.mix(["a", "b"], "out", format="bin", pack=None)
    tokenmill.verify("out")
    for split in SPLITS:
        assert texts("out", split) == texts("a", split) + texts("b", split)


def test_validation_documents_that_another_input_trains_on_are_reported(encode):
    encode("a")
    encode("ab", val_fraction=0)
    with pytest.warns(TokenmillWarning, match=f"{len(texts('a', 'val'))} validation documents"):
        tokenmill.mix(["a", "ab"], "out")


def test_origins_come_along_whatever_each_input_has_of_them(encode, tokenizer):
    sources = {name * 2: {"inputs": f"{name}.jsonl"} for name in "bc"}
    options = {"recipe": {"sources": sources}, "by_source": True, "val_fraction": 0.2}
    tokenmill.encode(None, tokenizer, "sources", **options)
    encode("a", keep_field="id")
    tokenmill.mix(["sources", "a"], "first", weights=[1, 1], max_tokens=20_000)
    mixed = tokenmill.mix(["first", "sources/cc"], "second", shuffle=True)
    check_origins(mixed)
    found = {
        (each.source, each.file, *each.fields) for each in map(mixed.origin, range(len(mixed)))
    }
    assert found == {("a", "a.jsonl", "id"), ("bb", "b.jsonl"), ("cc", "c.jsonl")}


@pytest.mark.filterwarnings("ignore::tokenmill.TokenmillWarning")
@pytest.mark.parametrize("name", ["1", "2", "2-syllables", "2-other-fingerprint"])
def test_data_sets_of_earlier_releases_take_new_data(name):
    old = TokenDataset(STORED / f"dataset-{name}")
    separator = old.manifest["tokenizer"]["separator"] or "none"
    tokenmill.encode("c.jsonl", old.tokenizer, "new", val_fraction=0, separator=separator)
    mixed = tokenmill.mix([old.path, "new"], "out", format="bin", pack=None)
    tokenmill.verify("out")
    assert texts("out") == texts(old.path) + texts("new")
    assert (mixed.origin(0), mixed.origin(-1).file) == (None, "c.jsonl")


def test_other_columns_come_along(encode, monkeypatch, small):
    for column in ("Countdown", "FirstByte"):
        monkeypatch.setitem(catalog.COLUMNS.places, column.lower(), f"plug_in_columns:{column}")
    encode("a", shard_tokens=3000)
    encode("b", pack=1000, format="megatron")
    mixed = tokenmill.mix(["a", "b"], "out", format="bin", pack=None, weights=[1, 1], shuffle=True)
    countdowns = [left for each in mixed for left in reversed(range(len(each)))]
    assert mixed.column("countdown").tolist() == countdowns
    assert mixed.column("firstbyte").tolist() == [text.encode()[0] for text in texts("out")]


def test_languages_stay_aligned(encode, small):
    for name in "ab":
        pairs = ({"en": text, "de": text[:9].upper()} for text in TEXTS[name])
        write(f"{name}.jsonl", "".join(json.dumps(pair) + "\n" for pair in pairs))
        encode(name, aligned=True, text_field=["en", "de"], format="llmc")
    tokenmill.mix(["a", "b"], "out", weights=[1, 2], max_tokens=20_000, format="bin")
    tokenmill.verify("out")
    for split in SPLITS:
        english = texts("out", split, "en")
        assert [text[:9].upper() for text in english] == texts("out", split, "de")
    assert Counter(texts("out", "val")) == Counter(texts("a", "val") + texts("b", "val"))


def test_the_bytes_are_the_same_on_a_cluster_and_after_a_stop(encode, monkeypatch):
    encode("a", format="llmc")
    encode("b", pack=1000)
    options = {"weights": [1, 2], "max_tokens": 20_000, "format": "bin", "pack": None}

    def run(output, **settings):
        tokenmill.mix(["a", "b"], output, shard_tokens=5000, **options, **settings)
        return files_in(output)

    expected = run("plain", workers=1)
    set_sizes(monkeypatch, shuffle_bytes=9000, checkpoint_seconds=0)
    monkeypatch.setattr("tokenmill.runtime.cluster.Cluster", StandIn)
    assert run("cluster", cluster="stand-in") == expected

    write_shard, written = ShardTask.write, []

    def fail_once(task):
        written.append(task.stem)
        if written[-1] == "train_000002" and written.count(task.stem) == 1:
            raise KeyboardInterrupt
        return write_shard(task)

    monkeypatch.setattr(ShardTask, "write", fail_once)
    with pytest.raises(KeyboardInterrupt):
        run("stopped", workers=1)
    assert run("stopped", workers=3) == expected
    assert written.count("train_000000") == 1


def test_an_input_may_be_replaced_by_the_result(encode):
    for name in ("a", "b", "ab"):
        encode(name)
    with pytest.raises(OutputError, match="already exists"):
        tokenmill.mix(["a", "b"], "a")
    tokenmill.mix(["a", "b"], "a", overwrite=True)
    assert token_files("a") == token_files("ab")
    check_origins(TokenDataset("a"))


def test_inputs_and_output_may_be_at_urls(encode, tokenizer):
    url = f"memory://{uuid4().hex}"
    tokenmill.encode("a.jsonl", tokenizer, f"{url}/a", val_fraction=0.2, shard_tokens=3000)
    encode("b")
    tokenmill.mix([f"{url}/a", "b"], f"{url}/out")
    tokenmill.verify(f"{url}/out")
    assert texts(f"{url}/out") == texts(encode("ab").path)
    fsspec.filesystem("memory").rm(url, recursive=True)


def test_a_damaged_input_is_refused(encode):
    encode("a")
    data = bytearray(Path("a/train.bin").read_bytes())
    data[100] ^= 1
    write("a/train.bin", bytes(data))
    with pytest.raises(InputError, match=r"a/train\.bin does not have the manifest's hash"):
        tokenmill.mix("a", "out")
    assert not os.path.exists("out")


def test_an_input_that_changes_meanwhile_is_refused(encode, monkeypatch):
    encode("a")
    write_shard = ShardTask.write

    def change_and_write(task):
        shutil.copy("a/train.bin", f"{task.stem}.copy")
        os.replace(f"{task.stem}.copy", "a/train.bin")
        return write_shard(task)

    monkeypatch.setattr(ShardTask, "write", change_and_write)
    with pytest.raises(InputError, match="a has been replaced or changed"):
        tokenmill.mix("a", "out", workers=1)
    assert not os.path.exists("out/manifest.json")


@pytest.mark.parametrize(
    ("other", "arguments", "words"),
    [
        ({"tokenizer": "pad"}, "a b", "a and b have different tokenizers"),
        ({"separator": "none"}, "a b", f"different separators: {EOT} and none"),
        ({"format": "olmo"}, "a b", "differ in --format: bin and olmo"),
        ({"pack": 64}, "a b", "differ in --pack: 64 and none"),
        ({"separator": "none"}, "b --format llmc", "cannot hold documents without a separator"),
        ({"separator": "none"}, "b --pack 64", "--pack needs a padding token"),
        ({}, "a ./a/", "./a is named twice"),
        ({}, "a b --weights 1", "1 number for 2 data sets"),
        ({}, "a b --weights 1,0", "--weights cannot be"),
        ({}, "a b --weights 70%,30%", "--weights cannot be '70%'"),
        ({}, "a b --max-tokens 1", "no document fits"),
        ({}, "a b.jsonl", "b.jsonl is not a finished data set"),
        ({}, "a --val-fraction 0.1", "--val-fraction is for build, encode"),
        ({}, "", "there is no input"),
    ],
)
def test_what_cannot_be_mixed_is_refused(other, arguments, words, encode, tokenizers, cli):
    encode("a")
    encode("b", **other | {"tokenizer": tokenizers[other.get("tokenizer", "eos")]})
    result = cli("mix", *arguments.split(), "-o", "out")
    assert result.returncode != 0
    assert words in result.stderr
    assert not os.path.exists("out")


@pytest.mark.parametrize(
    "options", [{"recipe": {}}, {"pattern": "gpt2"}, {"weights": {"a": 1}}, {"weights": 1}]
)
def test_keywords_that_would_have_no_effect_are_refused(options):
    with pytest.raises(UsageError):
        tokenmill.mix("a", "out", **options)


def test_the_summary_accounts_for_each_input(encode, cli):
    parts = [encode(name) for name in "ab"]
    together = cli("verify", encode("ab").path, "--json")
    summary, expected = (
        json.loads(each.stdout) for each in (cli("mix", "a/", "b", "-o", "out", "--json"), together)
    )
    for key in ("documents", "bytes", "tokens", "bytes_per_token", "splits", "validation"):
        assert summary[key] == expected[key]
    assert {name: each["tokens"] for name, each in summary["mixture"].items()} == {
        name: len(part.ids) for name, part in zip("ab", parts, strict=True)
    }
