"""Waits in the triggerer for a proof's run."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from airflow_provider_cuzk.client import UNFINISHED, AirflowClient, Run
from airflow_provider_cuzk.errors import CuzkError
from airflow_provider_cuzk.hooks.cuzk import airflow_settings
from airflow_provider_cuzk.logs import Log
from airflow_provider_cuzk.task_api import run_state


def withdraw(run: Run, warn: Log) -> None:
    """Tasks may start a run but not stop one, so this takes the login in the settings."""
    try:
        settings = airflow_settings()
        if settings.api_token or settings.api_username:
            AirflowClient(settings, timeout=3).cancel(run)
        else:
            warn(f"The run {run.run_id} goes on: stopping it needs api_username or api_token")
    except CuzkError as error:
        warn(f"The run {run.run_id} could not be stopped: {error}")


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
        while not timed_out and await self._state() in UNFINISHED:
            timed_out = self._give_up_at is not None and time.time() > self._give_up_at
            await asyncio.sleep(0 if timed_out else self._poll_interval)
        event = vars(self._run) | {"timed_out": timed_out}
        yield TriggerEvent(event)  # type: ignore[no-untyped-call]

    async def on_kill(self) -> None:
        await asyncio.to_thread(withdraw, self._run, lambda line: self.log.warning("%s", line))

    async def _state(self) -> str | None:
        # A cancel that reached into the call would lose the mark by which `on_kill` is called.
        return await asyncio.shield(sync_to_async(run_state)(self._run))
