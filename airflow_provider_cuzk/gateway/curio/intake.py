"""Takes requests off the network a few at a time, so that waiting calls hold no payloads.

HTTP/2 keeps a message with its sender until we ask for it. Its kind is known only once it has come,
so the order of asking is chosen to favour a PoSt: it comes alone, and after a backlog.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_AT_ONCE = 3
_PATIENCE_SECONDS = 2
"""A connection that takes longer loses its turn to the next, and may still finish."""


class Intake:
    def __init__(self) -> None:
        self._free = _AT_ONCE
        self._waiting: list[tuple[str, asyncio.Future[None]]] = []
        self._reading: set[str] = set()
        """One request from each, or a slow link would have all of its requests half here."""

    @asynccontextmanager
    async def turn(self, peer: str) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        granted: asyncio.Future[None] = loop.create_future()
        is_over = False

        def end() -> None:
            nonlocal is_over
            if not is_over:
                is_over = True
                self._free += 1
                self._grant()

        self._waiting.append((peer, granted))
        self._grant()
        try:
            await granted
            loop.call_later(_PATIENCE_SECONDS, end)
            yield
        finally:
            if granted.done() and not granted.cancelled():
                self._reading.remove(peer)
                end()
                self._grant()

    def _grant(self) -> None:
        """To the newest call of the connection that has the fewest waiting."""
        self._waiting = [each for each in self._waiting if not each[1].done()]
        while self._free and (ready := [w for w in self._waiting if w[0] not in self._reading]):
            counts = Counter(peer for peer, _ in ready)
            chosen = min(reversed(ready), key=lambda each: counts[each[0]])
            self._waiting.remove(chosen)
            self._reading.add(chosen[0])
            self._free -= 1
            chosen[1].set_result(None)
