"""The limits and the use that cgroups report: v1, v2 or hybrid, nested, in any namespace."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from airflow_provider_cuzk.resources import ram
from airflow_provider_cuzk.utils.files import read_counters, read_number

_UNLIMITED = 1 << 62
"""v1 says "no limit" with a number just below 2^63, which depends on the page size."""


@dataclass(frozen=True, order=True)
class Limit:
    bytes: int
    source: str


@dataclass(frozen=True)
class Usage:
    private_bytes: int
    """What cannot be reclaimed: anonymous, pinned and kernel memory."""
    cache_bytes: int


@dataclass(frozen=True)
class Cgroup:
    """A process's place in the hierarchy of one controller."""

    version: int
    directory: Path
    top: Path
    """The mount point. Ancestors above it cannot be seen."""

    def lineage(self) -> list[Path]:
        above = [each for each in self.directory.parents if each.is_relative_to(self.top)]
        return [self.directory, *above]

    @property
    def hides_parents(self) -> bool:
        """Only the real root of v2 has no `memory.max`. v1 tells of its parents' limits anyway."""
        return self.version == 2 and (self.top / "memory.max").exists()

    def memory_limits(self) -> Iterator[Limit]:
        names = ("memory.max", "memory.high") if self.version == 2 else ("memory.limit_in_bytes",)
        for directory in self.lineage():
            for name in names:
                if (value := read_number(directory / name)) is not None and value < _UNLIMITED:
                    yield Limit(value, f"cgroup v{self.version} {directory / name}")
        stat = self.directory / "memory.stat"
        if (value := read_counters(stat).get("hierarchical_memory_limit", _UNLIMITED)) < _UNLIMITED:
            yield Limit(value, f"cgroup v1 hierarchical_memory_limit in {stat}")

    def cpu_quotas(self) -> Iterator[float]:
        names = ("cpu.max",) if self.version == 2 else ("cpu.cfs_quota_us", "cpu.cfs_period_us")
        for directory in self.lineage():
            with suppress(OSError, ValueError):  # Absent, or "max".
                text = " ".join((directory / name).read_text() for name in names)
                quota, period = map(int, text.split())
                if quota > 0 and period > 0:
                    yield quota / period

    def usage(self) -> Usage | None:
        """None once the cgroup is gone."""
        stat = read_counters(self.directory / "memory.stat")
        if not stat:
            return None
        # Pinned memory shows as shmem, which both versions count among the cached files.
        if self.version == 2:
            parts = ("kernel_stack", "pagetables", "slab")
            kernel = stat.get("kernel", sum(stat.get(name, 0) for name in parts))
            anonymous, shared, cached = (stat.get(name, 0) for name in ("anon", "shmem", "file"))
        else:
            kernel = read_number(self.directory / "memory.kmem.usage_in_bytes") or 0
            anonymous, shared, cached = (
                stat.get(f"total_{name}", 0) for name in ("rss", "shmem", "cache")
            )
        return Usage(anonymous + shared + kernel, cached - shared)


def find(controller: str, pid: int | str = "self", root: Path = Path("/")) -> Cgroup | None:
    """Where a v1 hierarchy has the controller, that one rules, even beside a v2 mount."""
    try:
        memberships = (root / f"proc/{pid}/cgroup").read_text(errors="replace").splitlines()
        mounts = list(_mounts(root))
    except OSError:
        return None
    paths: dict[int, PurePosixPath] = {}
    for _, controllers, name in (line.split(":", 2) for line in memberships):
        if not controllers or controller in controllers.split(","):
            paths[1 if controllers else 2] = PurePosixPath(name)
    for version, path in sorted(paths.items()):
        ours = [
            (base, point)
            for kind, options, base, point in mounts
            if (kind == "cgroup2" if version == 2 else kind == "cgroup" and controller in options)
        ]
        for base, point in ours:
            visible = path.is_relative_to(base) and ".." not in path.relative_to(base).parts
            if visible and (directory := point / path.relative_to(base)).is_dir():
                return Cgroup(version, directory, point)
        # Some runtimes mount the container's own cgroup, yet name it by its path on the host.
        if ours and pid == "self":
            return Cgroup(version, ours[0][1], ours[0][1])
    return None


def effective_memory(root: Path = Path("/")) -> Limit:
    """The least of the host's RAM and every limit over this process."""
    return least_memory(find("memory", root=root), root)


def least_memory(cgroup: Cgroup | None, root: Path = Path("/")) -> Limit:
    host = Limit(ram.usable_bytes(root), "host RAM")
    return min([host, *(cgroup.memory_limits() if cgroup else ())], key=lambda each: each.bytes)


def cpu_quota(root: Path = Path("/")) -> float | None:
    cgroup = find("cpu", root=root)
    return min(cgroup.cpu_quotas(), default=None) if cgroup else None


def usable_threads(root: Path = Path("/")) -> int:
    """The affinity mask follows the cpuset. The quota shows nowhere but in the cgroup."""
    cores = len(os.sched_getaffinity(0))
    return min(cores, math.ceil(cpu_quota(root) or cores))


def _mounts(root: Path) -> Iterator[tuple[str, list[str], PurePosixPath, Path]]:
    """Type, options, the cgroup at the mount's top, and the mount point."""
    for line in (root / "proc/self/mountinfo").read_text(errors="replace").splitlines():
        before, _, after = line.partition(" - ")
        if after.startswith("cgroup"):
            base, point = (
                re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field)
                for field in before.split()[3:5]
            )
            kind, *_, options = after.split()
            yield kind, options.split(","), PurePosixPath(base), root / point.lstrip("/")
