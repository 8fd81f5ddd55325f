"""Waits in the triggerer while the inbox is idle, so that idling makes no runs and no logs."""

import asyncio
import hashlib
import os
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from airflow_provider_cuzk.dag_runs.base import Run
from airflow_provider_cuzk.dag_runs.task_sdk import run_state

LONGEST_IDLE_SECONDS = 1800
"""It also bounds the delay if the triggerer dies meanwhile."""


def signature(inbox: Path, parameter_cache: Path) -> str:
    """Changes with any file in the inbox, and with any key. It reads no content."""
    facts = []
    with suppress(OSError):  # Then it differs from the worker's, which ends the wait.
        keys = (path for pattern in ("*.vk", "*.srs") for path in parameter_cache.glob(pattern))
        for path in sorted([inbox, *inbox.iterdir(), *keys]):
            with suppress(FileNotFoundError):
                status = path.stat()
                facts.append((os.fsencode(path), status.st_size, status.st_ctime_ns))
    return hashlib.sha256(repr(facts).encode()).hexdigest()


class InboxTrigger(BaseTrigger):
    """Fires when there is something for a sweep to do, or when `until` has come.

    :param seen: The `signature` from before the last sweep.
    :param failed_runs: The DAG and run ids of failed runs, which someone may yet retry.
    """

    def __init__(
        self,
        inbox: str,
        parameter_cache: str,
        seen: str,
        failed_runs: list[list[str]],
        interval: float,
        until: float,
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._places = Path(inbox), Path(parameter_cache)
        self._seen, self._failed_runs = seen, failed_runs
        self._interval, self._until = interval, until

    def serialize(self) -> tuple[str, dict[str, Any]]:
        inbox, parameter_cache = map(str, self._places)
        return f"{__name__}.{type(self).__name__}", {
            "inbox": inbox,
            "parameter_cache": parameter_cache,
            "seen": self._seen,
            "failed_runs": self._failed_runs,
            "interval": self._interval,
            "until": self._until,
        }

    async def run(self) -> AsyncIterator[TriggerEvent]:
        while time.time() < self._until and await self._is_idle():
            await asyncio.sleep(self._interval)
        yield TriggerEvent(True)  # type: ignore[no-untyped-call]

    async def _is_idle(self) -> bool:
        if await asyncio.to_thread(signature, *self._places) != self._seen:
            return False
        for ids in self._failed_runs:
            if await sync_to_async(run_state)(Run(*ids)) not in ("failed", None):
                return False
        return True
