"""Input files, folders and globs at any URL that fsspec knows."""

import re
from contextlib import suppress

from tokenmill.storage.driver_errors import must_exist
from tokenmill.storage.files import InputFile
from tokenmill.storage.filesystems import Entry, FileSystem
from tokenmill.storage.globs import fixed_folder, has_wildcard, split_glob
from tokenmill.storage.remote import Connection, RemoteListing, RemoteStore


def locate_in_filesystem(url: str, name: str) -> InputFile | RemoteListing:
    """Return the file, or the listing of the folder or glob, that a URL names.

    `name` is the URL without its secrets.
    """
    filesystem = FileSystem(url, name)
    filesystem.forget_listings()  # an earlier job in this process may have left some
    path = filesystem.path
    if has_wildcard(path):
        folder, pattern = split_glob(path)
        return _listing(filesystem, folder, fixed_folder(name), pattern)
    entry = _existing_entry(filesystem, path, name)
    if entry.is_folder:
        return _listing(filesystem, path.rstrip("/"), name)
    return _input_file(filesystem, path, name, entry, named=True)


def _existing_entry(filesystem: FileSystem, path: str, name: str) -> Entry:
    """Return what is known of an input that has to be there.

    A server that stops between two requests may list a folder as empty. Asked again, it fails in a
    way that is retried, so a missing input is asked for twice.
    """
    with suppress(FileNotFoundError):
        return filesystem.entry(path, name)
    filesystem.forget_listings()
    with must_exist(name):
        return filesystem.entry(path, name)


def _listing(
    filesystem: FileSystem, root: str, name: str, pattern: re.Pattern[str] | None = None
) -> RemoteListing:
    """Return the listing of the folder at `root`, without making a request yet."""

    def list_files(folder: str) -> dict[str, InputFile]:
        with must_exist(name):
            entries = filesystem.files_below(f"{root}/{folder}".rstrip("/"), name)
        files = {}
        for path, entry in entries.items():
            relative = path.removeprefix(root).lstrip("/")
            file_name = f"{name.rstrip('/')}/{relative}"
            files[relative] = _input_file(filesystem, path, file_name, entry, named=False)
        return files

    def read(relative: str) -> bytes | None:
        path = f"{root}/{relative}"
        if not filesystem.is_file(path, name):
            return None
        with must_exist(name):
            return filesystem.read(path, name)

    return RemoteListing(list_files, read, pattern)


def _input_file(
    filesystem: FileSystem, path: str, name: str, entry: Entry, named: bool
) -> InputFile:
    store = _FileSystemStore(filesystem, path, name, entry)
    return InputFile(name, store, entry.size, named, entry.version)


class _FileSystemStore(RemoteStore):
    """A file that is read through an fsspec driver."""

    def __init__(self, filesystem: FileSystem, path: str, name: str, entry: Entry) -> None:
        super().__init__(name, entry.size, entry.version)
        self._entry = entry
        self._filesystem = filesystem
        self._path = path

    def connect(self, start: int, stop: int | None) -> Connection:
        """Open the file at an offset."""
        return self._filesystem.connect(self._path, self.name, self._entry, start, stop)
