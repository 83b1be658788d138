"""An output at a URL, where nothing can be renamed.

Large files are written under their final names, and small ones are uploaded from a local stage.
Finished output is never replaced. A hidden folder at the URL holds all that is not output:

    .MARKER.partial/
        owner/      the claim of the run that works here
        plan.json   the files that this run, or a stopped one, may have written
        work/       working files
"""

import hashlib
import os
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import msgspec

from tokenmill.errors import OutputError, TokenmillError
from tokenmill.runtime.progress import Progress
from tokenmill.storage.atomic import Output, already_exists
from tokenmill.storage.folders import Folder, LocalFolder, files_beside
from tokenmill.storage.ownership import Ownership
from tokenmill.storage.stage import CHECKPOINT_FILE, OWNER_FOLDER, Stage, hidden_name, open_stage

_PLAN_FILE = "plan.json"
_STAGE_ID_FILE = ".stage-id"
_DRAFT = re.compile(r"^(?P<folder>(.*/)?)\.(?P<name>[^/]+)\.[0-9a-f]+\.draft$")
_SECONDS_TO_LEAVE = 10  # after a failure, which may be the server's

# A plan is input too, so it cannot lead out of its folder.
_Name = Annotated[str, msgspec.Meta(pattern=r"^(\w[\w.-]*/)*(?!\.\.?\Z)[^/]+\Z")]


class _Plan(msgspec.Struct):
    """What an unfinished run may have written."""

    stage_id: str  # tells whose checkpoint knows of these files
    names: list[_Name] = []  # each is noted only when its turn comes, since it may be removed
    replaced: list[_Name] = []  # small files that were there before, and so have to stay


