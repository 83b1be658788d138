"""Telling an fsspec driver's lasting errors from those that a retry may get past."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from tokenmill.errors import InputError, OutputError, TokenmillError
from tokenmill.storage.retry import TRANSIENT_STATUSES, TransientError, is_untrusted

_LASTING_ERRORS = (
    AttributeError,
    FileExistsError,
    ImportError,
    IsADirectoryError,
    NotADirectoryError,
    NotImplementedError,
    PermissionError,
    TypeError,
)
_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LASTING_ERRNOS = (errno.EINVAL, errno.ENAMETOOLONG, errno.EROFS, *_FULL_ERRNOS)
# S3 blames the client for these, but they come of a bad line, a restart or a race.
_TRANSIENT_S3_CODES = (
    "BadDigest",
    "ConditionalRequestConflict",
    "IncompleteBody",
    "InvalidPart",
    "NoSuchUpload",
    "OperationAborted",
    "RequestTimeout",
)
# A service that has answered once is worth waiting for.
_drivers_that_answered: set[type] = set()


@contextmanager
def sorted_errors(driver: Any, name: str, failure: type[TokenmillError]) -> Iterator[None]:
    """Turn a driver's lasting errors into `failure`, and the others into `TransientError`."""
    try:
        yield
    except (FileNotFoundError, TokenmillError, TransientError, MemoryError) as error:
        _drivers_that_answered.add(type(driver))
        # s3fs reports an upload that the server has lost as a missing file.
        if isinstance(error, FileNotFoundError) and _has_transient_code(error):
            raise TransientError(repr(error)) from error
        raise
    except Exception as error:  # each driver has errors of its own
        if _is_lasting(error):
            raise lasting_error(name, error, failure) from error
        answered = type(driver) in _drivers_that_answered
        raise TransientError(repr(error), answered) from error
    _drivers_that_answered.add(type(driver))


def lasting_error(name: str, error: Exception, failure: type[TokenmillError]) -> TokenmillError:
    """Return the user's error for a driver's."""
    action = "written" if failure is OutputError else "read"
    is_full = getattr(error, "errno", None) in _FULL_ERRNOS
    return failure(
        f"{name}: cannot be {action}: {str(error) or repr(error)}",
        "Make room, and run again." if is_full else "Check the address and your credentials.",
    )


@contextmanager
def must_exist(name: str) -> Iterator[None]:
    """Turn `FileNotFoundError` into an error about the input called `name`."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{name}: no such file or folder", "Check the address.") from None


def _is_lasting(error: Exception) -> bool:
    if is_untrusted(error):
        return True
    if _has_transient_code(error):
        return False
    for cause in _with_cause(error):
        if status := _error_status(cause):
            return status not in TRANSIENT_STATUSES
    return (
        isinstance(error, _LASTING_ERRORS)
        or type(error) is ValueError  # an answer that was cut off raises a parser's subclass
        or getattr(error, "errno", None) in _LASTING_ERRNOS
        or "Credentials" in type(error).__name__
        or str(error).startswith("Forbidden: ")  # all that gcsfs keeps of a 403
    )


def _has_transient_code(error: Exception) -> bool:
    codes = (_s3_answer(cause).get("Error", {}).get("Code") for cause in _with_cause(error))
    return any(code in _TRANSIENT_S3_CODES for code in codes)


def _with_cause(error: Exception) -> list[BaseException]:
    """Return a driver's error, and its client's, which knows what the server answered."""
    return [error] if error.__cause__ is None else [error, error.__cause__]


def _s3_answer(error: BaseException) -> dict[str, Any]:
    """Return the answer that an error of botocore holds, or nothing for any other."""
    answer = getattr(error, "response", None)
    return answer if isinstance(answer, dict) else {}


def _error_status(error: BaseException) -> int | None:
    """Return the HTTP status behind an error of botocore, Azure's client, aiohttp or gcsfs."""
    candidates = [_s3_answer(error).get("ResponseMetadata", {}).get("HTTPStatusCode")]
    candidates += [vars(error).get(name) for name in ("status_code", "status", "code")]
    statuses = (status for status in candidates if isinstance(status, int))
    return next((status for status in statuses if HTTPStatus.BAD_REQUEST <= status < 600), None)
