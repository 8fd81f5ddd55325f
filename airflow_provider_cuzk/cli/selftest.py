"""`selftest`."""

import os
import sys

import click

from airflow_provider_cuzk.cli import common

backend_option = click.option(
    "--backend",
    type=click.Choice(["cpu", "cuda"], case_sensitive=False),
    help="Default: what this host proves with. CUDA_VISIBLE_DEVICES picks among GPUs.",
)


def usual_backend() -> str:
    device = next(iter(common.this_host().devices.values()))
    if device.uuid:
        os.environ.setdefault("CUDA_VISIBLE_DEVICES", device.uuid)
    return device.backend


@click.command()
@backend_option
@click.option("--log-size", type=click.IntRange(4, 27), help="Of the inputs. Default: 16.")
@common.json_option
def selftest(backend: str | None, log_size: int | None, as_json: bool) -> None:
    """Check every kernel, and one whole proof, against known answers."""
    from airflow_provider_cuzk.selftest import DEFAULT_LOG_SIZE, run, verdict

    report = run(backend or usual_backend(), log_size or DEFAULT_LOG_SIZE, common.say)
    common.emit(as_json, report, verdict(report))
    sys.exit(not report["passed"])
