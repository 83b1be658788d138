"""A stopped run, run again, ends with the bytes of an unbroken one."""

import dataclasses
import errno
import gzip
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import doomed
import tokenmill
from repeats import quick_and_slow
from samples import EOT, files_in, json_lines, prose, write
from sizes import set_sizes, shrink_everything
from tokenmill import InputError, OutputError
from tokenmill.corpus.filters.chain import FilterChain
from tokenmill.dataset.writer import pipeline
from tokenmill.dataset.writer.append import StreamWriter
from tokenmill.dataset.writer.checkpoint import State
from tokenmill.dataset.writer.identity import Identity
from tokenmill.dataset.writer.shards import ShardTask
from tokenmill.jobs import build
from tokenmill.recipe.schema import Recipe
from tokenmill.runtime import resources
from tokenmill.runtime.sizes import Sizes
from tokenmill.storage.stage import Stage

LAYOUTS = ["bin", "nanogpt", "llmc", "megatron", "datatrove", "olmo", "parquet"]


@pytest.fixture(autouse=True)
def small(monkeypatch):
    shrink_everything(monkeypatch)


@pytest.fixture(autouse=True)
def inputs(in_own_folder, documents, tokenizer):
    tokenizer.save("tokenizer")
    write("in/a.jsonl", json_lines(documents[:120]))
    write("in/b.txt", EOT.join(["".join(documents[120:150]), *documents[150:170]]))
    write("in/c.jsonl.gz", gzip.compress(json_lines(documents[100:220]).encode()))
    for number, text in enumerate(documents[220:240]):
        write(f"in/d/{number}.txt", text)
    pq.write_table(pa.table({"text": documents[240:]}), "in/e.parquet", row_group_size=7)


@pytest.fixture
def stopping(monkeypatch):
    """Run a job that is stopped at the Nth call of a method."""

    def stop(job, calls, owner=StreamWriter, name="write", error=KeyboardInterrupt, seen=None):
        method, left = getattr(owner, name), iter(range(calls - 1))

        def fail(*arguments):
            if next(left, None) is None:
                raise error
            return method(*arguments)

        with monkeypatch.context() as patch, pytest.raises(seen or error) as caught:
            patch.setattr(owner, name, fail)
            job()
        return caught.value

    return stop


def encode(output="out", source="in", **options):
    return tokenmill.encode(source, "tokenizer", output, **options)


def count_calls(monkeypatch, owner, name):
    method, calls = getattr(owner, name), []
    monkeypatch.setattr(owner, name, lambda *a: (calls.append(a), method(*a))[1])
    return calls


@quick_and_slow("seed", [1, 2], [0, *range(3, 56)])
def test_sigkill_at_any_moment_changes_no_byte(seed, cli):
    rng, layout = random.Random(seed), LAYOUTS[seed % len(LAYOUTS)]
    job = ["build", "--vocab-size", "400"] if seed % 3 == 2 else ["encode", "-t", "tokenizer"]
    job += ["in", "--format", layout, *["--shuffle"] * (seed % 2)]
    job += rng.choice([["--val-fraction", "0.1"], ["--val-tokens", "900"], ["--val", "in/d/1.txt"]])
    job += rng.choice([[], [], ["--dedup"], ["--pack", "64"], ["--clean", "nfc"]])
    job += rng.choice([[], ["--shard-tokens", "9k"]]) if layout != "nanogpt" else []

    def run(last, output):
        arguments = [sys.executable, doomed.__file__, str(last), *job, "-o", output, "--quiet"]
        return subprocess.run([*arguments, "--workers", "2"], capture_output=True, text=True)

    steps = int(run(0, "whole").stdout)
    # Most steps are those of checkpoints, and the last few are the most delicate.
    moment = rng.randint(1, steps) if seed % 4 < 2 else steps - rng.randint(1, min(steps - 1, 150))
    assert run(moment, "out").returncode == -signal.SIGKILL
    if not Path("out/manifest.json").exists():
        assert cli("verify", "out").returncode == 1
        assert cli(*job, "-o", "out", "--workers", rng.choice([1, 3, 5])).returncode == 0
        assert files_in("out") == files_in("whole")
    published = {name: data for name, data in files_in("out").items() if name[0] != "."}
    assert published == files_in("whole")
    assert cli("verify", "out").returncode == 0


