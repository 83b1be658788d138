"""Output that is complete or absent: it is prepared out of sight, and then published.

An output is some files in a folder. One is its marker, whose presence says that the output is
finished. So the marker is the first file to go and the last to arrive.

A job claims its output before it reads anything in that folder, then says which files it expects
to write, and then does its work. Nothing else in the folder is touched.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tokenmill.errors import OutputError
from tokenmill.runtime.progress import Progress
from tokenmill.storage.folders import Folder, LocalFolder
from tokenmill.storage.stage import Stage, interrupted_commits, open_stage, writing_to

IsForeign = Callable[[Path], bool]


class Output(ABC):
    """An output that a job has claimed."""

    # Where large files are written, from any machine: the stage, or else their final place.
    target: Folder
    # For working files that every machine has to reach. It is removed at the end.
    scratch: Folder

    def __init__(self, folder: Folder, marker: str, stage: Stage, overwrite: bool) -> None:
        self.folder = folder
        self.stage = stage.path  # a local folder, whose expected files are published at the end
        self.overwrite = overwrite
        self.marker = marker
        # For what has to be in place by the time that the output looks finished.
        self.before_marker: Callable[[], None] = lambda: None
        self._stage = stage
        self._names: dict[str, None] = {}
        self._is_foreign: IsForeign | None = None

    @property
    def names(self) -> list[str]:
        """The files to publish or remove, with the marker last."""
        return [*(name for name in self._names if name != self.marker), self.marker]

    def protect(self, is_foreign: IsForeign | None) -> None:
        """Never replace a file that `is_foreign`, not even with `overwrite`."""
        self._is_foreign = is_foreign

    def expect(self, names: Iterable[str]) -> None:
        """Add files to the output, or raise an error if one may not be written.

        An earlier file of such a name is removed, even if no new one is made.
        """
        new = [name for name in dict.fromkeys(names) if name not in self._names]
        with writing_to(self.folder):
            self._make_room_for(sorted(new, key=lambda name: name != self.marker))
        self._names |= dict.fromkeys(new)

    @abstractmethod
    def announce(self, names: Iterable[str]) -> None:
        """Say which of the expected files are about to be written to `target`."""

    def check_owner(self) -> None:
        """Raise an error if another run has taken the output over. It is cheap to call often."""
        self._stage.ownership.check_if_due()

    def clear(self) -> None:
        """Remove all that this run, or a stopped one, has written."""
        self._stage.clear()

    @abstractmethod
    def _make_room_for(self, names: Sequence[str]) -> None:
        """Raise an error unless these files may be written."""


class _LocalOutput(Output):
    """An output on a disk. A failure leaves its folder as it was."""

    def __init__(self, path: Path, marker: str, stage: Stage, overwrite: bool) -> None:
        super().__init__(LocalFolder(path), marker, stage, overwrite)
        self.target = self.scratch = LocalFolder(stage.path)
        self._path = path

    def announce(self, names: Iterable[str]) -> None:
        """Note nothing, since the stage holds only this run's files."""

    def publish(self) -> None:
        """Move the files into place."""
        with writing_to(self.folder):
            self._make_room_for(self.names[::-1])  # again, since the work may have taken hours
            self._stage.commit(self.names, self.before_marker)

    def _make_room_for(self, names: Sequence[str]) -> None:
        remedy = "Move it, or choose another output."
        for path in (self._path / name for name in names):
            if self._is_foreign and path.is_file() and self._is_foreign(path):
                raise OutputError(f"{path} is not a file of tokenmill's", remedy)
            if path.is_dir():
                raise OutputError(f"{path} is a folder", remedy)
            if path.parent.exists() and not path.parent.is_dir():
                raise OutputError(f"{path.parent} is not a folder", remedy)
            if os.path.lexists(path) and not self.overwrite:
                raise already_exists(path)


@contextmanager
def claim_on_disk(
    folder: Path, marker: str, overwrite: bool, progress: Progress
) -> Iterator[Output]:
    """Claim an output, and on success publish it. The stage may hold a stopped run's checkpoint."""
    with open_stage(folder, marker, folder, progress) as stage:
        output = _LocalOutput(folder, marker, stage, overwrite)
        yield output
        output.publish()


@contextmanager
def staged(
    folder: Path, names: Sequence[str], overwrite: bool, is_foreign: IsForeign | None = None
) -> Iterator[Path]:
    """Provide a stage to write in, and on success publish `names`. The last is the marker."""
    with claim_on_disk(folder, names[-1], overwrite, Progress()) as output:
        output.protect(is_foreign)
        output.expect(names)
        yield output.stage


def restore(path: Path) -> None:
    """End any commit that a killed run began in the folder `path`, or of the file `path`.

    The files that it was replacing may be the next run's input: its recipe, say.
    """
    with writing_to(path):
        outputs = [(path, marker) for marker in interrupted_commits(path)]
        if path.name in interrupted_commits(path.parent):
            outputs.append((path.parent, path.name))
    for folder, marker in outputs:
        with open_stage(folder, marker, folder, Progress()):
            pass


def already_exists(path: object) -> OutputError:
    """Return the error for a file that only --overwrite may replace."""
    return OutputError(
        f"{path} already exists", "Pass --overwrite to replace it, or choose another output."
    )
