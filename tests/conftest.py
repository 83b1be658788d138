import gc
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

os.environ |= {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_DATASETS_OFFLINE": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "TOKENIZERS_PARALLELISM": "false",
}

import pytest
from huggingface_hub import constants as hub_constants  # before a test changes HF_ENDPOINT
from hypothesis import HealthCheck, settings

import tokenmill
from repeats import mark_repeats_slow
from samples import prose
from sizes import set_sizes
from stand_in_hub import StandInHub
from tokenmill import _native
from tokenmill.storage import retry

settings.register_profile(
    "full", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("quick", settings.get_profile("full"), max_examples=40)
settings.register_profile(
    "thorough", settings.get_profile("full"), derandomize=False, max_examples=2000
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


class SkipsWithoutPyonmttok:
    """An import hook, since most tests that need it reach it through a config."""

    def find_spec(self, name, path, target=None):
        if name == "pyonmttok" and sys.version_info >= (3, 13):
            pytest.skip("pyonmttok has no release for this Python")


sys.meta_path.append(SkipsWithoutPyonmttok())


def pytest_configure():
    """Keep temporary files in memory if there is room, since the tests make a great many."""
    memory = "/dev/shm"
    is_usable = "TMPDIR" not in os.environ and os.access(memory, os.W_OK)
    has_room = is_usable and shutil.disk_usage(memory).free > 8 << 30
    if has_room and not os.statvfs(memory).f_flag & os.ST_NOEXEC:
        os.environ["TMPDIR"] = tempfile.tempdir = memory


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses
def pytest_collection_modifyitems(items):
    mark_repeats_slow(items)


def pytest_collection_finish():
    """Spare the garbage collector the many passes over all the modules and tests."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session", autouse=True)
def hears_ctrl_c():
    """A shell starts background jobs with SIGINT ignored, and children inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def small_tasks(monkeypatch):
    """Make a few kilobytes span many read tasks, as a large corpus does."""
    set_sizes(monkeypatch, task_bytes=256)


@pytest.fixture(scope="session")
def documents():
    return prose(300)


@pytest.fixture(scope="session")
def tokenizer(documents):
    return tokenmill.train(texts=documents, vocab_size=700, special=["<|pad|>"])


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("TOKENMILL_REFERENCE_DATA")
    if not folder:
        pytest.skip("TOKENMILL_REFERENCE_DATA does not name the reference data")
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def heldout(reference_data):
    import json

    import pyarrow as pa

    with pa.input_stream(reference_data / "corpus/heldout.jsonl.zst") as stream:
        return [json.loads(line)["text"] for line in stream.read().splitlines()]


@pytest.fixture(scope="session")
def hub_model():
    """Fetch a Hub model's tokenizer.json, or skip."""
    from huggingface_hub import errors, hf_hub_download

    unreachable = []

    def fetch(name):
        if not unreachable:
            try:
                return hf_hub_download(name, "tokenizer.json", etag_timeout=10)
            except errors.HfHubHTTPError as error:
                pytest.skip(f"the Hub does not serve {name} here ({type(error).__name__})")
            except OSError as error:
                unreachable.append(type(error).__name__)
        pytest.skip(f"the Hub cannot be reached ({unreachable[0]})")

    return fetch


@pytest.fixture
def hub(monkeypatch):
    """A stand-in Hub on loopback, and no long waits between tries."""
    from huggingface_hub import close_session

    with StandInHub() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_TOKEN", "secret")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        # The variables are for other processes. In this one, the Hub's client has read them.
        file_url = hub_constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(
            hub_constants.ENDPOINT, server.url
        )
        monkeypatch.setattr(hub_constants, "HUGGINGFACE_CO_URL_TEMPLATE", file_url)
        monkeypatch.setattr(hub_constants, "ENDPOINT", server.url)
        monkeypatch.setattr(hub_constants, "HF_HUB_OFFLINE", False)
        close_session()  # the next one reads no_proxy
        monkeypatch.setattr(retry, "WAITS", [0] * 8)
        yield server
        close_session()


@pytest.fixture
def cli(capsys):
    """Run a command line in this process."""
    from tokenmill.cli.process import run

    def call(*arguments):
        capsys.readouterr()
        code = run(list(map(str, arguments)))
        return subprocess.CompletedProcess(arguments, code, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def program():
    return [sys.executable, "-m", "tokenmill"]


@pytest.fixture(params=["vector", "portable"])
def either_path(request):
    before = _native.allow_vectors(request.param == "vector")
    yield request.param
    _native.allow_vectors(before)


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of tests' names. Those of an archive hold the time, and so would differ."""
    return argname if isinstance(val, bytes) else None
