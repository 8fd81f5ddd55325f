"""`submit`."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from airflow_provider_cuzk.cli import common
from airflow_provider_cuzk.settings import Settings

if TYPE_CHECKING:
    from airflow_provider_cuzk.dag_runs.base import Task
    from airflow_provider_cuzk.dag_runs.rest import AirflowClient


@click.command()
@common.input_options
@click.option("--wait", is_flag=True, help="Wait for the run, and fail if it does.")
@click.option("--out", type=common.OUTPUT, help="Gets the proof. Implies --wait.")
@common.force_option
@common.deadline_option
@common.json_option
def submit(
    file: str,
    wait: bool,
    out: Path | None,
    force: bool,
    deadline: datetime | None,
    as_json: bool,
    **flags: object,
) -> None:
    """Start the DAG run that proves an input."""
    from airflow_provider_cuzk.dag_runs.rest import AirflowClient
    from airflow_provider_cuzk.dag_runs.submit import await_result, submit_job
    from airflow_provider_cuzk.jobs.inputs.parse import input_path
    from airflow_provider_cuzk.storage.connection import open_store

    settings = Settings.from_environment()
    if out:
        common.require_writable(out, input_path(file))
    client, store = AirflowClient(settings), open_store(settings)
    with common.reading(file, flags) as job:
        job.check()
        run = submit_job(
            client, store, job, force=force, deadline=deadline, job_name=Path(file).name
        )
    del job  # The wait is long, and the job is large.
    facts = {"dag_id": run.dag_id, "run_id": run.run_id, "url": client.page(run)}
    if not (wait or out):
        common.emit(as_json, facts, f"Started {client.page(run)}")
        return
    common.say(f"Started {client.page(run)}")
    result = await_result(client, run, _reporter(client))
    stored = store.location(store.job(result["job_id"]).proof)
    if out:
        with store.view() as view:
            common.write_output(out, view.finished(result["job_id"]).read_proof())
    text = f"{out or stored}: verified ({result['parameters']} parameters, {result['device']})"
    common.emit(as_json, facts | result, text)


def _reporter(client: "AirflowClient") -> Callable[[list["Task"]], None]:
    """Prints the tasks' progress, and says when the scheduler stops and returns."""
    report_tasks, was_running = common.task_reporter(""), True

    def report(tasks: list["Task"]) -> None:
        nonlocal was_running
        report_tasks(tasks)
        is_running = "scheduler" not in client.stopped_components()
        if is_running and not was_running:
            common.say("Airflow's scheduler is running again")
        elif was_running and not is_running:
            common.warn("Airflow's scheduler is not running, and the run waits for it. Start it.")
        was_running = is_running

    return report
