"""The hidden folder in which an output is prepared, and the commit that moves it into place.

.MARKER.partial/
    owner/          the claim of the run that works here
    new/            the stage: new files, working files and a checkpoint; new.N after a takeover
    old/            the files that are being replaced, during a commit
    journal.json    the names that a commit moves, so that it can be undone
"""

import errno
import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tokenmill.errors import OutputError
from tokenmill.runtime.progress import Progress
from tokenmill.runtime.system import sync
from tokenmill.storage.folders import LocalFolder
from tokenmill.storage.ownership import Ownership

# A stage that holds this file outlives a failure, so that the job can resume from it.
CHECKPOINT_FILE = "checkpoint.json"
OWNER_FOLDER = "owner"
_JOURNAL_FILE = "journal.json"
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DISK_ERRORS = (*_DISK_FULL, errno.EIO, errno.EROFS, errno.ESTALE)


def hidden_name(marker: str) -> str:
    """Name the hidden folder of the output that has this marker."""
    return f".{marker}.partial"


def interrupted_commits(folder: Path) -> list[str]:
    """Return the markers of the outputs in a folder whose commit has begun and not ended."""
    journals = folder.glob(f"{hidden_name('*')}/{_JOURNAL_FILE}")
    return sorted(path.parent.name[1:].rpartition(".")[0] for path in journals)


class Stage:
    """The hidden folder of one output. `open_stage` makes one."""

    def __init__(self, folder: Path, marker: str, output: object) -> None:
        self._folder = folder
        self._root = folder / hidden_name(marker)
        self._old = self._root / "old"
        self._journal = self._root / _JOURNAL_FILE
        self.path = self._root / "new"
        self.ownership = Ownership(LocalFolder(self._root / OWNER_FOLDER), output)

    @property
    def has_checkpoint(self) -> bool:
        """Whether it holds work that a later run can resume."""
        return (self.path / CHECKPOINT_FILE).exists()

    def open(self, cleanup: ExitStack, progress: Progress) -> None:
        """Own it until `cleanup` ends, and put right what a killed run has left."""
        cleanup.callback(_remove_if_empty, self._root)
        cleanup.callback(self.ownership.release)
        self.ownership.acquire(progress)
        self._adopt_earlier_stage()
        if self._journal.exists():
            self._end_interrupted_commit()
        cleanup.callback(self._close)
        self._tidy()
        self.path.mkdir(exist_ok=True)

    def clear(self) -> None:
        """Empty the stage. The checkpoint goes first, since it tells of the rest."""
        self.ownership.check()
        (self.path / CHECKPOINT_FILE).unlink(missing_ok=True)
        shutil.rmtree(self.path)
        self.path.mkdir()

    def commit(self, names: Sequence[str], before_marker: Callable[[], None]) -> None:
        """Move the old files of these names aside, and the new ones into their places.

        The last name is the marker. It is the first to go and the last to come, even after a
        power cut.
        """
        was_made = {name: (self.path / name).exists() for name in names}
        for name in filter(was_made.get, names):
            sync(self.path / name)
        self.ownership.check()
        journal = json.dumps(was_made).encode()
        LocalFolder(self._root).write(_JOURNAL_FILE, lambda file: file.write(journal))

        *others, marker = names
        self._move([marker], self._folder, self._old)
        self._move(reversed(others), self._folder, self._old)
        self._move(filter(was_made.get, others), self.path, self._folder, must_exist=True)
        self._remove_empty_subfolders(others)
        before_marker()
        self.ownership.check()
        self._move(filter(was_made.get, [marker]), self.path, self._folder, must_exist=True)
        self._forget_commit()

    def _adopt_earlier_stage(self) -> None:
        """Take the latest stage. After a takeover, rename it, out of reach of its last run."""
        earlier = sorted(self._root.glob("new*"), key=_generation)
        if earlier:
            self.path = earlier[-1]
        if self.ownership.took_over:
            renamed = self._root / f"new.{max(time.time_ns(), _generation(self.path) + 1)}"
            if earlier:
                self.path.rename(renamed)
            self.path = renamed

    def _end_interrupted_commit(self) -> None:
        """Undo it, unless its marker has arrived: then the new output may be in use already."""
        was_made = json.loads(self._journal.read_bytes())
        marker = list(was_made)[-1]
        if not (self.path / marker).exists() and (self._folder / marker).exists():
            self._forget_commit()
        else:
            self._roll_back()

    def _forget_commit(self) -> None:
        (self.path / CHECKPOINT_FILE).unlink(missing_ok=True)
        self._journal.unlink()

    def _roll_back(self) -> None:
        """Move the new files back to the stage, and the old ones into place. Safe to repeat."""
        was_made = json.loads(self._journal.read_bytes())
        made = (name for name in reversed(was_made) if was_made[name])
        arrived = [name for name in made if not (self.path / name).exists()]
        *others, marker = was_made
        self._move(arrived, self._folder, self.path)
        self._move(others, self._old, self._folder)
        self._remove_empty_subfolders(others)
        self._move([marker], self._old, self._folder)
        self._journal.unlink()

    def _move(
        self, names: Iterable[str], source: Path, target: Path, must_exist: bool = False
    ) -> None:
        """Move files from one folder to another, and wait until the output's disk has that."""
        changed = set()
        for name in names:
            if must_exist or os.path.lexists(source / name):
                self.ownership.check_if_due()
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                (source / name).replace(target / name)
                changed.add((self._folder / name).parent)
        for folder in sorted(changed):
            sync(folder)

    def _remove_empty_subfolders(self, names: Iterable[str]) -> None:
        """Remove the subfolders on the way to these files, as far as they are empty."""
        # The last of a name's parents is the output folder itself.
        subfolders = {subfolder for name in names for subfolder in Path(name).parents[:-1]}
        for subfolder in sorted(subfolders, reverse=True):
            try:
                (self._folder / subfolder).rmdir()
            except OSError as error:
                if error.errno in _DISK_ERRORS:
                    raise

    def _tidy(self) -> None:
        """Remove all but the claim, and a stage that has a checkpoint."""
        kept = (OWNER_FOLDER, self.path.name if self.has_checkpoint else None)
        for path in sorted(self._root.iterdir()):
            if path.name not in kept:
                LocalFolder(self._root).remove(path.name)

    def _close(self) -> None:
        """Undo an unfinished commit, and tidy up. What fails here, the next run does."""
        with suppress(OSError, OutputError):
            if not self.ownership.is_held():
                return
            if self._journal.exists():
                self._roll_back()
            self._tidy()


