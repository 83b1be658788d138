"""From the paths, folders and globs that a user names to a list of files, in a fixed order."""

import fnmatch
import glob
import os
import re
import stat
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import BinaryIO, NamedTuple

from tokenmill.corpus.records import SkippedFile
from tokenmill.errors import InputError, reading, suggest
from tokenmill.recipe import Reading

STANDARD_INPUT = "-"


class InputFile(NamedTuple):
    path: str
    size: int | None  # None for a pipe, which can be read only once
    named: bool = True  # by the user, as opposed to found in a folder or by a glob

    @property
    def name(self) -> str:
        """The path as text that can be printed and stored."""
        if self.path == STANDARD_INPUT:
            return "standard input"
        return self.path if self.path.isascii() else _printable(self.path)

    def open(self) -> AbstractContextManager[BinaryIO]:
        return (
            nullcontext(sys.stdin.buffer) if self.path == STANDARD_INPUT else open(self.path, "rb")
        )


def _printable(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


class _Globs:
    """A glob with a slash is matched against paths, and one without against names."""

    def __init__(self, globs: Sequence[str]) -> None:
        globs = [pattern.removeprefix("./").rstrip("/") for pattern in globs]
        self._names = self._compile(pattern for pattern in globs if "/" not in pattern)
        paths = [pattern for pattern in globs if "/" in pattern]
        self._paths = self._compile([*paths, *(path.replace("**/", "") for path in paths)])

    @staticmethod
    def _compile(globs: Iterable[str]) -> re.Pattern[str]:
        return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)")

    def match(self, name: str, relative: str, path: str) -> bool:
        return bool(
            self._names.match(name) or self._paths.match(relative) or self._paths.match(path)
        )


class FileFinder:
    """Finds input files. `outputs` are the job's own files and folders, which it never reads."""

    def __init__(self, options: Reading, outputs: Collection[os.PathLike[str]] = ()) -> None:
        self._include = _Globs(options.include) if options.include else None
        self._exclude = _Globs(options.exclude)
        self._outputs = {_identity(os.stat(path)) for path in outputs if os.path.exists(path)}

    def find(self, given: str) -> list[InputFile | SkippedFile]:
        if given == STANDARD_INPUT:
            return [InputFile(given, None)]
        path = os.path.expanduser(given)
        with reading(given):
            if os.path.isdir(path):
                return list(self._walk(path, "", (_identity(os.stat(path)),)))
            if os.path.exists(path):
                return [self._named_file(path)]
            return list(self._glob(path))

    def _named_file(self, path: str) -> InputFile | SkippedFile:
        status = os.stat(path)
        if _identity(status) in self._outputs:
            raise InputError(f"{path} is both an input and an output", "Choose another output.")
        if not self._wanted(path, path):
            return SkippedFile(_printable(path), "excluded")
        return InputFile(path, status.st_size if stat.S_ISREG(status.st_mode) else None)

    def _glob(self, pattern: str) -> Iterator[InputFile | SkippedFile]:
        matches = sorted(glob.glob(pattern, recursive=True), key=_path_order)
        if not matches:
            raise _missing(pattern)
        root = os.path.dirname(re.split(r"[*?[]", pattern)[0])
        walked = None
        for path in matches:
            # `data/**` matches a folder and then everything in it.
            if walked is None or not path.startswith(walked):
                yield from self._visit(path, path.removeprefix(root).lstrip("/"), ())
                walked = os.path.join(path, "")

    def _walk(
        self, folder: str, relative: str, parents: tuple[tuple[int, int], ...]
    ) -> Iterator[InputFile | SkippedFile]:
        with reading(folder):
            names = sorted(os.listdir(folder), key=os.fsencode)
        prefix = os.path.join(folder, "")
        for name in names:
            if not name.startswith("."):
                yield from self._visit(prefix + name, relative + name, parents)

    def _visit(
        self, path: str, relative: str, parents: tuple[tuple[int, int], ...]
    ) -> Iterable[InputFile | SkippedFile]:
        try:
            status = os.stat(path)
        except OSError:
            if not self._wanted(path, relative):
                return ()
            if not os.path.islink(path):
                raise
            return [SkippedFile(_printable(path), "broken link")]
        identity = _identity(status)
        if identity in self._outputs or identity in parents:
            return ()
        if stat.S_ISDIR(status.st_mode):
            if self._exclude.match(os.path.basename(path), relative, path):
                return ()
            return self._walk(path, os.path.join(relative, ""), (*parents, identity))
        if not self._wanted(path, relative):
            return ()
        if not stat.S_ISREG(status.st_mode):
            return [SkippedFile(_printable(path), "not a regular file")]
        return [InputFile(path, status.st_size, named=False)]

    def _wanted(self, path: str, relative: str) -> bool:
        *folders, name = relative.split("/")
        if self._include and not self._include.match(name, relative, path):
            return False
        return not any(self._exclude.match(part, relative, path) for part in (name, *folders))


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _path_order(path: str) -> list[bytes]:
    """The order of a walk, so that a glob and a folder give the same files the same way."""
    return os.fsencode(path).split(b"/")


def _missing(path: str) -> InputError:
    if re.search(r"[*?[]", path):
        return InputError(f"{path}: no file matches", "Check the glob; ** reaches into subfolders.")
    folder = os.path.dirname(path)
    neighbours = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
    hint = suggest(path, (os.path.join(folder, name) for name in neighbours[:10_000]))
    if " " in path and not folder:
        hint = hint or "Inputs are paths; in Python, text goes in texts=."
    return InputError(f"{path[:300]}: no such file or folder", hint or "Check the path.")