@pytest.mark.filterwarnings("ignore:.*has no fields")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"dedup": True},
        {"max_tokens": 30_000},
        {"max_documents": 300, "where": "id is null or id > 3"},
        {"documents": "line", "val_fraction": 0.3},
    ],
)
def test_ctrl_c_after_every_few_batches(options, stopping, monkeypatch):
    batches = count_calls(monkeypatch, StreamWriter, "write")
    encode("whole", **options)
    for _ in range(len(batches) // 12):
        stopping(lambda: encode(**options), 10)
    encode(**options)
    assert files_in("out") == files_in("whole")


def test_what_is_done_is_not_read_again(stopping, monkeypatch, cli):
    tasks = count_calls(monkeypatch, FilterChain, "apply")
    encode("whole")
    total = len(tasks)
    stopping(encode, total - 5)
    tasks.clear()
    result = cli("encode", "in", "-t", "tokenizer", "-o", "out")
    assert len(tasks) < 12 < total / 4
    assert "Resumed" in result.stdout
    assert files_in("out") == files_in("whole")


def test_finished_shards_are_not_written_again(stopping, monkeypatch):
    shards = count_calls(monkeypatch, ShardTask, "write")
    options = {"shard_tokens": 2000, "shuffle": True, "workers": 1}
    encode("whole", **options)
    total = len(shards)
    stopping(lambda: encode(**options), 9, ShardTask)
    shards.clear()
    encode(**options)
    assert len(shards) == total - 8
    assert files_in("out") == files_in("whole")


@pytest.mark.parametrize(
    "options", [{}, {"clean": "nfc"}, {"clean": "nfc", "max_tokens": 40_000}, {"model": "syllable"}]
)
@pytest.mark.filterwarnings("ignore:the vocabulary has")
def test_build_does_not_count_or_train_again(options, stopping, monkeypatch):
    tokenmill.build("in", "whole", **options)
    stopping(lambda: tokenmill.build("in", "out", **options), 20)
    monkeypatch.setattr(build, "_train", None)
    tokenmill.build("in", "out", **options)
    assert files_in("out") == files_in("whole")


def test_parallel_files_and_their_validation_resume(documents, stopping):
    lines = [text.split()[0] + f" {i}" * 20 for i, text in enumerate(documents)]
    names = [write(f"{n}.{side}", "\n".join(lines[n::3])) for n in range(3) for side in "ab"]
    options = {"source": None, "parallel": names[:4], "val": names[4:]}
    encode("whole", **options)
    for _ in range(3):
        stopping(lambda: encode(**options), 4)
    encode(**options)
    assert files_in("out") == files_in("whole")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: {"val_fraction": 0.5}, "another val_fraction"),
        (lambda: {"format": "olmo"}, "another `format`"),
        (lambda: write("in/z.txt", "more") and {}, "other input files"),
        (lambda: os.utime("in/a.jsonl", (1, 1)) or {}, "have changed"),
        (
            lambda: (
                tokenmill.train(None, "tokenizer", texts=prose(50), vocab_size=300, overwrite=True)
                and {}
            ),
            "another tokenizer",
        ),
        (lambda: write(next(Path("out").rglob("checkpoint.json")), "{") and {}, "cannot read"),
    ],
)
def test_a_change_is_refused_until_overwrite(change, cause, stopping):
    stopping(encode, 20)
    options = change()
    kept = files_in("out")
    with pytest.raises(OutputError, match=f"{cause}.*overwrite=True"):
        encode(**options)
    assert files_in("out") == kept
    encode(overwrite=True, **options)
    encode("whole", **options)
    assert files_in("out") == files_in("whole")


@pytest.mark.filterwarnings("ignore:there were bad records", "ignore:.*become unknown")
@pytest.mark.parametrize("policy", ["skip", "replace"])
@pytest.mark.parametrize("bad", ["in/c2.jsonl", "in/c2.txt"])
@pytest.mark.each_value_once
def test_a_run_that_stopped_at_a_bad_record_goes_on(policy, bad, documents, monkeypatch):
    """In the text file, the bad byte is at the end of a document that is partly written."""
    text = json_lines(documents) if bad.endswith("l") else "a" + EOT + "".join(documents * 2)
    write(bad, text.encode() + b'{"text": "\xff"}\n')
    tokenmill.train("in/a.jsonl", "tokenizer", model="char", character_coverage=0.9, overwrite=True)
    with pytest.raises(InputError, match=bad):
        encode()
    tasks = count_calls(monkeypatch, FilterChain, "apply")
    encode(on_error=policy)
    again = len(tasks)
    encode("whole", on_error=policy)
    assert again < len(tasks) - again
    assert files_in("out") == files_in("whole")


