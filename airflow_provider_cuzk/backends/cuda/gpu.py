"""One card, as its resident prover shares it between pipelines."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from airflow_provider_cuzk.backends.cuda import sources
from airflow_provider_cuzk.backends.cuda.arena import Arena
from airflow_provider_cuzk.backends.cuda.driver import Driver
from airflow_provider_cuzk.backends.cuda.lane import Lane
from airflow_provider_cuzk.backends.cuda.layout import Layout
from airflow_provider_cuzk.backends.cuda.memory import CardMemory, Room

IDLE_LANES = 2
"""How many lanes outlive their pipelines, for reuse: pinning is slow."""

_IDLE_SECONDS = 30
_POLL_SECONDS = 0.002


class Turns:
    """Lets one pipeline compute at a time: the first in line that is not paused."""

    def __init__(self) -> None:
        self._line: list[Callable[[], bool]] = []
        self._taken = False
        self._lock = threading.Lock()

    @property
    def is_free(self) -> bool:
        return not self._taken

    @contextmanager
    def take(self, is_paused: Callable[[], bool], check: Callable[[], None]) -> Iterator[None]:
        with self._lock:
            self._line.append(is_paused)
        try:
            while not self._try(is_paused):
                check()
                time.sleep(_POLL_SECONDS)
        finally:
            with self._lock:
                self._line.remove(is_paused)
        try:
            yield
        finally:
            self._taken = False

    def _try(self, is_paused: Callable[[], bool]) -> bool:
        with self._lock:
            if self._taken or next((e for e in self._line if not e()), None) is not is_paused:
                return False
            self._taken = True
            return True


class Gpu:
    """A card with its memory, its lanes, and the pipelines that wait for a turn on it."""

    def __init__(self, driver: Driver | None = None, layout: Layout | None = None) -> None:
        self.driver, self.layout = driver or Driver(), layout or Layout()
        self._card = CardMemory(self.driver)
        self.arena = Arena(self.driver, self._card, self.layout.foreign_bytes)
        self.express_lane: Lane | None = None
        """The lane for small proofs, with its own memory and streams that go before all others."""
        self.turns, self.express_turns = Turns(), Turns()
        self._idle_lanes: list[Lane] = []
        self._busy, self._idle_since = 0, float("inf")
        self._lock = threading.Lock()

    def compile(self) -> None:
        for module in sources.MODULES:
            self.driver.compile(module)

    def take_lane(self) -> Lane:
        with self._lock:
            if not self._busy:
                self._set_express_room_aside()
            lane = self._idle_lanes.pop() if self._idle_lanes else None
            lane = lane or Lane(self.driver, self.arena, self.layout)
            self._busy += 1
            return lane

    def return_lane(self, lane: Lane) -> None:
        with self._lock:
            self._busy, self._idle_since = self._busy - 1, time.monotonic()
            if len(self._idle_lanes) < IDLE_LANES:
                self._idle_lanes.append(lane)
                return
        lane.close()

    def give_back_if_idle(self, seconds: float = _IDLE_SECONDS) -> None:
        """Frees the arena's memory once no pipeline has run for so long."""
        with self._lock:
            if not self._busy and time.monotonic() - self._idle_since >= seconds:
                self._idle_since = float("inf")
                self.arena.give_back()

    def _set_express_room_aside(self) -> None:
        """Makes the express lane. If the card is too full now, a later pipeline tries again."""
        size = self.layout.express_bytes
        if not self.express_lane and size and (start := self._card.allocate(size)):
            arena = Arena(self.driver, Room(start, size))
            self.express_lane = Lane(self.driver, arena, self.layout, urgent=True)
            self.express_lane.headroom = size  # So that nothing is kept there.
