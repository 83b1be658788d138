"""Folders that jobs write to and read back: on a disk, or at any URL that fsspec knows."""

import atexit
import os
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

import numpy as np

from tokenmill.arrays.lazy import Array, LazyArray
from tokenmill.errors import InputError, OutputError
from tokenmill.frozen import frozen_value
from tokenmill.runtime.mapping import map_file
from tokenmill.runtime.system import sync
from tokenmill.storage.urls import is_url, without_login

if TYPE_CHECKING:
    from tokenmill.storage.filesystems import Entry, FileSystem

PathLike = str | os.PathLike[str]
Result = TypeVar("Result")

_DOWNLOAD_BYTES = 1 << 25
_COPY_BYTES = 1 << 22


class Files(ABC):
    """Named files that can be written whole and read by ranges.

    In a folder, reading a missing file raises `FileNotFoundError`, as on a disk.
    """

    @abstractmethod
    def size(self, name: str) -> int | None:
        """Return a file's size in bytes, or None if there is no such file."""

    @abstractmethod
    def read(self, name: str, start: int = 0, stop: int | None = None) -> bytes:
        """Return a file's bytes from `start` to `stop`, or to its end."""

    @abstractmethod
    def write(self, name: str, fill: Callable[[BinaryIO], Result], durable: bool = True) -> Result:
        """Store what `fill` writes as a file, and return the result of `fill`.

        The file appears whole or not at all, and `fill` may be called more than once. A file that
        is not `durable` is quicker to write, but may not survive a power cut.
        """

    def copy_to(self, name: str, file: BinaryIO) -> None:
        """Copy a file into an open one, a part at a time."""
        size = self.size(name) or 0
        for start in range(0, size, _DOWNLOAD_BYTES):
            file.write(self.read(name, start, min(size, start + _DOWNLOAD_BYTES)))

    def items(self, name: str, item: np.dtype[Any], start: int, stop: int, header: int = 0) -> Any:
        """Read items `start` to `stop` of the array that follows `header` bytes in a file."""
        data = self.read(name, header + start * item.itemsize, header + stop * item.itemsize)
        if len(data) != (stop - start) * item.itemsize:
            raise InputError(f"{self}/{name} is cut off", "Copy it again, or encode again.")
        return np.frombuffer(data, item)


class Folder(Files):
    """A folder of files and subfolders. A name with slashes reaches into a subfolder."""

    @abstractmethod
    def __truediv__(self, name: str) -> "Folder":
        """Return a subfolder, which need not exist."""

    @abstractmethod
    def remove(self, name: str) -> None:
        """Remove a file or a subfolder, if it is there."""

    @abstractmethod
    def remove_if_empty(self) -> None:
        """Remove the folder itself, if it holds nothing."""

    @abstractmethod
    def sizes(self, recursive: bool = False) -> dict[str, int]:
        """List the files, by name, with their sizes. A folder that does not exist has none."""

    @abstractmethod
    def version(self, name: str) -> str | None:
        """Return a text that changes when a file does, or None if there is no such file."""

    def put(self, name: str, source: Path) -> None:
        """Copy a local file into the folder."""

        def copy(file: BinaryIO) -> None:
            with source.open("rb") as stream:
                shutil.copyfileobj(stream, file, _COPY_BYTES)

        self.write(name, copy)

    def move_in(self, name: str, source: Path) -> None:
        """Store a file that was made in `drafts`. It may be gone from there afterwards."""
        self.put(name, source)

    def drafts(self, temp: Path | None) -> tempfile.TemporaryDirectory[str]:
        """Return a temporary local folder, in which to make files for `move_in`."""
        return tempfile.TemporaryDirectory(prefix="tokenmill-", dir=temp)

    def array(self, name: str, item: np.dtype[Any], length: int, header: int = 0) -> Array:
        """Return the array that follows `header` bytes in a file, without reading it yet."""
        return LazyArray(
            length, item, lambda start, stop: self.items(name, item, start, stop, header)
        )


