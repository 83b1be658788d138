"""JSON objects as records, wherever they stand. The core parses; this explains what it rejects."""

import json
import re
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Bytes, Mask, Spans
from tokenmill.chat.conversation import looks_like_chat
from tokenmill.corpus.inputs.content import suffix_of
from tokenmill.corpus.readers.base import ReadRequest
from tokenmill.corpus.readers.blocks import Block
from tokenmill.corpus.readers.fields import join_texts, missing_field, not_text, records_of
from tokenmill.corpus.readers.json_layouts import EACH, RecordFinder, likely_path, members_of
from tokenmill.corpus.records import SKIP_REMEDY, FieldValues, Kind, RecordError, Records
from tokenmill.recipe.read_options import ReadOptions

MAX_DEPTH = 512
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson", ".jsonlines")
JSON_SUFFIXES = (*JSON_LINES_SUFFIXES, ".json")
STARTS_JSON = re.compile(rb'\s*[\[{]\s*[\[{"]')
SOURCE_CODE_REMEDY = "If the file is source code and holds no records, pass --input-format text."
LIST_REMEDY = (
    "If each list is a record, name its items with --columns, as in --columns 'id,text'. "
    f"If each item is a record, pass --records '{EACH}'."
)


class State(IntEnum):
    """What the core made of a record. This is RecordState in native/io/json_records.h."""

    GOOD = 0
    BLANK = 1
    MALFORMED = 2
    TOO_DEEP = 3
    BAD_ESCAPE = 4


_BAD_ESCAPE = RecordError(
    "bad escape",
    "the text has an unknown escape, or half of a surrogate pair",
    "Mend it, or pass --on-error replace or skip.",
    repairs=1,
)
_TOO_DEEP = RecordError(
    "nested too deeply", f"the record is nested over {MAX_DEPTH} levels deep", garbled=True
)
# `_explain` gives the details of these three.
_MALFORMED = RecordError("malformed JSON", garbled=True)
_NOT_TEXT = RecordError("not text")
_MISSING_FIELD = RecordError("missing field")

_TYPE_NAMES = {
    dict: "an object",
    list: "a list",
    str: "a string",
    bool: "true or false",
    float: "a number",
    type(None): "null",
}


def is_record(source: bytes, field: str) -> bool:
    """Tell whether the bytes parse as one JSON record when this field is asked for."""
    return _peek(source, field) is not None


def has_text(source: bytes, field: str) -> bool:
    """Tell whether the bytes are one JSON record that has a string in this field."""
    return _peek(source, field) == Kind.STRING


def _peek(source: bytes, field: str) -> int | None:
    """Return the `Kind` of a field, or None if the bytes are not one JSON record."""
    states, kinds, *_ = _native.read_json_fields(Spans.of([source]), [field], MAX_DEPTH)
    return None if states[0] in (State.MALFORMED, State.BLANK) else int(kinds[0])


def json_records(
    sources: Spans,
    request: ReadRequest,
    block: Block,
    lines: Spans | None = None,
) -> Records:
    """Parse each source that is not blank as a record. They lie in a block of these `lines`."""
    options = request.options
    text_fields = options.required_fields
    origins = sources
    layout_errors: dict[int, RecordError] = {}
    if options.records or options.columns:
        finder = RecordFinder(sources, options.records, options.columns)
        sources, origins, layout_errors = finder.records, finder.origins, finder.errors
    fields = request.fields
    states, kinds, values, starts, ends = _native.read_json_fields(sources, fields, MAX_DEPTH)
    not_blank = (states != State.BLANK).nonzero()[0]
    sources = sources.take(not_blank)
    origins = origins.take(not_blank)
    states = states[not_blank]
    columns = {}
    for number, name in enumerate(fields):
        cells = not_blank * len(fields) + number
        columns[name] = FieldValues(kinds[cells], Spans(values, starts[cells], ends[cells]))
    joined = []
    for name in text_fields:
        if not columns[name].is_all_text:
            columns[name], lists = _join_lists(columns[name], states)
            joined += lists
    records = records_of(
        columns,
        options,
        lambda index, _: block.locate(origins.starts[index]),
        lambda: _first_field_names(sources.take(states == State.GOOD)),
    )
    has_bad_states = np.count_nonzero(states) > 0
    if has_bad_states or not all(columns[name].is_all_text for name in text_fields):
        _add_errors(records, states, text_fields)
        records.explain = lambda index: _explain(sources[index], options)
    if layout_errors:
        for index, number in enumerate(not_blank.tolist()):
            if number in layout_errors:
                records.errors[index] = layout_errors[number]
    records.later_files = block.later_files(origins)
    records.locate_all = lambda: block.locate_all(origins.starts, lines)
    if joined and not options.records:
        records.warning = _lone_list_warning(records, sources, joined, text_fields[0])
    return records


