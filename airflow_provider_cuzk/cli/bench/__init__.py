"""`bench`."""

import click

from airflow_provider_cuzk.cli.bench import flows, mainnet, parts


@click.group()
def bench() -> None:
    """Measure this host. Keep it otherwise idle."""


for command in (
    parts.prove,
    parts.synthesis,
    parts.kernels,
    parts.scaling,
    flows.pipeline,
    flows.dag,
    flows.contention,
    mainnet.mainnet,
):
    bench.add_command(command)
