"""Reading the evaluation set of --decontaminate, with the readers that a corpus has."""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Spans
from tokenmill.chat.conversation import BadConversationError, conversation_of
from tokenmill.corpus.corpus import run_read_task, with_origins
from tokenmill.corpus.filters.base import FilterContext
from tokenmill.corpus.filters.folding import folding
from tokenmill.corpus.filters.phrase_table import (
    MIN_PHRASE_WORDS,
    PHRASE_WORDS,
    PhraseTable,
    TextGroup,
)
from tokenmill.corpus.inputs.find import FileFinder, shown_input
from tokenmill.corpus.origins import ORIGIN, RecordOrigins
from tokenmill.corpus.readers.fields import (
    MissingColumnError,
    NestedColumnError,
    join_texts,
    loose_name,
)
from tokenmill.corpus.records import Kind, OpenedFiles, ReadItem, Records, SkippedFile
from tokenmill.corpus.source import FileSource
from tokenmill.errors import InputError, TokenmillError, UsageError
from tokenmill.recipe.quantities import format_size, plural
from tokenmill.recipe.read_options import ReadOptions
from tokenmill.runtime.resources import Resources
from tokenmill.storage.files import InputFile
from tokenmill.text.rules import TextRules

_OPTIONS = ReadOptions(documents="line", split="all", special_text="text")
_FILTERS = ("utf8", "origins")
# The errors of a record that lacks some of the fields, or that may have messages in one.
_EXCUSABLE = ("missing field", "null text", "not text")
# While the table is made: the table's 19, a count's 4, and the word's letters and start.
_BYTES_PER_WORD = 40
_BYTES_PER_TEXT = 100
_FIELD_REMEDY = "Name the fields that hold its text with --decontaminate-field."
_OTHER_OPTIONS_REMEDY = (
    "The corpus's options do not apply to an evaluation set. Name its files and, with "
    "--decontaminate-field, its fields; or else mend it, or save it as JSON Lines in UTF-8."
)


class _EvaluationSetError(InputError):
    """An error whose remedy is meant for an evaluation set."""


def read_phrases(
    inputs: Sequence[str], fields: Sequence[str], resources: Resources, outputs: Collection[Path]
) -> PhraseTable:
    """Read an evaluation set, each of whose files has some of these fields or is plain text."""
    try:
        builder = _TableBuilder(fields, resources)
        for given in inputs:
            builder.add_input(given, outputs)
        return builder.finish()
    except (InputError, UsageError) as error:
        raise _for_evaluation_set(error) from error


def _for_evaluation_set(error: TokenmillError) -> TokenmillError:
    """Say where an error is from, and replace a remedy that names an option of the corpus."""
    is_ours = isinstance(error, _EvaluationSetError)
    remedy = error.remedy if is_ours or "--" not in error.remedy else _OTHER_OPTIONS_REMEDY
    kind = UsageError if isinstance(error, UsageError) else InputError
    return kind(f"for --decontaminate, {error.problem}", remedy)


