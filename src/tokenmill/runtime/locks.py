"""A lock for objects that a forked process, such as a DataLoader's worker, goes on using."""

import os
import threading
from weakref import WeakSet


class RenewedLock:
    """Holds a lock that is replaced in a forked child, where its holder would never release it.

    What it guards has to be usable even if that holder stops half-way.
    """

    def __init__(self) -> None:
        self.current = threading.Lock()
        _all_locks.add(self)


def _renew_all() -> None:
    for lock in _all_locks:
        lock.current = threading.Lock()


_all_locks = WeakSet[RenewedLock]()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_all)
