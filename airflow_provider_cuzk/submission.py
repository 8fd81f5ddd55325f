"""Submits a job to its DAG and collects the result."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from airflow_provider_cuzk.client import AirflowClient, Run, Task
from airflow_provider_cuzk.files import publish
from airflow_provider_cuzk.jobs.job import Job
from airflow_provider_cuzk.kinds import Kind


def submit(client: AirflowClient, store: Path, job: Job, *, force: bool = False) -> Run:
    """The run reads a copy in the store, so the caller may remove or reuse its own file."""
    kind = job.statement.kind
    client.require_ready(kind)
    copy = store / "submitted" / f"{job.digest}.json"
    copy.parent.mkdir(parents=True, exist_ok=True)
    publish(copy, job.encode())
    return client.trigger(kind.dag_id, {"input": str(copy), "force": force})


def await_result(
    client: AirflowClient, run: Run, on_progress: Callable[[list[Task]], None] | None = None
) -> dict[str, Any]:
    """Raises what the run failed with."""
    last_task = "prove" if run.dag_id == Kind.WINNING_POST.dag_id else "proof.assemble"
    # A task that is cleared keeps its old XCom, so the state comes first.
    result = client.xcom(run, last_task) if client.wait(run, on_progress) == "success" else None
    if not result:
        raise client.failure(run)
    return dict(result)
