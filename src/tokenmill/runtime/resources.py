"""What a job may use on this machine."""

from dataclasses import field
from pathlib import Path

from tokenmill.frozen import frozen
from tokenmill.runtime.memory import Memory
from tokenmill.runtime.progress import Progress
from tokenmill.runtime.sizes import Sizes, default_sizes
from tokenmill.runtime.workers import Workers


@frozen
class Resources:
    """Threads, memory, temporary space and a progress display. None of them changes the output."""

    workers: Workers
    memory: Memory = field(default_factory=lambda: Memory.of(None))
    temp_dir: Path | None = None
    progress: Progress = field(default_factory=Progress)
    sizes: Sizes = field(default_factory=default_sizes)
