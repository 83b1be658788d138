"""Origins: find each record's line or row, and carry the fields of --keep-field along."""

from contextlib import suppress

import msgspec
import numpy as np

from tokenmill.arrays.spans import Spans, offsets_of
from tokenmill.corpus.filters.base import Filter, FilterContext, ReadPass, SourceName
from tokenmill.corpus.filters.required_fields import RequiredFields
from tokenmill.corpus.origins import KEPT_FIELDS
from tokenmill.corpus.records import Kind, Records

_REMEDY = (
    "Name a field that it has. If only other sources have {field}, "
    "set keep_field for each source in the recipe."
)


class Origins(Filter):
    """Sets the records' `locations`, and adds the column `KEPT_FIELDS` if fields are named."""

    needs_whole_documents = False

    def __init__(self, context: FilterContext) -> None:
        super().__init__(context)
        self.fields = tuple(dict.fromkeys(context.options.keep_field))
        # --val has no options of its own, by which it could go without the fields.
        self._requires_fields = context.origins_for == "train"

    def apply(self, records: Records) -> None:
        """Find the locations, and spell the fields of the records that are still kept."""
        records.find_locations()
        if self.fields:
            records.columns[KEPT_FIELDS] = self._json_lines(records)

    def _json_lines(self, records: Records) -> Spans:
        objects: list[dict[str, object]] = [{} for _ in range(np.count_nonzero(records.kept))]
        for name in self.fields:
            field = records.values_of(name)
            kinds = field.kinds[records.kept].tolist()
            texts = field.texts.take(records.kept)
            for values, kind, text in zip(objects, kinds, texts, strict=True):
                if kind != Kind.MISSING:
                    values[name] = _value(kind, text)
        encode = msgspec.json.encode
        lines = Spans.of([encode(values) + b"\n" for values in objects])
        lengths = np.zeros(len(records.kept), np.int64)
        lengths[records.kept] = lines.lengths
        return Spans.between(lines.data, offsets_of(lengths))

    def ordered_half(self, reading: ReadPass, source: SourceName) -> RequiredFields | None:
        """Watch for a field that no record has."""
        if not (self.fields and self._requires_fields):
            return None
        return RequiredFields(self.fields, source, "--keep-field", _REMEDY)


def _value(kind: int, text: bytes) -> object:
    """Return a field's value for JSON. What JSON has no type for, such as a date, stays text."""
    if kind == Kind.NULL:
        return None
    if kind == Kind.OTHER:
        with suppress(ValueError, RecursionError):
            msgspec.json.decode(text)
            return msgspec.Raw(msgspec.json.format(text, indent=-1))  # with all its digits
    return text.decode(errors="backslashreplace")
