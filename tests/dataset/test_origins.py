"""Every document's origin leads back to the record whose text its tokens decode to."""

import datetime
import json
import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tokenmill
from samples import files_in, write
from sizes import shrink_everything
from stand_in_cluster import StandIn
from tokenmill import InputError, Origin, TokenDataset
from tokenmill.dataset import origins
from tokenmill.dataset.manifest import FileRecord, read_manifest
from tokenmill.dataset.writer.append import StreamWriter
from tokenmill.storage.folders import LocalFolder
from tracing import check_origins, write_inputs

STORED = Path(__file__).parents[1] / "stored"
LAYOUTS = ["bin", "nanogpt", "llmc", "megatron", "datatrove", "olmo", "parquet"]
SOURCES = {
    "web": {"inputs": "records", "keep_field": "id"},
    "books": {"inputs": "plain"},
}


@pytest.fixture(autouse=True)
def inputs(in_own_folder, documents):
    write_inputs(documents)


def splits_of(folder):
    return [TokenDataset(folder, split) for split in ("train", "val")]


def random_options(seed):
    rng = random.Random(seed)
    options = {"recipe": {"sources": SOURCES}, "format": LAYOUTS[seed % len(LAYOUTS)]}
    options |= {"shuffle": seed % 2 == 1, "by_source": seed % 4 == 3}
    options |= rng.choice([{}, {"dedup": True}, {"sample": 0.7}, {"max_tokens": "45k"}])
    options |= rng.choice([{}, {}, {"pack": 64}])
    options |= rng.choice([{"val_fraction": 0.2}, {"val_tokens": 500}])
    if options["format"] != "nanogpt":
        options |= rng.choice([{}, {"shard_tokens": "9k"}])
    return options


@pytest.mark.parametrize(
    "seed", [2, 3, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 42))]
)
def test_origins_lead_back_however_the_job_is_run(seed, tokenizer, monkeypatch):
    options = random_options(seed)
    tokenmill.encode(None, tokenizer, "whole", **options)
    is_cut = "pack" in options or "val_tokens" in options
    folders = ["whole", *(["whole/web", "whole/books"] if options["by_source"] else [])]
    for dataset in (split for folder in folders for split in splits_of(folder)):
        check_origins(dataset, is_cut=is_cut)
        for origin in map(dataset.origin, range(len(dataset))):
            is_web = origin.file.startswith("records")
            assert (origin.source, *origin.fields) == (("web", "id") if is_web else ("books",))
    shrink_everything(monkeypatch)
    monkeypatch.setattr("tokenmill.runtime.cluster.Cluster", StandIn)
    tokenmill.encode(None, tokenizer, "threads", workers=3, **options)
    tokenmill.encode(None, tokenizer, "cluster", cluster="stand-in", **options)
    assert files_in("threads")["origins.documents" if len(folders) == 1 else "web/origins.fields"]
    assert origin_files("whole") == origin_files("threads") == origin_files("cluster")


def origin_files(folder):
    return {name: data for name, data in files_in(folder).items() if "origins." in name}


@pytest.mark.parametrize("documents_are", ["file", "line"])
@pytest.mark.parametrize("cluster", [None, "stand-in"])
def test_plain_text_and_val(documents_are, cluster, tokenizer, monkeypatch):
    shrink_everything(monkeypatch)
    monkeypatch.setattr("tokenmill.runtime.cluster.Cluster", StandIn)
    monkeypatch.setattr(origins, "_BLOCK_BYTES", 100)
    options = {"documents": documents_are, "cluster": cluster, "val": "records/b.jsonl.gz"}
    tokenmill.encode("plain", tokenizer, "out", **options)
    for dataset in splits_of("out"):
        check_origins(dataset, documents_are)


