"""Many texts in one buffer: the form in which text crosses into the native core."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tokenmill import _native
from tokenmill.frozen import frozen

if TYPE_CHECKING:
    import pyarrow as pa

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int64]
Mask = NDArray[np.bool_]
Rows = slice | Mask | Offsets  # which rows to take


def offsets_of(lengths: ArrayLike) -> Offsets:
    """Return where parts of these lengths begin and end: zero, then the running sum."""
    array = np.asarray(lengths, np.int64)
    offsets = np.zeros(len(array) + 1, np.int64)
    np.add.accumulate(array, out=offsets[1:])
    return offsets


def character_starts(utf8: Bytes) -> Offsets:
    """Return the offset at which each character begins, and then that of the end."""
    return np.flatnonzero(np.append(utf8 & 0xC0 != 0x80, True))


@frozen
class Spans:
    """Many texts in one buffer.

    Text i is `data[starts[i]:ends[i]]`, so choosing or trimming texts copies none of them.
    """

    data: Bytes
    starts: Offsets
    ends: Offsets

    @classmethod
    def of(cls, texts: Sequence[bytes]) -> Self:
        """Copy texts into one buffer."""
        offsets = offsets_of(np.fromiter(map(len, texts), np.int64, len(texts)))
        return cls.between(np.frombuffer(b"".join(texts), np.uint8), offsets)

    @classmethod
    def of_strings(cls, strings: Sequence[str]) -> Self:
        """Encode strings as UTF-8 into one buffer."""
        data = np.frombuffer("".join(strings).encode(), np.uint8)
        characters = offsets_of(np.fromiter(map(len, strings), np.int64, len(strings)))
        return cls.between(data, character_starts(data)[characters])

    @classmethod
    def empty(cls, count: int) -> Self:
        """Return so many empty texts."""
        return cls.between(np.empty(0, np.uint8), np.zeros(count + 1, np.int64))

    @classmethod
    def between(cls, data: Bytes, offsets: Offsets) -> Self:
        """Return the texts between each offset and the next."""
        return cls(data, offsets[:-1], offsets[1:])

    @classmethod
    def concatenate(cls, parts: Sequence["Spans"]) -> Self:
        """Copy the texts of all parts into a buffer that holds nothing else."""
        lengths = np.concatenate([part.lengths for part in parts])
        return cls.between(_native.join(*parts), offsets_of(lengths))

    @classmethod
    def from_arrow(cls, array: "pa.Array") -> Self:
        """View an array of strings or bytes. Where it is null, the text may be anything."""
        import pyarrow as pa

        narrow = array.type in (pa.string(), pa.binary())
        if not narrow and array.type != pa.large_string():
            array = array.cast(pa.large_binary())
        _, offsets, data = array.buffers()
        bounds = np.frombuffer(offsets or bytes(8), np.uint8)
        width = 4 if narrow else 8
        bounds = bounds[width * array.offset :][: width * (len(array) + 1)].view(f"i{width}")
        return cls.between(np.frombuffer(data or b"", np.uint8), bounds.astype(np.int64))

    def to_arrow(self) -> "pa.Array":
        """Copy the texts into an Arrow array of bytes."""
        import pyarrow as pa

        buffers = [None, pa.py_buffer(offsets_of(self.lengths)), pa.py_buffer(_native.join(self))]
        return pa.Array.from_buffers(pa.large_binary(), len(self), buffers)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> bytes:
        return self.data[self.starts[index] : self.ends[index]].tobytes()

    def __iter__(self) -> Iterator[bytes]:
        view = self.data.data
        for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True):
            yield bytes(view[start:end])

    @property
    def lengths(self) -> Offsets:
        """The bytes in each text."""
        return self.ends - self.starts

    def take(self, rows: Rows) -> "Spans":
        """Return these texts, in the same buffer."""
        return Spans(self.data, self.starts[rows], self.ends[rows])

    def compact(self) -> "Spans":
        """Copy the texts into a buffer that holds nothing else."""
        return Spans.concatenate([self])

    def joined(self) -> bytes:
        """Return all the texts, one after the other."""
        return _native.join(self).tobytes()

    def replace(self, texts: Mapping[int, bytes]) -> "Spans":
        """Return the same texts, with others at the given indices."""
        if not texts:
            return self
        new = Spans.of(list(texts.values()))
        indices = list(texts)
        starts, ends = self.starts.copy(), self.ends.copy()
        starts[indices] = new.starts + len(self.data)
        ends[indices] = new.ends + len(self.data)
        return Spans(np.concatenate([self.data, new.data]), starts, ends)

    def remove(self, owners: Offsets, starts: Offsets, ends: Offsets) -> tuple["Spans", Offsets]:
        """Cut stretches of the buffer, given in order, out of the texts that own them.

        Returns the parts that are left, empty ones too, and the text that each came from.
        """
        parts = Spans(
            self.data,
            np.insert(self.starts, owners + 1, ends),
            np.insert(self.ends, owners, starts),
        )
        return parts, np.insert(np.arange(len(self)), owners, owners)
