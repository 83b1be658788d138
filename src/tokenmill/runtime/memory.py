"""The memory that a job may use, and how much of it each part gets."""

from tokenmill.frozen import frozen_value
from tokenmill.runtime.limits import available_memory

MIN_BUDGET = 200 * 10**6
_RESERVED_BYTES = 100 << 20  # Python and its libraries
_WORKER_BYTES = 48 << 20  # a word cache, and the text that is read ahead for it
_WAITING_BYTES = 32 << 20  # of ids that are not written yet, for each worker
_HOLE_BYTES = 12 << 20  # for each task in flight
# A table takes up to four times its limit: it may double past it, and is then copied out.
_TABLE_FRACTION = 1 / 4


def default_budget(available: int) -> int:
    """Return the budget for so much memory: half of it, but no less than a job needs."""
    return max(available // 2, MIN_BUDGET)


@frozen_value
class Memory:
    """A job's memory budget in bytes, and what follows from it."""

    total: int

    @classmethod
    def of(cls, asked: int | None) -> "Memory":
        """Return the budget that was asked for, or else the default."""
        return cls(asked or default_budget(available_memory()))

    @property
    def max_workers(self) -> int:
        """How many worker threads fit."""
        return max(1, (self.total - _RESERVED_BYTES) // 3 // _WORKER_BYTES)

    def max_task_scale(self, workers: int) -> int:
        """Return how many times their usual size the read tasks of so many workers may be."""
        return max(1, self.max_workers // workers)

    @property
    def table(self) -> int:
        """The size at which word counts go to disk."""
        return int((self.total - _RESERVED_BYTES) * _TABLE_FRACTION)

    @property
    def digests(self) -> int:
        """How many documents' digests are held before they go to disk."""
        return self.table // 128

    @property
    def rows(self) -> int:
        """How many bytes of documents' signatures, or origins, are held before they go to disk."""
        return self.table // 8

    @property
    def phrases(self) -> int:
        """How many bytes it may take to make the table of an evaluation set's phrases."""
        return (self.total - _RESERVED_BYTES) // 2

    @property
    def read_ahead(self) -> int:
        """How many bytes unusually large read tasks may hold. Reading one takes three copies."""
        return (self.total - _RESERVED_BYTES) // 9

    def write_behind(self, workers: int) -> int:
        """Return how many bytes of ids may wait to be written.

        Many workers fill several files' worth, and those files are then written side by side.
        """
        return min((self.total - _RESERVED_BYTES) // 16, workers * _WAITING_BYTES)

    @property
    def waiting_text(self) -> int:
        """How many bytes of text may be decompressed before their turn."""
        return (self.total - _RESERVED_BYTES) // 8

    def holes(self, workers: int, task_scale: int) -> int:
        """Return how many bytes may be free between buffers without going back to the system."""
        return min((self.total - _RESERVED_BYTES) // 4, (workers + 2) * task_scale * _HOLE_BYTES)

    def chunk(self, workers: int) -> int:
        """Return the bytes of tokens that one task of a shuffle may read. It holds four copies."""
        return (self.total - _RESERVED_BYTES) // (6 * workers)
