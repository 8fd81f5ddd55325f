"""Stops running work from another thread or from a signal handler."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from airflow_provider_cuzk.errors import CancelledError


class Cancellation:
    """Takes no lock, because Airflow calls `on_kill` in a signal handler."""

    def __init__(self) -> None:
        self.requested = False
        self._actions: list[Callable[[], None]] = []

    def request(self) -> None:
        self.requested = True
        for action in list(self._actions):
            action()

    def check(self) -> None:
        if self.requested:
            raise CancelledError("the work was cancelled")

    @contextmanager
    def stopping(self, action: Callable[[], None]) -> Iterator[None]:
        """Runs `action` on a cancel, or if the block is interrupted by a timeout or Ctrl-C.

        After a cancel the block always raises `CancelledError`, so that what we stopped is
        never reported as a success or as a crash.
        """
        self._actions.append(action)
        try:
            if self.requested:
                action()
            yield
        except Exception:
            self.check()
            raise
        except BaseException:
            action()
            raise
        finally:
            self._actions.remove(action)
        self.check()
