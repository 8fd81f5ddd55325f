"""Writing files so that a reader sees all of one or none of it."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def publishing(path: Path) -> Iterator[BinaryIO]:
    """Yields a temporary file that is synced and renamed to `path` if the block succeeds."""
    # Not mkstemp: its files are private, and containers read ours under another uid.
    temporary = path.with_name(f".{path.name[:200]}.{secrets.token_hex(6)}.tmp")
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)


def publish(path: Path, content: bytes | str) -> None:
    with publishing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def discard_unpublished(path: Path) -> None:
    """Removes what killed writers of `path` left. The caller must keep live writers out."""
    for leftover in path.parent.glob(f".{path.name[:200]}.*.tmp"):
        leftover.unlink(missing_ok=True)


def stamp(path: Path) -> str:
    """A text that changes whenever the file does."""
    status = path.stat()
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
