"""Recognizing gzip, zstd, xz and bzip2 by their first bytes, and reading through them."""

import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from tokenmill.corpus.inputs.peekable import PeekableStream
from tokenmill.errors import damaged
from tokenmill.storage.files import Readable

COMPRESSION_SUFFIXES = (".gz", ".gzip", ".zst", ".zstd", ".xz", ".bz2")
_MAX_LAYERS = 4
# What is left of a read is copied at the end of each stream, and a file may have one per record.
_SHORTEST_READ = 1 << 16
_LONGEST_READ = 1 << 20


def _open_gzip(stream: Any) -> Readable:
    from isal import igzip

    return igzip.IGzipFile(fileobj=stream, mode="rb")  # type: ignore[no-untyped-call]


def _open_zstd(stream: Any) -> Readable:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    # Files made with `zstd --long` need a larger window than is allowed by default.
    options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
    return _ConcatenatedStreams(stream, lambda: zstd.ZstdDecompressor(options=options), b"")


class _ConcatenatedStreams:
    """Compressed streams in a row, which `padding` may follow.

    Python's own readers take a damaged later stream of xz or bzip2 for the end, and copy the text
    once more under the GIL.
    """

    def __init__(
        self, stream: Readable, new_decompressor: Callable[[], Any], padding: bytes = b"\0"
    ) -> None:
        self._stream = stream
        self._new_decompressor = new_decompressor
        self._padding = padding
        self._decompressor = new_decompressor()
        self._read_bytes = _SHORTEST_READ

    def read(self, size: int, /) -> bytes:
        """Decompress up to `size` bytes, and none at the end of the last stream."""
        while True:
            compressed = b""
            if self._decompressor.eof:
                compressed = self._start_of_next_stream()
                if not compressed:
                    return b""
                self._decompressor = self._new_decompressor()
            elif self._decompressor.needs_input:
                compressed = self._stream.read(self._read_bytes)
                if not compressed:
                    raise EOFError("it ends too early")
                self._read_bytes = min(2 * self._read_bytes, _LONGEST_READ)
            data: bytes = self._decompressor.decompress(compressed, size)
            if data:
                return data

    def _start_of_next_stream(self) -> bytes:
        """Skip the padding after a stream, and return what follows, if anything."""
        self._read_bytes = _SHORTEST_READ
        data: bytes = self._decompressor.unused_data.lstrip(self._padding)
        while not data and (more := self._stream.read(_SHORTEST_READ)):
            data = more.lstrip(self._padding)
        return data


def _open_xz(stream: Readable) -> Readable:
    import lzma

    return _ConcatenatedStreams(stream, lzma.LZMADecompressor)


def _open_bzip2(stream: Readable) -> Readable:
    import bz2

    return _ConcatenatedStreams(stream, bz2.BZ2Decompressor)


class _Compression(NamedTuple):
    magic: bytes  # a regular expression for its first bytes
    open: Callable[[Any], Readable]


_COMPRESSIONS = {
    "gzip": _Compression(rb"\x1f\x8b", _open_gzip),
    "zstd": _Compression(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", _open_zstd),
    "xz": _Compression(rb"\xfd7zXZ\x00", _open_xz),
    "bzip2": _Compression(rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)", _open_bzip2),
}
_ANY_MAGIC = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), each.magic) for name, each in _COMPRESSIONS.items())
)


def compression_of(head: bytes) -> str | None:
    """Name the compression of data that begins with `head`, if it has one."""
    match = _ANY_MAGIC.match(head)
    return match.lastgroup if match else None


def decompress(name: str, stream: PeekableStream) -> PeekableStream:
    """Return a file's stream without its layers of compression: `stream` itself if it has none."""
    for _ in range(_MAX_LAYERS):
        compression = compression_of(stream.head)
        if compression is None:
            break
        stream = _open_layer(name, stream, compression)
    return stream


def _open_layer(name: str, stream: PeekableStream, compression: str) -> PeekableStream:
    decompressed = _COMPRESSIONS[compression].open(stream)

    def read(size: int) -> bytes:
        try:
            return decompressed.read(size)
        except Exception:  # each library has errors of its own
            with damaged(name, compression, Exception):  # too slow to enter for each read
                raise

    return PeekableStream(read)
