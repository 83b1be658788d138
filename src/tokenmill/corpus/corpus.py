"""A corpus: its sources, read by the workers and handed on in order."""

from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokenmill import _native
from tokenmill.corpus.batch import Batch
from tokenmill.corpus.choosing.budgets import Appetite, Budget, budgets_of, token_budget
from tokenmill.corpus.ledger import Ledger
from tokenmill.corpus.records import Records, SkippedFile, Unit
from tokenmill.corpus.source import OpenSource
from tokenmill.corpus.tally import Tally
from tokenmill.errors import InputError, UsageError
from tokenmill.options import flag_of
from tokenmill.progress import Progress
from tokenmill.quantities import plural
from tokenmill.recipe.schema import Recipe, Source
from tokenmill.spans import Spans
from tokenmill.text.cuts import Cutter
from tokenmill.text.rules import TextRules
from tokenmill.workers import Workers

_Item = Records | SkippedFile | InputError


class TokenLimit(NamedTuple):
    """A budget of output tokens, which can only be met by encoding while reading."""

    tokens: int
    id_bytes: int
    encode: Callable[[Batch], Spans]  # to what `Batch.ids` holds

    def budget(self) -> Budget:
        return token_budget(self.tokens, self.id_bytes)

    def measure(self, records: Records, parse_specials: bool) -> None:
        ids = self.encode(
            Batch(records.texts.select(records.kept), 0, parse_specials, sides=records.sides)
        )
        records.ids = Spans(ids.data, *np.zeros((2, len(records.texts)), np.int64))
        records.ids.starts[records.kept], records.ids.ends[records.kept] = ids.starts, ids.ends


class Corpus:
    """`texts` join the first source. `outputs` are the job's own files, which it never reads."""

    def __init__(
        self,
        sources: Sequence[Source],
        texts: object,
        recipe: Recipe,
        rules: TextRules,
        unknown_bytes: bytes = b"",
        outputs: Collection[Path] = (),
    ) -> None:
        self._recipe, self._cutter = recipe, Cutter(rules)
        self.sources = [
            OpenSource(source, None if index else texts, recipe, rules, unknown_bytes, outputs)
            for index, source in enumerate(sources)
        ]
        self.files = [file for source in self.sources for file in source.files]
        sizes = [source.size for source in self.sources if source.size is not None]
        self.size = sum(sizes) if len(sizes) == len(self.sources) else None
        self.tally = Tally()  # of the latest reading

    @property
    def languages(self) -> tuple[str, ...]:
        """Those of aligned data, each of which gets its own token files."""
        found = {source.languages for source in self.sources}
        if len(found) > 1:
            listed = " and ".join(f"({', '.join(names) or 'none'})" for names in sorted(found))
            raise UsageError(
                f"the sources have different languages: {listed}", "Encode them apart."
            )
        return found.pop()

    @property
    def is_cheap_to_reread(self) -> bool:
        costly = any(source.is_remote or source.options.clean for source in self.sources)
        return self.size is not None and not costly

    def batches(
        self, workers: Workers, progress: Progress, stage: str, limit: TokenLimit | None = None
    ) -> Generator[Batch]:
        self.tally = tally = Tally()
        shared = budgets_of(self._recipe) + ([limit.budget()] if limit else [])
        meter = _Meter(progress, stage, self.size, shared)
        seen = _native.DigestSet()
        for index, source in enumerate(self.sources):
            own = budgets_of(source.options)
            for file in source.skipped_files:
                tally.add_file(file)
            ledger = Ledger(source, own + shared, seen, tally)
            with closing(self._records(source, own + shared, workers, meter, limit)) as stream:
                for records in stream:
                    ledger.admit(records)
                    yield from Batch.of(records, index, source.options).divide(self._cutter)
                    if ledger.is_full:
                        break
            ledger.close()
            for budget in own:
                tally.add_budget(budget, source.name)
            if any(budget.met for budget in shared):
                break
        for budget in shared:
            tally.add_budget(budget)
        if not tally.documents.total():
            raise self.nothing_read()

    def _records(
        self,
        source: OpenSource,
        budgets: Sequence[Budget],
        workers: Workers,
        meter: "_Meter",
        limit: TokenLimit | None,
    ) -> Generator[Records]:
        """The source's screened records, with places that count from each file's start."""
        appetite = Appetite(budgets if source.is_remote else [])

        def plan() -> Iterator[Unit]:
            for unit in source.units(bool(budgets), appetite):
                appetite.planned += unit.input_bytes
                yield unit

        def read(unit: Unit) -> tuple[Unit, list[_Item]]:
            items: list[_Item] = []
            try:
                for item in unit.read():
                    if isinstance(item, Records):
                        source.screen.apply(item)
                        if limit:
                            limit.measure(item, source.options.special_text == "parse")
                    items.append(item)
            except InputError as error:  # a budget may be met before its turn comes
                items.append(error)
            return unit, items

        before = 0
        with closing(workers.map(read, plan(), lambda: appetite() > 0)) as results:
            for unit, items in results:
                before = 0 if unit.first else before
                for item in items:
                    if isinstance(item, InputError):
                        raise item
                    if isinstance(item, SkippedFile):
                        self.tally.add_file(item)
                        continue
                    # A unit of several files has counted their lines itself.
                    before = item.shift(0 if unit.first else before)
                    yield item
                appetite.done += unit.input_bytes
                meter.advance(unit.input_bytes)

    def nothing_read(self) -> InputError:
        tally, names = self.tally, ", ".join(source.description for source in self.sources)
        if tally.budgets:
            return InputError(
                f"{names}: the first document alone exceeds {flag_of(tally.budgets[0]['option'])}",
                "Raise it, or make smaller documents with --documents line or paragraph.",
            )
        skipped = [f"{plural(n, 'record')} ({why})" for why, n in tally.skipped.items()]
        skipped += [f"{plural(n, 'file')} ({why})" for why, n in tally.skipped_files.items()]
        after = f" after skipping {', '.join(skipped)}" if skipped else ""
        first = "".join(f"{example}. " for example in tally.examples[:1])
        return InputError(
            f"{names}: the corpus is empty{after}",
            f"{first}Check the inputs and the options that choose among them.",
        )


class _Meter:
    """Shows progress in the unit of the job's budget if it has one, and else in stored bytes."""

    def __init__(
        self, progress: Progress, stage: str, size: int | None, budgets: Sequence[Budget]
    ) -> None:
        self._progress, self._budget, self._bytes = progress, next(iter(budgets), None), 0
        if self._budget:
            progress.start(stage, self._budget.limit, self._budget.unit)
        else:
            progress.start(stage, size, "bytes")

    def advance(self, stored_bytes: int) -> None:
        self._bytes += stored_bytes
        self._progress.update(self._budget.spent if self._budget else self._bytes)
