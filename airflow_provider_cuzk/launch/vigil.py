"""Watches over a worker: relays its log, notices a hang, and explains its death."""

import queue
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from airflow_provider_cuzk.errors import CuzkError, HungError, LaunchError, OutOfMemoryError
from airflow_provider_cuzk.launch.base import Worker
from airflow_provider_cuzk.runner.partition import Log
from airflow_provider_cuzk.runner.protocol import OUT_OF_MEMORY_STATUS
from airflow_provider_cuzk.runner.pulse import last_beat
from airflow_provider_cuzk.units import format_size

_FIRST_LINES, _LAST_LINES = 500, 20
_DRAIN_SECONDS = 3


class Vigil:
    def __init__(self, worker: Worker, pulse: Path, patience: float) -> None:
        self.worker, self._pulse, self._patience = worker, pulse, patience
        self._beat, self._changed_at = last_beat(pulse), time.monotonic()

    def require_pulse(self) -> None:
        """Call it often. It kills a worker whose pulse has stopped."""
        if (beat := last_beat(self._pulse)) != self._beat:
            self._beat, self._changed_at = beat, time.monotonic()
        elif time.monotonic() - self._changed_at > self._patience:
            self.worker.kill()
            raise HungError(
                f"{self.worker.description} made no progress for {self._patience:g} s, "
                "so it was killed",
                "The next try starts another. If this recurs, check the device and the disks.",
            )

    def death(self) -> CuzkError:
        """Why the worker ended without an outcome, when we did not stop it."""
        name, beat = self.worker.description, last_beat(self._pulse) or self._beat
        ended, limit = self.worker.wait(), self.worker.memory_limit()
        if ended is None:
            return LaunchError(f"{name} ended with no result", "The next try starts another.")
        if limit and (
            ended.status == OUT_OF_MEMORY_STATUS or (ended.out_of_memory and ended.status)
        ):
            sample = (
                f"last sample was {format_size(beat.private_bytes)}" if beat else "start failed"
            )
            return OutOfMemoryError(
                f"{name} was killed at its memory limit of {format_size(limit)}; its {sample}",
                "The next try asks for more.",
            )
        return LaunchError(
            f"{name} ended with status {ended.status} and no result",
            "Its log is above. The next try starts another.",
        )


class LogRelay:
    """Reads in a thread, since a stream may stall or never end. Of a flood it keeps both ends."""

    def __init__(self, worker: Worker, log: Log) -> None:
        self._worker, self._log = worker, log
        self._first: queue.SimpleQueue[str | None] = queue.SimpleQueue()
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

    def finish(self) -> None:
        if not self.has_ended:
            self.relay(_DRAIN_SECONDS)
        last = self._last.copy()
        if (omitted := self._count - _FIRST_LINES - len(last)) > 0:
            self._log(f"({omitted} lines left out)")
        for line in last:
            self._log(line)

    def _read(self) -> None:
        try:
            for line in self._worker.log():
                self._count += 1
                (self._first.put if self._count <= _FIRST_LINES else self._last.append)(line)
        finally:
            self._first.put(None)
