"""A source's filters, run one after the other."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

from tokenmill.catalog import FILTERS
from tokenmill.corpus.filters.base import Filter, FilterContext, OrderedFilter, ReadPass, SourceName
from tokenmill.corpus.records import Records


class FilterChain:
    """The filters that one source's options call for, and what they declare together."""

    def __init__(self, context: FilterContext, names: Iterable[str]) -> None:
        self._filters = FILTERS.make(names, context)
        filters = self._filters.values()
        self.fields = tuple(field for each in filters for field in each.fields)
        self.condition = next((each.condition for each in filters if each.condition), None)
        self.forbids_cuts = any(each.forbids_cuts for each in filters)
        self.drops_in_order = any(each.drops_in_order for each in filters)
        self.needs_whole_documents = (
            self.forbids_cuts
            or self.drops_in_order
            or any(each.needs_whole_documents for each in filters)
        )
        self.stops_early = any(each.stops_early for each in filters)
        self.can_resume = all(each.can_resume for each in filters)
        self.task_divisor = max((each.task_divisor for each in filters), default=1)
        self.is_costly = any(each.is_costly for each in filters)

    def apply(self, records: Records) -> None:
        """Run the worker halves."""
        for each in self._filters.values():
            each.apply(records)

    def ordered_halves(self, reading: ReadPass, source: SourceName) -> "OrderedFilters":
        """Start the ordered halves for one pass over the source."""
        halves = {}
        for name, each in self._filters.items():
            if half := each.ordered_half(reading, source):
                _check_declarations(name, each, half)
                halves[name] = half
        return OrderedFilters(halves)


def _check_declarations(name: str, declared: Filter, half: OrderedFilter) -> None:
    """Stop at a filter that would give other results on a cluster, or after a resume."""
    decides = type(half).decide is not OrderedFilter.decide
    saves = type(half).save is not OrderedFilter.save
    if decides and not declared.drops_in_order:
        raise TypeError(f"the filter {name} decides in order, so it has to set drops_in_order")
    if half.budgets and not declared.stops_early:
        raise TypeError(f"the filter {name} has budgets, so it has to set stops_early")
    if decides and declared.can_resume and not saves:
        raise TypeError(f"the filter {name} has to save its state, or else clear can_resume")


class OrderedFilters:
    """The ordered halves of one source's filters. They run on the calling thread."""

    def __init__(self, halves: Mapping[str, OrderedFilter]) -> None:
        self._halves = halves
        self.budgets = [budget for half in halves.values() for budget in half.budgets]

    @property
    def ends_source(self) -> bool:
        """Whether a budget is met, so that no more of this source is read."""
        return any(budget.met for budget in self.budgets)

    @property
    def ends_corpus(self) -> bool:
        """Whether a budget of the whole corpus is met, so that no later source is read either."""
        return any(budget.met and budget.is_shared for budget in self.budgets)

    def apply(self, records: Records) -> None:
        """Let every filter decide on the next records, and then review them."""
        for half in self._halves.values():
            half.decide(records)
        for half in self._halves.values():
            half.review(records)

    def close(self) -> None:
        """Finish, after the source's last records."""
        for half in self._halves.values():
            half.close()

    def save(self) -> dict[str, Any]:
        """Return a copy of every filter's state, for a resume point."""
        # A checkpoint is written only after later records have been filtered.
        return {name: deepcopy(half.save()) for name, half in self._halves.items()}

    def restore(self, states: Mapping[str, Any]) -> None:
        """Take up the states of a resume point."""
        for name, half in self._halves.items():
            half.restore(states.get(name))