@contextmanager
def open_stage(folder: Path, marker: str, output: object, progress: Progress) -> Iterator[Stage]:
    """Provide a stage in `folder`, and clear it away afterwards. Messages speak of `output`."""
    stage = Stage(folder, marker, output)
    with ExitStack() as cleanup:
        with writing_to(folder):
            _make_folders(folder, cleanup)
            stage.open(cleanup, progress)
        try:
            yield stage
        except Exception as error:
            with suppress(OSError):
                stage.ownership.check()  # a stage that was taken away explains any error
            # The caller's own code runs in here too, and its other errors are not the output's.
            if isinstance(error, OSError) and (
                error.errno in _DISK_ERRORS or str(stage.path) in str(error.filename)
            ):
                raise _unwritable(folder, error) from error
            raise


@contextmanager
def writing_to(folder: object) -> Iterator[None]:
    """Blame the system's errors on an output folder."""
    try:
        yield
    except OSError as error:
        raise _unwritable(folder, error) from error


def _unwritable(folder: object, error: OSError) -> OutputError:
    if error.errno in _DISK_FULL:
        remedy = "Free some space, or choose another disk."
    else:
        remedy = "Choose a writable folder."
    return OutputError(f"{folder}: cannot be written: {error.strerror or error}", remedy)


def _generation(stage: Path) -> int:
    number = stage.suffix.removeprefix(".")
    return int(number) if number.isdecimal() else 0


def _make_folders(folder: Path, cleanup: ExitStack) -> None:
    """Create `folder` and its parents, to be removed again if they stay empty."""
    for path in reversed([folder, *folder.parents]):
        if not path.exists():
            path.mkdir(exist_ok=True)
            cleanup.callback(_remove_if_empty, path)
    if not folder.is_dir():
        raise OutputError(f"{folder} is not a folder", "Choose another output.")


def _remove_if_empty(folder: Path) -> None:
    LocalFolder(folder).remove_if_empty()
