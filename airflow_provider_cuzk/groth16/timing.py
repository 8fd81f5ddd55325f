"""Wall time by stage."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Timings:
    """Adds up the seconds of each named stage, and tells `on_stage` as each ends."""

    def __init__(self, on_stage: Callable[[str, float], None] = lambda *_: None) -> None:
        self.seconds: dict[str, float] = {}
        self._on_stage = on_stage

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        elapsed = time.perf_counter() - started
        self.seconds[name] = round(self.seconds.get(name, 0) + elapsed, 4)
        self._on_stage(name, elapsed)
