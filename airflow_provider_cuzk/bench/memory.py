"""The memory of a tree of processes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from airflow_provider_cuzk.resources.cgroups import Usage
from airflow_provider_cuzk.resources.usage import MemoryMonitor, process_usage


def _descendants(pid: int) -> list[int]:
    """psutil would read every process of the host, which is too slow for each sample."""
    children: list[int] = []
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                children += map(int, (thread / "children").read_text().split())
    return [each for child in children for each in (child, *_descendants(child))]


def tree_usage(*, with_self: bool = True) -> Usage:
    """This process's descendants, together. `cache_bytes` is what they have mapped of files."""
    pids = _descendants(os.getpid()) + ([os.getpid()] if with_self else [])
    uses = [use for pid in pids if (use := process_usage(pid))]
    return Usage(sum(use.private_bytes for use in uses), sum(use.cache_bytes for use in uses))


@contextmanager
def peaks_of_children() -> Iterator[dict[str, int]]:
    """Yields `private_bytes` and `mapped_bytes`, which are final when the block ends."""
    peaks = {"private_bytes": 0, "mapped_bytes": 0}

    def gauge() -> Usage:
        use = tree_usage(with_self=False)
        peaks["private_bytes"] = max(peaks["private_bytes"], use.private_bytes)
        peaks["mapped_bytes"] = max(peaks["mapped_bytes"], use.cache_bytes)
        return use

    with MemoryMonitor(gauge):
        yield peaks
