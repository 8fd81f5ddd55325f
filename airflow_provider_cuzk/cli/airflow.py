"""`submit` and `pools`: the commands that talk to a running Airflow."""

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
    from airflow_provider_cuzk.jobs.inputs import input_path, read_job
    from airflow_provider_cuzk.jobs.store import JobFiles
    from airflow_provider_cuzk.settings import local_path

    settings = Settings.from_environment()
    if out:
        common.require_writable(out, input_path(file))
    job = read_job(file, flags)
    job.check()
    client = AirflowClient(settings)
    run = submission.submit(
        client, settings.store, job, force=force, deadline=deadline, job_name=Path(file).name
    )
    facts = {"dag_id": run.dag_id, "run_id": run.run_id, "url": client.page(run)}
    if not (wait or out):
        common.emit(as_json, facts, f"Started {client.page(run)}")
        return
    common.say(f"Started {client.page(run)}")
    result = submission.await_result(client, run, common.task_reporter(""))
    stored = local_path(result["proof_uri"])
    if out:
        common.write_output(out, JobFiles(stored.parent).read_proof())
    text = f"{out or stored}: verified ({result['parameters']} parameters, {result['device']})"
    common.emit(as_json, facts | result, text)


@click.group()
def pools() -> None:
    """Airflow's pools for proving."""


@pools.command()
def sync() -> None:
    """Create the four pools, or resize them to suit this host's devices and cores."""
    from airflow_provider_cuzk.client import AirflowClient

    host = common.this_host()
    wanted = host.pools
    AirflowClient(host.settings).sync_pools(wanted)
    host.announce()
    click.echo(common.table([{"pool": pool.name, "slots": pool.slots} for pool in wanted]))
