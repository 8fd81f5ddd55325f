"""Jobs through a real Airflow, all queued at once."""

import time
from datetime import datetime
from pathlib import Path

import sqlalchemy

from airflow_provider_cuzk.dag_runs import submit
from airflow_provider_cuzk.dag_runs.base import UNFINISHED, Run
from airflow_provider_cuzk.dag_runs.rest import AirflowClient
from airflow_provider_cuzk.deploy.standalone import StandaloneAirflow
from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.jobs.job import Job
from airflow_provider_cuzk.jobs.records import StepReport

DAGS = Path(__file__).with_name("dags")

_SIMULATION = "cuzk_simulation"
_POLL_SECONDS = 2
"""Slow, because the API server shares the cores with the work."""


def require_empty(database: str) -> None:
    """In one that is in use, our scheduler would take the tasks of another Airflow."""
    try:
        tables = sqlalchemy.inspect(sqlalchemy.create_engine(database)).get_table_names()
    except (sqlalchemy.exc.SQLAlchemyError, ImportError) as error:
        raise BadInputError(f"the database cannot be opened: {error}") from None
    if tables:
        raise BadInputError("the database has tables", "Create a new one for the benchmark.")


def run(
    airflow: StandaloneAirflow, jobs: list[Job], gpu_seconds: float | None
) -> tuple[float, list[StepReport]]:
    """The seconds from the first submission to the last result, and the partitions' reports."""
    client, store = airflow.client, airflow.host.store
    airflow.await_dag(_SIMULATION)

    def start(job: Job) -> Run:
        if gpu_seconds is None:
            return submit.submit_job(client, store, job)
        conf = {"input": submit.stage(store, job)["input"], "seconds": gpu_seconds}
        return client.trigger(_SIMULATION, conf)

    started, runs = time.time(), [start(job) for job in jobs]
    for each in runs:
        while client.state(each) in UNFINISHED:
            airflow.require_alive()
            time.sleep(_POLL_SECONDS)
        if client.state(each) != "success":
            raise client.failure(each)
    ends = [datetime.fromisoformat(client.call("GET", each.path)["end_date"]) for each in runs]
    return max(ends).timestamp() - started, [r for each in runs for r in _reports(client, each)]


def central_cpu_seconds(airflow: StandaloneAirflow) -> dict[str, float]:
    """So far, of the components that all hosts share. Not of their children, the tasks."""
    times = {name: airflow.component(name).cpu_times() for name in ("scheduler", "api-server")}
    return {name: each.user + each.system for name, each in times.items()}


def _reports(client: AirflowClient, run: Run) -> list[StepReport]:
    mapped = [task for task in client.tasks(run) if task.map_index >= 0]
    entries = (client.xcom(run, task.task_id, map_index=task.map_index) for task in mapped)
    return [StepReport.model_validate(entry["report"]) for entry in entries]
