"""Output that is complete or absent: written aside, then moved into place."""

import errno
import fcntl
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tokenmill.errors import OutputError

PathLike = str | os.PathLike[str]


@contextmanager
def staged(folder: Path, names: Sequence[str], overwrite: bool) -> Iterator[Path]:
    """Lend an empty folder, and on success move `names` from there into `folder`.

    The last name is the one that marks the output as finished: it is the first to go and the last
    to arrive. Nothing else in `folder` is touched, and a failure leaves it as it was.
    """
    with _explained(folder), ExitStack() as cleanup:
        _make_folders(folder, cleanup)
        stage = _Stage(folder, folder / f".{names[-1]}.partial")
        stage.claim(cleanup)
        for name in reversed(names):
            _check_target(folder / name, overwrite)
        yield stage.new
        stage.commit(names)


def _check_target(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise OutputError(f"{path} is a folder", "Move it, or choose another output.")
    if path.parent.exists() and not path.parent.is_dir():
        raise OutputError(f"{path.parent} is not a folder", "Move it, or choose another output.")
    if os.path.lexists(path) and not overwrite:
        raise OutputError(
            f"{path} already exists", "Pass --overwrite to replace it, or choose another output."
        )


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        raise OutputError(
            f"{folder}: cannot be written: {error.strerror or error}",
            "Free some space, or choose another disk." if full else "Choose a writable folder.",
        ) from error


def _make_folders(folder: Path, cleanup: ExitStack) -> None:
    """Create `folder` and its parents, to be removed again if they stay empty."""
    for path in reversed([folder, *folder.parents]):
        if not path.exists():
            path.mkdir(exist_ok=True)
            cleanup.callback(_remove_if_empty, path)
    if not folder.is_dir():
        raise OutputError(f"{folder} is not a folder", "Choose another output.")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems cannot
            raise
    finally:
        os.close(descriptor)


def _move(source: Path, target: Path) -> None:
    if os.path.lexists(source):
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)


class _Stage:
    """A hidden folder for new files, and for the old ones while they are being replaced."""

    def __init__(self, folder: Path, root: Path) -> None:
        self._folder, self._root = folder, root
        self.new, self._old, self._journal = root / "new", root / "old", root / "journal.json"

    def claim(self, cleanup: ExitStack) -> None:
        """Lock out other runs, and tidy up after one that was killed."""
        self._root.mkdir(exist_ok=True)
        lock = cleanup.enter_context((self._root / "lock").open("w"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OutputError(
                f"another run is writing to {self._folder}", "Wait, or choose another output."
            ) from None
        except OSError:
            pass  # cluster file systems are often mounted without locks
        cleanup.callback(self._discard)
        self._roll_back()
        for leftover in (self.new, self._old):
            shutil.rmtree(leftover, ignore_errors=True)
        self.new.mkdir()

    def commit(self, names: Sequence[str]) -> None:
        for name in names:
            _sync(self.new / name)
        draft = self._journal.with_suffix(".draft")
        draft.write_text(json.dumps(list(names)))
        draft.replace(self._journal)
        for name in reversed(names):
            _move(self._folder / name, self._old / name)
        for name in names:
            _move(self.new / name, self._folder / name)
        _sync(self._folder)
        self._journal.unlink()

    def _roll_back(self) -> None:
        """Undo a commit that did not finish. Safe to repeat."""
        if not self._journal.exists():
            return
        names = json.loads(self._journal.read_text())
        for name in reversed(names):
            if not (self.new / name).exists():
                _move(self._folder / name, self.new / name)
        for name in names:
            _move(self._old / name, self._folder / name)
        self._journal.unlink()

    def _discard(self) -> None:
        self._roll_back()
        shutil.rmtree(self._root, ignore_errors=True)
