"""The few calls that differ between POSIX and Windows."""

import errno
import hashlib
import mmap
import os
import platform
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO

READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)


def write_text(path: Path, text: str) -> None:
    """Write text as the same bytes on every system and in every locale."""
    path.write_bytes(text.encode())


def physical_memory() -> int:
    """Return the bytes of memory that the machine has."""
    if sys.platform == "win32":
        import ctypes

        kibibytes = ctypes.c_ulonglong(8 << 20)  # stays if the system cannot tell
        ctypes.windll.kernel32.GetPhysicallyInstalledSystemMemory(ctypes.byref(kibibytes))
        return kibibytes.value << 10
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def process_namespace() -> str:
    """Return a digest that two processes share if a process id means the same to both."""
    parts = [platform.node()]
    if sys.platform == "linux":  # where containers and machines may have the same name
        with suppress(OSError):
            parts.append(Path("/proc/sys/kernel/random/boot_id").read_text())
            parts.append(os.readlink("/proc/self/ns/pid"))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def is_running(pid: int) -> bool:
    """Tell whether a process may be running. On Windows, the answer is always yes."""
    if sys.platform == "win32":  # where `os.kill` would end it
        return True
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:  # it is another user's
        return True
    with suppress(OSError):  # a zombie has ended, though its parent has not asked yet
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:1] != [b"Z"]
    return True


def sync(path: Path) -> None:
    """Wait until a file, or a folder's entries, are on the disk."""
    if sys.platform == "win32" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems cannot
            raise
    finally:
        os.close(descriptor)


def write_back(path: Path, size: int) -> None:
    """Set the disk to work on a file's start, so that the next sync has little to wait for.

    The pages that it has already are given up, and are then the cheapest to write to.
    """
    if hasattr(os, "posix_fadvise"):
        with path.open("rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, size, os.POSIX_FADV_DONTNEED)


def read_at(file: IO[bytes], start: int, size: int) -> bytes:
    """Read up to `size` bytes, without moving the file's position."""
    if hasattr(os, "pread"):
        return os.pread(file.fileno(), size, start)
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as pages:
        return pages[start : start + size]
