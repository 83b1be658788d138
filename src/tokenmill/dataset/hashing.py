"""File hashes made of fixed-size blocks, so that they can be taken in parts."""

import io
from collections.abc import Iterable
from typing import Any, BinaryIO

import xxhash

BLOCK_BYTES = 1 << 24
ALGORITHM = "xxh3-128 of the xxh3-128 digests of 16 MiB blocks"


class BlockHash:
    def __init__(self, blocks: str = "") -> None:
        """Goes on after the whole `blocks` of an earlier one."""
        self._digests = [bytes.fromhex(blocks[i : i + 32]) for i in range(0, len(blocks), 32)]
        self.size = len(self._digests) * BLOCK_BYTES
        self._block = xxhash.xxh3_128()

    @property
    def blocks(self) -> str:
        return b"".join(self._digests).hex()

    def update(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while rest:
            room = BLOCK_BYTES - self.size % BLOCK_BYTES
            part, rest = rest[:room], rest[room:]
            self._block.update(part)
            self.size += len(part)
            if len(part) == room:
                self._digests.append(self._block.digest())
                self._block.reset()

    def catch_up(self, file: BinaryIO, unchanged: int) -> None:
        """Describe `file` as it is now, given how many of the bytes seen so far are unchanged."""
        del self._digests[unchanged // BLOCK_BYTES :]
        self._block.reset()
        self.size = file.seek(len(self._digests) * BLOCK_BYTES)
        while data := file.read(BLOCK_BYTES):
            self.update(data)

    def hexdigest(self) -> str:
        last = [self._block.digest()] if self.size % BLOCK_BYTES else []
        return hash_of_blocks(self._digests + last)


def hash_of_blocks(digests: Iterable[bytes]) -> str:
    return xxhash.xxh3_128_hexdigest(b"".join(digests))


class HashingFile(io.RawIOBase):
    """Hashes what is written through it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.hash = file, BlockHash()

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.hash.size

    def write(self, data: Any, /) -> int:
        view = memoryview(data)
        if view.nbytes:
            self._file.write(view := view.cast("B"))
            self.hash.update(view)
        return view.nbytes
