"""Bad records: finding them, and doing what --on-error says."""

from collections.abc import Iterator

import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Spans
from tokenmill.arrays.texts import Texts
from tokenmill.corpus.filters.base import Filter, FilterContext, OrderedFilter, ReadPass, SourceName
from tokenmill.corpus.records import RecordError, Records
from tokenmill.corpus.stats import ReadStats
from tokenmill.recipe.read_options import ReadOptions
from tokenmill.text.added_tokens import Finder

_REPLACEMENT = "\ufffd"
SPELLINGS = "special spellings"  # a measurement: the record of each spelling that was found


def _drop_unusable(records: Records, options: ReadOptions) -> None:
    """Drop the bad records, except those that --on-error replace has repaired."""
    repairs = options.on_error == "replace"
    records.drop_bad(lambda error: not (repairs and error.repairs))


class ValidUtf8(Filter):
    """Finds text that is not UTF-8. The filters after it may decode every record that is kept."""

    needs_whole_documents = False  # `OnError` asks for them if bad records are skipped

    def apply(self, records: Records) -> None:
        """Repair or drop such texts, and drop the records that their reader found bad."""
        errors: dict[int, RecordError] = {}
        checked = [self._check(records, texts, errors) for texts in records.texts.languages]
        if errors:
            records.errors |= errors
            records.texts = Texts.of(*checked)
        _drop_unusable(records, self.options)

    def _check(self, records: Records, texts: Spans, errors: dict[int, RecordError]) -> Spans:
        """Add one language's errors to `errors`, and return its texts with any repairs."""
        valid = _native.valid_prefixes(texts)
        repaired = {}
        for index in (records.kept & (valid < texts.lengths)).nonzero()[0].tolist():
            if index in records.errors and not records.errors[index].repairs:
                continue
            text = texts[index]
            decoded = text.decode(errors="replace")
            repaired[index] = decoded.encode()
            repairs = decoded.count(_REPLACEMENT) - text.count(_REPLACEMENT.encode())
            offset = int(valid[index])
            error = errors.get(index) or self._error(records, text[offset], offset)
            errors[index] = error._replace(repairs=error.repairs + repairs)
        return texts.replace(repaired) if self.options.on_error == "replace" else texts

    def _error(self, records: Records, byte: int, offset: int) -> RecordError:
        otherwise = "or pass --on-error replace or skip."
        if not records.encoding_applies:
            remedy = f"Convert the text to UTF-8 first, {otherwise}"
        elif encoding := self.options.encoding:
            detail = f"this is not valid {encoding}"
            return RecordError(
                f"invalid {encoding}", detail, f"Check --encoding, {otherwise}", offset
            )
        else:
            remedy = (
                f"Name the file's encoding, as in --encoding cp1252, {otherwise} That encoding is "
                "for every file without a byte order mark: if others are UTF-8, make this one a "
                "source of its own in a recipe, and set `encoding` there."
            )
        return RecordError("invalid UTF-8", f"byte 0x{byte:02X} is not valid UTF-8", remedy, offset)


class SpecialText(Filter):
    """Counts the spellings of special tokens in the text; --special-text error refuses them."""

    def __init__(self, context: FilterContext) -> None:
        super().__init__(context)
        self._specials = context.rules.specials
        self._finder = Finder([special.encode() for special in self._specials])
        self._refuses = self.options.special_text == "error"
        # No replacement repairs such a record, so all of it is skipped.
        self.needs_whole_documents = self._refuses and self.options.on_error != "fail"

    def apply(self, records: Records) -> None:
        """Find the spellings."""
        owners = [self._finder.find(texts).owners for texts in records.texts.languages]
        records.measurements[SPELLINGS] = np.concatenate(owners)
        if not self._refuses:
            return
        for index, spelling, offset in _first_finds(records, self._finder):
            records.errors[index] = RecordError(
                "special token",
                f"the text spells the special token {self._specials[spelling]}",
                "Pass --special-text text or parse, or --on-error skip.",
                offset,
            )

    def ordered_half(self, reading: ReadPass, source: SourceName) -> OrderedFilter:
        """Count the spellings in the documents that are used."""
        return _SpellingCount(reading.stats)


class _SpellingCount(OrderedFilter):
    def __init__(self, stats: ReadStats) -> None:
        self._stats = stats

    def review(self, records: Records) -> None:
        owners = records.measurements[SPELLINGS]
        self._stats.special_spellings += int(np.count_nonzero(records.kept[owners]))


class UnknownBytes(Filter):
    """Refuses text with a byte that the tokenizer can neither encode nor call unknown."""

    def __init__(self, context: FilterContext) -> None:
        super().__init__(context)
        self._bytes = context.unknown_bytes
        self._finder = Finder([bytes([byte]) for byte in self._bytes])
        self.needs_whole_documents = self.options.on_error != "fail"

    def apply(self, records: Records) -> None:
        """Give each such record an error."""
        for index, which, offset in _first_finds(records, self._finder):
            records.errors[index] = RecordError(
                "byte without a token",
                f"the tokenizer has no token for byte 0x{self._bytes[which]:02X}",
                "Pass --drop-unknown-bytes, --clean controls or --on-error skip.",
                offset,
            )


class OnError(Filter):
    """Drops the records to which earlier filters gave an error, or stops the job at the first."""

    def __init__(self, context: FilterContext) -> None:
        super().__init__(context)
        self.needs_whole_documents = self.options.on_error == "skip"

    def apply(self, records: Records) -> None:
        """Drop the bad records."""
        _drop_unusable(records, self.options)

    def ordered_half(self, reading: ReadPass, source: SourceName) -> OrderedFilter | None:
        """Raise in order, so that the error is the same with any number of workers."""
        return _FirstError() if self.options.on_error == "fail" else None


class _FirstError(OrderedFilter):
    def review(self, records: Records) -> None:
        if records.errors:
            raise records.exception(min(records.errors))


def _first_finds(records: Records, finder: Finder) -> Iterator[tuple[int, int, int]]:
    """Yield the record, spelling and offset of the first find in each record that is kept."""
    texts = records.texts.joined
    finds = finder.find(texts)
    owners, first = np.unique(finds.owners, return_index=True)
    spellings = finds.spellings[first]
    offsets = finds.starts[first] - texts.starts[owners]
    for find in zip(owners.tolist(), spellings.tolist(), offsets.tolist(), strict=True):
        if records.kept[find[0]]:
            yield find
