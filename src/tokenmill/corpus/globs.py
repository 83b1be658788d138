"""--include and --exclude, and globs over lists of paths."""

import fnmatch
import os
import re
from collections.abc import Iterable, Sequence

from tokenmill.recipe.schema import Reading


def has_wildcard(text: str) -> bool:
    return bool(re.search(r"[*?[]", text))


def fixed_folder(pattern: str) -> str:
    """The folder below which all of a glob's matches lie."""
    return os.path.dirname(re.split(r"[*?[]", pattern)[0])


def path_glob(pattern: str) -> re.Pattern[str]:
    """As in a shell: `*` stays within a folder, and `**` reaches into subfolders."""
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}

    def translate(part: re.Match[str]) -> str:
        if len(part[0]) > 2 and part[0].startswith("["):
            return fnmatch.translate(part[0])[:-2]  # less its anchor
        return wildcards.get(part[0]) or re.escape(part[0])

    parts = r"\*\*/|\*\*|\[[^\]/]+\]|."
    return re.compile(re.sub(parts, translate, pattern.removeprefix("./"), flags=re.S), re.S)


def path_order(path: str) -> list[bytes]:
    """The order of a walk, so that a folder, a glob and an archive give files the same way."""
    return os.fsencode(path).split(b"/")


def is_hidden(relative: str) -> bool:
    parts = relative.split("/")
    return any(part.startswith(".") and part not in (".", "..") for part in parts)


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

    def match(self, relative: str, path: str) -> bool:
        name = relative.rpartition("/")[2]
        return bool(
            self._names.match(name) or self._paths.match(relative) or self._paths.match(path)
        )


class FileFilter:
    """Each method takes a path relative to the input that was named, and the whole path."""

    def __init__(self, options: Reading) -> None:
        self._include = _Globs(options.include) if options.include else None
        self._exclude = _Globs(options.exclude) if options.exclude else None

    def includes(self, relative: str, path: str) -> bool:
        return self._include is None or self._include.match(relative, path)

    def excludes(self, relative: str, path: str) -> bool:
        """Whether it, or a folder above it, is left out."""
        while self._exclude and relative:
            if self._exclude.match(relative, path):
                return True
            relative, path = relative.rpartition("/")[0], path.rpartition("/")[0]
        return False

    def wants(self, relative: str, path: str) -> bool:
        return self.includes(relative, path) and not self.excludes(relative, path)
