"""Opening a file in three layers: its stored bytes, those without compression, and its text."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from tokenmill.corpus.inputs.compression import COMPRESSION_SUFFIXES, compression_of, decompress
from tokenmill.corpus.inputs.peekable import PeekableStream
from tokenmill.corpus.records import Pace
from tokenmill.errors import InputError, unreadable
from tokenmill.storage import decoding
from tokenmill.storage.files import InputFile
from tokenmill.storage.scratch import seekable_copy

_LFS_POINTERS = tuple(
    b"version https://git-lfs.github.com/spec/v1%soid " % end for end in (b"\n", b"\r\n")
)
_PDF_STARTS = (b"%PDF-1.", b"%PDF-2.")
_NO_TEXT_STARTS = _LFS_POINTERS + _PDF_STARTS

ReadRange = Callable[[int, int], bytes]  # from a start and a stop offset
Value = TypeVar("Value")


def is_plain(data: bytes) -> bool:
    """Tell whether a file's stored bytes are its text, so that it needs no `Content`."""
    if data.startswith(_NO_TEXT_STARTS) or compression_of(data):
        return False
    return decoding.is_bare_utf8(data)


def is_pdf(head: bytes) -> bool:
    """Tell whether a file is a PDF, the one common binary format that may begin without a NUL."""
    return head.startswith(_PDF_STARTS)


def suffix_of(name: str) -> str:
    """Return a file's extension in lower case, passing over those like `.gz` and `.001`."""
    return _suffix_among(name.rpartition("/")[2].lstrip(".").partition(".")[2])


@lru_cache
def _suffix_among(extensions: str) -> str:
    for extension in reversed(extensions.lower().split(".") if extensions else ()):
        suffix = f".{extension}"
        if suffix not in COMPRESSION_SUFFIXES and not extension.isdigit():
            return suffix
    return ""


class _Once(Generic[Value]):
    """A cached property. Python 3.11's has one lock for all files, and a read may wait for long."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type) -> Value:
        if instance is None:  # asked of the class, as by `help`
            raise AttributeError(self._compute.__name__)
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value


class Content(ExitStack):
    """A file, opened one layer at a time and only as far as its reader needs.

    Each layer reads from the one below, so a reader may read from only one of them. `temp_dir` is
    where `seekable` puts a copy, and `pace` is told of the reads of `unpacked`.
    """

    def __init__(
        self,
        file: InputFile,
        encoding: str | None,
        temp_dir: Path | None = None,
        pace: Pace | None = None,
    ) -> None:
        super().__init__()
        self.file = file
        self.name = file.name
        # What a reader has decided about the file, for the summary: short phrases such as
        # "delimiter ';'". Those count that it adds before it yields its first read task.
        self.details: list[str] = []
        self._encoding = encoding
        self._temp_dir = temp_dir
        self._pace = pace
        self._reported_bytes = 0

    @_Once
    def stored(self) -> PeekableStream:
        """The bytes as they are stored."""
        stream = self.enter_context(self.file.store.open())
        # One long `read` of a pipe would not return for Ctrl-C until more data came.
        read_some = getattr(stream, "read1", stream.read)
        name = self.name  # with `self` in `read`, only the garbage collector could free the buffers

        def read(size: int) -> bytes:
            try:
                data: bytes = read_some(size)
            except OSError as error:
                raise unreadable(name, error) from error
            return data

        return PeekableStream(read)

    @_Once
    def unpacked(self) -> PeekableStream:
        """The bytes without their compression: `stored` itself if there is none."""
        if self.stored.head.startswith(_LFS_POINTERS):
            raise InputError(f"{self.name} is only a Git LFS pointer", "Run `git lfs pull`.")
        stream = decompress(self.name, self.stored)
        stream.pace = self._pace
        return stream

    @_Once
    def text(self) -> PeekableStream:
        """The text as UTF-8, without a byte order mark."""
        stream = self.unpacked
        if self._codec != decoding.UTF8:
            self.details.append(f"encoding {self._codec}")
            stream = PeekableStream(decoding.utf8_reader(stream, self._codec))
        if mark_bytes := decoding.mark_length(stream.head):
            stream.read(mark_bytes)
            stream = PeekableStream(stream.read)
        return stream

    @_Once
    def _codec(self) -> str:
        head = self.unpacked.head
        codec = decoding.find_codec(head, self._encoding)
        is_known = self._encoding or decoding.mark_length(head)
        if codec == decoding.UTF8 and not is_known:
            decoding.refuse_unmarked_utf16(self.name, head, self.file.named)
        return codec

    def text_range_reader(self) -> ReadRange | None:
        """Return a function that reads any range of `text` from any thread, if the file allows it.

        A range may reach beyond the end. The text is never longer than the file.
        """
        is_stored_as_text = self.unpacked is self.stored and self._codec == decoding.UTF8
        if not self.file.store.seekable or not is_stored_as_text:
            return None
        return partial(_read_range, self.file, decoding.mark_length(self.stored.head))

    def seekable(self) -> InputFile:
        """Return the unpacked bytes as a file that can be read anywhere: this one, or a copy."""
        store = self.file.store
        # A look at a remote file's first bytes would cost a request, so its name has to do.
        is_remote_parquet = store.remote and self.name.lower().endswith(".parquet")
        if store.seekable and (is_remote_parquet or self.unpacked is self.stored):
            return self.file
        return seekable_copy(self.name, self.unpacked, self._temp_dir)

    def wait_for_room(self, size: int) -> None:
        """Wait until so many bytes may be held, for a reader that does not go by `unpacked`."""
        if self._pace:
            self._pace(size)

    def progress(self) -> int:
        """Count the stored bytes that were read since the last call."""
        new_bytes = self.stored.position - self._reported_bytes
        self._reported_bytes = self.stored.position
        return new_bytes


def _read_range(file: InputFile, text_start: int, start: int, stop: int) -> bytes:
    size = file.size or 0
    return file.store.read(min(text_start + start, size), min(text_start + stop, size))
