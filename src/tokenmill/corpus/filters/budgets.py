"""Budgets: --max-documents, --max-bytes, --budget and --max-tokens. They are met in order."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tokenmill.arrays.spans import Offsets
from tokenmill.corpus.batch import EXAMPLES, TEXT, Batch
from tokenmill.corpus.filters.base import (
    Filter,
    FilterContext,
    OrderedFilter,
    ReadPass,
    SourceName,
    TokenLimit,
)
from tokenmill.corpus.records import Records
from tokenmill.corpus.stats import ReadStats
from tokenmill.recipe.read_options import ReadOptions

# The column that --max-tokens adds, so that no document is encoded twice.
ENCODED = "encoded"
# Measurements: each record's tokens, and whether its cost for --budget was estimated.
_TOKENS = "tokens"
_ESTIMATED = "estimated"
_BYTES_PER_ESTIMATED_TOKEN = 4
_MAX_COST = 2**40  # keeps a task's sum within 64 bits


@dataclass
class Budget:
    """A limit on what is used, and how much of it is spent."""

    option: str
    unit: str
    limit: int
    cost: Callable[[Records], Offsets]  # of each record
    overshoots: bool = False  # whether the document that crosses the limit is still used
    is_shared: bool = False  # by all sources, as opposed to one source's own
    spent: int = 0
    met: bool = False

    def end_in(self, records: Records) -> int | None:
        """Return how many of the records are read before this budget is met, if it is."""
        totals = np.cumsum(self.cost(records) * records.kept)
        left = self.limit - self.spent
        crossing = int(np.searchsorted(totals, left))
        if crossing == len(totals):
            return None
        is_used = self.overshoots or totals[crossing] == left
        return crossing + 1 if is_used else crossing


class Budgets(Filter):
    """Measures what each record costs, and ends the reading where the first budget is met.

    It has to come after every filter that drops records, since only what is used is charged.
    """

    drops_in_order = True
    stops_early = True

    def __init__(self, context: FilterContext) -> None:
        super().__init__(context)
        self._corpus_budgets = context.corpus_budgets
        self._source = context.source
        self._token_limit = context.token_limit
        both = (context.options, context.corpus_budgets)
        self.fields = tuple(sorted({each.budget_field for each in both if each.budget}))
        self.forbids_cuts = context.token_limit is not None

    def apply(self, records: Records) -> None:
        """Measure the costs that the texts' lengths do not tell."""
        for field in self.fields:
            _measure_field(records, field)
        if EXAMPLES in records.columns:  # which are encoded already
            records.measurements[_TOKENS] = records.columns[EXAMPLES].tokens
        elif self._token_limit:
            self._encode(records, self._token_limit)

    def _encode(self, records: Records, limit: TokenLimit) -> None:
        parse_specials = self.options.special_text == "parse"
        batch = Batch({**records.columns, TEXT: records.texts}, self._source, parse_specials)
        encoded = limit.encode(batch.take(records.kept))
        languages = tuple(documents.spread(records.kept) for documents in encoded)
        records.columns[ENCODED] = languages
        records.measurements[_TOKENS] = np.sum([each.lengths for each in languages], axis=0)

    def ordered_half(self, reading: ReadPass, source: SourceName) -> OrderedFilter:
        """Spend the source's own budgets and those of the whole corpus."""
        shared = reading.shared("budgets", self._shared_budgets)
        return _Spending([*_budgets_of(self.options), *shared], reading.stats, source.name)

    def _shared_budgets(self) -> list[Budget]:
        budgets = _budgets_of(self._corpus_budgets)
        if self._token_limit:
            tokens = self._token_limit.tokens
            budgets.append(Budget("max_tokens", "tokens", tokens, _measured(_TOKENS)))
        for budget in budgets:
            budget.is_shared = True
        return budgets


class _Spending(OrderedFilter):
    def __init__(self, budgets: Sequence[Budget], stats: ReadStats, source: str) -> None:
        self.budgets = budgets
        self._stats = stats
        self._source = source

    def decide(self, records: Records) -> None:
        """End the records where the first budget is met, and charge all for what is left."""
        ends = [budget.end_in(records) for budget in self.budgets]
        first_end = min((end for end in ends if end is not None), default=None)
        if first_end is not None:
            records.end_at(first_end)
        for budget, end in zip(self.budgets, ends, strict=True):
            budget.spent += int(budget.cost(records)[records.kept].sum())
            budget.met = end is not None and end == first_end

    def review(self, records: Records) -> None:
        if _ESTIMATED in records.measurements:
            estimated = records.kept & records.measurements[_ESTIMATED]
            self._stats.estimated += int(np.count_nonzero(estimated))

    def close(self) -> None:
        for budget in self.budgets:
            if not budget.met:
                continue
            entry = {"option": budget.option, "limit": budget.limit, "used": budget.spent}
            if self._source and not budget.is_shared:
                entry["source"] = self._source
            self._stats.budgets.append(entry)

    def save(self) -> Any:
        return [budget.spent for budget in self.budgets]

    def restore(self, state: Any) -> None:
        for budget, spent in zip(self.budgets, state, strict=True):
            budget.spent = spent


def _budgets_of(options: ReadOptions) -> list[Budget]:
    budgets = []
    if options.max_documents:
        budgets.append(Budget("max_documents", "documents", options.max_documents, _one_each))
    if options.max_bytes:
        budgets.append(Budget("max_bytes", "bytes", options.max_bytes, _text_bytes))
    if options.budget:
        cost = _measured(_cost_name(options.budget_field))
        budgets.append(
            Budget("budget", options.budget_field, options.budget, cost, overshoots=True)
        )
    return budgets


def _one_each(records: Records) -> Offsets:
    return np.ones(len(records.texts), np.int64)


def _text_bytes(records: Records) -> Offsets:
    return records.texts.joined_lengths


def _measured(name: str) -> Callable[[Records], Offsets]:
    return lambda records: records.measurements[name]


def _cost_name(field: str) -> str:
    return f"cost by {field}"


def _measure_field(records: Records, field: str) -> None:
    """Read what each record counts towards --budget, or estimate it where it does not say."""
    column = records.values_of(field)
    is_stated = column.present & records.kept
    costs = np.zeros(len(records.texts), np.int64)
    costs[is_stated] = [_parse_cost(text) for text in column.values.take(is_stated)]
    is_estimated = costs <= 0
    estimates = -(-records.texts.joined_lengths // _BYTES_PER_ESTIMATED_TOKEN)
    records.measurements[_cost_name(field)] = np.where(is_estimated, estimates, costs)
    records.measurements[_ESTIMATED] = is_estimated | records.measurements.get(_ESTIMATED, False)


def _parse_cost(text: bytes) -> int:
    try:
        return max(0, min(math.ceil(float(text)), _MAX_COST))
    except (ValueError, OverflowError):
        return 0
