"""A file in which a runner shows that it is alive, and how much memory it last had."""

import os
import time
from contextlib import suppress
from pathlib import Path

from airflow_provider_cuzk.runner.protocol import VERSION, Heartbeat

_BEAT_SECONDS = 1


class HeartbeatFile:
    def __init__(self, path: Path) -> None:
        self._path, self._last, self._written_at = path, Heartbeat(0, 0), -float("inf")

    def beat(self, private_bytes: int) -> None:
        """Writes a heartbeat if a second has passed since the last, or if memory has grown."""
        grown = private_bytes > 1.03 * self._last.private_bytes
        if grown or time.monotonic() - self._written_at > _BEAT_SECONDS:
            self._last = Heartbeat(self._last.number + 1, private_bytes)
            self._written_at = time.monotonic()
            # In place and of one length, so that it goes on when the disk is full.
            with suppress(OSError):
                file = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o644)
                with os.fdopen(file, "wb") as stream:
                    stream.write(b"%20d %20d %4d" % self._last)


def last_heartbeat(path: Path) -> Heartbeat | None:
    with suppress(OSError, ValueError, TypeError):
        if (heartbeat := Heartbeat(*map(int, path.read_bytes().split()))).version == VERSION:
            return heartbeat
    return None