@frozen_value
class LocalFolder(Folder):
    """A folder on a disk."""

    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __reduce__(self) -> tuple[object, ...]:
        return LocalFolder, (self.path.absolute(),)  # another process has another working folder

    def __truediv__(self, name: str) -> "LocalFolder":
        return LocalFolder(self.path / name)

    def size(self, name: str) -> int | None:
        """Return a file's size in bytes, or None if there is no such file."""
        path = self.path / name
        return path.stat().st_size if path.is_file() else None

    def read(self, name: str, start: int = 0, stop: int | None = None) -> bytes:
        """Return a file's bytes from `start` to `stop`, or to its end."""
        with open(self.path / name, "rb") as file:
            file.seek(start)
            return file.read(-1 if stop is None else stop - start)

    def write(self, name: str, fill: Callable[[BinaryIO], Result], durable: bool = True) -> Result:
        """Write a hidden draft, and rename it once it is complete."""
        path = self.path / name
        # The draft's name is random, since a task may run twice at once.
        draft = path.with_name(f".{path.name}.{os.urandom(6).hex()}")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                result = fill(file)
            if durable:
                sync(draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        if durable:
            sync(path.parent)
        return result

    def move_in(self, name: str, source: Path) -> None:
        """Rename a draft into place, durably."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        sync(source)
        source.replace(path)
        sync(path.parent)

    def drafts(self, temp: Path | None) -> tempfile.TemporaryDirectory[str]:
        """Return a temporary subfolder, so that `move_in` renames within one disk."""
        self.path.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(prefix="draft-", dir=self.path)

    def remove(self, name: str) -> None:
        """Remove a file or a subfolder, if it is there."""
        path = self.path / name
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)

    def remove_if_empty(self) -> None:
        """Remove the folder itself, if it holds nothing."""
        with suppress(OSError):
            self.path.rmdir()

    def sizes(self, recursive: bool = False) -> dict[str, int]:
        """List the files, by name, with their sizes. A folder that does not exist has none."""
        sizes = {}
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self.path) as entries:
            for entry in entries:
                if entry.is_file():
                    with suppress(FileNotFoundError):  # it has gone since it was listed
                        sizes[entry.name] = entry.stat().st_size
                elif recursive:
                    below = (self / entry.name).sizes(recursive)
                    sizes |= {f"{entry.name}/{name}": size for name, size in below.items()}
        return dict(sorted(sizes.items()))

    def version(self, name: str) -> str | None:
        """Return a file's number, size and time of change, or None if there is no such file."""
        try:
            status = (self.path / name).stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"

    def array(self, name: str, item: np.dtype[Any], length: int, header: int = 0) -> Array:
        """Map the array that follows `header` bytes in a file into memory, read-only."""
        if length == 0:
            return np.empty(0, item)  # an empty file cannot be mapped
        pages = map_file(self.path / name, header + length * item.itemsize)
        return pages[header:].view(item.base).reshape(length, *item.shape)


@frozen_value
class UrlFolder(Folder):
    """A folder at a URL. Every request is retried through transient errors."""

    url: str

    def __str__(self) -> str:
        return without_login(self.url)

    def __truediv__(self, name: str) -> "UrlFolder":
        return UrlFolder(f"{self.url}/{name}" if name else self.url)

    def _find(self, name: str) -> "tuple[FileSystem, str]":
        """Return the file system, with nothing cached, and a name's path in it."""
        from tokenmill.storage.filesystems import FileSystem

        filesystem = FileSystem(self.url, str(self))
        filesystem.forget_listings()  # other machines write here too
        return filesystem, f"{filesystem.path}/{name}"

    def _file_entry(self, name: str) -> "Entry | None":
        filesystem, path = self._find(name)
        try:
            entry = filesystem.entry(path, str(self / name))
        except FileNotFoundError:
            return None
        return None if entry.is_folder else entry

    def size(self, name: str) -> int | None:
        """Return a file's size in bytes, or None if there is no such file."""
        entry = self._file_entry(name)
        if entry is None:
            return None
        if entry.size is None:
            raise InputError(
                f"{self / name}: the server does not tell its size", "Download it first."
            )
        return entry.size

    def read(self, name: str, start: int = 0, stop: int | None = None) -> bytes:
        """Return a file's bytes from `start` to `stop`, or to its end, in one request."""
        if stop is not None and stop <= start:
            return b""
        filesystem, path = self._find(name)
        return filesystem.read(path, str(self / name), start, stop)

    def write(self, name: str, fill: Callable[[BinaryIO], Result], durable: bool = True) -> Result:
        """Upload a file, which appears once it is complete. It is always durable."""
        filesystem, path = self._find(name)
        try:
            return filesystem.write(path, str(self / name), fill)
        except FileNotFoundError as error:
            raise OutputError(
                f"{self / name}: cannot be written: {error}", "Check that the bucket exists."
            ) from error

    def remove(self, name: str) -> None:
        """Remove a file or a subfolder, if it is there."""
        filesystem, path = self._find(name)
        with suppress(FileNotFoundError):
            filesystem.remove(path, str(self / name))

    def remove_if_empty(self) -> None:
        """Remove the folder itself, if it holds nothing. In an object store it is gone by then."""
        if not self.sizes(recursive=True):
            self.remove("")

    def sizes(self, recursive: bool = False) -> dict[str, int]:
        """List the files, by name, with their sizes. A folder that does not exist has none."""
        filesystem, prefix = self._find("")
        try:
            found = filesystem.files_below(filesystem.path, str(self), None if recursive else 1)
        except FileNotFoundError:
            return {}
        # Some stores stand for a folder with an empty object, whose name ends with a slash.
        files = (path for path in found if path.startswith(prefix) and not path.endswith("/"))
        return {path.removeprefix(prefix): found[path].size or 0 for path in sorted(files)}

    def version(self, name: str) -> str | None:
        """Return a file's size and ETag or time of change, or None if there is no such file."""
        entry = self._file_entry(name)
        return None if entry is None else f"{entry.size} {entry.version}"


def folder_at(path: PathLike) -> Folder:
    """Return the folder at a path or a URL, without checking that it exists."""
    if is_url(path):
        return UrlFolder(os.fspath(path).rstrip("/"))
    return LocalFolder(Path(path).expanduser())


def files_beside(folder: Folder, names: Iterable[str]) -> dict[str, int]:
    """List the files, with their sizes, of each subfolder that one of these names reaches into.

    At a URL, that takes far fewer requests than asking for each name.
    """
    prefixes = sorted({name[: name.rfind("/") + 1] for name in names})
    return {
        prefix + name: size
        for prefix in prefixes
        for name, size in (folder / prefix.removesuffix("/")).sizes().items()
    }


def downloaded(folder: Folder, names: Iterable[str]) -> Path:
    """Copy those of the files that exist to a local folder, which lasts as long as the process."""
    copy = Path(tempfile.mkdtemp(prefix="tokenmill-"))
    atexit.register(shutil.rmtree, copy, ignore_errors=True)
    for name in names:
        if folder.size(name) is not None:
            LocalFolder(copy).write(name, partial(folder.copy_to, name), durable=False)
    return copy
