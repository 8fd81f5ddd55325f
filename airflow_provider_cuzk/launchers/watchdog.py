"""Watches over a runner: relays its log, notices a hang, and explains its death."""

import queue
import signal
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from airflow_provider_cuzk.errors import (
    CuzkError,
    HungError,
    KilledError,
    LaunchError,
    OutOfMemoryError,
)
from airflow_provider_cuzk.launchers.base import RunnerHandle
from airflow_provider_cuzk.launchers.trace import Trace
from airflow_provider_cuzk.runner.heartbeat import last_heartbeat
from airflow_provider_cuzk.runner.protocol import OUT_OF_MEMORY_STATUS
from airflow_provider_cuzk.utils.logs import Log
from airflow_provider_cuzk.utils.units import format_size

_FIRST_LINES, _LAST_LINES = 500, 20
_DRAIN_SECONDS = 15
_KILLED = 128 + signal.SIGKILL, -signal.SIGKILL
"""The status of a container, and that of a plain process."""


class HeartbeatWatch:
    def __init__(self, path: Path, patience: float) -> None:
        self._path, self.patience = path, patience
        self.beat, self._changed_at = last_heartbeat(path), time.monotonic()

    def has_stopped(self) -> bool:
        """Call it often. It goes by changes, since a file's time misleads after a suspend."""
        if (beat := last_heartbeat(self._path)) and beat != self.beat:
            self.beat, self._changed_at = beat, time.monotonic()
        return time.monotonic() - self._changed_at > self.patience


class Watchdog:
    def __init__(
        self, runner: RunnerHandle, heartbeat: HeartbeatWatch, trace: Trace | None = None
    ) -> None:
        self.runner, self._heartbeat, self._trace = runner, heartbeat, trace

    def require_heartbeat(self) -> None:
        """Call it often. It kills a runner whose heartbeat has stopped."""
        if self._look():
            self.runner.kill()
            raise HungError(
                f"{self.runner.description} made no progress for {self._heartbeat.patience:g} s, "
                "so it was killed",
                "If this recurs, check the device.",
            )

    def death(self) -> CuzkError:
        """Why the runner ended without an outcome, when we did not stop it."""
        self._look()
        name, beat = self.runner.description, self._heartbeat.beat
        ended, limit = self.runner.wait(), self.runner.memory_limit()
        sample = f"its last sample was {format_size(beat.private_bytes)}" if beat else "no sample"
        if ended is None:
            return LaunchError(f"{name} ended with no result; {sample}")
        by_kernel = ended.out_of_memory and ended.status not in (0, OUT_OF_MEMORY_STATUS)
        if limit and (by_kernel or ended.status == OUT_OF_MEMORY_STATUS):
            return OutOfMemoryError(
                f"{name} was killed at its memory limit of {format_size(limit)}; {sample}",
                "Any further try asks for more."
                + " If the sample is far lower, the host or a parent cgroup ran out." * by_kernel,
            )
        # With the systemd driver, Docker does not always learn that the kernel was short of memory.
        return (KilledError if ended.status in _KILLED else LaunchError)(
            f"{name} ended with status {ended.status} and no result",
            "Its log is above.",
        )

    def _look(self) -> bool:
        has_stopped = self._heartbeat.has_stopped()
        if self._trace and self._heartbeat.beat:
            self._trace.note(self._heartbeat.beat, self.runner.memory_limit())
        return has_stopped


class LogRelay:
    """Reads in a thread, since a stream may stall or never end. Of a flood it keeps both ends."""

    def __init__(self, runner: RunnerHandle, log: Log) -> None:
        self._runner, self._log = runner, log
        # A SimpleQueue waits for ever if a signal handler, like `on_kill`, outlasts its timeout.
        self._first: queue.Queue[str | None] = queue.Queue()
        self._last: deque[str] = deque(maxlen=_LAST_LINES)
        self._count = 0
        self.has_ended = False
        threading.Thread(target=self._read, daemon=True).start()

    def relay(self, seconds: float) -> None:
        """Passes lines on for so long, or until the log ends."""
        until = time.monotonic() + seconds
        with suppress(queue.Empty):
            while (line := self._first.get(timeout=max(0, until - time.monotonic()))) is not None:
                self._log(line)
            self.has_ended = True

    def finish(self, check: Callable[[], None]) -> None:
        """On a busy host the log can lag well behind its runner."""
        until = time.monotonic() + _DRAIN_SECONDS
        while not self.has_ended and time.monotonic() < until:
            check()
            self.relay(0.1)
        last = self._last.copy()
        if (omitted := self._count - _FIRST_LINES - len(last)) > 0:
            self._log(f"({omitted} lines left out)")
        for line in last:
            self._log(line)

    def _read(self) -> None:
        try:
            for line in self._runner.log():
                self._count += 1
                (self._first.put if self._count <= _FIRST_LINES else self._last.append)(line)
        finally:
            self._first.put(None)