class _TableBuilder:
    def __init__(self, fields: Sequence[str], resources: Resources) -> None:
        self._fields = tuple(dict.fromkeys(fields))
        self._resources = resources
        self._collector = _native.PhraseCollector(folding(), PHRASE_WORDS, MIN_PHRASE_WORDS)
        self._groups: dict[TextGroup, int] = {}
        self._group_of_text = [np.empty(0, np.int64)]
        self._number_of_text = [np.empty(0, np.int64)]
        self._item_of_text = [np.empty(0, np.int64)]
        self._texts = 0
        self._last_group: TextGroup | None = None
        self._warnings: list[str] = []

    def add_input(self, given: str, outputs: Collection[Path]) -> None:
        """Add the texts of a file, folder, glob or URL."""
        texts_before = self._texts
        for file in FileFinder(_OPTIONS, outputs).find(given):
            if isinstance(file, InputFile):
                self._add_file(file, self._fields)
        if self._texts == texts_before:
            raise InputError(f"{shown_input(given)} has no text", "Name the set's files.")

    def _add_file(self, file: InputFile, fields: tuple[str, ...], chat: bool = False) -> None:
        options = replace(_OPTIONS, text_field=fields, chat=chat)
        context = FilterContext(0, options, _OPTIONS, TextRules(), origins_for="val")
        source = FileSource("", file.name, context, self._resources.sizes.task_bytes, _FILTERS)
        source.files = [file]
        source.temp_dir = self._resources.temp_dir
        try:
            for item in _read(source):
                if isinstance(item, Records):
                    self._add_records(item, fields)
                elif isinstance(item, OpenedFiles) and item.warning:
                    self._warnings.append(f"for --decontaminate, {item.warning}")
                elif isinstance(item, SkippedFile) and item.head:
                    self._warnings.append(f"for --decontaminate, {item.name} is not text")
        except MissingColumnError as error:
            present = set(map(loose_name, error.names))
            fewer = tuple(field for field in fields if loose_name(field) in present)
            if not fewer or fewer == fields or file.size is None:
                raise _EvaluationSetError(error.problem, _FIELD_REMEDY) from error
            self._add_file(file, fewer)
        except NestedColumnError:
            if file.size is None:
                raise
            self._add_file(file, fields, chat=True)  # with which a table gives them as JSON

    def _add_records(self, records: Records, fields: tuple[str, ...]) -> None:
        _check(records, fields)
        origins: RecordOrigins = records.columns[ORIGIN]
        if not records.fields:
            (lines,) = records.texts.languages
            self._add_texts(lines, origins, None)
        for name, field in records.fields.items():
            is_text = field.kinds == Kind.STRING
            self._add_texts(field.values.take(is_text), origins.take(is_text), name)
            rows = np.flatnonzero(field.kinds == Kind.OTHER)
            nested = [_nested_texts(records, name, row) for row in rows.tolist()]
            if any(nested):
                texts = Spans.of([text for each in nested for text in each])
                self._add_texts(texts, origins.take(rows.repeat(list(map(len, nested)))), name)

    def _add_texts(self, texts: Spans, origins: RecordOrigins, field: str | None) -> None:
        for file in np.unique(origins.files).tolist():
            rows = (origins.files == file) & (texts.lengths > 0)
            group = TextGroup(origins.names[file], origins.unit, field)
            self._collector.add(texts.take(rows), field is None, group == self._last_group)
            self._last_group = group
            numbers = origins.numbers[rows]
            index = self._groups.setdefault(group, len(self._groups))
            self._group_of_text.append(np.full(len(numbers), index))
            self._number_of_text.append(numbers)
            self._item_of_text.append(origins.items[rows])
            self._texts += len(numbers)
        needed = self._collector.words * _BYTES_PER_WORD + self._texts * _BYTES_PER_TEXT
        if needed > (allowed := self._resources.memory.phrases):
            raise _EvaluationSetError(
                f"the set needs more than the {format_size(allowed)} of memory that it may have",
                f"Raise --memory by about {2 * _BYTES_PER_WORD} bytes for each of its words, or "
                "name fewer fields with --decontaminate-field.",
            )

    def finish(self) -> PhraseTable:
        """Make the table, and warn of what it cannot find."""
        anchors, hashes, owners, is_covered = self._collector.finish()
        groups = list(self._groups)
        group_of_text = np.concatenate(self._group_of_text)
        if not is_covered.any():
            raise _EvaluationSetError(
                f"no text has the {MIN_PHRASE_WORDS} words that it takes to look for it",
                _FIELD_REMEDY,
            )
        self._check_fields({groups[index].field for index in np.unique(group_of_text).tolist()})
        numbers, items = np.concatenate(self._number_of_text), np.concatenate(self._item_of_text)
        table = PhraseTable(
            anchors, hashes, owners, groups, group_of_text, numbers, items, self._warnings
        )
        if len(short := np.flatnonzero(is_covered == 0)):
            table.warnings.append(
                f"--decontaminate does not look for {plural(len(short), 'text')} of under "
                f"{MIN_PHRASE_WORDS} words, of {self._texts:,}; the first is "
                f"{table.location(int(short[0]))}"
            )
        return table

    def _check_fields(self, found: Collection[str | None]) -> None:
        """Refuse a field that no file has, since it may be misspelled."""
        absent = [field for field in self._fields if field not in found]
        if absent and self._fields != ReadOptions.decontaminate_field:
            raise _EvaluationSetError(f"no record has text in a field {absent[0]!r}", _FIELD_REMEDY)


def _read(source: FileSource) -> Iterator[ReadItem]:
    """Yield all that is in a source, with the records' origins."""
    with closing(source.tasks(lambda: math.inf, may_cut=False)) as tasks:
        outputs = (output for task in tasks for output in run_read_task(task, source))
        for item in with_origins(outputs):
            if isinstance(item, InputError):
                raise item
            yield item


def _check(records: Records, fields: tuple[str, ...]) -> None:
    """Stop at a bad record. One that lacks only some of the fields is not bad."""
    for index, error in sorted(records.errors.items()):
        if error.reason not in _EXCUSABLE:
            raise records.exception(index)
        kinds = {int(records.values_of(field).kinds[index]) for field in fields}
        if kinds == {Kind.MISSING}:
            raise _EvaluationSetError(records.exception(index).problem, _FIELD_REMEDY)


def _nested_texts(records: Records, field: str, index: int) -> list[bytes]:
    """Return the texts of a list: one for all of its strings, or one for each of its messages."""
    try:
        items = msgspec.json.decode(records.fields[field].values[index])
        if isinstance(items, list):
            if all(isinstance(item, str | None) for item in items):
                return [join_texts(item.encode() for item in items if item)]
            # A system prompt is no test, and every conversation with it would be a copy of it.
            return conversation_of({"messages": items}).dialogue()
        problem = "is a number" if type(items) in (int, float) else "is no list"
    except BadConversationError as error:
        problem = f"is a list whose {error.problem}"
    except (ValueError, RecursionError):
        problem = "cannot be parsed"
    raise _EvaluationSetError(
        f"{records.locate(index, 0)}: the field {field!r} {problem}; "
        "it has to be text, or a list of texts or messages",
        f"{_FIELD_REMEDY} A name with dots reaches a nested field.",
    )
