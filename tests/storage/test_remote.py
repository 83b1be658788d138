import gzip
import json
import signal
import socket
import subprocess
import threading
from pathlib import Path

import fsspec
import pytest

import tokenmill
from containers import FORMATS, jsonl, parquet, zipped
from samples import files_in, read, write
from sizes import set_sizes
from stand_in_hub import StandInHub
from tokenmill import InputError, UsageError
from tokenmill.storage import retry


@pytest.fixture(scope="module")
def rows(documents):
    return [{"text": text} for text in documents]


def flaky(number):
    return [None, "drop", 429, "drop", "hang up", None, 503][number % 7]


REMOTE_FORMATS = {
    **{name: FORMATS[name] for name in ("a.jsonl", "a.json", "a.csv", "a.parquet", "a.arrow")},
    "one_group.parquet": FORMATS["one_group.parquet"],
    "a b.jsonl.gz": lambda rows: gzip.compress(jsonl(rows)),
    "a.zip": lambda rows: zipped({"a.parquet": parquet(rows)}),
}


@pytest.mark.parametrize("name", REMOTE_FORMATS)
@pytest.mark.parametrize("honours_ranges", [True, False])
@pytest.mark.each_value_once
def test_no_record_is_lost_or_repeated_on_a_bad_line(
    name, honours_ranges, hub, rows, documents, tokenizer, monkeypatch
):
    set_sizes(monkeypatch, task_bytes=2048)
    hub.web[name], hub.trouble, hub.honours_ranges = (
        REMOTE_FORMATS[name](rows),
        flaky,
        honours_ranges,
    )
    assert read(f"{hub.url}/web/{name}", tokenizer)[0] == documents
    assert {"drop", 429} <= set(hub.troubles)


def test_a_stream_takes_one_request_and_build_fetches_it_once(hub, rows):
    hub.web["a.jsonl"] = jsonl(rows)
    tokenmill.build(f"{hub.url}/web/a.jsonl", "out", vocab_size=300)
    assert (len(hub.requests), hub.sent_bytes) == (2, 1 + len(jsonl(rows)))


def test_the_hub_is_read_at_one_commit(hub, tokenizer):
    url = hub.publish("owner/set", {f"data/{i:02}.txt": f"old {i}" for i in range(12)})
    commit = hub.heads["owner/set"]

    def move_on(number):
        if number == 2:
            hub.publish("owner/set", {"data/00.txt": "new"})

    hub.trouble = move_on
    dataset = tokenmill.encode(url, tokenizer, "out", val_fraction=0)
    assert [dataset.text(i) for i in range(len(dataset))] == [f"old {i}" for i in range(12)]
    assert dataset.manifest["inputs"][0]["path"] == f"{url}@{commit}/data/00.txt"
    assert read(url, tokenizer)[0] == ["new"]
    assert read(f"{url}@{commit}/data/03.txt", tokenizer)[0] == ["old 3"]
    assert read(f"{url}@{commit}/data/1[0-9].txt", tokenizer)[0] == ["old 10", "old 11"]
    assert read(f"{url}@{commit}/data", tokenizer, exclude="0*")[0] == ["old 10", "old 11"]


def test_the_token_goes_to_the_hub_alone(hub, tokenizer):
    with StandInHub() as hub.file_host:
        assert read(hub.publish("owner/set", {"a.txt": "text"}), tokenizer)[0] == ["text"]
        assert {headers["Authorization"] for _, headers in hub.requests} == {"Bearer secret"}
        assert {headers["Authorization"] for _, headers in hub.file_host.requests} == {None}


