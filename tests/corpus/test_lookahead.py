"""Planning several files at once gives what planning them in turn does, within bounds."""

import gzip
import math
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tokenmill
from containers import COMPRESSORS, FORMATS, tarred, zipped
from samples import json_lines, prose, write
from sizes import set_sizes
from tokenmill import InputError
from tokenmill.corpus.inputs.content import Content
from tokenmill.corpus.opening import open_corpus
from tokenmill.corpus.records import Plan, ReadTask, tasks_of
from tokenmill.corpus.scheduling import threads
from tokenmill.corpus.scheduling.lookahead import plan_ahead
from tokenmill.recipe.read_options import Source
from tokenmill.recipe.schema import Recipe
from tokenmill.runtime.memory import Memory
from tokenmill.runtime.resources import Resources
from tokenmill.runtime.sizes import Sizes
from tokenmill.runtime.workers import Workers
from tokenmill.storage.files import InMemory, InputFile
from tokenmill.text.rules import TextRules

TASK_BYTES = 100


def threads_beside():
    return [thread for thread in threading.enumerate() if thread.name == "tokenmill-beside"]


def one_pass(workers, task_bytes, start=None, **options):
    """Each batch's resume point and texts, then the statistics or the error."""
    recipe = Recipe(**options)
    seen = []
    with Workers(workers) as pool:
        resources = Resources(pool, sizes=Sizes(task_bytes=task_bytes))
        corpus = open_corpus([Source("", ("in/*",))], recipe, TextRules.of(recipe), resources)
        try:
            for batch in threads.read_batches(corpus, start=start):
                seen.append((batch.resume_point, list(batch.texts.languages[0])))
        except InputError as error:
            return seen, str(error)
    return seen, corpus.stats.saved()


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(n, marks=pytest.mark.slow) for n in range(6, 100))]
)
def test_a_folder_is_read_as_it_is_in_turn(seed, monkeypatch):
    rng = random.Random(seed)
    texts = prose(60)
    written = []
    for number in range(rng.randint(2, 7)):
        own = rng.sample(texts, rng.choice([1, 5, 20]))
        written += own
        data = json_lines(own).encode()
        if seed % 3 == 1 and rng.random() < 0.4:
            data += b"not a record\n" + data
        data = rng.choice([bytes, *COMPRESSORS.values()])(data)
        if seed % 3 == 2 and rng.random() < 0.4:
            data = data[:-3]
        write(f"in/{number}.jsonl" + rng.choice(["", ".gz"]), data)
    options = rng.choice([{}, {}, {"max_bytes": 5000}])
    read = partial(one_pass, task_bytes=rng.choice([64, 1024]), **options)
    monkeypatch.setattr(Memory, "waiting_text", rng.choice([0, 4096, 1 << 30]))
    batches, end = read(rng.choice([1, 3, 16]))
    if seed % 3 == 0 and not options:
        assert b"".join(text for _, own in batches for text in own) == "".join(written).encode()
    if places := [index for index, (point, _) in enumerate(batches) if point]:
        place = rng.choice(places)
        assert read(4, start=batches[place][0]) == (batches[place:], end)
    monkeypatch.setattr(threads, "plan_ahead", lambda plans, *_: tasks_of(plans))
    assert read(1) == (batches, end)
    assert not threads_beside()


@pytest.mark.parametrize("waiting_text", [0, 300_000])
def test_every_format_can_wait_for_its_turn(waiting_text, monkeypatch):
    rows = [{"text": text} for text in prose(12)]
    files = {name: make(rows) for name, make in FORMATS.items()}
    files["wide.jsonl"] = files["a.jsonl"].decode().encode("utf-16")
    files["marked.jsonl"] = files["a.jsonl"].decode().encode("utf-8-sig")
    members = {f"{number}.jsonl": files["marked.jsonl"] for number in range(3)}
    files |= {"a.tar": tarred(members), "b.tar": tarred(members), "a.zip": zipped(members)}
    for name, data in files.items():
        write(f"in/{name}.gz", gzip.compress(data))
    monkeypatch.setattr(Memory, "waiting_text", waiting_text)
    ahead = one_pass(16, 2048)
    monkeypatch.setattr(threads, "plan_ahead", lambda plans, *_: tasks_of(plans))
    assert ahead == one_pass(1, 2048) and isinstance(ahead[1], dict)


