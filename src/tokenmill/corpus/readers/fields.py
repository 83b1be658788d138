"""From named fields to documents, for every format that has them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Self

import numpy as np

from tokenmill.arrays.spans import Mask, Spans
from tokenmill.arrays.texts import Texts
from tokenmill.chat.conversation import looks_like_chat
from tokenmill.corpus.records import FieldValues, Kind, Location, RecordError, Records
from tokenmill.errors import InputError, suggest
from tokenmill.recipe.read_options import ReadOptions

_FIELD_SEPARATOR = b"\n\n"
_MAX_LISTED_NAMES = 20
_MAX_NAME_CHARACTERS = 40


class MissingColumnError(InputError):
    """The error for a table that lacks the text field. `names` are the fields that it has."""

    names: Sequence[str] = ()

    def with_names(self, names: Sequence[str]) -> Self:
        """Set `names`, and return the error."""
        self.names = names
        return self


class NestedColumnError(InputError):
    """The error for a table whose text field has lists or structs that are no text."""


def records_of(
    columns: Mapping[str, FieldValues],
    options: ReadOptions,
    locate: Callable[[int, int], Location],
    field_names: Callable[[], Sequence[str]],
) -> Records:
    """Make records from their fields.

    Several text fields are languages with --aligned. Otherwise they are joined, without those that
    are null or empty. A record in which all are null gets an error.
    """
    if options.chat:  # a filter makes the texts
        count = len(next(iter(columns.values())).kinds)
        return Records(Texts.of(Spans.empty(count)), locate, {}, count, dict(columns), field_names)
    text_columns = [columns[name] for name in options.text_field]
    if len(text_columns) == 1:
        texts = Texts.of(text_columns[0].values)
    elif options.aligned:
        texts = Texts.of(*(_strings(column).compact() for column in text_columns))
    else:
        rows = zip(*map(_strings, text_columns), strict=True)
        texts = Texts.of(Spans.of(list(map(join_texts, rows))))
    errors = {}
    if not text_columns[0].is_all_text:
        names = " and ".join(map(repr, options.text_field))
        error = RecordError("null text", f"the field {names} is null")
        all_null: Mask = np.all([column.kinds == Kind.NULL for column in text_columns], axis=0)
        errors = dict.fromkeys(np.flatnonzero(all_null).tolist(), error)
    return Records(texts, locate, errors, len(texts), dict(columns), field_names)


def join_texts(texts: Iterable[bytes]) -> bytes:
    """Make one document of several texts, with a blank line between those that are not empty."""
    return _FIELD_SEPARATOR.join(filter(None, texts))


def _strings(field: FieldValues) -> Spans:
    """Return a field's strings, and an empty text in place of every other value."""
    values = field.values
    is_string = field.kinds == Kind.STRING
    starts = np.where(is_string, values.starts, 0)
    ends = np.where(is_string, values.ends, 0)
    return Spans(values.data, starts, ends)


def loose_name(name: str) -> str:
    """Return a column's name without its letter case, spaces, underscores and hyphens."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def find_column(wanted: str, names: Sequence[str], file: str) -> int | None:
    """Return the index of a column: by its exact name, or else by its `loose_name`."""
    found = [index for index, name in enumerate(names) if name == wanted]
    if not found:
        loose = loose_name(wanted)
        found = [index for index, name in enumerate(names) if loose_name(name) == loose]
    if len(found) > 1:
        listed = " and ".join(repr(names[index]) for index in found)
        raise InputError(
            f"{file}: the columns {listed} could each be {wanted!r}",
            "Rename one, or spell the name exactly.",
        )
    return found[0] if found else None


def missing_field(field: str, names: Sequence[str], holder: str) -> tuple[str, str]:
    """Return the problem and the remedy for a field that `holder`, such as "the table", lacks."""
    listed = ", ".join(name[:_MAX_NAME_CHARACTERS] for name in names[:_MAX_LISTED_NAMES])
    if any(name.partition(".")[0] == "translation" for name in names):
        remedy = "Pass --aligned --text-field translation."
    elif looks_like_chat(set(names)):
        remedy = "If these are conversations, pass --chat. If not, name it with --text-field."
    else:
        remedy = "Name it with --text-field."
    return (
        f"there is no field {field!r}; {holder} has {listed or 'none'}",
        f"{suggest(field, names)} {remedy}".strip(),
    )


def not_text(field: str, kind: str) -> tuple[str, str]:
    """Return the problem and the remedy for a text field that is of a `kind` such as "a list"."""
    return (
        f"the field {field!r} is {kind}, not text",
        "Choose another with --text-field (a.b names a nested field), or turn it into text first. "
        "Chat messages need --chat; a text in several languages needs --aligned.",
    )
