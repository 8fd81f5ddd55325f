"""A device's resident prover, from the outside: start it on demand, hand it work, retire it."""

import hashlib
import socket
import time
from contextlib import suppress

import psutil
from filelock import FileLock

from airflow_provider_cuzk.errors import LaunchError
from airflow_provider_cuzk.jobs.records import StepReport
from airflow_provider_cuzk.launch.base import Launcher, Worker, WorkerSpec, death_of
from airflow_provider_cuzk.launch.cancellation import Cancellation
from airflow_provider_cuzk.runner import protocol
from airflow_provider_cuzk.runner.partition import Log
from airflow_provider_cuzk.runner.protocol import Message, ProveRequest, ProverOrder, RetireRequest
from airflow_provider_cuzk.settings import Settings

_START_SECONDS = 60
_POLL_SECONDS = 0.02
_RETIRE_SECONDS = 3


class ResidentProver:
    def __init__(self, settings: Settings, launcher: Launcher, device: str) -> None:
        self._settings, self._launcher, self._device = settings, launcher, device
        # A prover serves only those who would have started the very same one.
        traits = (launcher.identity, settings.home, settings.store, settings.parameter_cache)
        digest = hashlib.sha256(repr((*traits, settings.pipelines_per_gpu)).encode()).hexdigest()
        self.name = f"cuzk-prover-{device}-{digest[:12]}"
        self._socket = settings.run / f"{self.name}.socket"
        self.started_here = False

    def prove(
        self, request: ProveRequest, memory_bytes: int, cancellation: Cancellation, log: Log
    ) -> StepReport:
        # An idle prover may exit just as we connect. It has then said nothing, and we start anew.
        for last_try in (False, True):
            worker, connection = self._connect(memory_bytes, cancellation, log)
            report, answered = _exchange(connection, request, cancellation, log)
            if report:
                return report
            if answered or last_try:
                break
        raise _last_words(worker, log)

    def retire(self) -> None:
        """Stops the prover now if it is idle, or else once it is."""
        if not self._settings.run.is_dir():
            return
        with self._lock():
            worker = self._launcher.find(self.name)
            if connection := protocol.connect(self._socket):
                with connection, suppress(OSError):
                    connection.sendall(protocol.encode(RetireRequest()))
            deadline = time.monotonic() + _RETIRE_SECONDS
            while worker and worker.is_running() and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
            if worker and not worker.is_running():
                worker.remove()

    def stop(self) -> None:
        """Kills the prover, whatever it is doing."""
        if worker := self._launcher.find(self.name):
            worker.remove()
        self._socket.unlink(missing_ok=True)

    def _lock(self) -> FileLock:
        return FileLock(self._socket.with_suffix(".lock"))

    def _connect(
        self, memory_bytes: int, cancellation: Cancellation, log: Log
    ) -> tuple[Worker, socket.socket]:
        memory_bytes = min(memory_bytes, psutil.virtual_memory().total)
        self._settings.run.mkdir(parents=True, exist_ok=True)
        with self._lock():
            worker = self._launcher.find(self.name)
            connection = worker and protocol.connect(self._socket)
            if worker and connection:
                if memory_bytes > (worker.memory_limit() or 0):
                    worker.set_memory_limit(memory_bytes)
                log(f"Proving in {worker.description}")
                return worker, connection
            self.stop()
            self.started_here = True
            worker = self._start(memory_bytes)
            log(f"Proving in {worker.description}, just started")
            deadline = time.monotonic() + _START_SECONDS
            while not (connection := protocol.connect(self._socket)):
                cancellation.check()
                if not worker.is_running():
                    raise _last_words(worker, log)
                if time.monotonic() > deadline:
                    worker.remove()
                    raise LaunchError(f"{worker.description} did not start in {_START_SECONDS} s")
                time.sleep(_POLL_SECONDS)
            return worker, connection

    def _start(self, memory_bytes: int) -> Worker:
        settings = self._settings
        settings.circuits.mkdir(exist_ok=True)
        self._launcher.share(settings.circuits)
        order = ProverOrder(
            host=socket.gethostname(),
            device=self._device,
            socket=self._socket,
            parameter_cache=settings.parameter_cache,
            circuits=settings.circuits,
            pipelines=settings.pipelines_per_gpu,
            idle_timeout=settings.prover_idle_timeout,
        )
        return self._launcher.start(
            WorkerSpec(
                name=self.name,
                role="prover",
                order=order.model_dump_json(),
                memory_bytes=memory_bytes,
                writable=(settings.store / "jobs", settings.circuits, settings.run),
                read_only=(settings.parameter_cache,),
            )
        )


def _exchange(
    connection: socket.socket, request: ProveRequest, cancellation: Cancellation, log: Log
) -> tuple[StepReport | None, bool]:
    """The report, if one came before the prover hung up, and whether it said anything."""

    def cancel() -> None:
        with suppress(OSError):
            connection.sendall(protocol.CANCEL)
            connection.shutdown(socket.SHUT_RDWR)

    report, answered = None, False
    with (
        connection,
        connection.makefile("rb") as lines,
        cancellation.stopping(cancel),
        suppress(ConnectionError),
    ):
        connection.sendall(protocol.encode(request))
        while not report and (line := lines.readline()).endswith(b"\n"):
            message, answered = Message.model_validate_json(line), True
            if message.log:
                log(message.log)
            report = message.outcome()
    return report, answered


def _last_words(worker: Worker, log: Log) -> Exception:
    for line in worker.log():
        log(line)
    return death_of(worker)
