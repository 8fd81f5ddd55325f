"""Watches over a runner: relays its log, notices a hang, and explains its death."""

import logging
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
from airflow_provider_cuzk.runner.protocol import OUT_OF_MEMORY_STATUS, Heartbeat
from airflow_provider_cuzk.utils.units import format_size

log = logging.getLogger(__name__)

_FIRST_LINES, _LAST_LINES = 500, 20
_DRAIN_SECONDS = 15
_KILLED = 128 + signal.SIGKILL, -signal.SIGKILL
"""The status of a container, and that of a plain process."""


class Watchdog:
    """Follows a runner's heartbeat. `find` gives the runner, and is called only when needed."""

    def __init__(
        self,
        find: Callable[[], RunnerHandle | None],
        heartbeat: Path,
        timeout: float,
        trace: Trace | None = None,
    ) -> None:
        self._find, self._path, self._timeout, self._trace = find, heartbeat, timeout, trace
        self._last: Heartbeat | None = None
        self._changed_at = time.monotonic()

    def backdate(self) -> "Watchdog":
        """Counts from the file's own time, for a caller that looks only once.

        Others count from the changes that they see, since that time misleads after a suspend.
        """
        self._look()
        with suppress(FileNotFoundError):
            self._changed_at -= time.time() - self._path.stat().st_mtime
        return self

    def kill_if_hung(self) -> HungError | None:
        """Kills the runner if its heartbeat has stopped, and returns the error that says so."""
        self._look()
        if time.monotonic() - self._changed_at <= self._timeout:
            return None
        self._changed_at = time.monotonic()
        if not (runner := self._find()):
            return None
        runner.kill()
        return HungError(
            f"{runner.description} made no progress for {self._timeout:g} s, so it was killed",
            "If this recurs, check the device.",
        )

    def require_heartbeat(self) -> None:
        if error := self.kill_if_hung():
            raise error

    def death(self, runner: RunnerHandle) -> CuzkError:
        """Says why the runner ended without an outcome, when we did not stop it."""
        self._look()
        name, last = runner.description, self._last
        ended, limit = runner.wait(), runner.memory_limit()
        sample = f"its last sample was {format_size(last.private_bytes)}" if last else "no sample"
        if ended is None:
            return LaunchError(f"{name} ended with no result; {sample}")
        by_kernel = ended.out_of_memory and ended.status not in (0, OUT_OF_MEMORY_STATUS)
        if limit and (by_kernel or ended.status == OUT_OF_MEMORY_STATUS):
            remedy = "Any further try asks for more."
            if by_kernel:
                remedy += " If the sample is far lower, the host or a parent cgroup ran out."
            return OutOfMemoryError(
                f"{name} was killed at its memory limit of {format_size(limit)}; {sample}", remedy
            )
        # With the systemd driver, Docker does not always learn that the kernel was short of memory.
        return (KilledError if ended.status in _KILLED else LaunchError)(
            f"{name} ended with status {ended.status} and no result",
            "Its log is above.",
        )

    def _look(self) -> None:
        if (latest := last_heartbeat(self._path)) and latest != self._last:
            self._last, self._changed_at = latest, time.monotonic()
            if self._trace and (runner := self._find()):
                self._trace.note(latest, runner.memory_limit())


class LogRelay:
    """Copies a runner's log into ours. Of a flood it keeps both ends.

    It reads in a thread, since a stream may stall or never end.
    """

    def __init__(self, runner: RunnerHandle) -> None:
        self._runner = runner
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
                log.info(line)
            self.has_ended = True

    def finish(self, check: Callable[[], None]) -> None:
        """Passes on the rest. On a busy host the log can lag well behind its runner."""
        until = time.monotonic() + _DRAIN_SECONDS
        while not self.has_ended and time.monotonic() < until:
            check()
            self.relay(0.1)
        last = self._last.copy()
        if (omitted := self._count - _FIRST_LINES - len(last)) > 0:
            log.info("(%d lines left out)", omitted)
        for line in last:
            log.info(line)

    def _read(self) -> None:
        try:
            for line in self._runner.log():
                self._count += 1
                (self._first.put if self._count <= _FIRST_LINES else self._last.append)(line)
        finally:
            self._first.put(None)
