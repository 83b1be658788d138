"""Turning the analyser's codes into a vocabulary's rows of features."""

from itertools import repeat

import numpy as np

from tokenmill import _native
from tokenmill.arrays.tokens import Ids
from tokenmill.models.syllables.analyser import (
    CAPITALIZED,
    FLAG_BITS,
    LAST,
    POSITION_SHIFT,
    SPACE_AFTER,
    WHOLE,
    Codes,
)
from tokenmill.models.syllables.keys import UNKNOWN
from tokenmill.models.syllables.model import COLUMNS, Row, Syllables, entries_of
from tokenmill.runtime.locks import RenewedLock


class RowMaker:
    """Turns codes into rows, each the sum of one row for its key and one for its flags.

    It is safe to share between threads.
    """

    def __init__(self, model: Syllables) -> None:
        self._analyser = model.analyser
        self._ids = [{entry: i for i, entry in enumerate(table)} for table in model.tables]
        self._flag_rows = np.array([_flag_row(bits) for bits in range(1 << FLAG_BITS)], np.uint32)
        self._key_rows: Codes = np.zeros((1024, len(COLUMNS)), np.uint32)
        self._filled = 0  # how many of `_key_rows` are in use
        self._lock = RenewedLock()

    def __call__(self, codes: Codes, dtype: np.dtype[np.generic]) -> Ids:
        """Return a row for each code."""
        key_rows = self._updated_key_rows().ravel()
        rows = np.empty((len(codes), len(COLUMNS)), dtype)
        unsigned = rows.view(f"u{dtype.itemsize}")
        _native.syllable_rows(codes, key_rows, self._flag_rows.ravel(), unsigned)
        return rows

    def _updated_key_rows(self) -> Codes:
        """Add a row for each key that is new since the last call, and return all the rows."""
        with self._lock.current:
            if keys := self._analyser.keys_from(self._filled):
                end = self._filled + len(keys)
                if end > len(self._key_rows):
                    self._key_rows = np.resize(self._key_rows, (2 * end, len(COLUMNS)))
                self._key_rows[self._filled : end] = np.transpose(self._key_columns(keys))
                self._filled = end
            return self._key_rows

    def _key_columns(self, keys: list[str]) -> list[Codes]:
        """Fill in the columns that keys decide. The others are zero."""
        token_types, *entries = zip(*map(entries_of, keys), strict=True)
        columns = [np.zeros(len(keys), np.uint32)] * len(COLUMNS)
        columns[COLUMNS.index("token_type")] = np.fromiter(token_types, np.uint32)
        for index, (ids, wanted) in enumerate(zip(self._ids, entries, strict=True)):
            columns[index] = np.fromiter(map(ids.get, wanted, repeat(ids[UNKNOWN])), np.uint32)
        return columns


def _flag_row(bits: int) -> Row:
    """Fill in the columns that the low bits of a code decide."""
    position = bits >> POSITION_SHIFT
    return Row(
        position=position,
        is_capitalized=bool(bits & CAPITALIZED),
        has_space_after=bool(bits & SPACE_AFTER),
        is_word_end=position in (WHOLE, LAST),
    )
