"""Shows the package's log on stderr, as a command's user wants it."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from airflow_provider_cuzk.cli.common import say, warn

_PACKAGE = "airflow_provider_cuzk"
_OF_STEPS = tuple(f"{_PACKAGE}.{name}." for name in ("engine", "launchers", "runner"))
_REPEAT_SECONDS = 3600
"""How long a warning is not shown again.

A gateway meets the cause of a warning again with every job.
"""


class _Handler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.shows_time = False
        self.hidden: deque[str] | None = None
        self._warned_at: dict[str, float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        line, is_warning = record.getMessage(), record.levelno >= logging.WARNING
        if is_warning:
            now = time.monotonic()
            self._warned_at = {
                text: at for text, at in self._warned_at.items() if now - at < _REPEAT_SECONDS
            }
            if line in self._warned_at:
                return
            self._warned_at[line] = now
        elif self.hidden is not None and record.name.startswith(_OF_STEPS):
            self.hidden.append(line)
            return
        if self.shows_time:
            say(time.strftime("%Y-%m-%d %H:%M:%S ") + (f"Warning: {line}" if is_warning else line))
        else:
            (warn if is_warning else say)(line)


_handler = _Handler()


def show() -> None:
    """Sends the package's log to stderr, from the level INFO up."""
    logger = logging.getLogger(_PACKAGE)
    logger.setLevel(logging.INFO)
    logger.addHandler(_handler)
    # Importing Airflow gives the root logger a handler for stdout, where results go.
    logger.propagate = False


def show_times() -> None:
    """Starts each line with its time, for the commands that run until they are stopped."""
    _handler.shows_time = True


def hide_engine_warnings() -> None:
    """Hides the warnings of the engine, launchers and runners. `doctor` has a check for each."""
    for name in _OF_STEPS:
        logging.getLogger(name.rstrip(".")).setLevel(logging.ERROR)


@contextmanager
def hiding_steps() -> Iterator[deque[str]]:
    """Leaves out the steps' progress, but not their waits. Yields its last lines, for a failure."""
    _handler.hidden = deque(maxlen=20)
    try:
        yield _handler.hidden
    finally:
        _handler.hidden = None
