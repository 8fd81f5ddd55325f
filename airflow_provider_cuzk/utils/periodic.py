"""Repeats tasks in the background of a process that runs until it is stopped."""

import logging
import threading
from collections.abc import Callable

from airflow_provider_cuzk.errors import explain

log = logging.getLogger(__name__)

_RETRY_SECONDS = 5


class PeriodicTasks:
    """Each task has a thread, so that one which blocks holds up no other."""

    def __init__(self) -> None:
        self._stopping = threading.Event()

    def every(self, seconds: float, task: Callable[[], object]) -> None:
        """Runs the task now, and then with pauses of so long. After a failure they are shorter."""
        threading.Thread(target=self._repeat, args=(seconds, task), daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _repeat(self, seconds: float, task: Callable[[], object]) -> None:
        last_problem, failures = "", 0
        while not self._stopping.is_set():
            try:
                task()
            except Exception as error:
                if (problem := str(explain(error))) != last_problem:
                    log.warning(problem)
                last_problem, failures = problem, failures + 1
                self._stopping.wait(min(seconds, _RETRY_SECONDS * failures))
            else:
                last_problem, failures = "", 0
                self._stopping.wait(seconds)
