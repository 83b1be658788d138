"""Filling the inputs of a batch up to one length."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tokenmill.arrays.spans import Offsets
from tokenmill.arrays.tokens import TokenArrays
from tokenmill.errors import UsageError
from tokenmill.frozen import frozen_value
from tokenmill.tokenizer.templates import Side, check_length

PaddingStrategy = Literal[True, "longest", "max_length"]


@frozen_value
class Padding:
    """The token that fills rows, on which side, and up to what length."""

    pad_id: int
    strategy: PaddingStrategy
    max_length: int | None
    multiple: int | None
    side: Side

    def __post_init__(self) -> None:
        check_length(self.max_length, "max_length")
        check_length(self.multiple, "pad_to_multiple_of")
        if self.strategy is not True and self.strategy not in ("longest", "max_length"):
            raise UsageError(
                f"padding cannot be {self.strategy!r}",
                'Use "longest" or "max_length". For no padding, use encode_batch.',
            )
        if self.strategy == "max_length" and self.max_length is None:
            raise UsageError('padding="max_length" needs max_length')
        if self.max_length and self.multiple and self.max_length % self.multiple:
            raise UsageError(
                f"max_length={self.max_length} is no multiple of {self.multiple}",
                "Make it one, or else padding would exceed it.",
            )

    def apply(self, inputs: TokenArrays, type_ids: Offsets | None) -> dict[str, NDArray[np.int64]]:
        """Return the matrices that a model takes, under the names that transformers gives them."""
        lengths = np.diff(inputs.offsets)[:, None]
        width = self.max_length if self.strategy == "max_length" else None
        width = width or int(lengths.max(initial=0))
        columns = np.arange(width + -width % (self.multiple or 1))
        is_token = (columns if self.side == "right" else columns[::-1]) < lengths
        batch = {
            "input_ids": np.full(is_token.shape, self.pad_id, np.int64),
            "attention_mask": is_token.astype(np.int64),
        }
        batch["input_ids"][is_token] = inputs.ids
        if type_ids is not None:
            batch["token_type_ids"] = np.zeros(is_token.shape, np.int64)
            batch["token_type_ids"][is_token] = type_ids
        return batch
