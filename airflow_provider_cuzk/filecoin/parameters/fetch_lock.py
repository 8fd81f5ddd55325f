"""The lock that go-paramfetch, in Lotus and Curio, holds while it writes to the directory."""

import errno
import fcntl
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

log = logging.getLogger(__name__)

NAME = "fetch.lock"


@contextmanager
def fetch_lock(directory: Path) -> Iterator[None]:
    """A POSIX record lock, which `filelock`'s flock would not see, on a file that then goes."""
    path = directory / NAME
    if (descriptor := _try_lock(path)) is None:
        log.info("Waiting for another fetcher, which holds %s", path)
    while descriptor is None:
        time.sleep(0.2)
        descriptor = _try_lock(path)
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        os.close(descriptor)


def _try_lock(path: Path) -> int | None:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The last holder may have removed the file since we opened it.
        if os.path.samestat(os.fstat(descriptor), path.stat()):
            return descriptor
    except OSError as error:
        if error.errno not in (errno.EAGAIN, errno.EACCES, errno.ENOENT):
            os.close(descriptor)
            raise
    os.close(descriptor)
    return None
