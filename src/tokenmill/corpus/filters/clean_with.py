"""--clean-with: rewrite or drop each text by a function of the user's."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from tokenmill import _native
from tokenmill.arrays.spans import Spans
from tokenmill.arrays.texts import Texts
from tokenmill.corpus.filters.base import Filter, FilterContext
from tokenmill.corpus.filters.conversations import CONVERSATION
from tokenmill.corpus.records import RecordError, Records
from tokenmill.corpus.scheduling.base import Scheduler
from tokenmill.errors import ClusterError, UsageError
from tokenmill.recipe.functions import NamedFunction
from tokenmill.runtime.processes import ProcessPool

_BYTES_PER_CALL = 1 << 16  # small enough that a single read task keeps every process busy
_REMEDY = "It has to return a str, or None to drop the document. Mend it, or pass --on-error skip."

# What becomes of a text: its new bytes, None if it is dropped, or a description of a failure.
Outcome = bytes | str | None


def _outcomes(function: Callable[[str], object], texts: list[bytes]) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for text in texts:
        _native.check_interrupt()
        try:
            result = function(text.decode())
            if isinstance(result, str):
                outcomes.append(result.encode())
            else:
                outcomes.append(None if result is None else f"returned {type(result).__name__}")
        except (Exception, SystemExit) as error:  # an exit would pass for the job's own
            outcomes.append(f"failed: {error!r:.200}")
    return outcomes


class Cleaner(NamedFunction, ABC):
    """The name of a cleaning function, with the means to run it."""

    @abstractmethod
    def run(self, groups: list[list[bytes]]) -> Iterator[list[Outcome]]:
        """Yield the outcomes of each group of texts."""


class _PooledCleaner(Cleaner):
    """Runs in processes, since Python code holds the GIL."""

    pool: ProcessPool[Any]

    def run(self, groups: list[list[bytes]]) -> Iterator[list[Outcome]]:
        return self.pool.map(_outcomes, 0, groups)


class _SentCleaner(Cleaner):
    """Runs on a cluster. It is unpacked only in a task, where a failure can be explained."""

    packed: bytes

    @cached_property
    def _unpacked(self) -> Any:
        try:
            return pickle.loads(self.packed)
        except Exception as error:
            raise ClusterError(
                f"a worker cannot load {self}: {error}", "Install its module on every worker."
            ) from None

    def run(self, groups: list[list[bytes]]) -> Iterator[list[Outcome]]:
        return (_outcomes(self._unpacked, texts) for texts in groups)


@contextmanager
def started(named: NamedFunction, scheduler: Scheduler) -> Iterator[Cleaner]:
    """Get a function ready to run in a process for each worker, or else on a cluster.

    It forks, so it has to come before the job's threads start.
    """
    if not scheduler.reads_in_process:
        yield _for_cluster(named)
        return
    cleaner = _PooledCleaner(named)
    processes = scheduler.resources.workers.count
    cleaner.pool = ProcessPool(
        [named.function], processes, needs_processes=True, remedy="Try fewer --workers."
    )
    with cleaner.pool:
        yield cleaner


def _for_cluster(named: NamedFunction) -> Cleaner:
    import cloudpickle  # which comes with Dask

    cleaner = _SentCleaner(named)
    try:
        cleaner.packed = cloudpickle.dumps(named.function)
    except Exception as error:
        raise UsageError(
            f"{named} cannot be sent to a cluster: {error}",
            "Put it at the top level of a module that every worker has.",
        ) from None
    return cleaner


class CleanWith(Filter):
    """Calls the function on each text. In translation data, each language is a text."""

    is_costly = True

    def __init__(self, context: FilterContext) -> None:
        super().__init__(context)
        cleaner = self.options.clean_with
        if not isinstance(cleaner, Cleaner):
            raise UsageError(
                f"the recipe cleans with {cleaner!r}, but a function that only a recipe names is "
                "not run",
                "If you trust it, name it yourself with --clean-with MODULE:FUNCTION.",
            )
        self._cleaner = cleaner

    def apply(self, records: Records) -> None:
        """Replace the texts of the records that are kept, or drop those records."""
        if CONVERSATION in records.columns:  # whose messages have been cleaned one by one
            return
        records.texts = Texts.of(*(self._clean(records, each) for each in records.texts.languages))

    def _clean(self, records: Records, texts: Spans) -> Spans:
        kept = np.flatnonzero(records.kept & (texts.lengths > 0))
        starts = np.flatnonzero(np.diff(np.cumsum(texts.lengths[kept]) // _BYTES_PER_CALL)) + 1
        groups = [list(texts.take(indices)) for indices in np.split(kept, starts)]
        outcomes = chain.from_iterable(self._cleaner.run(groups))
        changed, dropped, failed = {}, [], []
        for index, text, outcome in zip(kept.tolist(), chain(*groups), outcomes, strict=True):
            if outcome is None:
                dropped.append(index)
            elif isinstance(outcome, str):
                detail = f"{self._cleaner} {outcome}"
                records.errors[index] = RecordError("--clean-with failed", detail, _REMEDY)
                failed.append(index)
            elif outcome != text:
                changed[index] = outcome
        records.drop(np.array(dropped, np.int64), "dropped by --clean-with")
        records.drop(np.array(failed, np.int64), "--clean-with failed")
        return texts.replace(changed)
