"""Lanes keep their order, run side by side, hold little, and hand their errors on."""

import random
import threading
from functools import partial

import pytest

from tokenmill.runtime.backlog import Backlog
from tokenmill.runtime.workers import Inline, Workers

PATIENCE = 30


@pytest.mark.parametrize("count", [0, 1, 5])
def test_each_lane_keeps_its_order_and_few_bytes_wait(count):
    rng, done, added = random.Random(count), {lane: [] for lane in range(4)}, []
    with Workers(count) as threads:
        backlog = Backlog(threads if count else Inline(), max_bytes=50)
        for step in range(2000):
            added.append(rng.randrange(4))
            backlog.add(added[-1], partial(done[added[-1]].append, step), 10)
            assert len(added) - sum(map(len, done.values())) <= 6
        backlog.wait()
    assert done == {lane: [n for n, own in enumerate(added) if own == lane] for lane in done}


def test_lanes_run_side_by_side():
    meeting = threading.Barrier(3, timeout=PATIENCE)
    with Workers(3) as workers:
        backlog = Backlog(workers, max_bytes=0)
        for lane in range(3):
            backlog.add(lane, meeting.wait)
        backlog.wait()
    assert not meeting.broken


def test_nothing_begins_after_an_error():
    done, all_added = [], threading.Event()
    with Workers(2) as workers:
        backlog = Backlog(workers, max_bytes=0)
        backlog.add(0, partial(all_added.wait, PATIENCE))
        backlog.add(0, partial(int, "no number"))
        backlog.add(0, partial(done.append, 1))
        all_added.set()
        with pytest.raises(ValueError, match="no number"):
            backlog.wait()
        with pytest.raises(ValueError, match="no number"):
            backlog.add(1, partial(done.append, 2))
    assert not done
