"""Output at a URL, where nothing can be renamed."""

import gzip
import os
import subprocess
from pathlib import Path
from uuid import uuid4

import fsspec
import pytest

import tokenmill
from samples import files_in, json_lines, prose, write
from servers import Dask, SeaweedFs, wait_until
from sizes import set_sizes
from tokenmill import InputError, OutputError
from tokenmill.dataset.writer import pipeline
from tokenmill.dataset.writer.shards import ShardTask
from tokenmill.storage.folders import Folder, folder_at
from tokenmill.storage.locate import locate


@pytest.fixture
def url(tmp_path, documents, monkeypatch):
    write("in.jsonl", json_lines(documents))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return f"memory://{uuid4().hex}"


def files_at(url, **options):
    return dict(fsspec.get_mapper(url, **options))


@pytest.mark.parametrize("layout", ["bin", "llmc", "megatron", "datatrove", "olmo", "parquet"])
def test_a_url_gets_the_same_bytes_and_is_read_back(layout, url, documents, cli):
    job = ["build", "in.jsonl", "--vocab-size", "400", "--format", layout, "--shard-tokens", "20k"]
    cli(*job, "-o", "here")
    assert f"{url}/manifest.json" in cli(*job, "-o", url).stdout
    assert files_at(url) == files_in("here")
    assert cli("verify", url).returncode == 0
    assert cli("show", url).stdout == cli("show", "here").stdout.replace("here", url)
    assert not list(Path().glob("tokenmill-*/.*partial"))


def test_counts_and_tokenizers_go_there_and_back(url):
    tokenmill.count("in.jsonl", f"{url}/words.parquet")
    tokenmill.train(None, f"{url}/tokenizer", counts=f"{url}/words.parquet", vocab_size=400)
    expected = tokenmill.train("in.jsonl", vocab_size=400)
    assert tokenmill.load(f"{url}/tokenizer/tokenizer.json") == expected
    assert tokenmill.encode("in.jsonl", f"{url}/tokenizer", "out").tokenizer == expected
    with pytest.raises(InputError, match="no tokenizer"):
        tokenmill.load(f"{url}/nothing")


def test_finished_output_is_never_overwritten(url, tokenizer):
    tokenmill.encode("in.jsonl", tokenizer, url)
    before = files_at(url)
    with pytest.raises(OutputError, match="never overwritten"):
        tokenmill.encode("in.jsonl", tokenizer, url, overwrite=True, shuffle=True)
    assert files_at(url) == before


@pytest.fixture
def stopped(url, tokenizer, monkeypatch):
    """A run that has written five shards."""
    set_sizes(monkeypatch, checkpoint_seconds=0)
    write_shard, left = ShardTask.write, iter(range(5))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(ShardTask, "write", lambda t: write_shard(t) if next(left, 9) < 9 else 1 / 0)
        tokenmill.encode("in.jsonl", tokenizer, url, shard_tokens=2000, workers=1)
    assert "train_000004.bin" in files_at(url)
    with pytest.raises(InputError, match="not a finished data set"):
        tokenmill.verify(url)


@pytest.mark.parametrize("options", [{"shard_tokens": 2000}, {"overwrite": True}])
def test_a_stopped_run_is_finished_or_cleared_away(options, url, stopped, tokenizer):
    for output in ("here", url):
        tokenmill.encode("in.jsonl", tokenizer, output, **options)
    assert files_at(url) == files_in("here")


@pytest.mark.filterwarnings("ignore:.*named more than once")
def test_another_machine_starts_again_and_so_does_the_first_after_it(
    url, stopped, tokenizer, monkeypatch
):
    """Its shards have the names and sizes of the first machine's, and other tokens."""
    os.mkdir("elsewhere")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(pipeline, "write_manifest", lambda *arguments: 1 / 0)
        options = {"shard_tokens": 2000, "shuffle": True, "temp_dir": "elsewhere"}
        tokenmill.encode(["in.jsonl", "in.jsonl"], tokenizer, url, **options)
    for output in ("here", url):
        tokenmill.encode("in.jsonl", tokenizer, output, shard_tokens=2000)
    assert files_at(url) == files_in("here")


@pytest.mark.parametrize("lost", ["", "/train_000002.bin"])
def test_what_was_removed_from_an_unfinished_output_is_written_again(lost, url, stopped, tokenizer):
    fsspec.filesystem("memory").rm(url + lost, recursive=True)
    for output in ("here", url):
        tokenmill.encode("in.jsonl", tokenizer, output, shard_tokens=2000)
    assert files_at(url) == files_in("here")


def test_a_checkpoint_does_not_vouch_for_the_shards_of_a_later_run(url, stopped, tokenizer):
    """They have the same names and sizes, and stay when only the manifest is removed."""
    os.mkdir("elsewhere")
    tokenmill.encode(
        "in.jsonl", tokenizer, url, shard_tokens=2000, shuffle=True, temp_dir="elsewhere"
    )
    fsspec.filesystem("memory").rm(f"{url}/manifest.json")
    for output in ("here", url):
        tokenmill.encode("in.jsonl", tokenizer, output, shard_tokens=2000, overwrite=True)
    assert files_at(url) == files_in("here")


def test_a_run_whose_files_were_removed_is_abandoned(url, stopped, tokenizer):
    fsspec.filesystem("memory").rm(url, recursive=True)
    for output in ("here", url):
        tokenmill.encode("in.jsonl", tokenizer, output, shuffle=True)
    assert files_at(url) == files_in("here")


