"""One request to a resident prover, and its answers."""

import socket
from collections.abc import Callable, Iterator
from contextlib import suppress

from pydantic import BaseModel

from airflow_provider_cuzk.errors import ProtocolError
from airflow_provider_cuzk.runner import protocol
from airflow_provider_cuzk.runner.protocol import Message
from airflow_provider_cuzk.utils.units import MiB

_MAX_MESSAGE_BYTES = MiB


def exchange(
    connection: socket.socket,
    request: BaseModel,
    check: Callable[[], None],
    relay: Callable[[str], None],
) -> tuple[Message | None, bool]:
    """Returns the outcome, if one came before the prover hung up, and whether it said anything.

    `relay` gets the lines of the request's log. `check` may raise to give up the wait.
    """
    answered = False
    with connection:
        with suppress(ConnectionError):
            connection.sendall(protocol.encode(request))
        for line in _lines(connection, check):
            message, answered = protocol.decode(protocol.MESSAGES, line), True
            if message.log:
                relay(message.log)
            message.raise_if_failed()
            if message.done:
                return message, True
    return None, answered


def _lines(connection: socket.socket, check: Callable[[], None]) -> Iterator[bytes]:
    pending = b""
    while len(pending) <= _MAX_MESSAGE_BYTES:
        try:
            chunk = connection.recv(1 << 16)
        except TimeoutError:
            check()
            continue
        except ConnectionError:
            return
        if not chunk:
            return
        *complete, pending = (pending + chunk).split(b"\n")
        yield from complete
    raise ProtocolError("the prover's answer is too long")