class _UrlOutput(Output):
    def __init__(self, folder: Folder, marker: str, stage: Stage, overwrite: bool) -> None:
        super().__init__(folder, marker, stage, overwrite)
        self._hidden = folder / hidden_name(marker)
        self._ownership = Ownership(self._hidden / OWNER_FOLDER, folder)
        self._plan = _Plan("")
        self._has_read_plan = False
        self.target = folder
        self.scratch = self._hidden / "work"

    def open(self, progress: Progress) -> None:
        """Become the owner, and keep only those files of a stopped run that the stage knows of."""
        self._ownership.acquire(progress)
        if self.folder.size(self.marker) is not None:
            self._remove_working_files()  # of a run that was killed at its very end
            raise self._finished()
        with suppress(FileNotFoundError, msgspec.DecodeError):
            self._plan = msgspec.json.decode(self._hidden.read(_PLAN_FILE), type=_Plan)
        self._has_read_plan = True
        stage_id = self.stage / _STAGE_ID_FILE
        if stage_id.exists() and stage_id.read_text() == self._plan.stage_id:
            for name in filter(_DRAFT.fullmatch, self._planned_files()):
                self.folder.remove(name)
        else:  # another run has worked here since any checkpoint, or the files were removed
            self.clear()

    def check_owner(self) -> None:
        super().check_owner()
        self._ownership.check_if_due()

    def announce(self, names: Iterable[str]) -> None:
        self._add_to_plan(names)

    def clear(self) -> None:
        super().clear()
        self._start_plan()

    def publish(self) -> None:
        """Upload the stage's files, the marker last."""
        *others, marker = self.names
        made = [name for name in others if (self.stage / name).exists()]
        self._make_room_for(made)  # again, since the work may have taken hours
        present = files_beside(self.folder, made)
        self._add_to_plan(
            [*(name for name in made if name not in present), marker],
            replaced=[name for name in made if name in present],
        )
        for name in made:
            self.folder.put(name, self.stage / name)
        self._ownership.check()
        if self.folder.size(marker) is not None:
            raise self._finished()
        self.before_marker()
        self.folder.put(marker, self.stage / marker)
        with suppress(OSError, TokenmillError):  # the output is whole, and a rerun would tidy up
            self._remove_working_files()

    def release(self, has_failed: bool) -> None:
        """Withdraw the claim. After a failure, the plan stays only if it tells of something."""
        with suppress(OSError, TokenmillError):
            can_resume = (self.stage / CHECKPOINT_FILE).exists()
            if has_failed and not can_resume and self._ownership.is_held():
                self._remove_plan_if_unused()
        self._ownership.release()
        with suppress(OSError, TokenmillError):
            self._hidden.remove_if_empty()

    def _make_room_for(self, names: Sequence[str]) -> None:
        if self.overwrite:
            return
        planned = set(self._plan.names)
        unplanned = [name for name in names if name not in planned]
        present = files_beside(self.folder, unplanned)
        for name in unplanned:
            if name in present:
                raise already_exists(self.folder / name)

    def _add_to_plan(self, names: Iterable[str], replaced: Iterable[str] = ()) -> None:
        """Note files that are about to be written, so that they can be found after any failure."""
        self._ownership.check()
        self._plan.names = sorted({*self._plan.names, *names})
        self._plan.replaced = sorted({*self._plan.replaced, *replaced})
        self._write_plan()

    def _start_plan(self) -> None:
        """Remove what the last plan tells of, and begin one that belongs to this stage."""
        self._ownership.check()
        for name in self._planned_files():
            self.folder.remove(name)
        self._remove_hidden_files()
        stage_id = os.urandom(8).hex()
        LocalFolder(self.stage).write(_STAGE_ID_FILE, lambda file: file.write(stage_id.encode()))
        self._plan = _Plan(stage_id)
        self._write_plan()

    def _write_plan(self) -> None:
        data = msgspec.json.encode(self._plan)
        self._hidden.write(_PLAN_FILE, lambda file: file.write(data))

    def _planned_files(self) -> list[str]:
        """List those of the plan's files that exist, and the drafts of interrupted uploads."""
        planned = set(self._plan.names)
        uploaded = {*planned, *self._plan.replaced}
        return [
            name
            for name in files_beside(self.folder, uploaded)
            if name in planned or _drafted_name(name) in uploaded
        ]

    def _remove_plan_if_unused(self) -> None:
        if self._has_read_plan and not self._planned_files():
            self._remove_hidden_files()

    def _remove_working_files(self) -> None:
        (self.stage / CHECKPOINT_FILE).unlink(missing_ok=True)
        self._remove_hidden_files()

    def _remove_hidden_files(self) -> None:
        """Remove all of the hidden folder but the claim."""
        self.scratch.remove("")
        for name in self._hidden.sizes():
            self._hidden.remove(name)

    def _finished(self) -> OutputError:
        return OutputError(
            f"{self.folder / self.marker} already exists",
            "Finished output at a URL is never overwritten: remove it, or choose another.",
        )


def _drafted_name(name: str) -> str | None:
    """Return the name that a draft was to get, or None if the file is no draft."""
    draft = _DRAFT.fullmatch(name)
    return draft["folder"] + draft["name"] if draft else None


@contextmanager
def claim_at_url(
    folder: Folder, marker: str, overwrite: bool, progress: Progress, temp: Path
) -> Iterator[Output]:
    """Claim an output, and on success publish it. Its stage is below `temp`."""
    # The same job finds the same stage again. Other users may share `temp`.
    job = hashlib.sha256(f"{Path.home()} {folder / marker}".encode()).hexdigest()[:16]
    with (
        _folder_for_stage(temp / f"tokenmill-{job}") as local,
        open_stage(local, marker, folder, progress) as stage,
    ):
        output = _UrlOutput(folder, marker, stage, overwrite)
        try:
            output.open(progress)
            yield output
            output.publish()
        except BaseException:
            leaving = threading.Thread(
                target=output.release, kwargs={"has_failed": True}, daemon=True
            )
            leaving.start()
            leaving.join(_SECONDS_TO_LEAVE)
            raise
        output.release(has_failed=False)


@contextmanager
def _folder_for_stage(path: Path) -> Iterator[Path]:
    """Remove the folder at the end if it is empty, whichever run has made it."""
    try:
        yield path
    finally:
        LocalFolder(path).remove_if_empty()
