"""One request in the prover: its log, its outcome, and the means to stop it."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from airflow_provider_cuzk.backends.base import Backend
from airflow_provider_cuzk.errors import CancelledError
from airflow_provider_cuzk.runner.protocol import Message

Listener = Callable[[Message], None]

_KEPT_MESSAGES = 200


class Pipeline:
    """One running request, which tasks can listen to and cancel."""

    def __init__(self) -> None:
        self.is_cancelled = False
        self.ended = threading.Event()
        self._backend: Backend[Any] | None = None
        self._messages: deque[Message] = deque(maxlen=_KEPT_MESSAGES)
        self._listeners: list[Listener] = []
        self._lock = threading.Lock()

    def listen(self, listener: Listener) -> None:
        """Adds a listener. One that comes late hears what it has missed."""
        with self._lock:
            for message in self._messages:
                listener(message)
            self._listeners.append(listener)

    def log(self, line: str) -> None:
        self._tell(Message(log=line))

    def end(self, outcome: Message) -> None:
        self._tell(outcome)
        self.ended.set()

    @contextmanager
    def using(self, backend: Backend[Any]) -> Iterator[None]:
        """Lets a cancel reach the back end during the block."""
        self._backend = backend
        try:
            self.check()
            yield
        finally:
            self._backend = None

    def cancel(self) -> None:
        self.is_cancelled = True
        if backend := self._backend:
            backend.cancel()

    def check(self) -> None:
        if self.is_cancelled:
            raise CancelledError("the proof was cancelled")

    def _tell(self, message: Message) -> None:
        with self._lock:
            self._messages.append(message)
            for listener in self._listeners:
                listener(message)
