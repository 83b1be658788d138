"""Output that is complete or absent: written aside, then moved into place."""

import errno
import fcntl
import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tokenmill.errors import OutputError, UsageError

PathLike = str | os.PathLike[str]
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DISK_ERRORS = (*_DISK_FULL, errno.EIO, errno.EROFS, errno.ESTALE)


def output_path(path: PathLike) -> Path:
    if os.fspath(path) in ("", "-") or "://" in os.fspath(path):
        raise UsageError(f"the output cannot be {os.fspath(path)!r}", "Name a local path.")
    return Path(path).expanduser()


def output_file(path: PathLike) -> Path:
    if os.fspath(path).endswith(("/", ".")):
        raise UsageError(f"the output {path} names a folder", "Name a file in it.")
    return output_path(path)


@contextmanager
def staged(
    folder: Path,
    names: Sequence[str],
    overwrite: bool,
    is_foreign: Callable[[Path], bool] | None = None,
) -> Iterator[Path]:
    """Lend an empty folder, and on success move `names` from there into `folder`.

    An earlier file goes even if no new one of its name was made.

    The last name is the one that marks the output as finished: it is the first to go and the last
    to arrive. Nothing else in `folder` is touched, and a failure leaves it as it was. Not even
    `overwrite` replaces a file that `is_foreign`.
    """
    stage = _Stage(folder, folder / f".{names[-1]}.partial")
    with ExitStack() as cleanup:
        with _explained(folder):
            _make_folders(folder, cleanup)
            stage.claim(cleanup)
            for name in reversed(names):
                _check_target(folder / name, overwrite, is_foreign)
        # The caller's own code runs in here too, and its errors are not the output's.
        with _explained(
            folder, lambda e: e.errno in _DISK_ERRORS or str(stage.new) in str(e.filename)
        ):
            yield stage.new
        with _explained(folder):
            stage.commit(names)


def _check_target(path: Path, overwrite: bool, is_foreign: Callable[[Path], bool] | None) -> None:
    if is_foreign and path.is_file() and is_foreign(path):
        raise OutputError(
            f"{path} is not a file of tokenmill's", "Move it, or choose another output."
        )
    if path.is_dir():
        raise OutputError(f"{path} is a folder", "Move it, or choose another output.")
    if path.parent.exists() and not path.parent.is_dir():
        raise OutputError(f"{path.parent} is not a folder", "Move it, or choose another output.")
    if os.path.lexists(path) and not overwrite:
        raise OutputError(
            f"{path} already exists", "Pass --overwrite to replace it, or choose another output."
        )


@contextmanager
def _explained(folder: Path, applies: Callable[[OSError], bool] = bool) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not applies(error):
            raise
        full = error.errno in _DISK_FULL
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
        made = {name: (self.new / name).exists() for name in names}
        for name in filter(made.get, names):
            _sync(self.new / name)
        draft = self._journal.with_suffix(".draft")
        draft.write_text(json.dumps(made))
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
        names = json.loads(self._journal.read_text())  # and whether each was made
        for name in reversed(names):
            if names[name] and not (self.new / name).exists():
                _move(self._folder / name, self.new / name)
        for name in names:
            _move(self._old / name, self._folder / name)
        self._journal.unlink()

    def _discard(self) -> None:
        self._roll_back()
        shutil.rmtree(self._root, ignore_errors=True)
