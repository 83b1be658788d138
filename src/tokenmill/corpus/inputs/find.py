"""Finding the files that a user's paths, folders, globs and URLs name, in a fixed order."""

import glob
import os
import re
import stat
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from pathlib import Path

from tokenmill.corpus.inputs.dataset import ARCHIVE_SUFFIXES, Dataset
from tokenmill.corpus.inputs.file_filter import FILTERED_OUT, HIDDEN, FileFilter
from tokenmill.corpus.records import SkippedFile
from tokenmill.errors import InputError, reading, suggest
from tokenmill.recipe.read_options import ReadOptions
from tokenmill.storage.files import InputFile, Stream, printable_path
from tokenmill.storage.globs import fixed_folder, has_wildcard, is_hidden, path_order, with_slashes
from tokenmill.storage.local import NamedPipe, local_input
from tokenmill.storage.urls import is_url, without_secrets

STANDARD_INPUT = "-"
_MOST_NAMES_COMPARED = 10_000  # for a suggestion, when a path does not exist
_LONGEST_PATH_SHOWN = 300  # a whole text may have been passed as a path
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w-]+")

Found = InputFile | SkippedFile
_Identity = tuple[int, int] | str  # of a file or folder; the same through any link


def shown_input(given: str) -> str:
    """Return an input's name as it may be printed and stored, without a URL's secrets."""
    if given == STANDARD_INPUT:
        return "standard input"
    if is_url(given):
        return without_secrets(given)
    return printable_path(given)


