"""The alert that fires as a job's deadline nears, even while all its tasks are queued."""

import asyncio
import inspect
import logging
from datetime import datetime, timedelta
from pkgutil import resolve_name
from typing import Any, ClassVar

from airflow.sdk.definitions.callback import AsyncCallback
from airflow.sdk.definitions.deadline import BaseDeadlineReference, DeadlineAlert

from airflow_provider_cuzk import metrics
from airflow_provider_cuzk.deadlines import parse_deadline
from airflow_provider_cuzk.errors import CuzkError
from airflow_provider_cuzk.hooks.cuzk import airflow_settings

log = logging.getLogger(__name__)


def deadline_alert() -> DeadlineAlert:
    """For a DAG's `deadline` argument. It follows the `deadline` in each run's conf."""
    return DeadlineAlert(
        DeadlineWarningTime(),
        timedelta(0),
        AsyncCallback(announce),
        name="The job's deadline nears",
    )


class DeadlineWarningTime(BaseDeadlineReference):
    required_kwargs: ClassVar[set[str]] = {"dag_id", "run_id"}

    def _evaluate_with(self, *, session: Any, dag_id: str, run_id: str) -> datetime | None:
        """Runs where the run is created, and would prevent that by raising."""
        from airflow.models.dagrun import DagRun

        (run,) = DagRun.find(dag_id=dag_id, run_id=run_id, session=session)
        try:
            deadline = parse_deadline((run.conf or {}).get("deadline"), run.run_after)
            if deadline is None:
                return None
            half = max(0, (deadline.timestamp() - run.run_after.timestamp()) / 2)
            return deadline - timedelta(seconds=min(half, airflow_settings().deadline_warning))
        except CuzkError:  # The plan step will say what is wrong.
            return None


async def announce(context: dict[str, Any]) -> None:
    run = context["dag_run"]
    if run["state"] == "success":
        return
    deadline = parse_deadline(run["conf"]["deadline"], datetime.fromisoformat(run["run_after"]))
    assert deadline
    alert = {
        "dag_id": run["dag_id"],
        "run_id": run["dag_run_id"],
        "state": run["state"],
        "deadline": deadline.isoformat(),
        "conf": run["conf"],
    }
    log.warning("%(dag_id)s %(run_id)s is %(state)s, and its deadline is %(deadline)s", alert)
    metrics.deadline_nears()
    if name := airflow_settings().deadline_callback:
        # In a thread, since a plain function would hold up every other trigger.
        result = await asyncio.to_thread(lambda: resolve_name(name)(alert))
        if inspect.isawaitable(result):
            await result
