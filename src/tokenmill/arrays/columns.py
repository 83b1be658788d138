"""Named columns: values that stay with their documents or tokens wherever those go.

Filters and the validation split choose rows through `take`, so neither has to know which columns
there are.
"""

from collections.abc import Mapping
from dataclasses import field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenmill import _native
from tokenmill.arrays.spans import Mask, Offsets, Rows, Spans, offsets_of
from tokenmill.arrays.tokens import Ids, TokenArrays
from tokenmill.frozen import frozen

IDS = "ids"  # the token column that is always there
MASK = "mask"  # the token column of conversations: 1 where a token is trained

# A column has one value for each document. It is an array, anything with a `take` method such
# as `Spans`, or a tuple of columns, one for each language.
Columns = Mapping[str, Any]


def take(columns: Columns, rows: Rows) -> dict[str, Any]:
    """Return these rows of every column."""
    return {name: _take(column, rows) for name, column in columns.items()}


def _take(column: Any, rows: Rows) -> Any:
    if isinstance(column, np.ndarray):
        return column[rows]
    if isinstance(column, tuple):
        return tuple(_take(each, rows) for each in column)
    return column.take(rows)


@frozen
class EncodedDocuments:
    """Documents as tokens. Document i has the tokens from `offsets[i]` to `offsets[i + 1]`."""

    offsets: Offsets
    token_columns: Mapping[str, NDArray[Any]]
    document_columns: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def ids(self) -> Ids:
        """The ids of all the documents."""
        return self.token_columns[IDS]

    @property
    def lengths(self) -> Offsets:
        """The number of tokens in each document."""
        return np.diff(self.offsets)

    @property
    def tokens(self) -> TokenArrays:
        """The ids as a sequence of documents."""
        return TokenArrays(self.ids, self.offsets)

    def take(self, rows: Rows) -> "EncodedDocuments":
        """Return a copy of these documents."""
        starts, ends = self.offsets[:-1][rows], self.offsets[1:][rows]
        token_columns = {
            name: gather(values, starts, ends) for name, values in self.token_columns.items()
        }
        return EncodedDocuments(
            offsets_of(ends - starts), token_columns, take(self.document_columns, rows)
        )

    def spread(self, present: Mask) -> "EncodedDocuments":
        """Put the documents where the mask is true, and empty documents in between."""
        lengths = np.zeros(len(present), np.int64)
        lengths[present] = self.lengths
        document_columns = {}
        for name, values in self.document_columns.items():
            document_columns[name] = np.zeros((len(present), *values.shape[1:]), values.dtype)
            document_columns[name][present] = values
        return EncodedDocuments(offsets_of(lengths), self.token_columns, document_columns)


def as_spans(values: NDArray[Any], starts: Offsets, ends: Offsets) -> Spans:
    """View stretches of a token column as stretches of bytes."""
    size = values.itemsize * int(np.prod(values.shape[1:]))
    return Spans(values.reshape(-1).view(np.uint8), starts * size, ends * size)


def gather(values: NDArray[Any], starts: Offsets, ends: Offsets) -> NDArray[Any]:
    """Copy stretches of a token column, one after the other."""
    joined = _native.join(as_spans(values, starts, ends))
    return joined.view(values.dtype).reshape(-1, *values.shape[1:])
