"""Keeps Airflow's API server from deadlocking on SQLite.

It writes its audit log on the event loop. If another request holds the database's lock just then,
that one needs the loop in order to commit, and the whole server stands still until a timeout.
"""

import asyncio
from collections import deque
from typing import Any

_WRITES = frozenset({"POST", "PUT", "PATCH", "DELETE"})
_AIRFLOWS_OWN = "/api/v2/", "/execution/", "/ui/auth/"
"""The paths whose writes take turns.

A plugin's routes are left out, since they might call these while they have the turn.
"""


class OneWriteAtATime:
    """ASGI middleware that admits writing requests one by one. SQLite has one writer anyway."""

    def __init__(self, app: Any) -> None:
        self._app, self._turn = app, asyncio.Lock()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope.get("method") not in _WRITES or not any(p in scope["path"] for p in _AIRFLOWS_OWN):
            await self._app(scope, receive, send)
            return
        # The whole request first, or a client that stalls would hold up all the others.
        messages = deque([await receive()])
        while messages[-1].get("more_body"):
            messages.append(await receive())

        async def replay() -> Any:
            return messages.popleft() if messages else await receive()

        async with self._turn:
            await self._app(scope, replay, send)
