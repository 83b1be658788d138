"""--audit, and all the filters together on a cluster and after a stop."""

import errno
import gzip
import json
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tokenmill
from comparing_twin import jaccard, shingles_of
from samples import files_in, json_lines, write
from sizes import set_sizes
from stand_in_cluster import StandIn
from tokenmill import InputError, OutputError, UsageError
from tokenmill.corpus.audit import Audit
from tokenmill.dataset.writer import pipeline
from tokenmill.dataset.writer.append import StreamWriter
from tokenmill.jobs import build
from tokenmill.runtime.memory import Memory

pytestmark = pytest.mark.filterwarnings("ignore::tokenmill.TokenmillWarning")

FILTERS = (
    "--dedup --near-dedup --decontaminate eval.jsonl --min-chars 30 --on-error skip "
    "--documents line"
)
STORED = Path(__file__).parent.parent / "stored"


@pytest.fixture
def texts(in_own_folder, documents, tokenizer):
    """The text at each place of some inputs with copies, near-copies and bad records."""
    tokenizer.save("tokenizer")
    flat = [" ".join(text.split()) for text in documents[:120]]
    files = {
        "in/a.jsonl": flat[:60],
        "in/b.jsonl.gz": flat[50:80],
        "in/c.json": [text + " end" for text in flat[20:70]],
        "in/d.parquet": flat[75:110],
        **{f"in/e/{n}.txt": [flat[n].upper(), flat[n + 10]] for n in range(100, 110)},
    }
    write("in/a.jsonl", json_lines(files["in/a.jsonl"]) + '\n{"text": cut\n')
    write("in/b.jsonl.gz", gzip.compress(json_lines(files["in/b.jsonl.gz"]).encode()))
    write("in/c.json", json.dumps([{"text": text} for text in files["in/c.json"]]))
    pq.write_table(pa.table({"text": files["in/d.parquet"]}), "in/d.parquet", row_group_size=7)
    for name in list(files)[4:]:
        write(name, "\n".join(files[name]))
    files["eval.jsonl"] = [text for text in flat[::9] if len(text) > 200]
    write("eval.jsonl", json_lines(files["eval.jsonl"]))
    return lambda at: files[at["file"]][at["number"] - 1 + at["item"]]


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def test_each_skipped_record_is_listed_with_what_it_matched(texts, cli):
    result = cli("count", "in", "-o", "c.parquet", *FILTERS.split(), "--audit", "audit", "--json")
    summary, lines = json.loads(result.stdout), lines_of("audit")
    assert Counter(line["reason"] for line in lines) == summary["skipped"]
    assert len(summary["skipped"]) == 5
    assert list(summary["files"]) == ["c.parquet"]
    places = [(line["file"], line["number"], line["item"]) for line in lines]
    assert places == sorted(set(places))
    for place, line in zip(places, lines, strict=True):
        matched = line.get("matched")
        if line["reason"] == "malformed JSON":
            assert (place, matched) == (("in/a.jsonl", 62, 0), None)
        elif line["reason"] == "under --min-chars":
            assert (len(texts(line)) < 30, matched) == (True, None)
        elif line["reason"] == "in --decontaminate":
            assert shingles_of(texts(line)) & shingles_of(texts(matched))
            assert (matched["file"], matched["field"]) == ("eval.jsonl", "text")
        else:
            assert (matched["file"], matched["number"], matched["item"]) < place
            exact = jaccard(shingles_of(texts(line)), shingles_of(texts(matched)))
            assert matched.get("similarity", 1) == pytest.approx(exact, abs=0.12)
            assert (texts(line) == texts(matched)) == (line["reason"] == "repeat")


def test_an_earlier_document_is_one_that_was_read(texts):
    sources = {"a": {"inputs": "in/a.jsonl", "max_documents": 55}, "b": {"inputs": "in/b.jsonl.gz"}}
    recipe = {"sources": sources | {"c": sources["b"]}}
    tokenmill.count(recipe=recipe, dedup=True, audit="audit")
    matches = [(line["source"], line["matched"]["source"]) for line in lines_of("audit")]
    assert matches == [("b", "a")] * 5 + [("c", "a")] * 5 + [("c", "b")] * 25


