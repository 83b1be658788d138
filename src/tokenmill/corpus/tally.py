"""The account of what was read: every record is used, or counted under a reason."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tokenmill.corpus.records import Records, SkippedFile

_MAX_EXAMPLES = 5


@dataclass
class Tally:
    documents: int = 0
    bytes: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    skipped_files: Counter[str] = field(default_factory=Counter)
    repairs: int = 0  # replacement characters put in
    separators: int = 0  # end tokens that separated documents in plain text
    special_spellings: int = 0  # inside documents
    faults: int = 0
    examples: list[str] = field(default_factory=list)  # where the first faults were
    file_examples: list[str] = field(default_factory=list)

    def add_records(self, records: Records) -> None:
        self.documents += int(records.kept.sum()) - records.resumes
        self.bytes += int(records.texts.lengths[records.kept].sum())
        self.separators += records.separators
        self.special_spellings += int(np.count_nonzero(records.kept[records.spellings]))
        for reason, indices in records.dropped:
            self.skipped[reason] += len(indices)
        self.faults += len(records.faults)
        for index, fault in sorted(records.faults.items()):
            self.repairs += fault.repairs if records.kept[index] else 0
            if len(self.examples) < _MAX_EXAMPLES:
                self.examples.append(f"{records.locate(index, fault.offset)}: {fault.detail}")

    def add_file(self, file: SkippedFile) -> None:
        self.skipped_files[file.reason] += 1
        if len(self.file_examples) < _MAX_EXAMPLES:
            self.file_examples.append(f"{file.name} ({file.reason})")

    def to_dict(self) -> dict[str, Any]:
        """The figures that do not depend on how the work was divided."""
        return {
            "documents": self.documents,
            "bytes": self.bytes,
            "skipped": dict(sorted(self.skipped.items())),
            "skipped_files": dict(sorted(self.skipped_files.items())),
            "repairs": self.repairs,
            "separators": self.separators,
            "special_spellings": self.special_spellings,
        }