@pytest.mark.parametrize(
    "seed", [3, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 53))]
)
@pytest.mark.filterwarnings("ignore:.*since documents stay whole")
def test_origins_and_fields_survive_mixing_twice(seed, tokenizer, monkeypatch):
    """The seeds go through every pair of an input's layout and the output's."""
    rng = random.Random(seed)
    shrink_everything(monkeypatch)
    old, new = LAYOUTS[seed % 7], LAYOUTS[seed // 7 % 7]
    shards = {} if old == "nanogpt" else {"shard_tokens": "3k"}
    options = {"tokenizer": tokenizer, "format": old, "val_fraction": 0.4, **shards}
    sources = {"early": {"inputs": "records/a.jsonl"}, "late": {"inputs": "records/i.tar"}}
    recipe = {"sources": sources, "keep_field": "id"}
    tokenmill.encode(output="ids", recipe=recipe, by_source=seed % 2 == 1, shuffle=True, **options)
    tokenmill.encode("plain/c", output="bare", **options)
    tokenmill.encode("records/c.json", output="texts", keep_field=["text", "id"], **options)
    monkeypatch.setattr("tokenmill.runtime.cluster.Cluster", StandIn)
    cluster = rng.choice([None, "stand-in"])
    tokenmill.mix(["bare", "ids"], "one", weights=[1, 4], max_tokens="7k", format=new)
    pack = rng.choice([None, 64])
    tokenmill.mix(["texts", "one"], "two", format=old, shuffle=True, pack=pack, cluster=cluster)
    tokenmill.verify("two")
    found = set()
    for dataset in splits_of("two"):
        check_origins(dataset, is_cut=bool(pack))
        found |= {(each.source, *each.fields) for each in map(dataset.origin, range(len(dataset)))}
    assert found == {("texts", "text", "id"), ("bare",), ("early", "id"), ("late", "id")}


def test_datasets_finds_only_the_token_files_of_a_folder(tokenizer):
    datasets = pytest.importorskip("datasets")
    dataset = tokenmill.encode("records", tokenizer, "out", format="parquet", keep_field="id")
    for files in ({"data_dir": "out"}, {"data_files": "out/train*"}):
        loaded = datasets.load_dataset("parquet", split="train", cache_dir="cache", **files)
        assert loaded.num_rows == len(dataset)


def test_paragraphs_begin_on_their_first_lines(tokenizer):
    write("a.txt", "\n\none\ntwo\n \n\nthree\n")
    tokenmill.encode("a.txt", tokenizer, "out", documents="paragraph", val_fraction=0)
    assert [str(TokenDataset("out").origin(i)) for i in (0, -1)] == [
        "a.txt, line 3",
        "a.txt, line 7",
    ]


@pytest.mark.parametrize("options", [{}, {"dedup": True}, {"pack": 64, "shuffle": True}])
@pytest.mark.parametrize("source", ["records", "plain"])
@pytest.mark.each_value_once
def test_a_stopped_run_ends_with_the_same_origins(source, options, tokenizer, monkeypatch):
    shrink_everything(monkeypatch)
    # The folder gives plain text a field, so that a document with one can span checkpoints.
    Path(source).rename("lang=en")
    options = options | {"keep_field": "lang", "workers": 2}
    tokenmill.encode("lang=en", tokenizer, "whole", **options)
    write_batch, calls = StreamWriter.write, []

    def stop_now_and_then(*arguments):
        calls.append(None)
        if len(calls) % 13 == 0:
            raise KeyboardInterrupt
        write_batch(*arguments)

    monkeypatch.setattr(StreamWriter, "write", stop_now_and_then)
    monkeypatch.setattr("tokenmill.dataset.writer.checkpoint._MAX_PAUSE_SECONDS", 0)
    for _ in range(3):
        try:
            tokenmill.encode("lang=en", tokenizer, "out", overwrite=True, **options)
        except KeyboardInterrupt:
            continue
    assert len(calls) >= 13
    monkeypatch.setattr(StreamWriter, "write", write_batch)
    tokenmill.encode("lang=en", tokenizer, "out", overwrite=True, **options)
    assert files_in("out") == files_in("whole")


def test_build_carries_origins_through_its_spool(small_tasks):
    options = {"vocab_size": 300, "clean": "nfc", "keep_field": "id", "max_tokens": "30k"}
    tokenmill.build("records", "out", **options)
    dataset = TokenDataset("out")
    assert dataset.origin(0).fields
    check_origins(dataset)


def test_texts_from_python_and_translations(tokenizer, small_tasks, documents):
    tokenmill.encode(None, tokenizer, "out", texts=documents[:40], shuffle=True, val_fraction=0)
    dataset = TokenDataset("out")
    for index in range(len(dataset)):
        assert documents[dataset.origin(index).number] == dataset.text(index)
    write("a.en", "".join(f"line {number}\n" for number in range(1, 90)))
    write("a.de", "".join(f"Zeile {number}\n" for number in range(1, 90)))
    tokenmill.encode(None, tokenizer, "pairs", parallel=("a.en", "a.de"), shuffle=True)
    german = TokenDataset("pairs", language="de")
    for index in range(len(german)):
        assert german.text(index) == f"Zeile {german.origin(index).number}"


def test_kept_fields_keep_their_types(tokenizer):
    rows = [
        {"text": "a", "id": 2**70, "meta": {"tags": ["x\n", None], "url": 'é"\n'}},
        {"text": "b", "id": None},
        {"text": "c", "id": "7", "meta": {"url": "u" * 5000}},
    ]
    write("a.json", json.dumps(rows, indent=2))
    day = datetime.date(2020, 1, 2)
    pq.write_table(pa.table({"text": ["d"], "id": [day], "meta": [{"url": 1.5}]}), "b.parquet")
    options = {"val_fraction": 0, "keep_field": ["id", "meta.tags", "meta.url"]}
    tokenmill.encode(["a.json", "b.parquet"], tokenizer, "out", **options)
    assert [TokenDataset("out").origin(index).fields for index in range(4)] == [
        {"id": 2**70, "meta.tags": ["x\n", None], "meta.url": 'é"\n'},
        {"id": None},
        {"id": "7", "meta.url": "u" * 5000},
        {"id": "2020-01-02", "meta.url": 1.5},
    ]


def test_a_field_that_no_record_has_is_refused(tokenizer):
    with pytest.raises(InputError, match=r"for keep_field, there is no field 'ids'; .* id, text"):
        tokenmill.encode("records/a.jsonl", tokenizer, "out", keep_field="ids")


def test_overwriting_leaves_no_fields_behind(tokenizer):
    tokenmill.encode("records/a.jsonl", tokenizer, "out", keep_field="id")
    tokenmill.encode("records/a.jsonl", tokenizer, "out", overwrite=True)
    assert sorted(origin_files("out")) == ["origins.documents", "origins.files"]


def test_older_data_sets_have_none(cli):
    assert TokenDataset(STORED / "dataset-2").origin(0) is None
    shown = json.loads(cli("show", STORED / "dataset-2", "--at", 0, "--json").stdout)
    assert shown["shown"][0]["origin"] is None


def test_the_stored_sample():
    lines = (STORED / "mills.txt").read_text().splitlines()
    for dataset in splits_of(STORED / "dataset-2-origins"):
        for index in range(len(dataset)):
            number = lines.index(dataset.text(index)) + 1
            expected = Origin("mills", "mills.jsonl", "line", number, 0, {"id": f"m{number}"})
            assert dataset.origin(index) == expected


def test_numpy_alone_reads_them_as_the_manual_says(tokenizer):
    dataset = tokenmill.encode("records", tokenizer, "out", keep_field="id", shuffle=True)
    item = [("file", "<u4"), ("item", "<u4"), ("number", "<u8"), ("fields", "<u8")]
    files = list(map(json.loads, Path("out/origins.files").read_bytes().splitlines()))
    fields = Path("out/origins.fields").read_bytes()
    records = np.fromfile("out/origins.documents", item).tolist()
    assert len(records) == sum(map(len, splits_of("out")))
    for index, (file, item, number, start) in enumerate(records[: len(dataset)]):
        kept = json.loads(fields[start:].partition(b"\n")[0])
        assert dataset.origin(index) == Origin(**files[file], number=number, item=item, fields=kept)


def test_show_at_a_token(tokenizer, cli):
    rows = [{"text": "one two", "id": 1}, {"text": "three \U0001f600 four", "id": "\x1b[2J\x9b"}]
    write("a.jsonl", "\n\n".join(map(json.dumps, rows)))
    dataset = tokenmill.encode(
        "a.jsonl", tokenizer, "out", keep_field="id", val_fraction=0, pack=64
    )
    token = len(dataset[0]) + len(tokenizer.encode("three ")) + 1  # inside the emoji
    printed = cli("show", "out", "--at", token).stdout
    assert "from a.jsonl, line 3\n  id: " in printed and "three [[\U0001f600]] four" in printed
    assert "one two" not in printed and "\x1b" not in printed and "\x9b" not in printed
    described = json.loads(cli("show", "out", "--at", token, "--json").stdout)
    assert described["shown"][0]["origin"]["fields"] == {"id": rows[1]["id"]}
    assert (described["at"]["document"], described["at"]["position"]) == (
        1,
        token - len(dataset[0]),
    )
    assert "token 63 is padding after document 1" in cli("show", "out", "--at", 63).stdout
    for wrong in (["--at", 64], ["--at", -1], ["--at", 0, "--start", 1]):
        assert cli("show", "out", *wrong).returncode == 2


@pytest.mark.parametrize("offset", [0, 16])
def test_verify_finds_a_record_that_leads_nowhere(offset, tokenizer):
    tokenmill.encode("records/a.jsonl", tokenizer, "out", keep_field="id")
    data = bytearray(Path("out/origins.documents").read_bytes())
    data[offset + 3] = 1
    write("out/origins.documents", bytes(data))
    manifest = read_manifest(LocalFolder(Path("out")))
    manifest.files["origins.documents"] = FileRecord.of_bytes(data)
    write("out/manifest.json", manifest.to_bytes())
    with pytest.raises(InputError, match="leads nowhere"):
        tokenmill.verify("out")
    with pytest.raises(InputError, match="is damaged: it has no line"):
        TokenDataset("out").origin(0)
