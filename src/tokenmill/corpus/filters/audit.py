"""--audit: hand every record's origin and fate to the corpus's `Audit`."""

from tokenmill.corpus.audit import Audit
from tokenmill.corpus.filters.base import Filter, OrderedFilter, ReadPass, SourceName
from tokenmill.corpus.origins import ORIGIN, OriginCounter
from tokenmill.corpus.records import Records

_LOCATIONS = "locations"  # a measurement


class Auditing(Filter):
    """Finds where each record is on the workers, and writes the lines in order."""

    needs_whole_documents = False
    can_resume = False  # the lines are not kept with a checkpoint

    def apply(self, records: Records) -> None:
        """Find the locations, unless that is done."""
        if records.locations is None:
            records.find_locations()
        records.measurements[_LOCATIONS] = records.locations

    def ordered_half(self, reading: ReadPass, source: SourceName) -> OrderedFilter | None:
        """Write to the audit, if this pass is the one that has it."""
        return _Writing(reading.audit, source.name) if reading.audit else None


class _Writing(OrderedFilter):
    def __init__(self, audit: Audit, source: str) -> None:
        self._audit = audit
        self._source = source
        self._origins = OriginCounter()

    def review(self, records: Records) -> None:
        records.locations = records.measurements[_LOCATIONS]  # which a cluster's metadata lacks
        self._origins.place(records)
        self._audit.add(self._source, records.columns[ORIGIN], records.dropped)
