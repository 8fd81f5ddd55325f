"""`demo`: proves a sample of each kind in a standalone Airflow."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from airflow_provider_cuzk.cli import common
from airflow_provider_cuzk.cli.image import ensure_image, usual_cuda
from airflow_provider_cuzk.cli.params import ensure_parameters
from airflow_provider_cuzk.cli.standalone import keep_up
from airflow_provider_cuzk.errors import LaunchError
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.settings import Settings

if TYPE_CHECKING:
    from airflow_provider_cuzk.deploy.standalone import StandaloneAirflow
    from airflow_provider_cuzk.jobs.job import Job

_WINDOW_POST_SECTORS = 5
"""The sectors of the sample WindowPoSt: three partitions, the last one padded."""


@click.command()
@click.option(
    "--directory",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="Holds all that the demo makes, about 2 GB. Default: `demo` in `home`.",
)
@click.option("--keep-ui", is_flag=True, help="Leave Airflow up until Ctrl-C; print the login.")
@click.option("--port", type=click.IntRange(1, 65535), help="Airflow's port. Default: a free one.")
def demo(directory: Path | None, keep_ui: bool, port: int | None) -> None:
    """Prove a fresh sample of each kind through a standalone Airflow."""
    from airflow_provider_cuzk.deploy.standalone import StandaloneAirflow

    own = Settings.from_environment()
    directory = directory or own.home / "demo"
    options = demo_options(own, directory)
    settings = Settings.of(**options)
    jobs = [_prepare_job(settings, kind) for kind in Kind]
    airflow = StandaloneAirflow(directory / "airflow", options, port=port)
    with ExitStack() as running:
        with common.progress(f"Starting Airflow on {airflow.url}"):
            running.enter_context(airflow)
        _prove_all(airflow, jobs)
        if keep_ui:
            keep_up(airflow)


def demo_options(own: Settings, directory: Path) -> dict[str, object]:
    """The `[cuzk]` options for a demo with files of its own, on this host's devices.

    It builds the image if need be.
    """
    return {
        "home": directory,
        "parameter_cache": directory / "parameters",
        "allow_dev_parameters": True,
        "launcher": _prepare_launcher(own),
        "image": own.image,
        "backend": own.backend,
        "cpu_kernels": own.cpu_kernels,
        "gpus": ",".join(own.gpus),
        "pipelines_per_gpu": own.pipelines_per_gpu,
        "hang_timeout": f"{own.hang_timeout}s",
        "total_budget": own.total_budget or "auto",
    }


def _prepare_launcher(own: Settings) -> str:
    from airflow_provider_cuzk.launchers.docker import connect_docker

    if own.launcher == "process":
        common.say("Using the process launcher, as the settings ask")
        return "process"
    try:
        connect_docker()
    except LaunchError as error:
        if own.launcher == "docker":
            raise
        common.warn(f"No Docker engine, so the demo uses the process launcher ({error.message})")
        return "process"
    ensure_image(own.image, cuda=usual_cuda(), keep_cuda=True)
    return "docker"


def _prepare_job(settings: Settings, kind: Kind) -> "Job":
    from airflow_provider_cuzk.filecoin.proof_types import default_type
    from airflow_provider_cuzk.jobs.job import sample_job

    proof_type = default_type(kind, "2KiB")
    ensure_parameters(settings, proof_type)
    path = settings.home / "samples" / f"{kind}.json"
    with common.progress(f"Sealing the sample {path}"):
        job = sample_job(
            proof_type, sectors=_WINDOW_POST_SECTORS if kind is Kind.WINDOW_POST else 1
        )
    path.parent.mkdir(exist_ok=True)
    common.write_output(path, job.encode())
    return job


def _prove_all(airflow: "StandaloneAirflow", jobs: list["Job"]) -> None:
    from airflow_provider_cuzk.dag_runs import submit
    from airflow_provider_cuzk.settings import local_path

    runs = [submit.submit_job(airflow.client, airflow.host.store, job) for job in jobs]
    reporters = {run: common.task_reporter(f"{run.dag_id} ") for run in runs}

    def report_all(_: object) -> None:
        airflow.require_alive()
        for run, report in reporters.items():
            report(airflow.client.tasks(run))

    results = [submit.await_result(airflow.client, run, report_all) for run in runs]
    rows = [
        {
            "kind": result["kind"],
            "partitions": result["partitions"],
            "verdict": "verified" if result["verified"] else "NOT valid",
            "proof": local_path(result["proof_uri"]),
        }
        for result in results
    ]
    click.echo(common.table([*rows]))
    common.say("The verdicts are those of Filecoin's own verifier, on development parameters.")
