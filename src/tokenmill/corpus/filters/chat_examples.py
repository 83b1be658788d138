"""--chat, when encoding: make each conversation's examples, and see that they fit --max-length.

That is a filter's job, since only their tokens tell whether a conversation can be used.
"""

from collections.abc import Callable

import numpy as np

from tokenmill.arrays.columns import MASK, EncodedDocuments, gather
from tokenmill.arrays.spans import Mask, Offsets, offsets_of
from tokenmill.chat.options import ChatOptions
from tokenmill.chat.rendered import Refusal, Rendered
from tokenmill.corpus.batch import EXAMPLES, Examples
from tokenmill.corpus.filters.base import Filter, FilterContext, OrderedFilter, ReadPass, SourceName
from tokenmill.corpus.filters.conversations import CONVERSATION
from tokenmill.corpus.filters.validity import SPELLINGS
from tokenmill.corpus.records import SKIP_REMEDY, RecordError, Records
from tokenmill.corpus.stats import DROPPED, ReadStats
from tokenmill.errors import InputError
from tokenmill.frozen import frozen
from tokenmill.runtime import interpreters

TOO_LONG = "over --max-length"
NO_WHOLE_TURN = "no whole reply within --max-length"
NOTHING_TRAINED = "nothing to train"
# Measurements: a name for each thing that is to be counted, and the record that it is about.
_EVENTS, _EVENT_OWNERS = "chat events", "chat event owners"
_EXAMPLE_COUNTS = "examples"  # of each record


@frozen
class ChatEncoding:
    """How a job turns conversations into tokens."""

    options: ChatOptions
    encode: Callable[[Rendered], tuple[EncodedDocuments, Offsets, Offsets, dict[int, Refusal]]]
    max_length: int | None
    truncates: bool


class ChatExamples(Filter):
    """Adds the column `EXAMPLES`. Templates hold the GIL, so they run in other processes."""

    forbids_cuts = True

    def __init__(self, context: FilterContext) -> None:
        super().__init__(context)
        assert context.chat is not None
        self._chat = context.chat

    def apply(self, records: Records) -> None:
        """Render and encode the conversations that are kept. Drop those with no usable example."""
        rows = np.flatnonzero(records.kept)
        rendered = self._render(list(records.columns[CONVERSATION].take(rows)))
        documents, first_stops, crossings, refusals = self._chat.encode(rendered)
        owners = rows[rendered.owners]
        spelling_examples = np.searchsorted(rendered.bounds, rendered.spelled[::2], "right") - 1
        refused = {int(rows[index]): each for index, each in rendered.refusals.items()}
        refused |= {int(owners[index]): each for index, each in refusals.items()}
        if self.options.special_text == "error":
            refused = _spelling_refusals(rendered, owners[spelling_examples]) | refused
        for index, (reason, problem, remedy) in refused.items():
            records.errors[index] = RecordError(reason, problem, remedy or SKIP_REMEDY)
        records.drop_bad(lambda error: not error.repairs)

        is_long = documents.lengths > (self._chat.max_length or np.inf)
        unusable = {TOO_LONG: is_long}
        if self._chat.truncates and self._chat.max_length:
            documents = _truncated(documents, self._chat.max_length)
            needs_stop = self._chat.options.train_on != "all"
            unusable = {NO_WHOLE_TURN: (first_stops >= self._chat.max_length) & needs_stop}
        unusable[NOTHING_TRAINED] = _trains_nothing(documents) & ~np.any([*unusable.values()], 0)
        is_used = records.kept[owners] & ~np.any([*unusable.values()], axis=0)
        counts = np.bincount(owners[is_used], minlength=len(records.texts))
        for reason, is_unusable in unusable.items():
            lost = owners[is_unusable]
            records.drop(np.unique(lost[counts[lost] == 0]), reason)
        used = documents if is_used.all() else documents.take(is_used)
        records.measurements[_EXAMPLE_COUNTS] = counts
        records.columns[EXAMPLES] = Examples(offsets_of(counts), used)

        if self.options.special_text != "parse":
            records.measurements[SPELLINGS] = owners[spelling_examples[is_used[spelling_examples]]]
        events = [(DROPPED + name, index) for index, name in rendered.dropped if is_used[index]]
        for name, times in (
            ("truncated", is_long & is_used),
            ("examples skipped", ~is_used),
            ("tokens across an edge", crossings * is_used),
        ):
            events += [(name, index) for index in np.arange(len(owners)).repeat(times).tolist()]
        events.sort(key=lambda event: event[1])
        records.measurements[_EVENTS] = np.array([name for name, _ in events], object)
        records.measurements[_EVENT_OWNERS] = owners[[index for _, index in events]]

    def _render(self, conversations: list[bytes]) -> Rendered:
        if not conversations:
            return Rendered()
        parses = self.options.special_text == "parse"
        options = self._chat.options._replace(parses_spellings=parses)
        try:
            rendered: Rendered = interpreters.call(
                "tokenmill.chat.worker:render", options, conversations
            )
        except interpreters.InterpreterDiedError:
            raise InputError(
                "the process that ran the chat template was ended, for lack of memory or after "
                f"{interpreters.MAX_CPU_SECONDS} seconds on one conversation",
                "Pass fewer --workers, or name another template with --chat-template.",
            ) from None
        return rendered

    def ordered_half(self, reading: ReadPass, source: SourceName) -> OrderedFilter:
        """Count what has happened to the conversations that are used."""
        return _EventCount(reading.stats)


class _EventCount(OrderedFilter):
    def __init__(self, stats: ReadStats) -> None:
        self._stats = stats

    def review(self, records: Records) -> None:
        counts = records.measurements[_EXAMPLE_COUNTS][records.kept]
        self._stats.further_examples += int(counts.sum()) - len(counts)
        is_used = records.kept[records.measurements[_EVENT_OWNERS]]
        self._stats.add_chat_events(records.measurements[_EVENTS][is_used])


def _spelling_refusals(rendered: Rendered, owners: Offsets) -> dict[int, Refusal]:
    """Refuse each conversation that spells a control token, for the first of its spellings."""
    spans = zip(owners.tolist(), rendered.spelled[::2], rendered.spelled[1::2], strict=True)
    return {
        owner: Refusal(
            "control token",
            f"the conversation spells the control token {rendered.text[start:end].decode()}",
            "Pass --special-text text or parse, or --on-error skip.",
        )
        for owner, start, end in reversed(list(spans))
    }


def _truncated(documents: EncodedDocuments, length: int) -> EncodedDocuments:
    starts = documents.offsets[:-1]
    lengths = np.minimum(documents.lengths, length)
    columns = {
        name: gather(values, starts, starts + lengths)
        for name, values in documents.token_columns.items()
    }
    return EncodedDocuments(offsets_of(lengths), columns)


def _trains_nothing(documents: EncodedDocuments) -> Mask:
    """Tell which documents have no trained token but perhaps the first, which nothing predicts."""
    mask = documents.token_columns[MASK]
    starts, ends = documents.offsets[:-1], documents.offsets[1:]
    is_trained = np.zeros(len(documents), bool)
    has_two = ends - starts > 1
    if has_two.any():
        bounds = np.column_stack([starts[has_two] + 1, ends[has_two]]).ravel()
        is_trained[has_two] = np.maximum.reduceat(np.append(mask, mask[:1]), bounds)[::2]
    return ~is_trained