class FileFinder:
    """The search for one source's input files.

    `outputs` are the job's own files, which it never reads.
    """

    def __init__(self, options: ReadOptions, outputs: Collection[Path] = ()) -> None:
        self._options = options
        self._filter = FileFilter(options)
        self._has_filter = bool(options.include or options.exclude)
        self._outputs = {
            _identity(str(path), os.stat(path)) for path in outputs if os.path.exists(path)
        }
        # Whether any input was a folder, in which --subset and --split can choose.
        self.found_dataset = False
        # Why each file or whole folder was passed over, by its path.
        self.ignored: dict[str, str] = {}
        self._not_included: set[str] = set()  # the relative paths of such files, in this input

    def find(self, given: str) -> list[Found]:
        """Return the files that one input names, and those that are skipped, with the reason."""
        self._not_included = set()
        if given == STANDARD_INPUT:
            return [InputFile(shown_input(given), Stream(), None)]
        if is_url(given):
            return self._at_url(given)
        path = with_slashes(os.path.expanduser(given))
        with reading(given):
            if os.path.isdir(path):
                return self._in_folder(path)
            if os.path.exists(path):
                return [self._filter_named(self._named_file(path), path)]
            return self._by_glob(path)

    def _named_file(self, path: str) -> InputFile:
        """Return a local file that the user has named. It may be a pipe, but not an output."""
        status = os.stat(path)
        if _identity(path, status) in self._outputs:
            raise InputError(f"{path} is both an input and an output", "Choose another output.")
        if stat.S_ISREG(status.st_mode):
            return local_input(path, status, named=True)
        return InputFile(printable_path(path), NamedPipe(path), None)

    def _filter_named(self, file: InputFile, path: str) -> Found:
        """Apply --include and --exclude to a file that the user has named."""
        # --include is for an archive's members, so the archive itself need not match it.
        included = self._filter.includes(path, path) or path.lower().endswith(ARCHIVE_SUFFIXES)
        excluded = self._filter.excludes(os.path.basename(path), path)
        if included and not excluded:
            return file
        return SkippedFile(file.name, "excluded")

    def _at_url(self, url: str) -> list[Found]:
        """Return the files of a remote file, folder or glob."""
        from tokenmill.storage.locate import locate  # HTTP and TLS are slow to import

        name = shown_input(url)
        remote = locate(url, name)
        if isinstance(remote, InputFile):
            return [self._filter_named(remote, remote.name)]

        @cache
        def wanted_files(folder: str) -> dict[str, InputFile]:
            return {
                path: file
                for path, file in remote.list_files(folder).items()
                if not self._ignores(path, file.name)
            }

        if remote.pattern is None:
            return self._in_dataset(name, wanted_files, remote.read, lists_quickly=False)
        files = wanted_files("")
        matches = sorted(filter(remote.pattern.fullmatch, files), key=path_order)
        if not matches:
            raise _no_match(name)
        return [files[path] for path in matches]

    def _ignores(self, relative: str, path: str) -> bool:
        """Tell whether a remote file is hidden or filtered out, and note that."""
        if is_hidden(relative):
            self.ignored[path] = HIDDEN
            return True
        return self._excludes(relative, path) or not self._includes(relative, path)

    def _excludes(self, relative: str, path: str) -> bool:
        """Apply --exclude to a file or folder, and note if it is passed over."""
        if excluded := self._filter.excludes(relative, path):
            self.ignored[path] = FILTERED_OUT
        return excluded

    def _includes(self, relative: str, path: str) -> bool:
        """Apply --include to a file, and note if it is passed over."""
        if not (included := self._filter.includes(relative, path)):
            self.ignored[path] = FILTERED_OUT
            self._not_included.add(relative)
        return included

    def _in_folder(self, root: str) -> list[Found]:
        """Return the files of a local folder, which is read as a data set."""
        everything = dict(self._walk(root, "", visited={_identity(root, os.stat(root))}))

        def files_below(folder: str) -> dict[str, Found]:
            if not folder:
                return everything
            prefix = _as_prefix(folder)
            return {path: file for path, file in everything.items() if path.startswith(prefix)}

        def read(name: str) -> bytes | None:
            path = Path(root, name)
            return path.read_bytes() if path.is_file() else None

        return self._in_dataset(printable_path(root), files_below, read)

    def _in_dataset(
        self,
        name: str,
        files_below: Callable[[str], Mapping[str, Found]],
        read: Callable[[str], bytes | None],
        lists_quickly: bool = True,
    ) -> list[Found]:
        """Return the files of the chosen subset and split, and then those that were left out."""
        self.found_dataset = True
        listed: dict[str, Found] = {}

        def list_files(folder: str) -> dict[str, int]:
            files = files_below(folder)
            listed.update(files)
            return {path: _size_of(file) for path, file in files.items()}

        dataset = Dataset(name, list_files, read, self._not_included, lists_quickly)
        choice = dataset.choose(self._options)
        found = [
            choice.member(path, file) if isinstance(file := listed[path], InputFile) else file
            for path in choice.chosen
        ]
        found += [SkippedFile(listed[path].name, why) for path, why in choice.left_out.items()]
        return found

    def _by_glob(self, pattern: str) -> list[Found]:
        """Return the local files that a glob matches, and those in the folders that it matches."""
        matches = sorted(map(with_slashes, glob.glob(pattern, recursive=True)), key=path_order)
        if not matches:
            raise _no_match(pattern) if has_wildcard(pattern) else _missing(pattern)
        root = fixed_folder(pattern)
        found: list[Found] = []
        visited: set[_Identity] = set()
        walked_prefix = None
        for path in matches:
            # `data/**` matches a folder and then everything in it, which its walk has found.
            if walked_prefix is not None and path.startswith(walked_prefix):
                continue
            relative = path.removeprefix(root).strip("/")
            for _, file in self._visit(path, relative, visited):
                found.append(file)
            walked_prefix = _as_prefix(path)
        return found

    def _walk(
        self, folder: str, relative_prefix: str, visited: set[_Identity]
    ) -> list[tuple[str, Found]]:
        """Return the files below a folder with their relative paths, without hidden ones."""
        with reading(folder):
            names = sorted(os.listdir(folder), key=os.fsencode)
        prefix = _as_prefix(folder)
        found: list[tuple[str, Found]] = []
        for name in names:
            if name.startswith("."):
                self.ignored[prefix + name] = HIDDEN
            else:
                found += self._visit(prefix + name, relative_prefix + name, visited)
        return found

    def _visit(
        self, path: str, relative: str, visited: set[_Identity]
    ) -> Iterable[tuple[str, Found]]:
        """Return the file at a path, or those below it, with their relative paths.

        `visited` holds the folders that have been walked, and gains any that is walked here.
        """
        if self._has_filter and self._excludes(relative, path):
            return ()
        try:
            status = os.stat(path)
        except OSError:
            if not os.path.islink(path):
                raise
            status = os.lstat(path)  # a broken link
        identity = _identity(path, status)
        if identity in self._outputs:
            return ()
        if stat.S_ISDIR(status.st_mode):
            if identity in visited:  # a loop, or a link such as `latest` beside its target
                return [(relative, SkippedFile(printable_path(path), "folder read already"))]
            visited.add(identity)
            return self._walk(path, _as_prefix(relative), visited)
        if self._has_filter and not self._includes(relative, path):
            return ()
        if stat.S_ISREG(status.st_mode):
            return [(relative, local_input(path, status, named=False))]
        reason = "broken link" if stat.S_ISLNK(status.st_mode) else "not a regular file"
        return [(relative, SkippedFile(printable_path(path), reason))]


def _size_of(file: Found) -> int:
    return (file.size or 0) if isinstance(file, InputFile) else 0


def _as_prefix(folder: str) -> str:
    """Return what the paths of a folder's files begin with."""
    return with_slashes(os.path.join(folder, ""))


def _identity(path: str, status: os.stat_result) -> _Identity:
    if not status.st_ino:  # some network and virtual file systems number no files
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def _no_match(pattern: str) -> InputError:
    return InputError(f"{pattern}: no file matches", "Check the glob; ** reaches into subfolders.")


def _missing(path: str) -> InputError:
    """Return the error for a path that does not exist, with a guess at what was meant."""
    folder = os.path.dirname(path)
    neighbours = []
    if os.path.isdir(folder or "."):
        neighbours = os.listdir(folder or ".")[:_MOST_NAMES_COMPARED]
    suggestion = suggest(path, (os.path.join(folder, name) for name in neighbours))
    if suggestion:
        remedy = suggestion
    elif " " in path and not folder:
        remedy = "Inputs are paths; in Python, text goes in texts=."
    elif _HUB_NAME.fullmatch(path) and not neighbours:
        remedy = f"If it is a data set on the Hub, write hf://datasets/{path}."
    else:
        remedy = "Check the path."
    return InputError(f"{path[:_LONGEST_PATH_SHOWN]}: no such file or folder", remedy)