def test_secrets_in_a_url_are_used_but_not_stored(hub, tokenizer):
    hub.web["a.txt"] = b"text"
    url = hub.url.replace("//", "//ann:hunter2@") + "/web/a.txt?signature=hunter2"
    tokenmill.encode(None, tokenizer, "out", recipe={"sources": {"web": {"inputs": url}}})
    assert hub.requests[-1][1]["Authorization"] == "Basic YW5uOmh1bnRlcjI="
    assert "hunter2" not in Path("out/manifest.json").read_text()


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("hf://datasets/owner/absent", "owner/absent does not exist, or is private.*hf auth login"),
        ("hf://datasets/owner/gated", "owner/gated is gated.*Accept its terms"),
        ("hf://datasets/owner/gated/a.txt", "owner/gated is gated"),
        ("hf://datasets/owner/set@v9", "no such revision"),
        ("hf://datasets/owner/set/b.txt", "no such file"),
        ("hf://datasets/owner/set/*.csv", "no file matches"),
        ("{}/web/absent.txt", "absent.txt: the server answered 404"),
        ("{}/web/empty.txt", "the corpus is empty"),
        ("memory://absent/a.txt", "no such file"),
    ],
)
def test_what_is_not_there_gets_a_clear_error(hub, url, message):
    for name in ("owner/gated", "owner/set"):
        hub.publish(name, {"a.txt": "text"})
    hub.gated.add("owner/gated")
    hub.web["empty.txt"] = b""
    with pytest.raises(InputError, match=message):
        tokenmill.count(url.format(hub.url))


@pytest.mark.parametrize("url", ["hf://owner/set", "nosuchscheme://a.txt"])
def test_a_url_that_cannot_work_is_a_usage_error(url):
    with pytest.raises(UsageError):
        tokenmill.count(url)


def test_a_server_that_stays_down_ends_the_job(hub):
    hub.web["a.txt"], hub.trouble = b"text", lambda number: 503 if number > 1 else None
    with pytest.raises(InputError, match="gave up after 9 tries: the server answered 503"):
        tokenmill.count(f"{hub.url}/web/a.txt")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="gave up after 5 tries"):
            tokenmill.count(f"http://127.0.0.1:{closed.getsockname()[1]}/a.txt")


@pytest.mark.parametrize(("status", "wait"), [(429, 42), (503, 0)])
def test_only_a_used_up_rate_limit_is_waited_out(status, wait, hub, monkeypatch):
    waits = []
    monkeypatch.setattr(retry, "_sleep", waits.append)
    monkeypatch.setattr("stand_in_hub.RATE_LIMIT", '"resolvers";r=0;t=42')
    hub.web["a.txt"], hub.trouble = b"text", lambda number: status if number == 2 else None
    tokenmill.count(f"{hub.url}/web/a.txt")
    assert waits == [wait]


def test_a_file_that_changes_in_mid_read_is_an_error(hub, rows):
    def trouble(number):
        hub.web["a.jsonl"] = jsonl(rows if number < 3 else rows[::-1])
        return "drop" if number == 2 else None

    hub.trouble = trouble
    with pytest.raises(InputError, match="changed while it was read"):
        tokenmill.count(f"{hub.url}/web/a.jsonl")


def test_ctrl_c_ends_a_job_whose_server_hangs(hub, program):
    asked, released = threading.Event(), threading.Event()

    def trouble(number):
        if number == 2:
            asked.set()
            released.wait(60)

    hub.web["a.txt"], hub.trouble = b"text", trouble
    with subprocess.Popen(
        [*program, "count", f"{hub.url}/web/a.txt", "-o", "a.parquet"]
    ) as process:
        assert asked.wait(60)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    released.set()
    assert files_in(".") == {}


def test_any_fsspec_url(rows, documents, tokenizer, monkeypatch, hub):
    memory = fsspec.filesystem("memory")
    memory.pipe(
        {"/set/train/a.parquet": parquet(rows[:99]), "/set/train/b.jsonl": jsonl(rows[99:])}
    )
    memory.pipe({"/set/test/a.jsonl": jsonl(rows[:1])})
    opened, original = [], type(memory)._open

    def sometimes(self, *arguments, **options):
        opened.append(arguments)
        if len(opened) % 2:
            raise ConnectionResetError
        return original(self, *arguments, **options)

    monkeypatch.setattr(type(memory), "_open", sometimes)
    assert read("memory://set", tokenizer, workers=1)[0] == documents
    assert read("memory://set/t*/*.jsonl", tokenizer)[0] == documents[:1] + documents[99:]
    path = Path(write("a.json", json.dumps(rows))).absolute()
    assert read(path.as_uri(), tokenizer)[0] == documents
