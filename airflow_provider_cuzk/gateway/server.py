"""Runs the gateway until it is told to stop."""

import asyncio
import os
import signal
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from urllib.parse import quote

import grpc
from filelock import FileLock, Timeout

from airflow_provider_cuzk.errors import ConfigurationError
from airflow_provider_cuzk.gateway import wire
from airflow_provider_cuzk.gateway.addresses import Address, Tls, UnixAddress
from airflow_provider_cuzk.gateway.desk import Desk
from airflow_provider_cuzk.gateway.rounds import Rounds
from airflow_provider_cuzk.gateway.service import Service
from airflow_provider_cuzk.launch.host import Host
from airflow_provider_cuzk.logs import Log
from airflow_provider_cuzk.settings import Settings

_GRACE_SECONDS = 1

_OPTIONS = (
    ("grpc.max_receive_message_length", wire.MAX_MESSAGE_BYTES),
    # Or a second program could bind our port, and get half of the calls.
    ("grpc.so_reuseport", 0),
    # A call is silent for up to half an hour: longer than a NAT or a tunnel remembers it.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.max_ping_strikes", 0),
)


def serve(
    settings: Settings,
    addresses: list[Address],
    tls: Tls | None,
    queue_limit: int,
    log: Log,
    on_ready: Callable[[list[Address]], None],
) -> None:
    directory = settings.home / "gateway"
    directory.mkdir(parents=True, exist_ok=True)
    warn = cache(lambda line: log(f"Warning: {line}"))  # Each one once.
    try:
        lock = FileLock(directory / "running.lock").acquire(timeout=0)
    except Timeout:
        raise ConfigurationError(
            f"a gateway already runs in {settings.home}", "It takes --listen more than once."
        ) from None
    with lock:
        host, desk = Host(settings, warn), Desk(settings, directory, queue_limit, log, warn)
        host.announce()
        rounds = Rounds(desk, log, warn)

        def begin(bound: list[Address]) -> None:
            desk.resume()
            rounds.start()
            on_ready(bound)

        try:
            asyncio.run(_listen(Service(desk, host, log), addresses, tls, begin))
        finally:
            rounds.stop()
            desk.stop()


async def _listen(
    service: Service,
    addresses: list[Address],
    tls: Tls | None,
    begin: Callable[[list[Address]], None],
) -> None:
    server, stopping = (
        grpc.aio.server(handlers=[service.handler()], options=_OPTIONS),
        asyncio.Event(),
    )
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    begin([_bind(server, address, tls) for address in addresses])
    await server.start()
    await stopping.wait()
    await server.stop(_GRACE_SECONDS)


def _bind(server: grpc.aio.Server, address: Address, tls: Tls | None) -> Address:
    """Returns it with the port that it got."""
    try:
        if isinstance(address, UnixAddress):
            address.require_free()
            usual = os.umask(0o117)  # For the owner and the group, from the very start.
            try:
                server.add_insecure_port(f"unix://{quote(bytes(address.path))}")
            finally:
                os.umask(usual)
            return address
        if not tls:
            return replace(address, port=server.add_insecure_port(str(address)))
        pair = tls.key.read_bytes(), tls.certificate.read_bytes()
        credentials = grpc.ssl_server_credentials(
            [pair], tls.client_ca.read_bytes(), require_client_auth=True
        )
        return replace(address, port=server.add_secure_port(str(address), credentials))
    except RuntimeError:
        raise ConfigurationError(
            f"the gateway cannot listen on {address}",
            "Another program has it, it is not this host's, or this user may not use it.",
        ) from None
