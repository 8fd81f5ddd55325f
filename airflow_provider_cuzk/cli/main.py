"""The command's entry point. Commands import what they need when they run, to start quickly."""

import os
import signal
import sys
from contextlib import suppress

import click

from airflow_provider_cuzk import __version__
from airflow_provider_cuzk.cli import (
    bench,
    cache,
    cluster,
    compose,
    demo,
    gateway,
    host,
    image,
    logs,
    monitor,
    params,
    proofs,
    selftest,
    standalone,
    submit,
)
from airflow_provider_cuzk.cli.common import console, warn
from airflow_provider_cuzk.errors import CuzkError, explain
from airflow_provider_cuzk.settings import misspelt_settings


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def cli() -> None:
    """Filecoin proofs, here or through Airflow.

    Settings come from Airflow's [cuzk] section or from AIRFLOW__CUZK__* variables.
    Exit status: 0 done, 1 failed or invalid proof, 2 bad input or usage.
    """
    with suppress(CuzkError):  # A command that needs the settings will say so.
        for warning in misspelt_settings(os.environ):
            warn(warning)


for command in (
    demo.demo,
    proofs.sample,
    proofs.check,
    proofs.prove,
    proofs.verify,
    submit.submit,
    compose.compose,
    cluster.worker,
    cluster.hosts,
    cluster.pools,
    gateway.gateway,
    params.params,
    params.circuit,
    host.budget,
    host.capacity,
    host.devices,
    host.tidy,
    host.doctor,
    selftest.selftest,
    cache.cache,
    monitor.monitor,
    standalone.standalone,
    image.image,
    bench.bench,
):
    cli.add_command(command)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin as numpy starts.
    # Like Ctrl-C, so that containers and the embedded Airflow are stopped on the way out.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    logs.show()
    try:
        cli()
    except (CuzkError, OSError) as cause:
        error = explain(cause)
        console.print(f"Error: {error}", style="red")
        sys.exit(error.exit_status)
