"""Reading inputs and writing output treat an fsspec driver's errors alike."""

import errno
import json
import pickle
import ssl
from uuid import uuid4

import pytest
from fsspec.implementations.memory import MemoryFileSystem

from tokenmill import InputError, OutputError
from tokenmill.storage import driver_errors, retry
from tokenmill.storage.folders import folder_at
from tokenmill.storage.locate import locate
from tokenmill.storage.urls import is_url


class NoCredentialsError(Exception):
    pass


@pytest.fixture
def url(monkeypatch):
    """A folder that holds a.txt."""
    monkeypatch.setattr(retry, "WAITS", [0] * 8)
    url = f"memory://{uuid4().hex}"
    write_output(url)
    return url


def read_input(url):
    return locate(f"{url}/a.txt", "a.txt").store.read(0, 4)


def read_output(url):
    return folder_at(url).read("a.txt")


def write_output(url):
    folder_at(url).write("a.txt", lambda file: file.write(b"text"))


def fail_with(error, monkeypatch):
    """Make the driver fail, and return the list to which each call adds an item."""
    calls = []

    def fail(*arguments, **options):
        calls.append(arguments)
        raise error

    for method in ("_open", "cat_file"):
        monkeypatch.setattr(MemoryFileSystem, method, fail)
    return calls


USES = [(read_input, InputError), (read_output, InputError), (write_output, OutputError)]


@pytest.mark.parametrize("error", [PermissionError("denied"), NoCredentialsError()])
@pytest.mark.parametrize(("use", "failure"), USES)
def test_a_lasting_error_is_not_retried(use, failure, error, url, monkeypatch):
    calls = fail_with(error, monkeypatch)
    with pytest.raises(failure, match=r"a.txt: cannot be \w+: (denied|NoCredentials).*credentials"):
        use(url)
    assert len(calls) == 1


def error_with(**attributes):
    error = Exception("an answer")
    vars(error).update(attributes)
    return error


def caused_by(cause, error):
    error.__cause__ = cause
    return error


def s3_error(code, status, number):
    """An error of botocore's, as s3fs passes it on."""
    answer = {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}
    return caused_by(error_with(response=answer), OSError(number, code))


@pytest.mark.parametrize(
    ("error", "may_pass"),
    [
        (s3_error("InvalidArgument", 400, errno.EINVAL), False),
        (s3_error("UnknownToS3fs", 400, errno.EIO), False),
        (s3_error("IncompleteBody", 400, errno.EINVAL), True),
        (s3_error("NoSuchUpload", 404, errno.ENOENT), True),
        (s3_error("NoSuchBucket", 404, errno.ENOENT), False),
        (s3_error("SlowDown", 503, errno.EBUSY), True),
        (OSError("Forbidden: b/bucket/o\nno access"), False),  # gcsfs
        (ValueError("Bad Request: b/bucket/o"), False),
        (error_with(code=401), False),
        (error_with(code=429), True),
        (caused_by(error_with(status_code=403), RuntimeError("Failed to upload")), False),  # adlfs
        (caused_by(error_with(status_code=500), RuntimeError("Failed to upload")), True),
        (caused_by(ssl.SSLCertVerificationError(), ConnectionError()), False),
        (OSError(errno.ENOSPC, "full"), False),
        (AttributeError("commit"), False),
        (json.JSONDecodeError("cut off", "", 0), True),
    ],
    ids=repr,
)
def test_only_what_can_pass_is_retried(error, may_pass, url, monkeypatch):
    calls = fail_with(error, monkeypatch)
    with pytest.raises(OutputError, match="gave up" if may_pass else "cannot be written"):
        write_output(url)
    assert len(calls) == (9 if may_pass else 1)


@pytest.mark.parametrize(("use", "failure"), USES)
def test_a_transient_error_is_retried(use, failure, url, monkeypatch):
    fail_with(ConnectionResetError(), monkeypatch)
    with pytest.raises(failure, match="gave up after 9 tries: ConnectionResetError"):
        use(url)


def test_a_service_that_never_answered_is_given_up_early(url, monkeypatch):
    monkeypatch.setattr(driver_errors, "_drivers_that_answered", set())
    fail_with(ConnectionRefusedError(), monkeypatch)
    with pytest.raises(InputError, match="gave up after 5 tries"):
        read_output(url)


def test_an_input_can_be_sent_to_a_worker(url):
    file = pickle.loads(pickle.dumps(locate(f"{url}/a.txt", "a.txt")))
    assert file.store.read(1, 3) == b"ex"


def test_a_url_begins_with_a_scheme():
    assert all(map(is_url, ["s3://bucket/a", "HTTP://host", "simplecache::s3://bucket"]))
    assert not any(map(is_url, ["a.txt", "C:/data", "crawl/http://host/page", "./s3://bucket"]))


def test_a_folder_that_a_stopping_server_denies_is_found(url, monkeypatch):
    errors, info = (
        [FileNotFoundError(), ConnectionError(), ConnectionError()],
        MemoryFileSystem.info,
    )

    def fail_at_first(*arguments):
        if errors:
            raise errors.pop(0)
        return info(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(MemoryFileSystem, "info", fail_at_first)
        listing = locate(url, "in")
    assert list(listing.list_files("")) == ["a.txt"]
    with pytest.raises(InputError, match="no such file or folder"):
        locate(f"{url}/missing", "in")
