"""The checks that every record goes through, whatever its format. They run on the workers."""

import numpy as np

from tokenmill import _native
from tokenmill.corpus.records import Fault, Records
from tokenmill.recipe import Reading
from tokenmill.text.added_tokens import Finder, Finds
from tokenmill.text.rules import TextRules

_REPLACEMENT = "\ufffd"


class Screen:
    """`unknown_bytes` are those for which the tokenizer has no token."""

    def __init__(self, options: Reading, rules: TextRules, unknown_bytes: bytes) -> None:
        self._options, self._names = options, rules.specials
        self._specials = Finder([special.encode() for special in rules.specials])
        self._unknown = Finder([bytes([byte]) for byte in unknown_bytes])

    @property
    def judges_whole_documents(self) -> bool:
        """Whether something late in a document can get all of it skipped."""
        beyond_repair = self._options.special_text == "error" or bool(self._unknown.spellings)
        policy = self._options.on_error
        return policy == "skip" or (policy == "replace" and beyond_repair)

    def apply(self, records: Records) -> None:
        self._check_utf8(records)
        self._check_specials(records)
        self._check_unknown_bytes(records)
        for index, fault in records.faults.items():
            if not (fault.repairs and self._options.on_error == "replace"):
                records.drop(np.array([index]), fault.reason)
        records.drop(records.texts.lengths == 0, "empty")

    def _check_utf8(self, records: Records) -> None:
        texts, repaired = records.texts, {}
        valid = _native.valid_prefixes(texts)
        for index in np.flatnonzero(valid < texts.lengths).tolist():
            if index in records.faults and not records.faults[index].repairs:
                continue
            text = texts[index]
            decoded = text.decode(errors="replace")
            repaired[index] = decoded.encode()
            records.faults[index] = Fault(
                "invalid UTF-8",
                f"byte 0x{text[valid[index]]:02X} is not valid UTF-8",
                "Convert the text to UTF-8, or pass --on-error replace or skip.",
                offset=int(valid[index]),
                repairs=decoded.count(_REPLACEMENT) - text.count(_REPLACEMENT.encode()),
            )
        if self._options.on_error == "replace":
            records.texts = texts.replace(repaired)

    def _check_specials(self, records: Records) -> None:
        finds = self._specials.find(records.texts)
        records.spellings = finds.owners
        if self._options.special_text == "error":
            for index, spelling, offset in _first_finds(records, finds):
                records.faults[index] = Fault(
                    "special token",
                    f"the text spells the special token {self._names[spelling]}",
                    "Pass --special-text text or parse, or --on-error skip.",
                    offset,
                )

    def _check_unknown_bytes(self, records: Records) -> None:
        if not self._unknown.spellings:
            return
        for index, spelling, offset in _first_finds(records, self._unknown.find(records.texts)):
            records.faults[index] = Fault(
                "byte without a token",
                f"the tokenizer has no token for byte 0x{self._unknown.spellings[spelling][0]:02X}",
                "Remove it, or pass --on-error skip.",
                offset,
            )


def _first_finds(records: Records, finds: Finds) -> list[tuple[int, int, int]]:
    """The text, spelling and offset of the first find in each text that is not lost already."""
    owners, first = np.unique(finds.owners, return_index=True)
    offsets = finds.starts[first] - records.texts.starts[owners]
    triples = zip(owners.tolist(), finds.spellings[first].tolist(), offsets.tolist(), strict=True)
    return [t for t in triples if t[0] not in records.faults or records.faults[t[0]].repairs]
