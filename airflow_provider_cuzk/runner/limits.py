"""A runner's own limits: it adopts them, checks work against them, and keeps to them."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from airflow_provider_cuzk.errors import TooLargeError
from airflow_provider_cuzk.resources import cgroups
from airflow_provider_cuzk.resources.usage import process_usage, runner_gauge
from airflow_provider_cuzk.runner.heartbeat import HeartbeatFile
from airflow_provider_cuzk.runner.protocol import LIMIT_FILE_VARIABLE, OUT_OF_MEMORY_STATUS
from airflow_provider_cuzk.utils.files import read_number
from airflow_provider_cuzk.utils.units import MiB, format_size

_WATCH_SECONDS = 0.05
_CODE_BYTES = 24 * MiB


class Limits:
    """Keeps this runner to its memory and its cores, and writes its heartbeat."""

    def __init__(self, heartbeat: Path) -> None:
        named = os.environ.get(LIMIT_FILE_VARIABLE)
        self._limit_file = Path(named) if named else None
        self._cgroup = cgroups.find("memory")
        self._heartbeat = HeartbeatFile(heartbeat)
        self.gauge = runner_gauge(None if named else self._cgroup)
        self.is_advancing: Callable[[], bool] = lambda: True
        """Whether the work is making progress. The heartbeat stops while this is false."""

    def adopt(self, threads: int, cores: tuple[int, ...]) -> None:
        """Applies the limits on cores and threads, and starts watching memory.

        Call it before the first kernel, which fixes the number of threads.
        """
        if allowed := set(cores) & os.sched_getaffinity(0):
            os.sched_setaffinity(0, allowed)
        os.environ.setdefault("RAYON_NUM_THREADS", str(min(threads, cgroups.usable_threads())))
        threading.Thread(target=self._enforce, daemon=True).start()

    def limit(self) -> cgroups.Limit:
        """The tightest limit on this runner's memory."""
        limits = [cgroups.least_memory(self._cgroup)]
        if self._limit_file and (own := read_number(self._limit_file)):
            limits.append(cgroups.Limit(own, "its reservation"))
        return min(limits)

    def require_room(self, estimate_bytes: int) -> None:
        """Raises if the work cannot fit.

        A parent cgroup may be tighter than the launcher's limit.
        """
        limit = self.limit()
        if estimate_bytes > limit.bytes:
            raise TooLargeError(
                f"the work needs {format_size(estimate_bytes)}, and its runner is limited to "
                f"{format_size(limit.bytes)} by {limit.source}",
                "Raise that limit, and set total_budget no higher than it.",
            )

    def _private_limit(self) -> int | None:
        if self._limit_file:
            return read_number(self._limit_file)
        limit = min(self._cgroup.memory_limits(), default=None) if self._cgroup else None
        return limit.bytes - _CODE_BYTES if limit else None

    def _enforce(self) -> None:
        """Writes heartbeats, and ends the process once it passes its memory limit.

        Just under a cgroup's limit the kernel kills nothing: it evicts our code, for ever.

        For a plain process, RLIMIT_DATA would count address space, which CUDA takes by the tens of
        gigabytes.
        """
        while True:
            # Use first: a limit is raised before the work that needs it arrives.
            usage, limit = process_usage(), self._private_limit()
            used = usage.private_bytes if usage else 0
            if self.is_advancing():
                self._heartbeat.beat(used)
            if limit and used > limit:
                print(f"Out of memory at {format_size(used)}", flush=True)
                if self._limit_file:
                    with suppress(OSError):
                        self._limit_file.with_suffix(".oom").touch()
                os._exit(OUT_OF_MEMORY_STATUS)
            time.sleep(_WATCH_SECONDS)
