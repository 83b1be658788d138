"""Choosing files by the globs of --include and --exclude."""

import fnmatch
import re
from collections.abc import Iterable, Sequence

from tokenmill.recipe.read_options import ReadOptions
from tokenmill.storage.globs import with_slashes

# The reasons for which files and whole folders are ignored. They are no part of the input.
HIDDEN = "hidden"
FILTERED_OUT = "by --include or --exclude"

_MATCHES_NOTHING = "(?!)"


def _compile(globs: Iterable[str]) -> re.Pattern[str]:
    """Return one regular expression that matches what any of the globs does."""
    return re.compile("|".join(map(fnmatch.translate, globs)) or _MATCHES_NOTHING)


class _Globs:
    """The globs of one option. One with a slash is matched against paths, others against names."""

    def __init__(self, globs: Sequence[str]) -> None:
        globs = [with_slashes(glob).removeprefix("./").rstrip("/") for glob in globs]
        self._names = _compile(glob for glob in globs if "/" not in glob)
        path_globs = [glob for glob in globs if "/" in glob]
        # `**/` may stand for no folder at all.
        without_folders = [glob.replace("**/", "") for glob in path_globs]
        self._paths = _compile(path_globs + without_folders)

    def match(self, relative: str, path: str) -> bool:
        """Tell whether a glob matches a file's name, its relative path or its whole path."""
        name = relative.rpartition("/")[2]
        return bool(
            self._names.match(name) or self._paths.match(relative) or self._paths.match(path)
        )


class FileFilter:
    """The files that --include and --exclude choose.

    Each method takes a file's path relative to the input that was named, and its whole path.
    """

    def __init__(self, options: ReadOptions) -> None:
        self._include = _Globs(options.include) if options.include else None
        self._exclude = _Globs(options.exclude) if options.exclude else None

    def includes(self, relative: str, path: str) -> bool:
        """Tell whether --include matches the file, or is not given."""
        return self._include is None or self._include.match(relative, path)

    def excludes(self, relative: str, path: str) -> bool:
        """Tell whether --exclude matches the file, or a folder above it."""
        if self._exclude is None:
            return False
        while relative:
            if self._exclude.match(relative, path):
                return True
            relative = relative.rpartition("/")[0]
            path = path.rpartition("/")[0]
        return False
