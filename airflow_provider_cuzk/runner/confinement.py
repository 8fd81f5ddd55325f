"""A worker's own limits: it adopts them, checks work against them, and keeps to them."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from airflow_provider_cuzk.errors import TooLargeError
from airflow_provider_cuzk.resources import cgroups
from airflow_provider_cuzk.resources.monitor import process_usage, worker_gauge
from airflow_provider_cuzk.runner.protocol import LIMIT_FILE_VARIABLE
from airflow_provider_cuzk.units import format_size

_WATCH_SECONDS = 0.02
_KILLED = 137


class Confinement:
    def __init__(self) -> None:
        named = os.environ.get(LIMIT_FILE_VARIABLE)
        self._limit_file = Path(named) if named else None
        self.gauge = worker_gauge(in_container=not named)

    def adopt(self, threads: int, cores: tuple[int, ...]) -> None:
        """Call it before the first kernel, which fixes the number of threads."""
        if allowed := set(cores) & os.sched_getaffinity(0):
            os.sched_setaffinity(0, allowed)
        os.environ.setdefault("RAYON_NUM_THREADS", str(min(threads, cgroups.usable_threads())))
        if self._limit_file:
            threading.Thread(target=self._police, args=[self._limit_file], daemon=True).start()

    def limit(self) -> cgroups.Limit:
        limits = [cgroups.effective_memory()]
        if self._limit_file and (own := _read_limit(self._limit_file)):
            limits.append(cgroups.Limit(own, "its reservation"))
        return min(limits)

    def require_room(self, estimate_bytes: int) -> None:
        """A parent cgroup may be tighter than the limit that the launcher asked for."""
        limit = self.limit()
        if estimate_bytes > limit.bytes:
            raise TooLargeError(
                f"the work needs {format_size(estimate_bytes)}, and its worker is limited to "
                f"{format_size(limit.bytes)} by {limit.source}",
                "Raise that limit, and set total_budget no higher than it.",
            )

    @staticmethod
    def _police(limit_file: Path) -> None:
        """RLIMIT_DATA would count address space, of which CUDA and threads take much unused."""
        while True:
            # Use first: a limit is raised before the work that needs it arrives.
            usage, limit = process_usage(), _read_limit(limit_file)
            if usage and limit and usage.private_bytes > limit:
                with suppress(OSError):
                    limit_file.with_suffix(".oom").touch()
                os._exit(_KILLED)
            time.sleep(_WATCH_SECONDS)


def _read_limit(path: Path) -> int | None:
    with suppress(OSError, ValueError):
        return int(path.read_text())
    return None
