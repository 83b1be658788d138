"""Empty documents, --min-chars and --max-chars."""

from tokenmill.arrays.spans import Mask
from tokenmill.corpus.filters.base import Filter, FilterContext
from tokenmill.corpus.records import Records

_MAX_CHARACTER_BYTES = 4


class MinLength(Filter):
    """Drops empty documents, and those under --min-chars."""

    def __init__(self, context: FilterContext) -> None:
        super().__init__(context)
        self.needs_whole_documents = bool(self.options.min_chars)

    def apply(self, records: Records) -> None:
        """Drop the documents that are too short."""
        records.drop(records.texts.joined_lengths == 0, "empty")
        if self.options.min_chars:
            records.drop(_is_shorter(records, self.options.min_chars), "under --min-chars")


class MaxLength(Filter):
    """Drops documents over --max-chars."""

    def apply(self, records: Records) -> None:
        """Drop the documents that are too long."""
        assert self.options.max_chars
        records.drop(~_is_shorter(records, self.options.max_chars + 1), "over --max-chars")


def _is_shorter(records: Records, characters: int) -> Mask:
    """Tell whether each kept text has fewer code points. For most, the bytes are enough to tell."""
    texts = records.texts.joined
    is_shorter = texts.lengths < characters
    unsure = records.kept & ~is_shorter & (texts.lengths // _MAX_CHARACTER_BYTES < characters)
    is_shorter[unsure] = [len(text.decode()) < characters for text in texts.take(unsure)]
    return is_shorter
