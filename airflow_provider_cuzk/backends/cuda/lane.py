"""One pipeline's way onto the card: a stream to compute, and one to upload beside it."""

from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from airflow_provider_cuzk.backends.base import Bytes
from airflow_provider_cuzk.backends.cuda.arena import Arena, Block
from airflow_provider_cuzk.backends.cuda.driver import Driver, Event, Pointer
from airflow_provider_cuzk.backends.cuda.layout import Layout
from airflow_provider_cuzk.utils.units import MiB

_COPIERS = 4
"""One core cannot fill a pinned buffer as fast as PCIe empties it."""

_copiers = ThreadPoolExecutor(_COPIERS)


class Lane:
    def __init__(
        self, driver: Driver, arena: Arena, layout: Layout, *, urgent: bool = False
    ) -> None:
        self.driver, self.arena, self.layout = driver, arena, layout
        self.compute, self._uploads = (driver.stream(urgent=urgent) for _ in range(2))
        self.check: Callable[[], None] = lambda: None
        """Raises if the work has been cancelled."""
        self.operations = 0
        """Launches and copies so far."""
        self.headroom = 0
        """What kept blocks must leave free."""
        self._pinned: list[tuple[Bytes, Event | None]] = [
            (driver.allocate_pinned(layout.pinned_bytes), None) for _ in range(2)
        ]

    def close(self) -> None:
        self.finish()
        while self._pinned:
            self.driver.free_pinned(self._pinned.pop()[0])

    def finish(self) -> None:
        self.driver.finish(self.driver.record(self.compute))

    def launch(
        self,
        kernel: str,
        threads: int,
        *arguments: Block | Pointer | int | None,
        block: int | None = None,
    ) -> None:
        self.check()
        self.operations += 1
        self.arena.note_returns()
        plain = (each.pointer if isinstance(each, Block) else each for each in arguments)
        self.driver.launch(self.compute, kernel, threads, *plain, block=block)

    def empty(self, size: int) -> Block:
        return self.arena.allocate(size, self.compute)

    def zeros(self, size: int) -> Block:
        block = self.empty(size)
        self.driver.zero(self.compute, block.pointer, size)
        return block

    def download(self, block: Block, size: int) -> Bytes:
        return self.driver.copy_out(self.compute, block.pointer, size)

    def upload(self, array: NDArray[Any], capacity: int = 0) -> Block:
        """Blocks of equal `capacity` take each other's place, without the arena growing."""
        block = self.arena.allocate(max(array.nbytes, capacity), self.compute, self._uploads)
        self._fill(block, array)
        return block

    def resident(
        self,
        owner: object,
        part: Hashable,
        array: NDArray[Any],
        *,
        capacity: int = 0,
        convert: Callable[[Block], None] = lambda _: None,
    ) -> Block:
        """`upload`, for data that stays the same while `owner` lives: kept, if there is room."""
        if block := self.arena.find(owner, part):
            self.driver.wait(self.compute, block.ready)
            return block
        # Whatever is not kept streams through two blocks of this capacity.
        headroom = self.headroom + 2 * capacity
        block = self.arena.allocate_to_keep(array.nbytes, headroom)
        if block is None:
            block = self.upload(array, capacity)
            convert(block)
            return block
        self._fill(block, array)
        convert(block)
        block.ready = self.driver.record(self.compute)
        self.arena.keep(owner, part, block)
        return block

    def _fill(self, block: Block, array: NDArray[Any]) -> None:
        """While one pinned buffer goes to the card, the other is filled."""
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        try:
            for start in range(0, len(data), self.layout.pinned_bytes):
                self.check()
                self.operations += 1
                piece = data[start : start + self.layout.pinned_bytes]
                buffer, emptied = self._pinned[0]
                if emptied:
                    self.driver.finish(emptied)
                _copy(buffer[: len(piece)], piece)
                self.driver.copy_in(self._uploads, block.pointer + start, buffer[: len(piece)])
                self._pinned = [self._pinned[1], (buffer, self.driver.record(self._uploads))]
        finally:
            self.driver.wait(self.compute, self.driver.record(self._uploads))


def _copy(target: Bytes, source: Bytes) -> None:
    if len(source) < 4 * MiB:
        np.copyto(target, source)
    else:
        parts = (np.array_split(each, _COPIERS) for each in (target, source))
        list(_copiers.map(np.copyto, *parts))
