"""Names a process so that a later one with the same pid is never taken for it."""

from contextlib import suppress
from typing import NamedTuple

import psutil


class ProcessId(NamedTuple):
    pid: int
    started: int
    """In hundredths of a second since the boot, which setting the clock does not change."""

    @classmethod
    def of(cls, pid: int) -> "ProcessId":
        """Of a process that has ended already, it gives an id that `find` never finds."""
        with suppress(psutil.NoSuchProcess):
            return cls(pid, _started(psutil.Process(pid)))
        return cls(pid, -1)

    def find(self) -> psutil.Process | None:
        """The process, for as long as it runs."""
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(self.pid)
            if _started(process) == self.started and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None


def _started(process: psutil.Process) -> int:
    booted = psutil.boot_time()
    return round(100 * (process.create_time() - booted))
