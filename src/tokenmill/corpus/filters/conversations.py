"""--chat: read each record's fields as a conversation."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from tokenmill.arrays.spans import Mask, Offsets, Spans
from tokenmill.arrays.texts import Texts
from tokenmill.catalog import FILTERS
from tokenmill.chat.conversation import (
    RECORD_FIELDS,
    BadConversationError,
    Conversation,
    NoConversationError,
    conversation_of,
    read_simple_conversation,
)
from tokenmill.corpus.filters.base import Filter, FilterContext
from tokenmill.corpus.records import SKIP_REMEDY, Kind, RecordError, Records
from tokenmill.recipe.read_options import ReadOptions

CONVERSATION = "conversation"  # the column: each one as JSON, in one shape
_SAID = ("messages", "conversations", "instruction", "output", "prompt", "completion")
_MAX_LISTED_NAMES = 12
_NOT_A_CONVERSATION = RecordError("not a conversation")  # which `explain` puts into words


def dialogues(records: Records, rows: Offsets) -> Spans:
    """Return the texts of these records without their system prompts, tools and documents."""
    stored = records.columns[CONVERSATION].take(rows)
    conversations = map(msgspec.json.Decoder(Conversation).decode, stored)
    return Spans.of([b"\n\n".join(each.dialogue()) for each in conversations])


class Conversations(Filter):
    """Adds the column `CONVERSATION`. A record's text becomes all that is said in it."""

    forbids_cuts = True

    def __init__(self, context: FilterContext) -> None:
        super().__init__(context)
        self._names = dict(zip(RECORD_FIELDS, RECORD_FIELDS, strict=True))
        if self.options.text_field != ReadOptions.text_field:
            shared = ("system", "tools", "documents", "chat_template_kwargs")
            self._names = {name: name for name in shared} | {self.options.text_field[0]: "messages"}
        self.fields = tuple(self._names)
        self._cleaners = list(FILTERS.make(["clean", "clean-with"], context).values())

    def apply(self, records: Records) -> None:
        """Parse the records that are kept, and give an error to each that is no conversation."""
        texts, stored = [b""] * len(records.texts), [b""] * len(records.texts)
        is_unread = records.kept.copy()
        for index, messages in self._lone_messages(records):
            if usual := read_simple_conversation(messages):
                texts[index], stored[index] = usual
                is_unread[index] = False
        conversations: dict[int, Conversation] = {}
        for index, fields in self._parse_fields(records, is_unread).items():
            try:
                conversations[index] = conversation_of(fields)
            except NoConversationError:
                nulls = [f for f in _SAID if records.values_of(f).kinds[index] == Kind.NULL]
                null = RecordError(
                    "null text", f"the field {' and '.join(map(repr, nulls))} is null"
                )
                records.errors[index] = null if nulls else _NOT_A_CONVERSATION
            except BadConversationError as error:
                remedy = error.remedy or SKIP_REMEDY
                records.errors[index] = RecordError(error.reason, error.problem, remedy)
        if self._cleaners:
            self._clean(conversations, records)
        for index, conversation in conversations.items():
            texts[index] = conversation.text()
            stored[index] = msgspec.json.encode(conversation)
        records.texts = Texts.of(Spans.of(texts))
        records.columns[CONVERSATION] = Spans.of(stored)
        if records.errors:
            self._explain_missing(records)
            records.drop_bad(lambda error: not error.repairs)

    def _lone_messages(self, records: Records) -> Iterable[tuple[int, bytes]]:
        """Yield the index and the JSON of the messages that need nothing else, nor cleaning."""
        if self._cleaners:
            return ()
        messages = next(field for field, name in self._names.items() if name == "messages")
        is_lone = records.kept & (records.values_of(messages).kinds == Kind.OTHER)
        for field in self._names.keys() - {messages}:
            is_lone &= ~records.values_of(field).present
        rows = np.flatnonzero(is_lone)
        return zip(rows.tolist(), records.values_of(messages).values.take(rows), strict=True)

    def _parse_fields(self, records: Records, which: Mask) -> dict[int, dict[str, Any]]:
        """Return the fields of each of these records, unless one of them cannot be parsed."""
        parsed: dict[int, dict[str, Any]] = {i: {} for i in np.flatnonzero(which).tolist()}
        for field, name in self._names.items():
            column = records.values_of(field)
            rows = np.flatnonzero(column.present & which)
            are_strings = (column.kinds[rows] == Kind.STRING).tolist()
            values = zip(rows.tolist(), are_strings, column.values.take(rows), strict=True)
            for index, is_string, value in values:
                try:
                    if index in parsed:
                        parsed[index][name] = self._parse(value, is_string, records, index)
                except (ValueError, RecursionError) as error:
                    is_encoding = isinstance(error, UnicodeDecodeError)
                    reason = "invalid UTF-8" if is_encoding else "malformed JSON"
                    detail = f"the field {field!r} has {reason}: {error}"
                    records.errors[index] = RecordError(reason, detail)
                    del parsed[index]
        return parsed

    def _parse(self, value: bytes, is_string: bool, records: Records, index: int) -> Any:
        try:
            return value.decode() if is_string else msgspec.json.decode(value)
        except UnicodeDecodeError:
            if self.options.on_error != "replace":
                raise
        text = value.decode(errors="replace")
        repairs = text.count("\ufffd") - value.count("\ufffd".encode())
        records.errors[index] = RecordError(
            "invalid UTF-8", "it is not valid UTF-8", repairs=repairs
        )
        return text if is_string else msgspec.json.decode(text)

    def _clean(self, conversations: dict[int, Conversation], records: Records) -> None:
        """Clean each content and each reasoning as a document of its own.

        If one of them fails or is dropped, so is its conversation.
        """
        places = [(i, *place) for i, each in conversations.items() for place in each.prose()]
        owners = np.array([index for index, _, _ in places], np.int64)
        texts = Texts.of(Spans.of([holder[key].encode() for _, holder, key in places]))
        prose = Records(texts, lambda index, offset: records.locate(0, 0))
        for cleaner in self._cleaners:
            cleaner.apply(prose)
        for (_, holder, key), text in zip(places, prose.texts.joined, strict=True):
            holder[key] = text.decode()
        for place, error in prose.errors.items():
            records.errors[int(owners[place])] = error
        records.drop_bad(lambda error: not error.repairs)
        for reason, dropped in prose.dropped:
            records.drop(np.unique(owners[dropped]), reason)

    def _explain_missing(self, records: Records) -> None:
        explain = records.explain

        def explain_any(index: int) -> tuple[str, str]:
            if explain and records.errors[index] is not _NOT_A_CONVERSATION:
                return explain(index)
            names = list(records.field_names())
            listed = ", ".join(name[:40] for name in names[:_MAX_LISTED_NAMES]) or "no fields"
            remedy = (
                "A conversation is in messages, conversations, instruction and output, or prompt "
                "and completion. Name another list of messages with --text-field."
            )
            if "chosen" in names:
                remedy = "To train on the preferred conversations, pass --text-field chosen."
            return f"there is no conversation here; the first record has {listed}", remedy

        records.explain = explain_any
