"""`worker`, `hosts` and `pools`: the commands about all hosts together."""

import os
import time

import click

from airflow_provider_cuzk.cli import common, logs
from airflow_provider_cuzk.errors import ConfigurationError
from airflow_provider_cuzk.settings import airflow_lookup
from airflow_provider_cuzk.utils.units import format_size


@click.command()
@click.option("--skip-serve-logs", is_flag=True, help="Do not serve task logs on port 8793.")
@click.option(
    "--prune-history",
    is_flag=True,
    help="Remove the runs and logs of cuzk_inbox and cuzk_maintenance after `retention`.",
)
def worker(skip_serve_logs: bool, prune_history: bool) -> None:
    """Run this host's Celery workers until stopped, and keep the pools sized for all hosts."""
    from airflow_provider_cuzk.deploy.worker import serve
    from airflow_provider_cuzk.scheduling.queues import Queues

    queues = Queues.read(airflow_lookup(os.environ))
    logs.show_times()
    serve(common.this_host(), queues, serve_logs=not skip_serve_logs, prunes=prune_history)


@click.group(invoke_without_command=True)
@common.json_option
@click.pass_context
def hosts(context: click.Context, as_json: bool) -> None:
    """List the hosts that have reported to the store, or forget one."""
    from airflow_provider_cuzk.engine import host_registry

    if context.invoked_subcommand:
        return
    statuses = host_registry.hosts(common.this_host().store)
    facts = [
        status.model_dump(
            include={"id", "name", "role", "written_at", "budget_bytes", "pool_slots"}
        )
        | {"devices": [device.name for device, _ in status.devices], "has_gone": status.has_gone}
        for status in statuses
    ]
    rows = [
        {
            "host": status.name,
            "id": status.id,
            "role": status.role,
            "budget": format_size(status.budget_bytes),
            "devices": ", ".join(device.name for device, _ in status.devices),
            "heard from": f"{time.time() - status.written_at:.0f} s ago"
            + (", gone" if status.has_gone else ""),
        }
        for status in statuses
    ]
    common.emit(as_json, {"hosts": facts}, common.table([*rows]) if rows else "No host yet")


@hosts.command()
@click.argument("name")
def forget(name: str) -> None:
    """Take a host that is gone off the Proving page. NAME may be its id."""
    from airflow_provider_cuzk.engine import host_registry

    status = host_registry.forget(common.this_host().store, name)
    click.echo(f"{status.name} is forgotten. `airflow-cuzk pools sync` resizes the pools.")


@click.group()
def pools() -> None:
    """Airflow's pools for proving."""


@pools.command()
def sync() -> None:
    """Create the four pools, or resize them to suit the devices and cores of all hosts."""
    from airflow_provider_cuzk.dag_runs.rest import AirflowClient
    from airflow_provider_cuzk.engine import host_registry

    host = common.this_host()
    host.write_status(host.store.push)
    wanted = host_registry.cluster_pools(host_registry.hosts(host.store))
    if not any(pool.slots for pool in wanted):
        raise ConfigurationError("no host takes work", "Run this on one that does, or its worker.")
    AirflowClient(host.settings).sync_pools(wanted)
    click.echo(common.table([{"pool": pool.name, "slots": pool.slots} for pool in wanted]))
