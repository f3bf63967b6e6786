"""A lock between processes, which the system lifts when its holder ends, however it ends."""

import errno
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform == "win32":
    import msvcrt

    def _take(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _take(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


_PAUSE_S = 0.02


class Busy(Exception):
    """Another process holds the lock."""


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[bool]:
    """Holds the file `path`, which exists only meanwhile. Gives False on a file system that has no locks."""
    while not (attempt := _attempt(path)):
        if not wait:
            raise Busy
        time.sleep(_PAUSE_S)
    descriptor, held = attempt
    try:
        yield held
    finally:
        # Windows removes no open file. Elsewhere it must go first, or the next holder's file would be removed.
        if sys.platform == "win32":
            os.close(descriptor)
        with suppress(OSError):
            path.unlink()
        if sys.platform != "win32":
            os.close(descriptor)


def _attempt(path: Path) -> tuple[int, bool] | None:
    path.parent.mkdir(parents=True, exist_ok=True)  # at each attempt: a holder that failed removes its empty folder
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        _take(descriptor)
        if os.path.samestat(os.fstat(descriptor), os.stat(path)):  # or its holder has just removed it
            return descriptor, True
    except OSError as error:
        if error.errno not in (errno.EAGAIN, errno.EACCES, errno.ENOENT, errno.ESTALE):
            return descriptor, False
    os.close(descriptor)
    return None
