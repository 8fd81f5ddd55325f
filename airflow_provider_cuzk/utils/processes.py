"""Names a process so that a later one with the same pid is never taken for it."""

from contextlib import suppress
from typing import NamedTuple

import psutil


class ProcessId(NamedTuple):
    """A pid with its process's start time."""

    pid: int
    started: int
    """The start, in hundredths of a second since boot, which setting the clock does not change."""

    @classmethod
    def of(cls, pid: int) -> "ProcessId":
        """The id of the process with this pid. If that has ended, `find` never finds it."""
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