def test_a_bad_record_has_its_line_after_a_resume(documents, stopping):
    write("long.jsonl", json_lines(documents) + "{broken\n")
    stopping(lambda: encode(source="long.jsonl"), 20)
    with pytest.raises(InputError, match=r"long\.jsonl, line 301"):
        encode(source="long.jsonl")


def test_skipping_cannot_be_taken_back(stopping):
    stopping(lambda: encode(on_error="skip"), 20)
    with pytest.raises(OutputError, match="another on_error"):
        encode()


def test_texts_that_cannot_be_read_twice_start_again(documents, stopping):
    stopping(lambda: encode(source=None, texts=iter(documents)), 20)
    assert not Path("out").exists()


def test_a_full_disk_is_explained_and_loses_nothing():
    encode("whole")
    limits, action = resource.getrlimit(resource.RLIMIT_FSIZE), signal.SIG_IGN
    action = signal.signal(signal.SIGXFSZ, action)
    resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, limits[1]))
    try:
        with pytest.raises(OutputError, match="Free some space"):
            encode()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, action)
    assert list(Path("out").rglob("checkpoint.json"))
    encode()
    assert files_in("out") == files_in("whole")


@pytest.mark.parametrize("name", ["fsync", "replace"])
def test_a_failed_write_at_any_point_loses_nothing(name, stopping, monkeypatch):
    options = {"source": "in/a.jsonl", "shard_tokens": 6000, "workers": 1}
    calls = count_calls(monkeypatch, os, name)
    encode("whole", **options)
    total, error = len(calls), OSError(errno.EIO, "Input/output error")
    for call in (2, total // 2, *range(total - 2, total - 30, -5)):
        job = lambda: encode(f"out{call}", **options)  # noqa: B023, E731
        stopping(job, call, os, name, error, OutputError)
        assert not Path(f"out{call}/manifest.json").exists()
        job()
        assert files_in(f"out{call}") == files_in("whole")


def test_tokens_are_synced_before_the_checkpoint_that_tells_of_them(monkeypatch):
    synced, fsync, replace, checked = {}, os.fsync, os.replace, []

    def note(descriptor):
        synced[os.fstat(descriptor).st_ino] = os.fstat(descriptor).st_size
        fsync(descriptor)

    def check(source, target):
        if Path(target).name == "checkpoint.json":
            for path in (Path(source), *Path("out").rglob(".work-*/*/*/*")):
                if ".origins." not in path.name:
                    checked.append(synced.get(path.stat().st_ino) == path.stat().st_size)
            # The origins' tables run ahead of the checkpoint, which tells of only their starts.
            state = msgspec.json.decode(Path(source).read_bytes(), type=State)
            for name, size in state.origin_files().items():
                path = Path(source).parent / state.work / name
                checked.append(synced.get(path.stat().st_ino, 0) >= size)
        replace(source, target)

    monkeypatch.setattr(os, "fsync", note)
    monkeypatch.setattr(os, "replace", check)
    encode()
    assert len(checked) > 50 and all(checked)


def test_an_output_inside_the_input_is_no_change_to_it(stopping):
    whole = files_in(encode("whole").path)
    stopping(lambda: encode("in/out"), 20)
    assert files_in(encode("in/out").path) == whole


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"")])
@pytest.mark.parametrize("lost", ["spool/1", "tokenizer.json", "tokenizer_config.json"])
@pytest.mark.each_value_once
def test_a_build_whose_training_has_lost_a_file_trains_again(damage, lost, stopping):
    recipe = {"sources": {"a": {"inputs": "in/a.jsonl"}, "d": {"inputs": "in/d", "clean": "nfc"}}}
    job = partial(tokenmill.build, None, recipe=recipe, vocab_size=400)
    job("whole")
    stopping(lambda: job("out"), 3)
    damage(next(Path("out").rglob(lost)))
    job("out")
    assert files_in("out") == files_in("whole")


def cut_off(path):
    path.write_bytes(path.read_bytes()[:-1])


@pytest.mark.parametrize("damage", [Path.unlink, cut_off])
@pytest.mark.parametrize("moment", ["copying", "publishing"])
@pytest.mark.each_value_once
def test_any_file_that_a_stopped_run_has_lost_is_made_again(damage, moment, stopping):
    """While publishing, the streams' files have become the first shards."""
    options = {"source": "in/a.jsonl", "shard_tokens": 9000, "val_fraction": 0.2, "workers": 1}
    encode("whole", **options)
    where = (2, ShardTask) if moment == "copying" else (1, Stage, "commit")
    stopping(lambda: encode("stopped", **options), *where)
    names = [name for name in files_in("stopped") if not name.endswith("checkpoint.json")]
    assert len(names) >= 8
    for number, name in enumerate(names):
        out = shutil.copytree("stopped", Path(f"out{number}"))
        damage(out / name)
        encode(out, **options)
        assert files_in(out) == files_in("whole"), name


