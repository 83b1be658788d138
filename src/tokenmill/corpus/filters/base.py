"""What a filter has to provide. `tokenmill.catalog` lists the filters in the order that they run.

A filter has up to two halves. The worker half decides all that a record decides alone, on any
thread or machine. The ordered half decides what depends on earlier records, on the calling thread.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from tokenmill.arrays.columns import EncodedDocuments
from tokenmill.corpus.batch import Batch
from tokenmill.corpus.records import Records
from tokenmill.corpus.stats import ReadStats
from tokenmill.frozen import frozen
from tokenmill.recipe.read_options import ReadOptions
from tokenmill.runtime.resources import Resources
from tokenmill.text.rules import TextRules

if TYPE_CHECKING:
    from tokenmill.corpus.audit import Audit
    from tokenmill.corpus.filters.budgets import Budget
    from tokenmill.corpus.filters.chat_examples import ChatEncoding
    from tokenmill.corpus.filters.conditions import Condition
    from tokenmill.corpus.filters.phrase_table import PhraseTable

State = TypeVar("State")


class TokenLimit(NamedTuple):
    """A budget of output tokens, which can only be met by encoding while reading."""

    tokens: int
    encode: Callable[[Batch], tuple[EncodedDocuments, ...]]  # one result for each language


@frozen
class FilterContext:
    """What a filter is made from, for one source."""

    source: int  # its index in the corpus
    options: ReadOptions  # the source's own
    corpus_budgets: ReadOptions  # only the recipe's budgets, which are for all sources together
    rules: TextRules
    languages: tuple[str, ...] = ()
    unknown_bytes: bytes = b""  # those for which the tokenizer has no token
    token_limit: TokenLimit | None = None
    # If the documents go into a data set: whether they are the main input, or that of --val.
    origins_for: Literal["train", "val"] | None = None
    chat: "ChatEncoding | None" = None  # if the job encodes conversations
    is_audited: bool = False
    phrases: "PhraseTable | None" = None  # of the source's evaluation set
    lowest_similarity: float | None = None  # of all the sources that have --near-dedup

    @property
    def has_budgets(self) -> bool:
        """Whether anything limits how much of the source is used."""
        both = (self.options, self.corpus_budgets)
        is_limited = any(each.max_documents or each.max_bytes or each.budget for each in both)
        return is_limited or self.token_limit is not None


@frozen
class ReadPass:
    """What the ordered filters of all sources have in common, in one pass over a corpus."""

    stats: ReadStats
    resources: Resources
    audit: "Audit | None" = None  # which a filter tells what the records that it drops have matched
    _states: dict[str, Any] = field(default_factory=dict)

    def shared(self, name: str, make: Callable[[], State]) -> State:
        """Return a state that outlives a source. The first source that asks for it makes it."""
        if name not in self._states:
            self._states[name] = make()
        state: State = self._states[name]
        return state


class SourceName(NamedTuple):
    """What a source is called."""

    name: str  # in the recipe; empty if it has no named sources
    description: str  # its inputs, for messages


class OrderedFilter:
    """The half of a filter that sees one source's records in order.

    On a cluster its records have no texts, field values or columns. The worker half has to leave
    what it needs of those in `records.measurements`.
    """

    budgets: "Sequence[Budget]" = ()  # reading ends once one of them is met

    def decide(self, records: Records) -> None:
        """Drop records, or end them early. Only a filter that `drops_in_order` may."""

    def review(self, records: Records) -> None:
        """Look at records once every filter has decided: count them, or raise an error."""

    def close(self) -> None:
        """Finish, after the source's last records."""

    def save(self) -> Any:
        """Return its state as plain data, for a resume point."""
        return None

    def restore(self, state: Any) -> None:
        """Take up a state that `save` gave, after its way through JSON."""


class Filter(ABC):
    """Drops, changes or annotates records. It is pickled for a cluster's workers.

    How a corpus is planned, cut and resumed follows from what its filters declare here.
    """

    # The fields that it reads besides the text.
    fields: tuple[str, ...] = ()
    # A condition that every record it keeps meets. A reader may skip what cannot meet it.
    condition: "Condition | None" = None
    # If not, a long document may come as several records. That suits only a filter that never
    # drops a record of text, and treats each part as it would treat the whole.
    needs_whole_documents = True
    # Whether documents have to stay whole after the filters too, for the sake of its columns.
    forbids_cuts = False
    # Whether its ordered half drops records. A cluster then reads its input twice.
    drops_in_order = False
    # Whether its ordered half has budgets, which may end the reading.
    stops_early = False
    # Whether `save` holds all the state of its ordered half. If not, resuming reads from the start.
    can_resume = True
    # Whether keeping a copy of the documents is quicker than filtering them twice.
    is_costly = False
    # By how much read tasks are made smaller, if it holds many bytes for each record.
    task_divisor = 1

    def __init__(self, context: FilterContext) -> None:
        self.options = context.options

    @abstractmethod
    def apply(self, records: Records) -> None:
        """Run the worker half. Records that an earlier filter dropped may hold anything."""

    def ordered_half(self, reading: ReadPass, source: SourceName) -> OrderedFilter | None:
        """Start the ordered half for one pass over the source, if there is one."""
        return None
