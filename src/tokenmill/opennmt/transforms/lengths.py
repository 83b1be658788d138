"""Filters on the number of tokens."""

from tokenmill.opennmt.example import Example
from tokenmill.opennmt.transforms.base import Filter

_ADDED_TO_TARGET = 2  # training's start and end tokens


class _LengthFilter(Filter):
    shared_options = "lengths"
    default: int

    def load(self) -> None:
        lengths = self.options.src_seq_length, self.options.tgt_seq_length
        self.src, self.tgt = (self.default if length is None else length for length in lengths)
        self.tgt -= _ADDED_TO_TARGET


class FilterTooLong(_LengthFilter):
    default = 192

    def keeps(self, example: Example) -> bool:
        return len(example.src) <= self.src and (
            example.tgt is None or len(example.tgt) <= self.tgt
        )


class FilterTooShort(_LengthFilter):
    default = 48

    def keeps(self, example: Example) -> bool:
        return len(example.src) >= self.src and (
            example.tgt is None or len(example.tgt) >= self.tgt
        )