def test_a_shard_that_is_lost_while_the_job_runs_stops_it_before_the_manifest(monkeypatch):
    encode("whole", shard_tokens=9000)
    write_manifest = pipeline.write_manifest

    def after_a_purge(*arguments):
        next(Path("out").rglob("train_000002.bin")).unlink()
        return write_manifest(*arguments)

    with monkeypatch.context() as patch, pytest.raises(OutputError, match="bin was removed"):
        patch.setattr(pipeline, "write_manifest", after_a_purge)
        encode(shard_tokens=9000)
    assert not Path("out/manifest.json").exists()
    encode(shard_tokens=9000)
    assert files_in("out") == files_in("whole")


def test_another_start_token_in_the_config_is_another_tokenizer(documents, stopping):
    specials = {"special": ["<a>", "<b>"], "bos": "<a>"}
    tokenmill.train(None, "tokenizer", texts=documents, vocab_size=300, overwrite=True, **specials)
    stopping(lambda: encode(add_bos=True), 20)
    config = Path("tokenizer/tokenizer_config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"bos_token": "<b>"}))
    with pytest.raises(OutputError, match="another tokenizer"):
        encode(add_bos=True)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_tokenizer_whose_path_is_not_utf8_fits_in_a_checkpoint(stopping):
    path = shutil.copytree("tokenizer", os.fsdecode(b"caf\xe9"))
    encode("whole")
    stopping(lambda: tokenmill.encode("in", path, "out"), 20)
    tokenmill.encode("in", path, "out")
    assert files_in("out") == files_in("whole")


def test_an_edited_chat_template_is_another_input(stopping):
    job = partial(tokenmill.build, "in", "out", vocab_size=300, chat_template="chat.jinja")
    write("chat.jinja", "{{ first }}")
    stopping(job, 3)
    write("chat.jinja", "{{ second }}")
    with pytest.raises(OutputError, match="they have changed since"):
        job()


def test_another_version_of_a_library_is_refused(stopping, monkeypatch):
    stopping(encode, 20)
    monkeypatch.setattr("importlib.metadata.version", lambda name: "99")
    with pytest.raises(OutputError, match=r"unfinished run with tokenizers \d"):
        encode()


def test_every_field_of_a_recipe_is_part_of_the_identity():
    def identity(recipe):
        return Identity.of(recipe, [], None, Sizes())

    names = {field.name for field in dataclasses.fields(Recipe)} - {"on_error", "sources"}
    for name in names:
        changed = Recipe()
        object.__setattr__(changed, name, "something else")
        assert identity(changed).change_from(identity(Recipe())), name


@pytest.mark.filterwarnings("ignore:the vocabulary has")
@pytest.mark.parametrize("command", ["build", "encode"])
def test_a_run_that_calls_a_function_of_the_users_starts_again(command, documents, stopping):
    """The function may have been edited, under the same name."""
    options = {"model": "syllable", "syllabifier": lambda word: [word]}
    job = partial(tokenmill.build, "in", "out", **options)
    if command == "encode":
        job = partial(tokenmill.encode, "in", tokenmill.train(texts=documents, **options), "out")
    stopping(job, 20)
    assert not Path("out").exists()


@pytest.mark.parametrize("workers", [(32, 2), (2, 32), (32, 32), (16, 32)])
def test_many_workers_read_larger_tasks_and_resume_with_any_number(workers, stopping, monkeypatch):
    set_sizes(monkeypatch, task_bytes=512)
    monkeypatch.setattr(resources, "_TASKS_PER_WORKER", 1)
    options = {"source": ["in/b.txt", "in/a.jsonl"], "memory": "64GB"}
    batches = count_calls(monkeypatch, StreamWriter, "write")
    set_sizes(monkeypatch, checkpoint_seconds=1000)
    encode("whole", workers=2, **options)
    usual = len(batches)
    encode("larger", workers=32, **options)
    assert len(batches) - usual < usual / 2
    set_sizes(monkeypatch, checkpoint_seconds=0)
    for count in workers:
        stopping(partial(encode, workers=count, **options), 8)
    set_sizes(monkeypatch, checkpoint_seconds=1000)
    encode(workers=workers[0], **options)
    assert files_in("out") == files_in("larger") == files_in("whole")
