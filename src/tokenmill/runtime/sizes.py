"""How finely work is divided. No output depends on these sizes."""

from tokenmill.frozen import frozen_value


@frozen_value
class Sizes:
    """The sizes of a job's units of work. Tests shrink them, so that a little text makes many."""

    # The input of one read task: large enough to make Python's part of the work small, and small
    # enough to stay in the CPU's cache. Resume points count tasks, so a run cannot be resumed
    # with another value. Many workers get a multiple of it (`Resources.task_scale`).
    task_bytes: int = 1 << 22
    # The least input of one task on a cluster, as it is stored.
    partition_bytes: int = 1 << 25
    # The most metadata of records that such a task holds. Any more goes to the client in files.
    metadata_bytes: int = 1 << 22
    # A volume of ids that is not meant to become a shard.
    volume_bytes: int = 1 << 27
    # The least that one task of a shuffle sorts.
    shuffle_bytes: int = 1 << 23
    # The time until the first checkpoint. A job that fails sooner leaves nothing behind.
    checkpoint_seconds: float = 1.0


_DEFAULT = Sizes()


def default_sizes() -> Sizes:
    """Return the sizes for a job that starts now."""
    return _DEFAULT
