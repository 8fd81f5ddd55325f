"""An order in a running gateway: its record, the file that gateways share, and its waiters."""

import fcntl
import logging
import secrets
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import ExitStack, suppress
from functools import reduce
from pathlib import Path

from pydantic import ValidationError

from airflow_provider_cuzk.dag_runs.base import Run
from airflow_provider_cuzk.gateway import states
from airflow_provider_cuzk.gateway.states import Event, OrderRecord, State
from airflow_provider_cuzk.utils.files import atomic_write, fingerprint

log = logging.getLogger(__name__)


def _promise() -> Future[None]:
    future: Future[None] = Future()
    future.set_running_or_notify_cancel()  # A waiter that gives up cannot cancel it then.
    return future


class Order:
    """One attempt at a job, shared by all the requests for it."""

    def __init__(self, record: OrderRecord, path: Path) -> None:
        self.record, self.path = record, path
        self._seen = ""
        """The file's fingerprint when it was last read or written here."""
        self.accepted = _promise()
        """Done once the order is stored and under way, or else has the reason for its refusal."""
        self.ended = _promise()
        self._lock = threading.RLock()
        self._announce_end()

    @classmethod
    def new(cls, record: OrderRecord, directory: Path) -> "Order":
        """Makes one that only this gateway knows of, until `accept` stores it."""
        return cls(record, directory / f"{record.job_id}-{secrets.token_hex(4)}.json")

    @classmethod
    def load(cls, path: Path) -> "Order | None":
        try:
            seen = fingerprint(path)
            order = cls(OrderRecord.model_validate_json(path.read_bytes()), path)
        except FileNotFoundError:
            return None
        except ValidationError:
            log.warning("%s is damaged or of a later version, and is left alone", path)
            return None
        order._seen = seen
        order.accepted.set_result(None)
        return order

    def __str__(self) -> str:
        return f"{self.record.kind} {self.record.job_id}"

    @property
    def state(self) -> State:
        return self.record.state

    @property
    def is_open(self) -> bool:
        return self.state in states.OPEN

    @property
    def is_accepted(self) -> bool:
        return self.accepted.done() and not self.accepted.exception()

    @property
    def run(self) -> Run | None:
        return Run(self.record.kind.dag_id, self.record.run_id) if self.record.run_id else None

    def accept(self) -> None:
        with self._lock:
            self._store()
            self.accepted.set_result(None)

    def apply(
        self, *events: Event, only_if: Callable[[OrderRecord], bool] = lambda _: True
    ) -> bool:
        """Applies the events as one change, and returns whether they changed anything.

        They and `only_if` see the latest record, and no gateway changes that meanwhile.
        """
        with self._lock, ExitStack() as held:
            if self.is_accepted:
                with suppress(OSError):  # No proof is withheld for want of the lock.
                    lock = held.enter_context(self.path.with_name("orders.lock").open("ab"))
                    fcntl.flock(lock, fcntl.LOCK_EX)
                self._reread()
            before = self.record
            if only_if(before):
                self.record = reduce(states.apply, events, before)
            if (has_changed := self.record != before) and self.is_accepted:
                self._store()
        self._announce_end()
        return has_changed

    def refresh(self) -> None:
        """Takes in what another gateway has changed."""
        with self._lock:
            self._reread()
        self._announce_end()

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)

    def _reread(self) -> None:
        with suppress(OSError, ValidationError):
            if (seen := fingerprint(self.path)) != self._seen:
                stored, self._seen = OrderRecord.model_validate_json(self.path.read_bytes()), seen
                if self.is_open or stored.outcome:
                    self.record = stored

    def _announce_end(self) -> None:
        if not self.is_open:
            with suppress(InvalidStateError):
                self.ended.set_result(None)

    def _store(self) -> None:
        try:
            atomic_write(self.path, self.record.model_dump_json())
            self._seen = fingerprint(self.path)
        except OSError as error:  # No proof is withheld for that.
            log.warning("A restart would forget the state of %s: %s", self, error)
