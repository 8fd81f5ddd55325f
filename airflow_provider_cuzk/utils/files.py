"""Writing files so that a reader sees all of one or none of it."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from airflow_provider_cuzk.errors import MAKE_ROOM, DiskFullError
from airflow_provider_cuzk.utils.units import MiB, format_size

TEMPORARY_FILES = ".*.tmp"

_SPARE_BYTES = MiB
"""Extra disk space for the reports and locks that go with any large file."""


@contextmanager
def atomic_writer(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Yields a file that gets the name `path` if the block succeeds."""
    # Not mkstemp: its files are private, and containers read ours under another uid.
    temporary = path.with_name(f".{path.name[:50]}.{secrets.token_hex(6)}.tmp")
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        unnamed = _open_unnamed(path.parent)
        with unnamed or temporary.open("xb") as file:
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
            if unnamed:
                os.link(f"/proc/self/fd/{file.fileno()}", temporary.name, dst_dir_fd=directory)
        temporary.replace(path)
        if durable:
            os.fsync(directory)
    except OSError as error:
        if error.errno and not error.filename:  # A failed write does not say where.
            error.filename = str(path)
        raise
    finally:
        os.close(directory)
        temporary.unlink(missing_ok=True)


def _open_unnamed(directory: Path) -> BinaryIO | None:
    """Opens a file with no name, of which a killed writer leaves nothing.

    None on a file system that has no such files, like NFS.
    """
    with suppress(OSError):
        return os.fdopen(os.open(directory, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def atomic_write(path: Path, content: bytes | str, *, durable: bool = True) -> None:
    with atomic_writer(path, durable=durable) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def discard_partial_writes(path: Path) -> None:
    """Removes what killed writers of `path` left. The caller must keep live writers out."""
    for leftover in path.parent.glob(f".{path.name[:50]}.*.tmp"):
        leftover.unlink(missing_ok=True)


def fingerprint(path: Path) -> str:
    """A text that changes whenever the file does."""
    status = path.stat()
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def read_number(path: Path) -> int | None:
    with suppress(OSError, ValueError):
        return int(path.read_text())
    return None


def read_counters(path: Path) -> dict[str, int]:
    """Reads a file whose lines are a name and a number. Empty if the file cannot be read."""
    try:
        lines = [line.split() for line in path.read_text(errors="replace").splitlines()]
    except OSError:
        return {}
    return {words[0]: int(words[1]) for words in lines if words[1:] and words[1].isdecimal()}


def nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if each.exists())


def require_writable(directory: Path) -> None:
    """Raises the `OSError` that making the directory, or a file in it, would. It makes neither."""
    TemporaryFile(dir=nearest_existing(directory)).close()


def require_room(path: Path, size: int, what: str) -> None:
    """Raises unless the disk has `size` bytes to spare, so that work does not fail at its end."""
    free = shutil.disk_usage(nearest_existing(path)).free
    if free < size + _SPARE_BYTES:
        raise DiskFullError(
            f"{what} needs {format_size(size + _SPARE_BYTES)} in {path}, "
            f"and that disk has {format_size(free)} free",
            MAKE_ROOM,
        )
