"""An input is read as one version, whole, or the job says that it changed."""

import gzip
import itertools
import os
import pickle
import random
import shutil
from pathlib import Path
from types import SimpleNamespace

import fsspec
import pytest

import tokenmill
from containers import jsonl, parquet, zipped
from samples import read, write
from sizes import set_sizes
from stand_in_cluster import StandIn
from tokenmill import InputError
from tokenmill.corpus.inputs.find import FileFinder
from tokenmill.recipe.read_options import ReadOptions
from tokenmill.storage import filesystems, local, remote
from tokenmill.storage.local import LocalFile

CHANGED = "changed while it was read"
OLD = b"".join(b"old line %05d\n" % number for number in range(400))
NEW = OLD.replace(b"old", b"new")


def find(given):
    return FileFinder(ReadOptions()).find(given)[0]


def replace_unnoticeably(path):
    """With the same size and time of change, as `cp -p` and `mv` may."""
    before = os.stat(path)
    shutil.copy2(path, "other")
    while os.stat("other").st_ctime_ns == before.st_ctime_ns:  # the clock ticks coarsely
        os.chmod("other", 0o644)
    os.replace("other", path)


def grow(path):
    with open(path, "ab") as file:
        file.write(b"more\n")


def rewrite(path):
    write(path, Path(path).read_bytes()[::-1])
    os.utime(path, (1, 1))


CHANGES = [replace_unnoticeably, grow, rewrite, lambda path: os.truncate(path, 10)]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("on_worker", [False, True])
def test_no_read_of_a_local_file_gives_another_version(change, on_worker):
    store = find(write("a.txt", OLD)).store
    if on_worker:
        store = pickle.loads(pickle.dumps(store))
    change("a.txt")
    with pytest.raises(InputError, match=CHANGED):
        store.read(0, 5)
    with pytest.raises(InputError, match=CHANGED):
        store.read_all(len(OLD))
    with pytest.raises(InputError, match=CHANGED), store.open() as stream:
        stream.read(5)


def test_a_stream_notices_a_change_after_it_was_opened():
    with find(write("a.gz", gzip.compress(OLD))).store.open() as stream:
        stream.read(5)
        grow("a.gz")
        with pytest.raises(InputError, match=CHANGED):
            stream.read(5)


@pytest.mark.parametrize("job", [tokenmill.count, tokenmill.build])
@pytest.mark.parametrize("change", CHANGES[:2])
def test_a_job_whose_file_changes_leaves_no_output(job, change, small_tasks, monkeypatch):
    """The change comes after the last byte for `build`, which then reads the file again."""
    write("a.txt", OLD)
    original, waiting = LocalFile.read, [change]

    def read_and_change(store, start, stop):
        is_due = start == 0 and seen_end if job is tokenmill.build else start > 1000
        if stop == len(OLD):
            seen_end.append(start)
        if is_due and waiting:
            waiting.pop()("a.txt")
        return original(store, start, stop)

    seen_end = []
    monkeypatch.setattr(LocalFile, "read", read_and_change)
    options = {"vocab_size": 270} if job is tokenmill.build else {}
    with pytest.raises(InputError, match=f"a.txt {CHANGED}"):
        job("a.txt", "out", documents="line", workers=1, **options)
    assert not Path("out").is_file() and not Path("out/manifest.json").exists()


def test_a_new_link_or_mode_is_no_change():
    store = find(write("a.txt", OLD)).store
    os.link("a.txt", "b.txt")
    os.chmod("a.txt", 0o400)
    assert store.read_all(len(OLD)) == OLD


def test_another_machine_holds_its_own_copy_to_what_it_first_saw(monkeypatch):
    store = find(write("a.txt", OLD)).store
    store.pin()
    sent = pickle.dumps(store)
    monkeypatch.setattr("platform.node", lambda: "another")
    os.utime("a.txt", (1, 1))  # as `cp` leaves it
    assert pickle.loads(sent).read(0, 3) == b"old"
    replace_unnoticeably("a.txt")
    with pytest.raises(InputError, match="changed"):
        pickle.loads(sent).read(0, 3)
    write("a.txt", OLD + OLD)
    with pytest.raises(InputError, match="a worker has another copy"):
        pickle.loads(sent).read(0, 3)


@pytest.mark.parametrize("options", [{}, {"dedup": True}])
def test_the_client_notices_a_change_before_a_worker_first_saw_the_file(
    options, tokenizer, monkeypatch
):
    class Elsewhere(StandIn):
        def check(self, progress, probe):
            replace_unnoticeably("a.txt")

    machines = (f"machine {number}" for number in itertools.count())
    monkeypatch.setattr(local, "platform", SimpleNamespace(node=machines.__next__))
    monkeypatch.setattr("tokenmill.runtime.cluster.Cluster", Elsewhere)
    with pytest.raises(InputError, match=r"a\.txt changed"):
        tokenmill.encode(write("a.txt", OLD), tokenizer, "out", cluster="tcp://x:1", **options)


