"""Waits in the triggerer for a proof's run."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from airflow_provider_cuzk.dag_runs.base import UNFINISHED, Run
from airflow_provider_cuzk.dag_runs.task_sdk import run_state


class ProofRunTrigger(BaseTrigger):
    """Fires when the run ends, or at `give_up_at`: Airflow enforces no timeout while deferred."""

    def __init__(
        self, dag_id: str, run_id: str, poll_interval: float, give_up_at: float | None
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._run = Run(dag_id, run_id)
        self._poll_interval, self._give_up_at = poll_interval, give_up_at

    def serialize(self) -> tuple[str, dict[str, Any]]:
        timing = {"poll_interval": self._poll_interval, "give_up_at": self._give_up_at}
        return f"{__name__}.{type(self).__name__}", vars(self._run) | timing

    async def run(self) -> AsyncIterator[TriggerEvent]:
        timed_out = False
        while not timed_out and await sync_to_async(run_state)(self._run) in UNFINISHED:
            timed_out = self._give_up_at is not None and time.time() > self._give_up_at
            await asyncio.sleep(0 if timed_out else self._poll_interval)
        event = vars(self._run) | {"timed_out": timed_out}
        yield TriggerEvent(event)  # type: ignore[no-untyped-call]
