"""Samples this process's private memory while work runs."""

import threading
from pathlib import Path
from types import TracebackType

_INTERVAL = 0.05


def private_bytes() -> int:
    """Memory that the kernel cannot reclaim. RSS would count the mapped parameters too."""
    lines = Path("/proc/self/status").read_text().splitlines()
    wanted = ("RssAnon:", "RssShmem:", "VmPTE:")
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(wanted))


class MemoryMonitor:
    def __init__(self) -> None:
        self.peak = private_bytes()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "MemoryMonitor":
        self._thread.start()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._done.set()
        self._thread.join()

    def _watch(self) -> None:
        while not self._done.wait(_INTERVAL):
            self.peak = max(self.peak, private_bytes())
