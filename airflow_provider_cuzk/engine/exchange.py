"""One request to a resident prover, and its answers."""

import socket
from collections.abc import Callable, Iterator
from contextlib import suppress

from pydantic import BaseModel, ValidationError

from airflow_provider_cuzk.errors import LaunchError
from airflow_provider_cuzk.runner import protocol
from airflow_provider_cuzk.runner.protocol import Message
from airflow_provider_cuzk.utils.logs import Log
from airflow_provider_cuzk.utils.units import MiB

_MAX_MESSAGE_BYTES = MiB


def exchange(
    connection: socket.socket, request: BaseModel, check: Callable[[], None], log: Log
) -> tuple[Message | None, bool]:
    """The outcome, if one came before the prover hung up, and whether it said anything.

    `check` is called often, and may raise to give up.
    """
    answered = False
    with connection:
        with suppress(ConnectionError):
            connection.sendall(protocol.encode(request))
        for line in _lines(connection, check):
            try:
                message, answered = Message.model_validate_json(line), True
            except ValidationError:
                raise _garbled() from None
            if message.log:
                log(message.log)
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
    raise _garbled()


def _garbled() -> LaunchError:
    return LaunchError(
        "the prover's answer cannot be read", "Run `airflow-cuzk image build` after an upgrade."
    )
