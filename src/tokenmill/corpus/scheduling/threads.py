"""Running a task on this machine's threads, each of which reads one read task at a time."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from tokenmill.corpus.batch import Batch, skip_documents
from tokenmill.corpus.corpus import Corpus, ReadResult, TaskOutput, run_read_task
from tokenmill.corpus.filters.budgets import Budget
from tokenmill.corpus.records import Plan, ReadTask
from tokenmill.corpus.resume import Position, ResumePoint
from tokenmill.corpus.scheduling.base import (
    Assignment,
    ProgressListener,
    Result,
    Resumption,
    Scheduler,
)
from tokenmill.corpus.scheduling.lookahead import plan_ahead
from tokenmill.corpus.source import OpenSource
from tokenmill.runtime.resources import Resources
from tokenmill.runtime.workers import LocalExecutor
from tokenmill.storage.folders import Folder, LocalFolder
from tokenmill.storage.spill_space import LocalSpace, SpillSpace


def read_batches(
    corpus: Corpus, phase: str | None = None, start: ResumePoint | None = None
) -> Generator[Batch]:
    """Read and filter a corpus on the worker threads, and yield its documents in order."""
    scale = corpus.task_scale
    sources = [source.scaled(scale) for source in corpus.sources]
    read = partial(_read_source, sources, corpus.resources)
    with closing(corpus.filtered(read, phase, start)) as results:
        for point, filtered, begins_task in results:
            source = sources[point.source]
            is_first = begins_task  # reading can only begin where a task does
            for records in filtered:
                for batch in source.batches(records):
                    yield replace(batch, resume_point=point) if is_first else batch
                    is_first = False


def _read_source(
    sources: Sequence[OpenSource],
    resources: Resources,
    index: int,
    budgets: Sequence[Budget],
    start: Position,
) -> Generator[ReadResult]:
    """Yield the outputs of the read tasks. The payload tells whether one is its task's first."""
    source = sources[index]
    prefetch = PrefetchBudget(budgets)
    # Only a remote source's requests are made smaller and fewer to fit a budget.
    worth_fetching = prefetch.bytes_wanted if source.is_remote else lambda: math.inf
    plans = source.plans(worth_fetching, start.file)
    if source.is_remote:
        plans = prefetch.holding_back(plans)
    tasks = plan_ahead(plans, resources, source.task_bytes, prefetch.bytes_wanted)
    surpluses: deque[int] = deque()  # of the tasks in flight, over the usual size

    def plan() -> Iterator[tuple[Position, ReadTask]]:
        position = None
        for task in tasks:
            if position is not None and task.file == position.file:
                position = Position(task.file, position.task + 1)
            else:
                position = Position(task.file)
            if position >= start:
                prefetch.planned += task.input_bytes
                surpluses.append(max(0, task.decoded_bytes - source.task_bytes))
                yield position, task

    def may_run_ahead() -> bool:
        return worth_fetching() > 0 and sum(surpluses) <= resources.memory.read_ahead

    def read(planned: tuple[Position, ReadTask]) -> tuple[ReadResult, Iterator[TaskOutput]]:
        position, task = planned
        outputs = run_read_task(task, source)
        return ReadResult(position, task.input_bytes, [next(outputs)], True), outputs

    workers = resources.workers
    with closing(tasks), closing(workers.map(read, plan(), may_run_ahead)) as results:
        for result, further_outputs in results:
            yield result
            for output in further_outputs:  # not made ahead, so that they do not pile up
                yield ReadResult(result.position, 0, [output], False)
            prefetch.done += result.input_bytes
            surpluses.popleft()


class PrefetchBudget:
    """Guesses how many more stored bytes the budgets need, so that little is fetched in vain."""

    def __init__(self, budgets: Sequence[Budget]) -> None:
        self._budgets = [(budget, budget.spent) for budget in budgets]
        self.planned = 0  # stored bytes in the tasks so far
        self.done = 0  # those of them that have been charged to the budgets

    def bytes_wanted(self) -> float:
        """Return the guess, beyond what is planned already."""
        if not self._budgets:
            return math.inf
        fraction_spent = max(
            (budget.spent - before) / max(1, budget.limit - before)
            for budget, before in self._budgets
        )
        # The first records may not be typical, so the guess grows at most fourfold at a time.
        return self.done / max(fraction_spent, 1 / 4) - self.planned

    def holding_back(self, plans: Iterator[Plan]) -> Iterator[Plan]:
        """Let only those be planned ahead that seem to be needed whole.

        The requests of the others are sized one by one, each from the latest guess.
        """
        end = 0
        for plan in plans:
            end += plan.stored_bytes or 0
            is_needed = end <= self.planned + self.bytes_wanted()
            yield plan if is_needed else Plan(plan.tasks)


@dataclass(eq=False, repr=False)
class _WholeCorpus(Assignment):
    batches: Iterator[Batch]
    workers: LocalExecutor
    listener: ProgressListener | None
    name = "all"
    is_local = True
    max_result_bytes = math.inf

    @contextmanager
    def workspace(self, folder: Folder) -> Iterator[Path]:
        assert isinstance(folder, LocalFolder)
        folder.path.mkdir(parents=True, exist_ok=True)
        yield folder.path

    def report(self, point: ResumePoint, result: Callable[[], Any] | None) -> None:
        if self.listener:
            self.listener(point, result)


class ThreadScheduler(Scheduler):
    """Gives the whole corpus to one call of the task, on the calling thread."""

    name = "threads"
    reads_in_process = True

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self.executor = resources.workers

    def run(
        self,
        corpus: Corpus,
        task: Callable[[Assignment], Result],
        phase: str,
        work: Folder | None,
        resumption: Resumption | None = None,
        numbered: bool = False,
        listener: ProgressListener | None = None,
    ) -> Iterator[tuple[ResumePoint | None, Result]]:
        """Yield the one result. The listener hears of the task's progress until then."""
        start, skip = resumption or Resumption()
        batches = skip_documents(read_batches(corpus, phase, start), skip)
        yield None, task(_WholeCorpus(batches, self.resources.workers, listener))

    def check_workers(self, corpus: Corpus, shared: Folder) -> None:
        """Check nothing, since threads reach whatever this process does."""

    def work_folder(self, local: Folder, shared: Folder) -> Folder:
        """Choose the folder on this machine."""
        return local

    def spill_space(
        self, corpus: Corpus, shared: Folder | None
    ) -> AbstractContextManager[SpillSpace]:
        """Lend temporary files."""
        return nullcontext(LocalSpace(self.resources.temp_dir))

    def close(self) -> None:
        """Do nothing, since the threads are the job's."""
