"""Samples memory while work runs."""

import os
import threading
import time
from collections.abc import Callable
from pathlib import Path

from airflow_provider_cuzk.resources.cgroups import Cgroup, Usage
from airflow_provider_cuzk.utils.files import read_counters

Gauge = Callable[[], Usage | None]

_INTERVAL = 0.02
_MAX_POINTS = 240


def process_usage(pid: int | str = "self") -> Usage | None:
    """None once the process has ended. RSS would not do: it counts the mapped parameters."""
    status = read_counters(Path(f"/proc/{pid}/status"))
    if "RssAnon:" not in status:
        return None
    private = sum(status[name] for name in ("RssAnon:", "RssShmem:", "VmPTE:"))
    return Usage(1024 * private, 1024 * status["RssFile:"])


def runner_gauge(cgroup: Cgroup | None) -> Gauge:
    """`cgroup` is the runner's own, if it has one to itself."""
    return cgroup.usage if cgroup and cgroup.usage() else process_usage


class GrowthGauge:
    """For a step inside a larger process: what that has gained, plus the step's children."""

    def __init__(self) -> None:
        self.children: list[int] = []
        self._before = 0
        self._before = self().private_bytes

    def __call__(self) -> Usage:
        own, *others = (process_usage(pid) or Usage(0, 0) for pid in (os.getpid(), *self.children))
        grown = max(0, own.private_bytes - self._before)
        return Usage(grown + sum(each.private_bytes for each in others), 0)


def disk_bytes_read() -> int:
    return read_counters(Path("/proc/self/io")).get("read_bytes:", 0)


class MemoryMonitor:
    """`series` has seconds, private and cached bytes. It is thinned, keeping the highs."""

    def __init__(self, gauge: Gauge) -> None:
        self.series: list[tuple[float, int, int]] = []
        self._gauge, self._started, self._step = gauge, time.monotonic(), 0.1
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    @property
    def peak(self) -> int:
        return max((private for _, private, _ in self.series), default=0)

    def __enter__(self) -> "MemoryMonitor":
        self._sample()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        self._sample()

    def _watch(self) -> None:
        while not self._done.wait(_INTERVAL):
            self._sample()

    def _sample(self) -> None:
        if usage := self._gauge():
            seconds = round(time.monotonic() - self._started, 3)
            self._add((seconds, usage.private_bytes, usage.cache_bytes))
        if len(self.series) > _MAX_POINTS:
            points, self.series, self._step = self.series, [], 2 * self._step
            for point in points:
                self._add(point)

    def _add(self, point: tuple[float, int, int]) -> None:
        if self.series and point[0] // self._step == self.series[-1][0] // self._step:
            self.series[-1] = max(self.series[-1], point, key=lambda each: each[1])
        else:
            self.series.append(point)
