"""Where an arena's blocks come from: the card, or a room that was set aside on it."""

from typing import Protocol

from airflow_provider_cuzk.backends.cuda.driver import Driver, Pointer
from airflow_provider_cuzk.utils.units import MiB

SLACK_BYTES = 64 * MiB
"""The driver rounds allocations up, and needs some room of its own."""

_ALIGNMENT = 512


class Memory(Protocol):
    def free_bytes(self) -> int: ...

    def allocate(self, size: int) -> Pointer | None: ...

    def free(self, pointer: Pointer) -> None: ...


class CardMemory:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver

    def free_bytes(self) -> int:
        return self._driver.free_bytes() - SLACK_BYTES

    def allocate(self, size: int) -> Pointer | None:
        """Asks what is free first: sealing may share the card."""
        return self._driver.allocate(size) if size <= self.free_bytes() else None

    def free(self, pointer: Pointer) -> None:
        self._driver.free(pointer)


class Room:
    """First fit within one allocation. The driver's own free would wait for the whole card."""

    def __init__(self, start: Pointer, size: int) -> None:
        self._start, self._size = start, size
        self._taken: dict[int, int] = {}

    def free_bytes(self) -> int:
        return self._size - sum(self._taken.values())

    def allocate(self, size: int) -> Pointer | None:
        size, at = -(-size // _ALIGNMENT) * _ALIGNMENT, 0
        for offset, length in [*sorted(self._taken.items()), (self._size, 0)]:
            if offset - at >= size:
                self._taken[at] = size
                return self._start + at
            at = offset + length
        return None

    def free(self, pointer: Pointer) -> None:
        del self._taken[pointer.address - self._start.address]
