"""File locks whose waiters can give up."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def locked(path: Path, on_wait: Callable[[], None]) -> Iterator[None]:
    """Calls `on_wait` often while someone else has the lock. It may raise to give up."""
    lock = FileLock(path)
    while not lock.is_locked:
        with suppress(Timeout):
            lock.acquire(timeout=0.1, poll_interval=0.01)
            break
        on_wait()
    try:
        yield
    finally:
        lock.release()
