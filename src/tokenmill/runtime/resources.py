"""What a job may use on this machine."""

from dataclasses import field
from pathlib import Path

from tokenmill.frozen import frozen
from tokenmill.runtime.memory import Memory
from tokenmill.runtime.progress import Progress
from tokenmill.runtime.sizes import Sizes, default_sizes
from tokenmill.runtime.workers import Workers

_WORKERS_PER_SCALE = 8
_MAX_TASK_SCALE = 8  # the core keeps no larger buffers for the next task (native/support/blocks.h)
_TASKS_PER_WORKER = 16


@frozen
class Resources:
    """Threads, memory, temporary space and a progress display. None of them changes the output."""

    workers: Workers
    memory: Memory = field(default_factory=lambda: Memory.of(None))
    temp_dir: Path | None = None
    progress: Progress = field(default_factory=Progress)
    sizes: Sizes = field(default_factory=default_sizes)

    def task_scale(self, input_bytes: int) -> int:
        """Return how many times their usual size the read tasks of so much input should be.

        Each task takes a millisecond or two under the GIL, whatever its size. So many workers get
        larger tasks, as long as the memory allows and there are plenty for each.
        """
        workers = self.workers.count
        plenty = workers * _TASKS_PER_WORKER * self.sizes.task_bytes
        wanted = min(workers // _WORKERS_PER_SCALE, _MAX_TASK_SCALE, input_bytes // plenty)
        return max(1, min(wanted, self.memory.max_task_scale(workers)))
