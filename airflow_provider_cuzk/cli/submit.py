"""`submit`."""

from datetime import datetime
from pathlib import Path

import click

from airflow_provider_cuzk.cli import common
from airflow_provider_cuzk.settings import Settings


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
    from airflow_provider_cuzk import submission
    from airflow_provider_cuzk.client import AirflowClient
    from airflow_provider_cuzk.connections import open_store
    from airflow_provider_cuzk.jobs.inputs import input_path, read_job

    settings = Settings.from_environment()
    if out:
        common.require_writable(out, input_path(file))
    job = read_job(file, flags)
    job.check()
    client, store = AirflowClient(settings), open_store(settings)
    run = submission.submit(
        client, store, job, force=force, deadline=deadline, job_name=Path(file).name
    )
    facts = {"dag_id": run.dag_id, "run_id": run.run_id, "url": client.page(run)}
    if not (wait or out):
        common.emit(as_json, facts, f"Started {client.page(run)}")
        return
    common.say(f"Started {client.page(run)}")
    result = submission.await_result(client, run, common.task_reporter(""))
    stored = store.location(store.job(result["job_id"]).proof)
    if out:
        with store.view() as view:
            common.write_output(out, view.finished(result["job_id"]).read_proof())
    text = f"{out or stored}: verified ({result['parameters']} parameters, {result['device']})"
    common.emit(as_json, facts | result, text)