@pytest.mark.parametrize(
    "job",
    [
        pytest.param("count in", marks=pytest.mark.slow),
        pytest.param("train in --vocab-size 300 --sample 0.9", marks=pytest.mark.slow),
        "build in --vocab-size 300 --clean nfc --max-tokens 5k",
        "encode in -t tokenizer --shuffle --val in/c.json in/a.jsonl --max-documents 70",
    ],
)
def test_the_bytes_are_the_same_on_a_cluster_and_in_little_memory(job, texts, cli, monkeypatch):
    def run(folder, *options):
        result = cli(*job.split(), *FILTERS.split(), "-o", f"{folder}/out", "--json", *options)
        return json.loads(result.stdout)["warnings"], files_in(folder)

    expected = run("plain", "--audit", "plain/audit")
    unaudited = {name: data for name, data in expected[1].items() if name != "audit"}
    assert run("unaudited") == (expected[0], unaudited)
    set_sizes(monkeypatch, task_bytes=8192, partition_bytes=9000, metadata_bytes=5000)
    monkeypatch.setattr(Memory, "digests", 100)
    monkeypatch.setattr(Memory, "rows", 1000)
    monkeypatch.setattr("tokenmill.runtime.cluster.Cluster", StandIn)
    for folder, options in {"small": ["--workers", 3], "cluster": ["--cluster", "x"]}.items():
        found = run(folder, "--audit", f"{folder}/audit", *options)
        assert lines_of(f"{folder}/audit") == lines_of("plain/audit")
        assert found == expected


def stop_at(monkeypatch, owner, name, calls):
    method, left = getattr(owner, name), iter(range(calls))

    def fail(*arguments):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return method(*arguments)

    monkeypatch.setattr(owner, name, fail)


@pytest.mark.parametrize(
    ("job", "owner", "name", "calls"),
    [
        (f"encode in -t tokenizer {FILTERS}", StreamWriter, "write", 12),
        ("encode in -t tokenizer --on-error skip --min-chars 99", StreamWriter, "write", 6),
        (f"encode in -t tokenizer {FILTERS} --max-tokens 5k", pipeline, "write_shards", 0),
        (
            "encode in/d.parquet -t tokenizer --min-chars 99 --val in/c.json",
            pipeline,
            "write_shards",
            0,
        ),
        (f"build in --vocab-size 300 {FILTERS} --clean nfc", build, "encode_and_write", 0),
        ("build in --vocab-size 300 --dedup --on-error skip", pipeline, "write_shards", 0),
    ],
    ids=range(6),
)
def test_the_bytes_are_the_same_after_a_resume(job, owner, name, calls, texts, cli, monkeypatch):
    set_sizes(monkeypatch, task_bytes=8192, checkpoint_seconds=0)
    assert cli(*job.split(), "-o", "whole", "--audit", "whole/audit").returncode == 0
    with monkeypatch.context() as patch:
        stop_at(patch, owner, name, calls)
        assert cli(*job.split(), "-o", "out", "--audit", "out/audit").returncode == 130
    assert not Path("out/audit").exists()
    assert json.loads(cli(*job.split(), "-o", "out", "--audit", "out/audit", "--json").stdout)[
        "resumed"
    ]
    assert files_in("out") == files_in("whole")


def test_a_disk_too_full_for_the_audit_loses_no_work(texts, cli, monkeypatch):
    def fail(audit, file):
        raise OSError(errno.ENOSPC, "No space left on device")

    set_sizes(monkeypatch, checkpoint_seconds=0)
    job = ["encode", "in/d.parquet", "in/d.parquet", "-t", "tokenizer", "--dedup", "--json"]
    assert cli(*job, "-o", "whole", "--audit", "whole/audit").returncode == 0
    with monkeypatch.context() as patch:
        patch.setattr(Audit, "copy_to", fail)
        assert cli(*job, "-o", "out", "--audit", "out/audit").returncode == 1
    assert json.loads(cli(*job, "-o", "out", "--audit", "out/audit").stdout)["resumed"]
    assert files_in("out") == files_in("whole")


KILLED_AFTER_MOVING = """
import os, signal, sys
from tokenmill.cli.process import run

def replace(source, target, replace=os.replace):
    replace(source, target)
    if os.fspath(target) == sys.argv[1]:
        os.kill(os.getpid(), signal.SIGKILL)

os.replace = replace
run(sys.argv[2:])
"""


@pytest.mark.parametrize("audit", ["audit", "out/audit"])
def test_a_kill_while_publishing_never_leaves_a_data_set_without_it(audit, texts, cli):
    job = ["encode", "in/d.parquet", "-t", "tokenizer", "--min-chars", "99", "--workers", "1"]
    assert cli(*job, "-o", "whole", "--audit", "whole/audit").returncode == 0
    expected = Path("whole/audit").read_bytes()
    job += ["-o", "out", "--audit", audit]
    for last in (audit, "out/manifest.json"):
        killed = [sys.executable, "-c", KILLED_AFTER_MOVING, last, *job]
        assert subprocess.run(killed).returncode == -signal.SIGKILL
        if not Path("out/manifest.json").exists():
            assert cli(*job).returncode == 0
            assert not list(Path().rglob("*.pending"))
        assert Path(audit).read_bytes() == expected
        assert cli(*job).returncode != 0  # finished output is not replaced unasked
        Path(audit).unlink()
        shutil.rmtree("out")


