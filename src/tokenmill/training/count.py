"""Counting the words of a corpus, on threads or on a cluster."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from tokenmill.arrays.spans import Spans
from tokenmill.corpus.batch import Batch
from tokenmill.corpus.corpus import Corpus
from tokenmill.corpus.filters.sample import sample_batches
from tokenmill.corpus.groups import Grouping
from tokenmill.corpus.scheduling.base import Assignment, Scheduler
from tokenmill.corpus.spool import Spool
from tokenmill.counts.counter import PartialCounts, SpillingCounter, add_chunks, add_up
from tokenmill.counts.stored import StoredTable
from tokenmill.counts.table import CountsTable
from tokenmill.errors import InputError
from tokenmill.frozen import frozen
from tokenmill.recipe.naming import named_paths
from tokenmill.recipe.read_options import Source
from tokenmill.recipe.schema import Recipe
from tokenmill.runtime.resources import Resources
from tokenmill.runtime.summary import Summary
from tokenmill.storage.folders import Folder
from tokenmill.storage.spill_space import SpillSpace
from tokenmill.text.rules import TextRules
from tokenmill.training.text_sample import TextSample

# The index of a source that is counted apart, or None for all the other sources together.
# With --parity, the name of a language.
Group = int | str | None

_CACHE_BYTES = 2 << 20  # what a native counter keeps for each thread that has used it


class Counted(NamedTuple):
    """What a tokenizer is trained from."""

    table: CountsTable
    text_sample: TextSample | None = None  # taken while counting, for superwords
    vocab_fractions: dict[str, float] | None = None  # of each source that has a `vocab_share`
    languages: dict[str, CountsTable] | None = None  # with --parity, the parts of `table`

    @classmethod
    def of_languages(
        cls, tables: Mapping[str, CountsTable], rules: TextRules, sample: TextSample | None = None
    ) -> "Counted":
        """Line the languages up by name. A word is once in each language that has it."""
        languages = dict(sorted(tables.items()))

        def chunks() -> Iterator[CountsTable]:
            return chain.from_iterable(table.chunks() for table in languages.values())

        return cls(StoredTable(rules, chunks), sample, languages=languages)

    def describe(self, summary: Summary) -> None:
        """Put its figures into a summary."""
        summary.words = self.table.total
        summary.distinct_words = len(self.table)
        summary.pattern = self.table.rules.word_rules
        summary.vocab_shares = self.vocab_fractions


def count_corpus(
    corpus: Corpus,
    rules: TextRules,
    recipe: Recipe,
    scheduler: Scheduler,
    shared: Folder | None = None,
    fraction: float = 1,
    spool: Spool | None = None,
) -> Counted:
    """Count the words of a corpus, or of a fraction of its documents.

    If there is a spool, every document is copied to it. `shared` is a folder beside the output,
    where the tasks may leave working files.
    """
    weighted = {i: each for i, each in enumerate(recipe.sources) if each.vocab_share is not None}
    text_sample = TextSample(recipe.superword_sample, recipe.seed) if recipe.superwords else None
    with scheduler.spill_space(corpus, shared) as space:
        resources = scheduler.resources  # fitted to the workers by now
        task = CountTask(
            rules,
            tuple(weighted),
            space,
            resources.memory.table,
            fraction,
            recipe.seed,
            spool,
            text_sample,
            Grouping.of(corpus, "--parity") if recipe.parity else None,
            tuple(name for name, _ in named_paths(recipe.parity_text)),
        )
        parts: dict[Group, list[PartialCounts]] = defaultdict(list)
        results = scheduler.run(corpus, task, "Counting words", space.folder, numbered=fraction < 1)
        for _, result in results:
            for group in list(result):
                parts[group] += result.pop(group)
            if task.languages:
                task.languages.check_count(len(parts))
        tables = {
            group: add_up(parts.pop(group, []), rules, space, scheduler.executor, resources)
            for group in (list(parts) if recipe.parity else (*weighted, None))
        }
    if recipe.parity:
        return Counted.of_languages({str(k): v for k, v in tables.items()}, rules, text_sample)
    if not weighted:
        return Counted(tables[None], text_sample)
    sources = [(source, tables[index]) for index, source in weighted.items()]
    table, vocab_fractions = _weigh_sources(sources, tables[None], resources)
    return Counted(table, text_sample, vocab_fractions)


@frozen
class CountTask:
    """Counts the words of one assignment."""

    rules: TextRules
    sources_apart: tuple[int, ...]
    space: SpillSpace
    table_bytes: int  # the memory that the counters may take together
    fraction: float
    seed: int
    # These have to see every document, so they need a scheduler that `reads_in_process`.
    spool: Spool | None
    text_sample: TextSample | None
    languages: Grouping | None = None  # which are counted apart, in place of sources
    known_languages: tuple[str, ...] = ()  # if there are any, another one is an error

    def __call__(self, assignment: Assignment) -> dict[Group, list[PartialCounts]]:
        """Return the counts of each group of sources."""
        groups = () if self.languages else (None, *self.sources_apart)
        counters: dict[Group, SpillingCounter] = {
            group: SpillingCounter(self.rules, self.space) for group in groups
        }
        self._fill(counters, assignment)
        has_spilled = any(counter.spills for counter in counters.values())
        on_disk = has_spilled or _memory_of(counters) >= assignment.max_result_bytes
        threads = assignment.workers.count
        return {group: counter.finish(threads, on_disk) for group, counter in counters.items()}

    def _batches(self, assignment: Assignment) -> Iterable[Batch]:
        batches = assignment.batches
        if self.spool:
            batches = self.spool.copy(batches)
        if self.fraction < 1:
            batches = sample_batches(batches, self.seed, self.fraction, assignment.documents_before)
        if self.text_sample:
            batches = self.text_sample.watch(batches)
        return batches

    def _split(self, batch: Batch) -> Iterator[tuple[Group, Spans, bool]]:
        """Yield each group of a batch, its texts, and whether they start inside a document."""
        if self.languages:
            for language in self.languages.split(batch):
                yield language.name, language.texts, language.starts_inside
            return
        group = batch.source if batch.source in self.sources_apart else None
        for texts in batch.texts.languages:
            yield group, texts, batch.starts_inside

    def _check_language(self, name: str, count: int) -> None:
        assert self.languages
        self.languages.check_count(count)
        if self.known_languages and name not in self.known_languages:
            raise missing_parallel_text(name, self.known_languages)

    def _fill(self, counters: dict[Group, SpillingCounter], assignment: Assignment) -> None:
        """Count every batch. Whenever the counters are full, let the workers finish, and spill."""
        unread = iter(self._batches(assignment))
        put_off: list[Batch] = []
        # So many counters may keep their caches, which the budget does not see.
        max_cached = max(1, self.table_bytes // (4 * _CACHE_BYTES * assignment.workers.count))

        def is_full() -> bool:
            return _memory_of(counters) > self.table_bytes

        def count(batch: Batch) -> Batch | None:
            """Count a batch, or give it back if the counters have filled up while it waited."""
            if is_full():
                return batch
            for group, texts, starts_inside in self._split(batch):
                if group not in counters:
                    self._check_language(str(group), len(counters) + 1)
                    counters.setdefault(group, SpillingCounter(self.rules, self.space))
                prepared = self.rules.prepare(texts, batch.parse_specials, starts_inside)
                is_cached = not self.languages or group in list(counters)[:max_cached]
                counters[group].count(prepared.texts, is_cached)
            return None

        def until_full() -> Iterator[Batch]:
            while not is_full():
                batch = put_off.pop() if put_off else next(unread, None)
                if batch is None:
                    return
                yield batch

        while outcomes := list(assignment.workers.map(count, until_full())):
            put_off += [batch for batch in outcomes if batch is not None]
            while is_full():
                max(counters.values(), key=lambda counter: counter.table.memory).spill()


def missing_parallel_text(language: str, known: Iterable[str]) -> InputError:
    """Make the error for a language that --parity-text leaves out."""
    return InputError(
        f"the language {language!r} has no --parity-text; there is one for {', '.join(known)}",
        f"Add {language}=FILE, leave its documents out, or use --parity-ratio.",
    )


def _memory_of(counters: Mapping[Group, SpillingCounter]) -> int:
    # Another thread may add a language meanwhile.
    return sum(counter.table.memory for counter in list(counters.values()))


def _weigh_sources(
    sources: list[tuple[Source, CountsTable]], rest: CountsTable, resources: Resources
) -> tuple[CountsTable, dict[str, float]]:
    """Scale each source to its `vocab_share` of all words, and add the rest.

    Returns the sum, and the fraction of it that each source has after rounding.
    """
    for source, table in sources:
        if not table.total:
            raise InputError(
                f"the source {source.name} has a vocab_share, but gave no words",
                "Check its filters; a budget for the whole may be met before its turn.",
            )
    weighted_fraction = sum(source.vocab_share or 0.0 for source, _ in sources)
    if rest.total:
        all_words = rest.total / (1 - weighted_fraction)
    else:
        all_words = sum(table.total for _, table in sources) / weighted_fraction
    totals = {source.name: 0 for source, _ in sources}

    def scaled_chunks() -> Iterator[CountsTable]:
        for source, table in sources:
            factor = (source.vocab_share or 0.0) * all_words / table.total
            for chunk in table.chunks():
                scaled = chunk.scaled(factor)
                totals[source.name] += scaled.total
                yield scaled

    mixed = add_chunks(chain(rest.chunks(), scaled_chunks()), rest.rules, resources)
    return mixed, {name: round(total / max(mixed.total, 1), 4) for name, total in totals.items()}
