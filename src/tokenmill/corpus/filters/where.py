"""--where: keep the records whose fields meet a condition."""

from operator import attrgetter

from tokenmill.corpus.filters.base import Filter, FilterContext, ReadPass, SourceName
from tokenmill.corpus.filters.conditions import FILTERED, UNKNOWN, Condition
from tokenmill.corpus.filters.required_fields import RequiredFields
from tokenmill.corpus.filters.where_parser import parse_where
from tokenmill.corpus.records import Records

_REMEDY = (
    "Change --where, or pass --where none. For a rare field, write `{field} is not null and ...`."
)


class Where(Filter):
    """Tests the condition. It runs first, since an unwanted record need not have a usable text."""

    condition: Condition

    def __init__(self, context: FilterContext) -> None:
        super().__init__(context)
        self.condition = parse_where(str(context.options.where))
        self.fields = self.condition.fields

    def apply(self, records: Records) -> None:
        """Drop the records for which the condition is not true, and forget their errors."""
        if records.unread:
            return
        is_garbled = attrgetter("garbled")
        records.drop_bad(is_garbled)
        true, false = self.condition.evaluate(records)
        records.drop_bad(is_garbled)  # those with a value that does not fit the condition
        records.drop(false, FILTERED)
        records.drop(~true, UNKNOWN)
        records.errors = {
            index: error for index, error in records.errors.items() if error.garbled or true[index]
        }

    def ordered_half(self, reading: ReadPass, source: SourceName) -> RequiredFields:
        """Watch for a field of the condition that no record has."""
        return RequiredFields(self.condition.required_fields, source, "--where", _REMEDY)