def test_a_kill_while_publishing_it_in_the_inputs_folder_can_be_resumed(texts, cli):
    job = ["encode", "in/e", "-t", "tokenizer", "-o", "out", "--audit", "in/e/audit", "--json"]
    saves_at_once = "from tokenmill.runtime import sizes; sizes._DEFAULT.checkpoint_seconds = 0"
    killed = [sys.executable, "-c", saves_at_once + KILLED_AFTER_MOVING, "in/e/audit", *job]
    assert subprocess.run(killed).returncode == -signal.SIGKILL
    result = cli(*job)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["resumed"]


def test_a_changed_evaluation_set_is_not_resumed(texts, monkeypatch):
    set_sizes(monkeypatch, checkpoint_seconds=0)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        stop_at(patch, pipeline, "write_shards", 0)
        tokenmill.encode("in/d.parquet", "tokenizer", "out", decontaminate="eval.jsonl")
    write("eval.jsonl", Path("eval.jsonl").read_text().partition("\n")[2])
    with pytest.raises(OutputError, match="unfinished run with another evaluation set"):
        tokenmill.encode("in/d.parquet", "tokenizer", "out", decontaminate="eval.jsonl")


def test_it_replaces_only_an_audit_and_only_after_success(texts):
    options = {"texts": ["a", "a"], "dedup": True}
    with pytest.raises(OutputError, match="not a file of tokenmill's"):
        tokenmill.count(**options, audit="eval.jsonl", overwrite=True)
    tokenmill.count(**options, audit="audit")
    with pytest.raises(OutputError, match="already exists"):
        tokenmill.count(**options, audit="audit")
    with pytest.raises(InputError, match="line 62"):
        tokenmill.count("in", audit="audit", overwrite=True)
    assert len(lines_of("audit")) == 1
    tokenmill.count(texts=["a"], audit="audit", overwrite=True)
    assert lines_of("audit") == []
    with pytest.raises(UsageError, match="no effect on counts"):
        tokenmill.train(counts=tokenmill.count(texts=["a"]), audit="other")


def test_it_cannot_take_the_place_of_the_output(texts, cli):
    for job, audit in [
        ("encode in/e -t tokenizer -o out", "out/manifest.json"),
        ("encode in/e -t tokenizer -o out", "out/train.bin"),
        ("encode in/e -t tokenizer -o out", "out"),
        ("count in/e -o out/c.parquet", "out/c.parquet"),
    ]:
        result = cli(*job.split(), "--audit", audit, "--overwrite")
        assert (result.returncode, "--audit" in result.stderr) == (2, True)
        assert not Path("out").exists()


def test_rows_that_were_never_read_are_listed_too():
    table = pa.table({"text": list("abcdef"), "n": range(6)})
    pq.write_table(table, 'a "b"\n.parquet', row_group_size=2)
    tokenmill.count('a "b"\n.parquet', where="n > 2", audit="audit")
    places = [(line["file"], line["unit"], line["number"]) for line in lines_of("audit")]
    assert places == [('a "b"\n.parquet', "row", number) for number in (1, 2, 3)]


def test_the_format_is_that_of_the_stored_sample():
    text = "one two three four five six seven eight nine"
    write("a.jsonl", json_lines(["a b", "a b", "A, b", "", f"So {text}."]))
    options = {"dedup": True, "near_dedup": True, "decontaminate": write("eval.txt", text)}
    tokenmill.count("a.jsonl", audit="audit", **options)
    assert Path("audit").read_bytes() == (STORED / "audit-1.jsonl").read_bytes()


def test_the_summary_counts_what_the_audit_lists_of_the_validation_input(tokenizer, cli):
    tokenizer.save("tokenizer")
    inputs = [write("a.jsonl", json_lines(["a"])), "--val", write("v.jsonl", json_lines(["b"] * 3))]
    options = ["-t", "tokenizer", "--dedup", "--audit", "audit.jsonl", "-o", "out"]
    done = cli("encode", *inputs, *options)
    assert "2 of 3 read for --val: repeat (2)" in done.stdout + done.stderr
    assert len(Path("audit.jsonl").read_text().splitlines()) == 2
