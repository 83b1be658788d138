"""--by and --parity: carry one field along with each document, to group the documents by."""

from tokenmill.corpus.filters.base import Filter, FilterContext, ReadPass, SourceName
from tokenmill.corpus.filters.required_fields import RequiredFields
from tokenmill.corpus.records import Records

LABEL = "label"  # the column: each document's value, or an empty text if it has none


class Label(Filter):
    """Adds the column `LABEL`."""

    forbids_cuts = True

    def __init__(self, context: FilterContext) -> None:
        super().__init__(context)
        self.fields = (str(context.options.label_field),)

    def apply(self, records: Records) -> None:
        """Copy the field into the column."""
        records.columns[LABEL] = records.values_of(self.fields[0]).texts

    def ordered_half(self, reading: ReadPass, source: SourceName) -> RequiredFields:
        """Watch for a field that no record has."""
        flag = "--by" if self.options.by else "--parity"
        remedy = f"Name a field that it has, or compare files with {flag} input."
        return RequiredFields(self.fields, source, flag, remedy)
