"""JSON Lines: one object on each line."""

import codecs
import json
import re
from enum import IntEnum
from typing import Any

import numpy as np

from tokenmill import _native
from tokenmill.corpus.blocks import Block, BlockReader, Cut
from tokenmill.corpus.records import Fault, Records
from tokenmill.errors import suggest
from tokenmill.spans import Spans

MAX_DEPTH = 512
_OBJECT_START = re.compile(rb'\s*\{\s*"')


class State(IntEnum):
    """RecordState in native/json_records.h."""

    GOOD, BLANK, MALFORMED, TOO_DEEP, BAD_ESCAPE = range(5)


class Kind(IntEnum):
    """ValueKind in native/json_records.h."""

    MISSING, STRING, NULL, OTHER = range(4)


class JsonLinesReader(BlockReader):
    suffixes = (".jsonl", ".ndjson", ".jsonlines", ".json")
    too_long_remedy = "Each line should be one record; --input-format text reads it as text."

    def recognizes(self, head: bytes, suffix: str) -> bool:
        if not _OBJECT_START.match(head):
            return False
        line, line_end, _ = head.lstrip().partition(b"\n")
        if not line_end and not line.rstrip().endswith(b"}"):  # too long to see the end of
            return not suffix
        states, kinds, *_ = _native.read_json_fields(
            Spans.of([line]), [self.options.text_field], MAX_DEPTH
        )
        # Without a suffix to go by, a missing field is better reported than read as text.
        return bool(states[0] != State.MALFORMED and (not suffix or kinds[0] == Kind.STRING))

    def find_cut(self, window: bytes, start: int, stop: int) -> Cut | None:
        line_end = window.find(b"\n", start - 1, stop - 1)
        return Cut(line_end + 1) if line_end >= 0 else None

    def parse(self, block: Block) -> Records:
        lines = _without_marks(block.lines())
        field = self.options.text_field
        states, kinds, values, starts, ends = _native.read_json_fields(lines, [field], MAX_DEPTH)
        filled = states != State.BLANK
        records, states, kinds = lines.select(filled), states[filled], kinds[filled]
        faults = {
            index: _describe(records[index], State(states[index]), field)
            for index in np.flatnonzero((states != State.GOOD) | (kinds != Kind.STRING)).tolist()
        }
        for index in np.flatnonzero((states == State.BAD_ESCAPE) & (kinds == Kind.STRING)).tolist():
            faults[index] = _BAD_ESCAPE
        return Records(
            Spans(values, starts[filled], ends[filled]),
            lambda index, _: block.place(records.starts[index]),
            faults,
            length=len(lines),
        )


def _without_marks(lines: Spans) -> Spans:
    """Files that were joined with `cat` keep their byte order marks."""
    starts = lines.starts.copy()
    if len(lines):
        first_bytes = lines.data.take(starts, mode="clip")
        for index in np.flatnonzero(first_bytes == codecs.BOM_UTF8[0]).tolist():
            starts[index] += 3 * lines[index].startswith(codecs.BOM_UTF8)
    return Spans(lines.data, starts, lines.ends)


_BAD_ESCAPE = Fault(
    "bad escape",
    "the text has an unknown escape, or half of a surrogate pair",
    "Mend it, or pass --on-error replace or skip.",
    repairs=1,
)
_JSON_NAMES = {dict: "an object", list: "a list", str: "a string", bool: "true or false"}


def _json_name(value: object) -> str:
    return "null" if value is None else _JSON_NAMES.get(type(value), "a number")


def _describe(line: bytes, state: State, field: str) -> Fault:
    """Put into words why the core could not take a text from this line."""
    too_deep = Fault("nested too deeply", f"the record is nested over {MAX_DEPTH} levels deep")
    if state == State.TOO_DEEP:
        return too_deep
    as_text = "Mend it, or pass --on-error skip; --input-format text reads the file as plain text."
    text = line.decode(errors="replace")
    try:
        record = json.loads(text, parse_int=float)
    except RecursionError:
        return too_deep
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at').lower()} at column {error.pos + 1}"
        return Fault("malformed JSON", f"this is not one JSON object: {cause}", as_text)
    if not isinstance(record, dict):
        return Fault("malformed JSON", f"this is {_json_name(record)}, not an object", as_text)
    values = dict(_flatten(record))
    if field not in values:
        names = [name for name, value in values.items() if not isinstance(value, dict)]
        return Fault(
            "missing field",
            f"there is no field {field!r}; the record has {', '.join(names[:20]) or 'none'}",
            f"{suggest(field, names)} Name it with --text-field, or pass --on-error skip.".strip(),
        )
    if values[field] is None:
        return Fault("null text", f"the field {field!r} is null")
    return Fault(
        "not text",
        f"the field {field!r} is {_json_name(values[field])}, not text",
        "Choose another with --text-field, or turn it into text first.",
    )


def _flatten(record: dict[str, Any]) -> list[tuple[str, object]]:
    """Every field under its dotted name."""
    fields: list[tuple[str, object]] = list(record.items())
    for name, value in fields:  # the list grows as it is read
        if isinstance(value, dict):
            fields.extend((f"{name}.{key}", inner) for key, inner in value.items())
    return fields
