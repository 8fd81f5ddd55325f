"""One request to a resident prover, and its answers."""

import socket
from contextlib import suppress

from pydantic import BaseModel

from airflow_provider_cuzk.launch.cancellation import Cancellation
from airflow_provider_cuzk.runner import protocol
from airflow_provider_cuzk.runner.partition import Log
from airflow_provider_cuzk.runner.protocol import Message


def exchange(
    connection: socket.socket, request: BaseModel, cancellation: Cancellation, log: Log
) -> tuple[Message | None, bool]:
    """The outcome, if one came before the prover hung up, and whether it said anything."""

    def cancel() -> None:
        with suppress(OSError):
            connection.sendall(protocol.CANCEL)
            connection.shutdown(socket.SHUT_RDWR)

    outcome, answered = None, False
    with (
        connection,
        connection.makefile("rb") as lines,
        cancellation.stopping(cancel),
        suppress(ConnectionError),
    ):
        connection.sendall(protocol.encode(request))
        while not outcome and (line := lines.readline()).endswith(b"\n"):
            message, answered = Message.model_validate_json(line), True
            if message.log:
                log(message.log)
            message.raise_if_failed()
            outcome = message if message.done else None
    return outcome, answered