def test_only_an_input_that_is_pinned_has_a_version(hub):
    hub.web["a.txt"] = OLD
    pinned = [write("a.txt", OLD), f"{hub.url}/web/a.txt"]
    before = [find(given).version for given in pinned]
    hub.web["a.txt"] = NEW
    grow("a.txt")
    assert len({"", *before, *(find(given).version for given in pinned)}) == 5
    hub.sends_etags = False
    assert {find(given).version for given in (pinned[1], "-", os.devnull)} == {""}


@pytest.mark.parametrize("scheme", ["memory://", "file://"])
def test_an_object_that_is_replaced_is_an_error(scheme, tmp_path, monkeypatch):
    monkeypatch.setattr(filesystems, "READ_AHEAD_BYTES", 1000)
    driver, path = fsspec.url_to_fs(f"{scheme}{tmp_path}/a.txt")
    driver.pipe(path, OLD)
    if scheme == "file://":
        os.utime(path, (1, 1))
    named, listed = find(f"{scheme}{path}").store, find(f"{scheme}{tmp_path}").store
    assert named.read(3, 2500) == listed.read(3, 2500) == OLD[3:2500]
    with named.open() as stream:
        assert stream.read(1000) == OLD[:1000]
        driver.pipe(path, NEW)
        with pytest.raises(InputError, match=CHANGED):
            stream.read(1000)
    with pytest.raises(InputError, match=CHANGED):
        listed.read(0, 5)


@pytest.mark.parametrize("chain", ["simplecache::", "blockcache::", "zip://a.txt::"])
def test_a_chain_of_drivers_is_read(chain, tmp_path):
    write("a", zipped({"a.txt": OLD}) if "zip" in chain else OLD)
    assert find(f"{chain}file://{tmp_path}/a").store.read_all(0) == OLD


@pytest.mark.parametrize("sends_etags", [True, False])
def test_a_short_body_is_resumed_though_the_first_answer_gave_no_size(sends_etags, hub):
    hub.web["a.txt"], hub.honours_ranges, hub.sends_etags = OLD, False, sends_etags
    hub.trouble = {1: "no length", 2: "drop"}.get
    file = find(f"{hub.url}/web/a.txt")
    assert file.size is None
    assert file.store.read_all(0) == OLD


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_without_validators_a_change_at_any_request_is_never_spliced(
    honours_ranges, hub, monkeypatch
):
    monkeypatch.setattr(remote, "COMPARED_BYTES", 2000)
    hub.sends_etags, hub.honours_ranges = False, honours_ranges
    outcomes = set()
    for seed in range(25):
        rng = random.Random(seed)
        change_at, drops = rng.randrange(2, 8), rng.sample(range(2, 7), 3)

        def trouble(number, change_at=change_at, drops=drops):
            hub.web["a.txt"] = OLD if number < change_at else NEW
            return "drop" if number in drops else None

        hub.requests, hub.trouble = [], trouble
        try:
            outcomes.add(find(f"{hub.url}/web/a.txt").store.read_all(0))
        except InputError as error:
            outcomes.add(error.problem.rpartition("a.txt ")[2])
    assert outcomes == {OLD, NEW, CHANGED}


def test_without_validators_a_line_that_always_drops_still_gets_through(hub, monkeypatch):
    monkeypatch.setattr(remote, "COMPARED_BYTES", 2000)
    hub.web["a.txt"], hub.sends_etags = OLD, False

    def drop_all_but_the_last_bytes(number):
        start = int(hub.requests[-1][1].get("Range", "bytes=0-")[6:].partition("-")[0])
        return "drop" if start < len(OLD) - 500 else None

    hub.trouble = drop_all_but_the_last_bytes
    assert find(f"{hub.url}/web/a.txt").store.read_all(0) == OLD


def test_without_validators_parquet_comes_in_one_request(hub, documents, tokenizer):
    hub.web["a.parquet"] = parquet([{"text": text} for text in documents])
    hub.sends_etags = False
    assert read(f"{hub.url}/web/a.parquet", tokenizer)[0] == documents
    assert len(hub.requests) == 2


@pytest.mark.parametrize("sends_etags", [True, False])
def test_all_of_a_clusters_reads_see_one_version(sends_etags, hub, monkeypatch):
    monkeypatch.setattr("tokenmill.runtime.cluster.Cluster", StandIn)
    set_sizes(monkeypatch, task_bytes=2048)
    url, hub.sends_etags = f"{hub.url}/web/a.jsonl", sends_etags
    old, new = (jsonl([{"text": text.decode()}]) for text in (OLD, NEW))
    hub.web["a.jsonl"] = old
    tokenmill.build(url, "same", vocab_size=260, cluster="stand-in")
    last_request = len(hub.requests)

    def change_before_the_last_read(number):
        if number == last_request:
            hub.web["a.jsonl"] = new

    hub.requests, hub.trouble = [], change_before_the_last_read
    with pytest.raises(InputError, match=CHANGED):
        tokenmill.build(url, "out", vocab_size=260, cluster="stand-in")
