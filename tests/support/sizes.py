"""Making a few kilobytes behave as a large corpus does."""

from dataclasses import replace

from tokenmill.dataset import hashing
from tokenmill.runtime import sizes


def set_sizes(monkeypatch, **changes):
    """Change some of the `Sizes` of the jobs that start from now on."""
    monkeypatch.setattr(sizes, "_DEFAULT", replace(sizes.default_sizes(), **changes))


def shrink_everything(monkeypatch):
    """Give a little text many tasks, partitions, hashed blocks, shuffle runs and checkpoints."""
    set_sizes(
        monkeypatch,
        task_bytes=2048,
        partition_bytes=9000,
        shuffle_bytes=8192,
        volume_bytes=7000,
        checkpoint_seconds=0,
    )
    set_sizes(monkeypatch, metadata_bytes=5000)
    monkeypatch.setattr(hashing, "BLOCK_BYTES", 4096)
