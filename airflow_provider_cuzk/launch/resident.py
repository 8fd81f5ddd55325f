"""A device's resident prover, from the outside: start it on demand, hand it work, retire it."""

import hashlib
import socket
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from airflow_provider_cuzk.errors import LaunchError
from airflow_provider_cuzk.launch.base import Allowance, Worker, WorkerSpec, death_of
from airflow_provider_cuzk.launch.cancellation import Cancellation
from airflow_provider_cuzk.launch.exchange import exchange
from airflow_provider_cuzk.launch.host import Host
from airflow_provider_cuzk.locks import locked
from airflow_provider_cuzk.resources import cgroups, estimates
from airflow_provider_cuzk.resources.devices import Device
from airflow_provider_cuzk.runner import protocol
from airflow_provider_cuzk.runner.partition import Log
from airflow_provider_cuzk.runner.protocol import (
    Message,
    PreloadRequest,
    ProveRequest,
    ProverOrder,
    RetireRequest,
)

_START_SECONDS = 60
_POLL_SECONDS = 0.02
_RETIRE_SECONDS = 3


def _digest(*traits: object) -> str:
    return hashlib.sha256(repr(traits).encode()).hexdigest()[:12]


class ResidentProver:
    """A device has one. It serves only those who would have started the very same one."""

    def __init__(self, host: Host, device: Device) -> None:
        self._host, self._device, self._settings = host, device, host.settings
        settings = host.settings
        self.name = f"cuzk-prover-{device.name}-{_digest(settings.home)}"
        traits = _digest(host.launcher.identity, settings.store, settings.parameter_cache, device)
        self._socket = settings.run / f"{device.name}.{traits}.socket"
        self.started_here = False

    def ask(
        self, request: ProveRequest | PreloadRequest, cancellation: Cancellation, log: Log
    ) -> Message:
        # An idle prover may exit just as we connect. It has then said nothing, and we start anew.
        for last_try in (False, True):
            worker, connection = self._connect(cancellation, log)
            outcome, answered = exchange(connection, request, cancellation, log)
            if outcome:
                return outcome
            if answered or last_try:
                break
        raise _last_words(worker, log)

    def retire(self) -> None:
        """Stops the prover now if it is idle, or else once it is."""
        worker = self._host.launcher.find(self.name)
        _ask_to_retire(self._socket)
        deadline = time.monotonic() + _RETIRE_SECONDS
        while worker and worker.is_running() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        with self._lock(lambda: None):
            if (worker := self._host.launcher.find(self.name)) and not worker.is_running():
                worker.remove()

    def _lock(self, on_wait: Callable[[], None]) -> AbstractContextManager[None]:
        self._settings.run.mkdir(parents=True, exist_ok=True)
        return locked(self._settings.run / f"{self._device.name}.lock", on_wait)

    def _allowance(self) -> Allowance:
        """Its reservations, and every cached file: whoever touched one first pays for it."""
        state = self._host.ledger.review()
        own = [entry for entry in state.granted if entry.device == self._device.name]
        idle = estimates.idle_prover_bytes(self._device.backend)
        return Allowance(
            idle + sum(entry.private_bytes for entry in own),
            state.cached_bytes + sum(entry.cache_bytes for entry in own),
        )

    def _connect(self, cancellation: Cancellation, log: Log) -> tuple[Worker, socket.socket]:
        with self._lock(cancellation.check):
            worker = self._host.launcher.find(self.name)
            if worker and (connection := protocol.connect(self._socket)):
                try:
                    worker.set_memory_limit(self._allowance())
                except LaunchError:
                    connection.close()
                    if worker.is_running():
                        raise
                else:
                    log(f"Proving in {worker.description}")
                    return worker, connection
            self._await_other_provers(cancellation, log)
            if worker:
                worker.remove()
            self.started_here = True
            worker = self._start()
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

    def _await_other_provers(self, cancellation: Cancellation, log: Log) -> None:
        """One with another image or other directories finishes its work, and makes way."""
        for path in self._settings.run.glob(f"{self._device.name}.*.socket"):
            if _ask_to_retire(path):
                log(f"Waiting for a prover with other settings to leave {self._device.name}")
                while _ask_to_retire(path):
                    cancellation.check()
                    time.sleep(0.5)
            path.unlink(missing_ok=True)

    def _start(self) -> Worker:
        settings, device = self._settings, self._device
        jobs, own = settings.store / "jobs", (settings.circuits, settings.kernels, settings.run)
        for directory in jobs, *own:
            directory.mkdir(parents=True, exist_ok=True)
        for directory in own:
            self._host.launcher.share(directory)
        order = ProverOrder(
            host=socket.gethostname(),
            threads=cgroups.usable_threads(),
            cores=device.cores,
            device=device,
            socket=self._socket,
            parameter_cache=settings.parameter_cache,
            circuits=settings.circuits,
            kernels=settings.kernels,
            ledger=settings.ledger,
            vram_reserve=settings.vram_reserve,
            idle_timeout=settings.prover_idle_timeout,
        )
        return self._host.launcher.start(
            WorkerSpec(
                name=self.name,
                role="prover",
                order=order.model_dump_json(),
                memory=self._allowance(),
                writable=(jobs, *own),
                read_only=(settings.parameter_cache, settings.ledger),
                cores=device.cores,
                gpu_uuid=device.uuid,
            )
        )


def _ask_to_retire(path: Path) -> bool:
    """Whether a prover listens there."""
    connection = protocol.connect(path)
    if connection:
        with connection, suppress(OSError):
            connection.sendall(protocol.encode(RetireRequest()))
    return connection is not None


def _last_words(worker: Worker, log: Log) -> Exception:
    for line in worker.log():
        log(line)
    return death_of(worker)
