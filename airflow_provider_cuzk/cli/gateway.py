"""`gateway`."""

import atexit
import os
import sys
from importlib.util import find_spec
from pathlib import Path

import click

from airflow_provider_cuzk.cli import logs
from airflow_provider_cuzk.errors import ConfigurationError
from airflow_provider_cuzk.gateway.addresses import Address, Tls, parse_address, require_guarded
from airflow_provider_cuzk.settings import Settings

_PEM = click.Path(exists=True, dir_okay=False, path_type=Path)


def require_grpc() -> None:
    if not (find_spec("grpc") and find_spec("prometheus_client")):
        raise ConfigurationError(
            "the gateway needs gRPC and prometheus_client",
            "Run: pip install 'airflow-provider-cuzk[gateway]'",
        )
    # Both are read on import. Our children only ever exec, and we report failures ourselves.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")


@click.command()
@click.option(
    "--listen",
    multiple=True,
    default=["127.0.0.1:9820"],
    show_default=True,
    metavar="ADDRESS",
    help="HOST:PORT or unix:///PATH. May be repeated.",
)
@click.option(
    "--queue-limit",
    type=click.IntRange(0),
    default=1024,
    show_default=True,
    help="With so many sealing jobs under way, more are refused. PoSt never is.",
)
@click.option("--tls-cert", type=_PEM, help="The server's certificate, for every TCP address.")
@click.option("--tls-key", type=_PEM, help="Its key.")
@click.option("--tls-client-ca", type=_PEM, help="Clients need a certificate from this authority.")
@click.option("--insecure", is_flag=True, help="Allow plain text beyond loopback.")
def gateway(
    listen: tuple[str, ...],
    queue_limit: int,
    tls_cert: Path | None,
    tls_key: Path | None,
    tls_client_ca: Path | None,
    insecure: bool,
) -> None:
    """Serve cuzk's gRPC interface to Curio, until stopped."""
    tls = None
    if tls_cert and tls_key and tls_client_ca:
        tls = Tls(tls_cert, tls_key, tls_client_ca)
        tls.require_usable()
    elif tls_cert or tls_key or tls_client_ca:
        raise click.UsageError("--tls-cert, --tls-key and --tls-client-ca go together.")
    addresses = [parse_address(text) for text in listen]
    require_guarded(addresses, tls, insecure)
    require_grpc()

    from airflow_provider_cuzk.gateway.curio.server import serve

    logs.show_times()
    with logs.hiding_steps():
        serve(Settings.from_environment(), addresses, tls, queue_limit, _announce)
    # Python's own teardown aborts the process if a daemon thread is in the verifier just then.
    atexit.register(os._exit, 0)


def _announce(addresses: list[Address]) -> None:
    for address in addresses:
        # `sys.stdout` is stderr while another thread asks Airflow for a connection.
        click.echo(f"Listening on {address}", file=sys.__stdout__)
