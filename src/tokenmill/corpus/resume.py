"""A place between two read tasks, with all that it takes to read on from there."""

from typing import Any, NamedTuple

import msgspec


class Position(NamedTuple):
    """A read task's place within its source."""

    file: int = 0  # on a cluster, the partition
    task: int = 0  # of that file


class ResumePoint(msgspec.Struct, frozen=True):
    """The state of a pass over a corpus, just before one read task."""

    source: int
    position: Position
    may_cut: bool  # which decides where a file's tasks end
    line: int  # how many lines precede those that the task's locations count
    stored_bytes: int
    stats: dict[str, Any]  # a saved `ReadStats`
    filters: dict[str, Any]  # the saved state of each ordered filter
    last_line: tuple[int, int] = (0, 0)  # the state of the `OriginCounter`
    task_scale: int = 1  # which decides where a file's tasks end too

    @property
    def documents(self) -> int:
        """How many documents begin before it."""
        documents: int = sum(self.stats["documents"].values()) + self.stats["further_examples"]
        return documents
