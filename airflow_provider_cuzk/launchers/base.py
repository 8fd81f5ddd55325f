"""What both launchers offer: named runners that outlive whoever started them."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from airflow_provider_cuzk.resources.cgroups import Limit

RUNNER_MODULE = "airflow_provider_cuzk.runner"
RUNNER_ENVIRONMENT = {
    # numpy would start a thread for each of the host's cores, for algebra that we never use.
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONUNBUFFERED": "1",
    # glibc would otherwise learn to keep blocks of up to 32 MiB after they are freed.
    "MALLOC_MMAP_THRESHOLD_": str(1 << 20),
    # Smaller blocks stay for the next kernel, in the one heap that `malloc_trim` frees whole.
    "MALLOC_TRIM_THRESHOLD_": str(32 << 20),
    "MALLOC_ARENA_MAX": "1",
}

_MAX_LINE_BYTES = 4096


@dataclass(frozen=True)
class MemoryLimit:
    private_bytes: int
    cache_bytes: int = 0


@dataclass(frozen=True)
class LaunchOptions:
    name: str
    role: str
    spec: str
    memory: MemoryLimit
    writable: tuple[Path, ...]
    read_only: tuple[Path, ...] = ()
    cores: tuple[int, ...] = ()
    gpu_uuid: str = ""
    device_nodes: tuple[Path, ...] = ()
    reads_private_files: bool = False


@dataclass(frozen=True)
class Exit:
    status: int
    out_of_memory: bool = False


class RunnerHandle(Protocol):
    name: str
    description: str

    def is_running(self) -> bool: ...

    def age(self) -> float:
        """Seconds since it was made."""

    def log(self) -> Iterator[str]:
        """Every line from the start, until the runner ends."""

    def wait(self) -> Exit | None:
        """None if it has been removed, or if only its parent could tell."""

    def memory_limit(self) -> int | None: ...

    def set_memory_limit(self, memory: MemoryLimit) -> None: ...

    def kill(self) -> None: ...

    def remove(self) -> None:
        """Kills it if need be, and forgets it."""


class Launcher(Protocol):
    identity: str
    """Differs between launchers whose runners are not interchangeable."""
    home: Path
    """As whatever runs the runners sees it. Their names come from it."""

    def limits(self) -> list[Limit]:
        """What bounds the runners' memory, besides what bounds this process."""

    def start(self, options: LaunchOptions) -> RunnerHandle: ...

    def find(self, name: str) -> RunnerHandle | None: ...

    def runners(self) -> Sequence[RunnerHandle]:
        """All of this `home`, running or not."""

    def grant_access(self, directory: Path) -> None:
        """Lets runners write to a directory that this process made, and to its entries."""


def short_digest(*traits: object) -> str:
    """For the names of runners and sockets."""
    return hashlib.sha256(repr(traits).encode()).hexdigest()[:12]


def remove_all(launcher: Launcher) -> None:
    for runner in launcher.runners():
        runner.remove()


def lines_of(chunks: Iterable[bytes]) -> Iterator[str]:
    """Lines of bounded length, whatever the bytes."""
    pending = b""
    for chunk in chunks:
        *complete, pending = (pending + chunk).split(b"\n")
        if len(pending) > _MAX_LINE_BYTES:
            complete.append(pending)
            pending = b""
        for line in complete:
            yield line[:_MAX_LINE_BYTES].decode(errors="replace")
    if pending:
        yield pending.decode(errors="replace")
