"""Starts and follows runs of the proof DAGs from inside a task, which needs no login for that."""

import re
import threading
from collections.abc import Mapping
from typing import Any

import httpx
from airflow.sdk import Context, conf

from airflow_provider_cuzk import internals
from airflow_provider_cuzk.dag_runs.base import Run, RunApi, Task, missing_dag, paused_dag
from airflow_provider_cuzk.errors import CuzkError
from airflow_provider_cuzk.utils.proxies import client_for

POOL_FAULTS = "cuzk_pool_faults"
"""The key in a run's conf under which the scheduler lists the DAGs whose pools are unusable."""

HAS_TRIGGERER = "cuzk_has_triggerer"
"""The key under which it says that a triggerer was running, so that a task may defer."""


def run_state(run: Run) -> str | None:
    """None if there is no such run."""
    if not internals.RuntimeTaskInstance.get_dr_count(run.dag_id, run_ids=[run.run_id]):
        return None
    state = internals.RuntimeTaskInstance.get_dagrun_state(run.dag_id, run.run_id)
    return str(getattr(state, "value", state))


def api_server_is_up() -> bool:
    """Answers in about a second. A server that is merely slow is up."""
    base = conf.get("api", "base_url", fallback=None) or "http://localhost:8080"
    url = conf.get("core", "execution_api_server_url", fallback=None) or f"{base}/execution"
    is_down = threading.Event()

    def ask() -> None:
        try:
            # Nothing is sent, and only the status is read: a proxy answers 5xx for a dead server.
            with client_for(url, timeout=1, verify=False) as http:
                reply = http.get(f"{url.rstrip('/')}/health")
        except (httpx.ConnectError, httpx.ConnectTimeout):
            is_down.set()
        except (httpx.HTTPError, httpx.InvalidURL, CuzkError):
            pass
        else:
            if reply.is_server_error:
                is_down.set()

    # No timeout covers the look-up of a name.
    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(1.2)
    return not is_down.is_set()


class TaskApi(RunApi):
    def __init__(self, context: Context) -> None:
        self._task_instance: Any = context["ti"]
        self._pool_faults = (context["dag_run"].conf or {}).get(POOL_FAULTS, {})

    def pool_fault(self, dag_id: str) -> CuzkError | None:
        """Why that DAG's tasks could not start, as of when this task's own run began."""
        data = self._pool_faults.get(dag_id)
        return CuzkError.from_data(data) if data else None

    def require_active(self, dag_id: str) -> None:
        """Raises if the DAG is missing or paused, since its run would then never start."""
        try:
            dag = internals.RuntimeTaskInstance.get_dag(dag_id)
        except internals.AirflowRuntimeError:
            raise missing_dag(dag_id) from None
        if dag.is_paused:
            raise paused_dag(dag_id)

    def find_state(self, run: Run) -> str | None:
        return run_state(run)

    def tasks(self, run: Run) -> list[Task]:
        states = internals.RuntimeTaskInstance.get_task_states(run.dag_id, run_ids=[run.run_id])
        tasks = []
        for name, state in sorted(states.get(run.run_id, {}).items()):
            task_id, *index = re.split(r"_(\d+)$", name)
            tasks.append(Task(task_id, int(index[0]) if index else -1, state))
        return tasks

    def xcom(self, run: Run, task_id: str, key: str = "return_value", map_index: int = -1) -> Any:
        return self._task_instance.xcom_pull(
            task_id, run.dag_id, key, map_indexes=map_index, run_id=run.run_id
        )

    def _create(self, run: Run, conf: Mapping[str, object], note: str | None) -> None:
        # The SDK's own operator for this ends its task. A run that exists is left as it is.
        try:
            internals.SUPERVISOR_COMMS.send(
                internals.TriggerDagRun(
                    dag_id=run.dag_id, run_id=run.run_id, conf=dict(conf), note=note
                )
            )
        except internals.AirflowRuntimeError as error:
            raise CuzkError(f"Airflow refused a run of {run.dag_id}: {error}") from None

    def _name_of_failed(self, run: Run, task: Task) -> str:
        return f"the run {run.run_id} of {run.dag_id}"

    def _unexplained_failure(self, run: Run, failed: list[Task]) -> CuzkError:
        return CuzkError(
            f"the run {run.run_id} of {run.dag_id} ended without a proof",
            "See its tasks in Airflow.",
        )
