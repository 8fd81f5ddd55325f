"""The contract between a launcher and the runner: specs in, one outcome out.

A spec is the runner's only argument. A synthesis leaves its outcome in a file. A prover takes
one request on each connection to its socket, and answers with lines of JSON. Hanging up leaves
the work running.
"""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from airflow_provider_cuzk.errors import CuzkError
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.jobs.records import StepReport
from airflow_provider_cuzk.resources.cards import Device

LIMIT_FILE_VARIABLE = "CUZK_LIMIT_FILE"
"""Set for a plain process, which has no cgroup of its own to tell it its limit."""

OUT_OF_MEMORY_STATUS = 86
"""A runner exits with this when it finds itself past its limit."""

_POLL_SECONDS = 0.1


class Grant(BaseModel):
    """A reservation, as its runner needs to know it."""

    hold: Path
    estimate_bytes: int
    waited_seconds: float
    resident: list[Path] = []


class _Spec(BaseModel):
    host: str
    threads: int
    cores: tuple[int, ...] = ()
    heartbeat: Path


class SynthesisSpec(_Spec):
    spec: Literal["synthesize"] = "synthesize"
    job: Path
    partition: int
    redo_before: float
    outcome: Path
    grant: Grant


class ProverSpec(_Spec):
    spec: Literal["serve"] = "serve"
    device: Device
    socket: Path
    parameter_cache: Path
    circuits: Path
    kernels: Path
    ledger: Path
    idle_timeout: float
    vram_reserve: int
    cpu_kernels: str


class ProbeSpec(BaseModel):
    spec: Literal["probe"] = "probe"
    files: list[Path]
    directories: list[Path]


class ProveRequest(BaseModel):
    request: Literal["prove"] = "prove"
    job: Path
    partition: int
    redo_before: float
    grant: Grant
    simulated_seconds: float | None = None
    """For benchmarks: the device waits so long in place of proving, and no proof is made."""


class AttachRequest(BaseModel):
    """Follows a proof that is under way. If none is, the outcome has no report."""

    request: Literal["attach"] = "attach"
    job: Path
    partition: int


class CancelRequest(BaseModel):
    """Is answered once the proof has stopped."""

    request: Literal["cancel"] = "cancel"
    job: Path
    partition: int


class PreloadRequest(BaseModel):
    request: Literal["preload"] = "preload"
    kind: Kind
    size: str
    grant: Grant


class RetireRequest(BaseModel):
    """Asks the prover to exit as soon as it has no work."""

    request: Literal["retire"] = "retire"


class Message(BaseModel):
    """A line of log, or the outcome."""

    log: str | None = None
    done: bool = False
    report: StepReport | None = None
    failure: dict[str, str] | None = None

    def raise_if_failed(self) -> None:
        if self.failure:
            raise CuzkError.from_data(self.failure)


def encode(message: BaseModel) -> bytes:
    return message.model_dump_json().encode() + b"\n"


@contextmanager
def short_address(path: Path) -> Iterator[str]:
    """A socket's address holds only 107 bytes, and `home` may be longer."""
    directory = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{directory}/{path.name}"
    finally:
        os.close(directory)


def connect(path: Path) -> socket.socket | None:
    """None if no prover listens there. Reads time out quickly, so that callers can give up."""
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(_POLL_SECONDS)
    try:
        with short_address(path) as address:
            connection.connect(address)
    except (FileNotFoundError, ConnectionRefusedError, BlockingIOError):
        connection.close()
        return None
    return connection
