"""Within one prover, less urgent partitions pause while a more urgent one computes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from airflow_provider_cuzk.backends.base import Backend


@dataclass(eq=False)
class Seat:
    backend: Backend[Any]
    urgency: int
    most_others: int = 0


class Precedence:
    def __init__(self) -> None:
        self._seats: list[Seat] = []
        self._lock = threading.Lock()
        self._seen: list[tuple[Seat, int]] = []

    @contextmanager
    def computing(self, backend: Backend[Any], urgency: int) -> Iterator[Seat]:
        seat = Seat(backend, urgency)
        with self._lock:
            self._seats.append(seat)
            self._rearrange()
        try:
            yield seat
        finally:
            with self._lock:
                self._seats.remove(seat)
                self._rearrange()

    def is_advancing(self) -> bool:
        """False if partitions compute, and none has got any further since the last call."""
        with self._lock:
            before = self._seen
            self._seen = [(seat, seat.backend.progress()) for seat in self._seats]
            return not self._seen or self._seen != before

    def _rearrange(self) -> None:
        for seat in self._seats:
            seat.most_others = max(seat.most_others, len(self._seats) - 1)
            seat.backend.set_paused(any(other.urgency > seat.urgency for other in self._seats))