def test_a_file_that_waits_while_it_is_opened_holds_up_no_other():
    is_waiting, may_go_on = threading.Event(), threading.Event()

    def pace(size):
        is_waiting.set()
        assert may_go_on.wait(5)

    def head_of(pace):
        data = ("a" * 100_000).encode("utf-16")
        with Content(InputFile("a.txt", InMemory(data), len(data)), None, pace=pace) as content:
            return content.text.head

    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(head_of, pace)
        assert is_waiting.wait(5)
        head = head_of(None)
        may_go_on.set()
        assert waiting.result() == head


class SlowFiles:
    """Plans whose reads take a moment, with an account of how far they have come."""

    def __init__(self, files, tasks, reads_per_task=1):
        self.plans = [Plan(partial(self._tasks, tasks), tasks * TASK_BYTES)] * files
        self.reads = []
        self.open = []
        self.most_open = 0
        self._reads_per_task = reads_per_task

    def _tasks(self, count, pace):
        self.open.append(1)
        try:
            for _ in range(count):
                self.most_open = max(self.most_open, len(self.open))
                for _ in range(self._reads_per_task):
                    pace(TASK_BYTES)
                    self.reads.append(TASK_BYTES)
                    time.sleep(0.0005)
                yield ReadTask(tuple, TASK_BYTES)
        finally:
            self.open.pop()

    def tasks(self, workers, bytes_wanted=lambda: math.inf):
        return plan_ahead(self.plans, Resources(workers), TASK_BYTES, bytes_wanted)


def test_files_are_read_at_once_by_no_more_threads_than_workers():
    files = SlowFiles(40, 10)
    with Workers(5) as workers:
        assert len(list(files.tasks(workers))) == 400
    assert 1 < files.most_open <= 5


@pytest.mark.parametrize("reads_per_task", [1, 15])
def test_what_waits_stays_within_the_memory(reads_per_task, monkeypatch):
    monkeypatch.setattr(Memory, "waiting_text", 20 * TASK_BYTES)
    files = SlowFiles(20, 30 // reads_per_task, reads_per_task)
    with Workers(64) as workers:
        for taken, _ in enumerate(files.tasks(workers), 1):
            assert len(files.reads) - taken * reads_per_task <= 20 + 3
    assert files.most_open > 1


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("rows_per_page", [2, 100])
def test_a_parquet_file_asks_for_room_for_its_pages_before_it_decodes_one(rows_per_page, version):
    table = pa.table({"text": [f"{number:1000}" for number in range(200)]})
    pages = {"write_batch_size": rows_per_page, "data_page_size": 1, "data_page_version": version}
    pq.write_table(table, "a.parquet", use_dictionary=False, **pages)
    asked = []
    with Workers(1) as pool:
        resources = Resources(pool, sizes=Sizes(task_bytes=4096))
        sources = [Source("", ("a.parquet",))]
        (source,) = open_corpus(sources, Recipe(), TextRules.of(Recipe()), resources).sources
        (plan,) = source.plans(lambda: math.inf)
        with closing(plan.tasks(asked.append)) as tasks:
            next(tasks)
    assert 2 <= sum(asked) / (1000 * rows_per_page) <= 4


def test_nothing_is_read_that_a_budget_does_not_want():
    files = SlowFiles(20, 10)
    taken = 0
    with (
        Workers(64) as workers,
        closing(files.tasks(workers, lambda: (35 - taken) * TASK_BYTES)) as tasks,
    ):
        while taken < 35:
            next(tasks)
            taken += 1
        time.sleep(0.02)
    assert len(files.reads) == 35 and not files.open


def test_threads_end_with_the_workers_if_nobody_closes_the_tasks():
    files = SlowFiles(20, 10)
    with Workers(8) as workers:
        tasks = files.tasks(workers)
        for _ in range(30):
            next(tasks)
    for thread in threads_beside():
        thread.join(5)
    assert not threads_beside() and not files.open


def test_a_later_file_that_is_damaged_does_not_stop_a_job_that_ends_before_it(monkeypatch):
    set_sizes(monkeypatch, task_bytes=256)
    write("in/a.txt.gz", gzip.compress("\n".join(prose(100)).encode()))
    write("in/b.txt.gz", Path("in/a.txt.gz").read_bytes()[:100])
    assert len(tokenmill.count("in", documents="line", max_documents=90, workers=16))


def test_an_error_between_two_files_comes_in_its_turn():
    def plans():
        yield from SlowFiles(3, 2).plans
        raise OSError("no more")

    with Workers(3) as workers:
        tasks = plan_ahead(plans(), Resources(workers), TASK_BYTES, lambda: math.inf)
        for _ in range(6):
            next(tasks)
        with pytest.raises(OSError, match="no more"):
            next(tasks)
