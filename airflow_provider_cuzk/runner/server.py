"""The resident prover: serves one device over a Unix socket until it has been idle for long."""

import itertools
import socket
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pydantic import TypeAdapter, ValidationError

from airflow_provider_cuzk import _native
from airflow_provider_cuzk.backends.cpu import CpuBackend
from airflow_provider_cuzk.errors import CancelledError, CuzkError, explain
from airflow_provider_cuzk.jobs.store import JobFiles
from airflow_provider_cuzk.runner import protocol
from airflow_provider_cuzk.runner.partition import Log
from airflow_provider_cuzk.runner.protocol import Message, ProveRequest, ProverOrder, RetireRequest
from airflow_provider_cuzk.runner.proving import Prover

_POLL_SECONDS = 0.05
_REQUESTS: TypeAdapter[ProveRequest | RetireRequest] = TypeAdapter(ProveRequest | RetireRequest)


class Pipelines:
    """Lets so many partitions run at once: the most urgent first, then the oldest."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._waiting: list[tuple[int, int]] = []
        self._arrivals = itertools.count()
        self._changed = threading.Condition()

    @contextmanager
    def one(self, urgency: int, cancelled: threading.Event, log: Log) -> Iterator[None]:
        with self._changed:
            ticket = (-urgency, next(self._arrivals))
            self._waiting.append(ticket)
            if not self._free:
                log("Waiting for a free pipeline")
            try:
                while not self._free or ticket != min(self._waiting):
                    if cancelled.is_set():
                        raise CancelledError("the proof was cancelled")
                    self._changed.wait(_POLL_SECONDS)
            finally:
                self._waiting.remove(ticket)
            self._free -= 1
        try:
            yield
        finally:
            with self._changed:
                self._free += 1
                self._changed.notify_all()


class Server:
    def __init__(self, order: ProverOrder) -> None:
        self._order = order
        self._prover = Prover(order.parameter_cache, order.circuits, order.host, order.device)
        self._pipelines = Pipelines(order.pipelines)
        self._idle_timeout = order.idle_timeout

    def serve(self) -> None:
        path = self._order.socket
        path.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener:
            with protocol.short_address(path) as address:
                listener.bind(address)
            path.chmod(0o600)
            listener.listen(128)
            listener.settimeout(_POLL_SECONDS)
            print(f"Serving {self._order.device} with {_native.threads()} threads", flush=True)
            try:
                self._accept_until_idle(listener)
            finally:
                path.unlink(missing_ok=True)

    def _accept_until_idle(self, listener: socket.socket) -> None:
        handlers: list[threading.Thread] = []
        # The head start is for whoever started us, however short the timeout.
        last_busy = time.monotonic() + 5
        while handlers or time.monotonic() - last_busy < self._idle_timeout:
            with suppress(TimeoutError):
                connection, _ = listener.accept()
                handlers.append(threading.Thread(target=self._handle, args=[connection]))
                handlers[-1].start()
            if handlers:
                last_busy = time.monotonic()
            handlers = [handler for handler in handlers if handler.is_alive()]

    def _handle(self, connection: socket.socket) -> None:
        backend, cancelled = CpuBackend(), threading.Event()

        def send(message: Message) -> None:
            with suppress(OSError):  # The task is gone; its next try will want the result.
                connection.sendall(protocol.encode(message))

        def log(line: str) -> None:
            send(Message(log=line))

        def await_cancel() -> None:
            with suppress(OSError, ValueError):
                if lines.readline() == protocol.CANCEL:
                    cancelled.set()
                    backend.cancel()

        with connection, connection.makefile("rb") as lines:
            try:
                request = _REQUESTS.validate_json(lines.readline())
            except (ValidationError, OSError):
                return
            if isinstance(request, RetireRequest):
                self._idle_timeout = 0
                return
            threading.Thread(target=await_cancel, daemon=True).start()
            log(f"Accepted by the prover of {self._order.device}")
            files = JobFiles(request.job).partition(request.partition)
            try:
                with self._pipelines.one(request.urgency, cancelled, log):
                    report = self._prover.prove(files, backend, force=request.force, log=log)
                send(Message(report=report))
            except Exception as error:
                if not isinstance(error, CuzkError | OSError):
                    log(traceback.format_exc())
                send(Message(failure=explain(error).to_data()))
            finally:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