def _join_lists(field: FieldValues, states: Bytes) -> tuple[FieldValues, list[int]]:
    """Turn each list of strings into one string, and tell which. Bad escapes go into `states`."""
    is_parsed = np.isin(states, (State.GOOD, State.BAD_ESCAPE))
    joined = {}
    for index in np.flatnonzero(is_parsed & (field.kinds == Kind.OTHER)).tolist():
        members = members_of(field.values, index)
        if members is None or members.keys is not None:
            continue
        first_bytes = members.values.data[members.values.starts]
        if first_bytes.tobytes().strip(b'"n'):  # something other than a string or null
            continue
        strings = members.values.take(first_bytes == ord('"'))
        item_states, _, values, starts, ends = _native.read_json_fields(strings, [""], MAX_DEPTH)
        joined[index] = join_texts(Spans(values, starts, ends))
        if item_states.any():
            states[index] = State.BAD_ESCAPE
    field.kinds[list(joined)] = Kind.STRING
    return FieldValues(field.kinds, field.values.replace(joined)), list(joined)


def _lone_list_warning(
    records: Records, sources: Spans, joined: Sequence[int], field: str
) -> str | None:
    """Warn of a file whose only record has a list as its text, since that may be a column."""
    first = joined[0]
    starts_of_files = {0, *records.later_files, len(sources)}
    file = records.locate(first, 0).file
    if not {first, first + 1} <= starts_of_files or suffix_of(file) in JSON_LINES_SUFFIXES:
        return None
    try:
        path = likely_path(_load(sources[first]), field) or field
    except (ValueError, RecursionError):
        return None
    return (
        f"{file}: the list in {field!r} is joined into one document; "
        f"if each item is a document, pass --records {path!r}"
    )


def _add_errors(records: Records, states: Bytes, text_fields: Sequence[str]) -> None:
    """Give each bad record its gravest error."""

    def overrule(which: Mask, error: RecordError) -> None:
        records.errors.update(dict.fromkeys(np.flatnonzero(which).tolist(), error))

    for index in np.flatnonzero(states == State.BAD_ESCAPE).tolist():
        records.errors.setdefault(index, _BAD_ESCAPE)
    for name in text_fields:
        overrule(records.fields[name].kinds == Kind.OTHER, _NOT_TEXT)
        overrule(records.fields[name].kinds == Kind.MISSING, _MISSING_FIELD)
    overrule(states == State.MALFORMED, _MALFORMED)
    overrule(states == State.TOO_DEEP, _TOO_DEEP)


def _load(source: bytes) -> Any:
    return json.loads(source.decode(errors="replace"), parse_int=float)


def _malformed(cause: str) -> tuple[str, str]:
    return (
        f"this is not one JSON object: {cause}",
        f"{SKIP_REMEDY} {SOURCE_CODE_REMEDY}",
    )


def _explain(source: bytes, options: ReadOptions) -> tuple[str, str]:
    """Return why the core could not take a text from this record, and the remedy."""
    try:
        record = _load(source)
    except RecursionError:
        return _TOO_DEEP.detail, _TOO_DEEP.remedy
    except json.JSONDecodeError as error:
        line = f"its line {error.lineno}, " if error.lineno > 1 else ""
        return _malformed(f"{error.msg.removesuffix(' at').lower()} at {line}column {error.colno}")
    if isinstance(record, list):
        return "this is a list, and not one JSON object", LIST_REMEDY
    if not isinstance(record, dict):
        return _malformed(f"it is {_TYPE_NAMES[type(record)]}")
    values = _flatten(record)
    for field in options.required_fields:
        if field not in values:
            problem, remedy = missing_field(field, _leaf_names(values), "the record")
            return problem, _missing_field_remedy(record, field, remedy, options)
        if not _is_text(values[field]):
            problem, remedy = not_text(field, _TYPE_NAMES[type(values[field])])
            if not options.records and (path := likely_path(record, field)):
                remedy = f"If it holds a text for each record, pass --records {path!r}."
            elif not options.records and (path := likely_path(record, None)):
                remedy += f" If the records are inside it, pass --records {path!r}."
            return problem, remedy
    return _malformed("it has the same key twice")


def _is_text(value: object) -> bool:
    items = value if isinstance(value, list) else [value]
    return all(isinstance(item, str | None) for item in items)


def _missing_field_remedy(
    record: dict[str, Any], field: str, usual: str, options: ReadOptions
) -> str:
    """Advise on a record without its text field. It may be a wrapper, with records inside."""
    skip = "If only this record lacks it, pass --on-error skip."
    if options.records:
        return f"{usual} Records that are keyed by id need --records to end in {EACH!r}. {skip}"
    if path := likely_path(record, field):
        return f"The records seem to be inside it, so pass --records {path!r}. {skip}"
    if not looks_like_chat(set(record)) and (path := likely_path(record, None)):
        usual = f"If the records are inside it, first pass --records {path!r}. {usual}"
    return f"{usual} {skip} {SOURCE_CODE_REMEDY}"


def _flatten(record: dict[str, Any]) -> dict[str, object]:
    """Return every field, nested ones too, under its dotted name."""
    fields: list[tuple[str, object]] = list(record.items())
    for name, value in fields:  # the list grows as it is read
        if isinstance(value, dict):
            fields.extend((f"{name}.{key}", inner) for key, inner in value.items())
    return dict(fields)


def _leaf_names(values: dict[str, object]) -> list[str]:
    return [name for name, value in values.items() if not isinstance(value, dict)]


def _first_field_names(sources: Spans) -> list[str]:
    """Name the fields of the first record."""
    if not len(sources):
        return []
    try:
        record = _load(sources[0])
    except ValueError:  # a bad escape in a field that the core let pass
        return []
    return _leaf_names(_flatten(record)) if isinstance(record, dict) else []
