"""Filecoin's digest of a parameter file, and a memory of it: a mainnet file takes a minute."""

import hashlib
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from airflow_provider_cuzk.utils.files import atomic_write, fingerprint
from airflow_provider_cuzk.utils.locks import locked
from airflow_provider_cuzk.utils.units import format_size

Progress = Callable[[str, int | None], AbstractContextManager[Callable[[int], None]]]
"""Takes a description and a total, and yields a function that hears of each amount done."""

_PIECE = 1 << 23


def unseen(_description: str, _total: int | None) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda _: None)


def bytes_digest(data: bytes) -> str:
    """BLAKE2b-512 cut to 16 bytes, which differs from BLAKE2b-128."""
    return hashlib.blake2b(data).hexdigest()[:32]


def file_digest(
    path: Path, check: Callable[[], None] = lambda: None, progress: Progress = unseen
) -> str:
    """Leaves no long file in the page cache, where the wrong cgroup would pay for it."""
    hasher, size = hashlib.blake2b(), path.stat().st_size
    shown = progress if size > _PIECE else unseen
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
    path: Path, memory: Path, check: Callable[[], None] = lambda: None, progress: Progress = unseen
) -> str:
    """`file_digest`, computed once for an unchanged file."""
    note = _note(path, memory)
    with locked(note.with_suffix(".lock"), check):
        current = fingerprint(path)
        with suppress(OSError, ValueError):
            noted, digest = note.read_text().split()
            if noted == current:
                return digest
        digest = file_digest(path, check, progress)
        atomic_write(note, f"{current} {digest}")
        return digest


def remember(path: Path, memory: Path, digest: str) -> None:
    """For a file that was hashed under another name a moment ago."""
    atomic_write(_note(path, memory), f"{fingerprint(path)} {digest}")


def forget(path: Path, memory: Path) -> None:
    _note(path, memory).unlink(missing_ok=True)


def short_name(name: str) -> str:
    """Official names have up to 160 characters, which would leave no room for a progress bar."""
    family, found, rest = name.partition("-merkletree-")
    circuit, _, extension = rest.rpartition("-")[2].partition(".")
    return f"{family}-...-{circuit[:8]}.{extension}" if found else name


def _note(path: Path, memory: Path) -> Path:
    memory.mkdir(parents=True, exist_ok=True)
    return memory / hashlib.sha256(bytes(path.resolve())).hexdigest()
