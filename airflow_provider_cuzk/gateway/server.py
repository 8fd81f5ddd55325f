"""Runs the gateway until it is told to stop."""

import asyncio
import os
import secrets
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from urllib.parse import quote

import grpc

from airflow_provider_cuzk.gateway import wire
from airflow_provider_cuzk.gateway.addresses import Address, Tls, UnixAddress, cannot_listen
from airflow_provider_cuzk.gateway.desk import Desk
from airflow_provider_cuzk.gateway.peers import Peers
from airflow_provider_cuzk.gateway.rounds import Rounds
from airflow_provider_cuzk.gateway.service import Service
from airflow_provider_cuzk.launch.host import Host
from airflow_provider_cuzk.logs import Log
from airflow_provider_cuzk.settings import Settings

_GRACE_SECONDS = 86400
"""For open calls. Their callers give up long before, and a second signal ends the wait."""

_LOOK_SECONDS = 0.1

_OPTIONS = (
    ("grpc.max_receive_message_length", wire.MAX_MESSAGE_BYTES),
    # So that the next gateway can listen before this one stops. `_bind` keeps others out.
    ("grpc.so_reuseport", 1),
    # Or gRPC would widen its windows until it buffered whole requests that we have not asked for.
    ("grpc.http2.bdp_probe", 0),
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
    warn = cache(lambda line: log(f"Warning: {line}"))  # Each one once.
    peers = Peers(directory)
    with peers.present():
        host, desk = Host(settings, warn), Desk(settings, directory, peers, queue_limit, log, warn)
        host.announce()
        rounds, service = Rounds(desk, log, warn), Service(desk, host, log)

        def begin(bound: list[Address]) -> None:
            peers.announce(bound)
            desk.refresh()
            desk.adopt_orphans()
            rounds.start()
            on_ready(bound)

        try:
            asyncio.run(_listen(service, addresses, tls, peers, begin, log))
        finally:
            service.stop()
            rounds.stop()
            desk.stop()


async def _listen(
    service: Service,
    addresses: list[Address],
    tls: Tls | None,
    peers: Peers,
    begin: Callable[[list[Address]], None],
    log: Log,
) -> None:
    server = grpc.aio.server(handlers=[service.handler()], options=_OPTIONS)
    signals: asyncio.Queue[int] = asyncio.Queue()
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
    with ExitStack() as sockets:
        bound = [_bind(server, address, tls, peers, sockets) for address in addresses]
        await server.start()
        begin(bound)
        await signals.get()
        log("Stopping once the open calls are answered. A second signal stops at once")
        second = asyncio.create_task(signals.get())
        # Curio drops a sector after three refusals in a row, so the address is not left empty.
        while service.open_calls and not second.done() and not peers.others_listen_on(bound):
            await asyncio.wait([second], timeout=_LOOK_SECONDS)
    drained = asyncio.create_task(server.stop(_GRACE_SECONDS))
    await asyncio.wait([drained, second], return_when=asyncio.FIRST_COMPLETED)
    await server.stop(0)
    # Or the loop would cancel them as it closes, and gRPC would log a traceback for each.
    await asyncio.gather(*service.open_calls, return_exceptions=True)


def _bind(
    server: grpc.aio.Server, address: Address, tls: Tls | None, peers: Peers, sockets: ExitStack
) -> Address:
    """Returns it with the port that it got. Only a gateway of this `home` may have it already."""
    if not peers.listens_on(address):
        address.require_free()
    try:
        if isinstance(address, UnixAddress):
            sockets.enter_context(_named_socket(server, address.path))
            return address
        if not tls:
            return replace(address, port=server.add_insecure_port(str(address)))
        pair = tls.key.read_bytes(), tls.certificate.read_bytes()
        credentials = grpc.ssl_server_credentials(
            [pair], tls.client_ca.read_bytes(), require_client_auth=True
        )
        return replace(address, port=server.add_secure_port(str(address), credentials))
    except RuntimeError:
        raise cannot_listen(address) from None


@contextmanager
def _named_socket(server: grpc.aio.Server, path: Path) -> Iterator[None]:
    """Bound under another name, since gRPC removes its own as it stops, whoever has it by then."""
    temporary = path.with_name(f".{secrets.token_hex(2)}")
    usual = os.umask(0o117)  # For the owner and the group, from the very start.
    try:
        server.add_insecure_port(f"unix://{quote(bytes(temporary))}")
    finally:
        os.umask(usual)
    own = temporary.stat()
    temporary.replace(path)
    try:
        yield
    finally:
        with suppress(FileNotFoundError):
            if os.path.samestat(own, path.stat()):
                path.unlink()
