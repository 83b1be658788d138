"""What it takes to read several data sets as one: that they are alike, and their arrays joined."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from tokenmill.arrays.lazy import Array, LazyArray, concatenated
from tokenmill.dataset.likeness import ENCODE_AGAIN, Trait
from tokenmill.dataset.stream import OFFSET_TYPE

_CONVERT = "`tokenmill mix` can write them in one layout, and with one --pack."
# What has to be equal if the files are read as they are, and not converted.
JOINING_TRAITS = {
    "start ids": Trait(lambda each: each.tokenizer.start_id, f"{_CONVERT} Or else: {ENCODE_AGAIN}"),
    # Otherwise a window would not be a row.
    "packed lengths": Trait(lambda each: each.packing and each.packing.length, _CONVERT),
    "ways to pack": Trait(
        lambda each: each.packing and ("short rows" if each.packing.pad_id is None else "padding"),
        _CONVERT,
    ),
}


def joined_arrays(arrays: Sequence[Array]) -> LazyArray:
    """Return arrays as one, in a type that holds the values of all."""
    dtype = np.result_type(*(array.dtype for array in arrays))

    def read(part: int, start: int, stop: int) -> Any:
        return arrays[part][start:stop].astype(dtype, copy=False)

    return concatenated(list(map(len, arrays)), np.dtype((dtype, arrays[0].shape[1:])), read)


def joined_offsets(offsets: Sequence[Array], tokens: Sequence[int]) -> LazyArray:
    """Return 0 and the end of each document, for parts with these offsets and so many tokens."""
    tokens_before = [0, *accumulate(tokens)]

    def read(part: int, start: int, stop: int) -> Any:
        if part == 0:
            return np.zeros(1, OFFSET_TYPE)
        return offsets[part - 1][start + 1 : stop + 1] + np.uint64(tokens_before[part - 1])

    return concatenated([1, *(len(each) - 1 for each in offsets)], OFFSET_TYPE, read)
