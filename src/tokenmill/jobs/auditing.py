"""--audit: claiming its file before a job, and publishing it together with the job's output.

The audit arrives just before the output's marker, so finished output always has its audit. Until
the marker is there too, a hidden note beside the audit lets the same command replace it.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from tokenmill.corpus.audit import Audit, is_foreign
from tokenmill.corpus.corpus import Corpus
from tokenmill.errors import UsageError
from tokenmill.jobs.run import Run
from tokenmill.recipe.quantities import plural
from tokenmill.storage.folders import Folder, LocalFolder, PathLike, folder_at
from tokenmill.storage.output_paths import folder_and_name
from tokenmill.storage.stage import writing_to


@contextmanager
def auditing(run: Run, path: str, output: PathLike | None, has_counts: bool) -> Iterator[None]:
    """Publish the audit if the job in the block succeeds."""
    if has_counts:
        raise UsageError("--audit has no effect on counts", "Give it to `tokenmill count`.")
    with AuditFile(run, *folder_and_name(path), output) as file:
        run.audit_file = file
        yield
        file.stage()  # for a job that has no other output
    file.remove_note()
    lines = sum(audit.lines for audit in file.audits.values())
    run.summary.notes.append(f"{file.place} lists {plural(lines, 'skipped record')}")


class AuditFile(ExitStack):
    """The claim on an audit's file. Leaving it without an error publishes the file."""

    def __init__(self, run: Run, folder: Folder, name: str, output: PathLike | None) -> None:
        super().__init__()
        self.place = folder / name
        self.audits: dict[bool, Audit] = {}  # by whether their corpus is that of --val
        self._run = run
        self._folder = folder
        self._name = name
        self._note = f".{name}.pending"
        self._output = b"" if output is None else os.fsencode(_resolved(folder_at(output)))
        self._is_staged = False

    def __enter__(self) -> "AuditFile":
        self._run.keep_out_of_input(self._folder, [self._name])
        overwrite = self._run.settings.overwrite or self._is_of_unfinished_output()
        with ExitStack() as stack:
            self._claim = stack.enter_context(self._run.own(self._folder, self._name, overwrite))
            self._claim.protect(is_foreign)
            self._claim.expect([self._name])
            self.push(stack.pop_all())
        return self

    def attach(self, corpus: Corpus, is_validation: bool) -> Corpus:
        """Return the same corpus, whose skipped records are listed in this file."""
        self.audits[is_validation] = Audit(self._run.resources, is_validation)
        return corpus.with_audit(self.audits[is_validation])

    def check_apart(self, folder: Folder, names: list[str]) -> None:
        """Refuse an audit that would take the place of the output's folder or of a file in it."""
        taken = [folder, *(folder / name for name in names)]
        if _resolved(self.place) in map(_resolved, taken):
            raise UsageError(
                f"--audit names {self.place}, which is a part of the output",
                "Choose another name, such as skipped.jsonl.",
            )

    def stage(self) -> None:
        """Write the audit out of sight, unless that is done."""
        if self._is_staged:
            return
        with writing_to(self._folder), (self._claim.stage / self._name).open("wb") as file:
            for audit in self.audits.values():
                audit.copy_to(file)
        self._is_staged = True

    def publish(self) -> None:
        """Move the staged audit into place, ahead of the output's marker."""
        with writing_to(self._folder):
            self._folder.write(self._note, lambda file: file.write(self._output))
        self.close()

    def remove_note(self) -> None:
        """Make the audit final, once the output is finished."""
        with writing_to(self._folder):
            self._folder.remove(self._note)

    def _is_of_unfinished_output(self) -> bool:
        with writing_to(self._folder):
            has_note = bool(self._folder.size(self._note))
            return has_note and self._folder.read(self._note) == self._output


def _resolved(place: Folder) -> str:
    return os.path.realpath(place.path) if isinstance(place, LocalFolder) else str(place)
