"""Filecoin's digest of a parameter file, and a cache of it: a mainnet file takes a minute."""

import hashlib
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from airflow_provider_cuzk.utils.files import atomic_write, fingerprint
from airflow_provider_cuzk.utils.locks import locked
from airflow_provider_cuzk.utils.units import format_size

Progress = Callable[[str, int | None], AbstractContextManager[Callable[[int], None]]]
"""Shows progress: takes a description and a total, and yields a function to report amounts to."""

_PIECE = 1 << 23


def no_progress(
    _description: str, _total: int | None
) -> AbstractContextManager[Callable[[int], None]]:
    """A `Progress` that shows nothing."""
    return nullcontext(lambda _: None)


def bytes_digest(data: bytes) -> str:
    """Filecoin's digest: BLAKE2b-512 cut to 16 bytes, which differs from BLAKE2b-128."""
    return hashlib.blake2b(data).hexdigest()[:32]


def file_digest(
    path: Path, check: Callable[[], None] = lambda: None, progress: Progress = no_progress
) -> str:
    """Computes Filecoin's digest of a file.

    It leaves no long file in the page cache, where the wrong cgroup would pay for it.
    """
    hasher, size = hashlib.blake2b(), path.stat().st_size
    shown = progress if size > _PIECE else no_progress
    with (
        path.open("rb") as file,
        shown(f"Hashing {short_name(path.name)} ({format_size(size)})", size) as advance,
    ):
        while piece := file.read(_PIECE):
            check()
            hasher.update(piece)
            advance(len(piece))
            if len(piece) == _PIECE:
                os.posix_fadvise(
                    file.fileno(), file.tell() - _PIECE, _PIECE, os.POSIX_FADV_DONTNEED
                )
    return hasher.hexdigest()[:32]


def remembered_digest(
    path: Path,
    cache: Path,
    check: Callable[[], None] = lambda: None,
    progress: Progress = no_progress,
) -> str:
    """A file's digest, computed once and kept under `cache` while the file is unchanged."""
    note = _note(path, cache)
    with locked(note.with_suffix(".lock"), check):
        current = fingerprint(path)
        with suppress(OSError, ValueError):
            noted, digest = note.read_text().split()
            if noted == current:
                return digest
        digest = file_digest(path, check, progress)
        atomic_write(note, f"{current} {digest}")
        return digest


def remember(path: Path, cache: Path, digest: str) -> None:
    """Records the digest of a file that was hashed under another name a moment ago."""
    atomic_write(_note(path, cache), f"{fingerprint(path)} {digest}")


def forget(path: Path, cache: Path) -> None:
    _note(path, cache).unlink(missing_ok=True)


def short_name(name: str) -> str:
    """Shortens a file's name to leave room for a progress bar.

    Official ones have up to 160 characters.
    """
    family, found, rest = name.partition("-merkletree-")
    circuit, _, extension = rest.rpartition("-")[2].partition(".")
    return f"{family}-...-{circuit[:8]}.{extension}" if found else name


def _note(path: Path, cache: Path) -> Path:
    cache.mkdir(parents=True, exist_ok=True)
    return cache / hashlib.sha256(bytes(path.resolve())).hexdigest()
