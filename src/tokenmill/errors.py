"""Errors that say what went wrong, where, and what to do about it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class TokenmillError(Exception):
    """The base of every error that is not a bug of ours."""

    exit_code = 1

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.problem}. {self.remedy}" if self.remedy else self.problem


class UsageError(TokenmillError, ValueError):
    """An option or argument that cannot work, whatever the data."""

    exit_code = 2


class InputError(TokenmillError, ValueError):
    """Text, counts, a tokenizer or a data set that cannot be read as it is."""


class OutputError(TokenmillError):
    """Output that cannot be written, or may not be replaced."""


class ClusterError(TokenmillError):
    """A scheduler or a worker that cannot do its part."""


class TokenmillWarning(UserWarning):
    """A job that succeeded, but not quite as asked."""


def suggest(wrong: str, known: Iterable[str]) -> str:
    """A question that offers the closest known word, or nothing."""
    from difflib import get_close_matches

    matches = get_close_matches(wrong, list(known), n=1)
    return f"Did you mean {matches[0]}?" if matches else ""


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Blame the system's errors on the input called `name`."""
    try:
        yield
    except OSError as error:
        raise unreadable(name, error) from error


@contextmanager
def damaged(name: str, format_name: str, *kinds: type[Exception]) -> Iterator[None]:
    """Blame a library's errors, of these kinds or the usual ones, on the file that it reads."""
    blamed: tuple[type[Exception], ...] = (EOFError, OSError, UnicodeError, *kinds)
    try:
        yield
    except (TokenmillError, MemoryError):
        raise
    except blamed as error:
        state = "cut off" if isinstance(error, EOFError) else "cut off or damaged"
        raise InputError(
            f"{name}: the {format_name} data is {state} ({str(error).strip()})",
            "Copy or download the file again.",
        ) from error


def joined_files(name: str) -> InputError:
    return InputError(f"{name} goes on after its end", "If it is several files joined, name those.")


def unreadable(name: object, error: OSError) -> InputError:
    return InputError(
        f"{name}: cannot be read: {error.strerror or error}", "Check the path and its permissions."
    )
