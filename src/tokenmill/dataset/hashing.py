"""File hashes made of fixed-size blocks, so that they can be taken in parts."""

from typing import BinaryIO

import xxhash

BLOCK_BYTES = 1 << 24
ALGORITHM = "xxh3-128 of the xxh3-128 digests of 16 MiB blocks"


class BlockHash:
    def __init__(self) -> None:
        self.size = 0
        self._digests: list[bytes] = []
        self._block = xxhash.xxh3_128()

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
        return xxhash.xxh3_128_hexdigest(b"".join(self._digests + last))
