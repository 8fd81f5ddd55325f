"""Starts and follows runs of the proof DAGs from inside a task, which needs no login for that."""

import itertools
import re
import socket
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from airflow.sdk import conf
from airflow.sdk.exceptions import AirflowRuntimeError
from airflow.sdk.execution_time import task_runner
from airflow.sdk.execution_time.comms import TriggerDagRun
from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance

from airflow_provider_cuzk import xcoms
from airflow_provider_cuzk.client import Run, missing_dag, paused_dag
from airflow_provider_cuzk.errors import CuzkError

UNFINISHED = ("queued", "running")


def run_state(run: Run) -> str | None:
    """None if there is no such run."""
    if not RuntimeTaskInstance.get_dr_count(run.dag_id, run_ids=[run.run_id]):
        return None
    state = RuntimeTaskInstance.get_dagrun_state(run.dag_id, run.run_id)
    return str(getattr(state, "value", state))


def api_server_is_up() -> bool:
    base = conf.get("api", "base_url", fallback=None)
    url = urlsplit(conf.get("core", "execution_api_server_url", fallback=None) or base or "")
    address = url.hostname, url.port or (443 if url.scheme == "https" else 80)
    try:
        socket.create_connection(address if url.hostname else ("localhost", 8080), 1).close()
    except OSError:
        return False
    return True


class TaskApi:
    state = staticmethod(run_state)

    def __init__(self, task_instance: Any) -> None:
        self._task_instance = task_instance

    def start(self, dag_id: str, stem: str, run_conf: Mapping[str, object]) -> Run:
        """The same `stem` gives the same run again, unless that one has failed."""
        try:
            dag = RuntimeTaskInstance.get_dag(dag_id)
        except AirflowRuntimeError:
            raise missing_dag(dag_id) from None
        if dag.is_paused:
            raise paused_dag(dag_id)
        runs = (Run(dag_id, f"{stem}-{number}") for number in itertools.count(1))
        run = next(run for run in runs if run_state(run) != "failed")
        # The SDK's own operator for this ends its task. A run that exists is left as it is.
        task_runner.SUPERVISOR_COMMS.send(
            TriggerDagRun(dag_id=dag_id, run_id=run.run_id, conf=dict(run_conf))
        )
        return run

    def result(self, run: Run) -> dict[str, Any]:
        """Of a run that has ended. Raises what it failed with."""
        state = run_state(run)
        if state is None:
            raise CuzkError(f"the run {run.run_id} was deleted")
        states = RuntimeTaskInstance.get_task_states(run.dag_id, run_ids=[run.run_id])
        tasks = states.get(run.run_id, {})
        # A task that is cleared keeps its old XCom, so the state comes first.
        if tasks.get(run.last_task) == "success" and (
            result := self._xcom(run, run.last_task, "return_value", -1)
        ):
            return dict(result)
        where = f"the run {run.run_id} of {run.dag_id}"
        for name in sorted(name for name, state in tasks.items() if state == "failed"):
            task_id, *index = re.split(r"_(\d+)$", name)
            if data := self._xcom(run, task_id, xcoms.FAILURE, int(index[0]) if index else -1):
                raise CuzkError.from_data(data | {"message": f"{where}: {data['message']}"})
        raise CuzkError(f"{where} ended without a proof", "See its tasks in Airflow.")

    def _xcom(self, run: Run, task_id: str, key: str, map_index: int) -> Any:
        return self._task_instance.xcom_pull(
            task_id, run.dag_id, key, map_indexes=map_index, run_id=run.run_id
        )