@pytest.mark.parametrize("fails_at", ["write_manifest", "put"])
def test_a_failed_run_does_not_cost_the_tokenizer_that_was_there(fails_at, url, monkeypatch):
    expected = tokenmill.train("in.jsonl", f"{url}/tokenizer", vocab_size=300)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        set_sizes(patch, checkpoint_seconds=1000)
        patch.setattr(Folder if fails_at == "put" else pipeline, fails_at, lambda *_: 1 / 0)
        tokenmill.encode("in.jsonl", f"{url}/tokenizer", url, overwrite=True)
    dataset = tokenmill.encode("in.jsonl", f"{url}/tokenizer", url, overwrite=True)
    assert dataset.tokenizer == expected


def test_a_file_that_a_stopped_run_had_not_come_to_is_not_its_own(url, stopped):
    tokenmill.train("in.jsonl", f"{url}/tokenizer", vocab_size=300)
    before = files_at(f"{url}/tokenizer")
    os.mkdir("elsewhere")
    with pytest.raises(OutputError, match=r"tokenizer/.* already exists"):
        tokenmill.encode("in.jsonl", f"{url}/tokenizer", url, temp_dir="elsewhere")
    assert files_at(f"{url}/tokenizer") == before


def test_a_file_of_another_program_needs_overwrite_whatever_its_number(url, tokenizer):
    fsspec.filesystem("memory").pipe(f"{url}/train_000999.bin", b"old")
    with pytest.raises(OutputError, match=r"train_000999\.bin already exists"):
        tokenmill.encode("in.jsonl", tokenizer, url, shard_tokens=2000)
    assert files_at(url) == {"train_000999.bin": b"old"}
    for output in ("here", url):
        tokenmill.encode("in.jsonl", tokenizer, output, shard_tokens=2000, overwrite=True)
    assert files_at(url) == files_in("here")


@pytest.fixture
def s3_server(tmp_path, monkeypatch, request):
    (tmp_path / "s3").mkdir()
    server = SeaweedFs(tmp_path / "s3")
    request.addfinalizer(server.stop)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    return server


@pytest.mark.interop
def test_s3_objects_are_read_as_one_version_and_written_in_equal_parts(s3_server, monkeypatch):
    import s3fs

    s3fs.S3FileSystem.clear_instance_cache()
    s3 = fsspec.filesystem("s3", skip_instance_cache=True, use_listings_cache=False)
    s3.mkdir("mill")
    monkeypatch.setattr("tokenmill.storage.filesystems.READ_AHEAD_BYTES", 1000)
    for old, new in [(b"a", b"b"), (b"c", b"d")]:  # the second time, the driver has a cache
        s3.pipe("mill/in/a.txt", old * 5000)
        store = locate("s3://mill/in", "in").list_files("")["a.txt"].store
        with store.open() as stream:
            assert stream.read(1000) == old * 1000
            s3.pipe("mill/in/a.txt", new * 5000)
            with pytest.raises(InputError, match="changed while it was read"):
                stream.read(1000)
        with pytest.raises(InputError, match="changed while it was read"):
            store.read(0, 10)

    part_sizes, call = [], s3fs.S3File._call_s3

    def note_parts(file, method, **options):
        if method == "upload_part":
            part_sizes.append(len(options["Body"]))
        return call(file, method, **options)

    monkeypatch.setattr(s3fs.S3File, "_call_s3", note_parts)
    pieces = [bytes([size]) * (size << 20) for size in (20, 25, 40)]
    folder_at("s3://mill/out").write("a.bin", lambda file: file.writelines(pieces))
    assert part_sizes == [32 << 20, 32 << 20, 21 << 20]
    assert s3.cat("mill/out/a.bin") == b"".join(pieces)


@pytest.mark.interop
@pytest.mark.parametrize("on_cluster", [False, True])
def test_s3_in_and_out_through_a_restart(on_cluster, s3_server, tmp_path, program, request):
    server = s3_server
    s3 = fsspec.filesystem("s3", skip_instance_cache=True, use_listings_cache=False)
    s3.mkdir("mill")
    text = json_lines(prose(20_000, seed=3)).encode()
    for number in range(5):
        s3.pipe(f"mill/in/{number}.jsonl", text * 5)
    s3.pipe("mill/in/5.jsonl.gz", gzip.compress(text, 1))
    job = [*program, "build", "s3://mill/in", "--vocab-size", "2k", "--shuffle"]
    job += ["--shard-tokens", "2M", "--temp-dir", tmp_path]
    subprocess.run([*job, "-o", "here"], check=True)

    if on_cluster:
        request.addfinalizer((dask := Dask(tmp_path)).close)
        job += ["--cluster", dask.address]
    client = subprocess.Popen([*job, "-o", "s3://mill/out"])
    request.addfinalizer(client.kill)
    # Once while it reads, and once while it writes.
    for sign in (".manifest.json.partial/plan.json", "train_000002.bin"):
        wait_until(lambda: s3.exists(f"mill/out/{sign}"), 900)  # noqa: B023
        server.stop()
        assert client.poll() is None
        server.start()
    assert client.wait() == 0
    found = s3.cat(s3.find("mill/out"))
    assert {name.removeprefix("mill/out/"): data for name, data in found.items()} == files_in(
        "here"
    )
    subprocess.run([*program, "verify", "s3://mill/out"], check=True)
    subprocess.run([*program, "show", "s3://mill/out"], check=True)
